"""What travels to a worker: git objects and task folders."""

import io
import os
import tarfile
from collections.abc import Collection
from pathlib import Path

from artifacts.objects import Object, Objects


def objects_of(store: Objects, commit: str, omit: Collection[str]) -> dict[str, str]:
    """By hash, the kind of each object of one commit: no history, and no omitted file."""
    omitted = tuple(f"{path}/" for path in omit)
    kinds = {commit: "commit", store.tree(commit): "tree"}
    for line in os.fsdecode(store.git.run("ls-tree", "-r", "-t", "-z", commit)).split("\0")[:-1]:
        about, path = line.split("\t", 1)
        _, kind, sha = about.split()
        if kind == "tree" or (kind == "blob" and not f"{path}/".startswith(omitted)):
            kinds[sha] = kind
    return kinds


def read(store: Objects, kinds: dict[str, str]) -> list[Object]:
    return list(map(Object, kinds.values(), store.read_objects(list(kinds))))


def pack_folder(folder: Path) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(folder.resolve(), folder.name)
    return archive.getvalue()


def unpack_folder(archive: bytes, parent: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(parent, filter="data")
