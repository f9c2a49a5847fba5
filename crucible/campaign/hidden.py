"""Which tracked files a producer must not get: the hidden ones, and their copies under any name."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from artifacts.location import working_trees
from artifacts.objects import Object
from artifacts.repository import Repository
from contracts.surface import in_surface


def tracked_secrets(
    repository: Repository, commit: str, hidden: Iterable[Path], surface: Sequence[str]
) -> frozenset[str]:
    """The paths of a commit to leave out.

    A surface file may be a copy of something in a hidden folder, as a policy is of a benchmark's own.
    """
    root, entries = repository.root, repository.entries(commit)
    secrets: set[str] = set()
    for place in _places(repository, hidden):
        inside = f"{place.relative_to(root)}/" if place.is_relative_to(root) else "/"
        named = {path for path in entries if f"{path}/".startswith(inside)}
        contents = _folder_hashes(place, repository.sizes(commit)) if place.is_dir() else _file_hashes(place)
        contents |= {entries[path].sha for path in named}
        contents.discard(Object("blob", b"").sha)
        copies = {path for path, entry in entries.items() if entry.sha in contents}
        spared = surface if place.is_dir() else ()
        secrets |= named | {path for path in copies if not in_surface(path, spared)}
    return frozenset(secrets)


def _places(repository: Repository, hidden: Iterable[Path]) -> set[Path]:
    """Each path and, for a symlink, its target. Not the repository itself, for which the checkout stands."""
    places = {form for path in hidden for form in (path.resolve(), path.parent.resolve() / path.name)}
    trees = [repository.root, *working_trees(repository.git_dir)]
    return {
        place
        for place in places
        if not any(tree.is_relative_to(place) for tree in trees)
        and not place.is_relative_to(repository.git_dir)
    }


def _file_hashes(file: Path) -> set[str]:
    """The file's names as a blob, with either kind of line ending."""
    if not (file.is_file() and os.access(file, os.R_OK)):
        return set()
    content = file.read_bytes()
    unix = content.replace(b"\r\n", b"\n")
    return {Object("blob", form).sha for form in (content, unix, unix.replace(b"\n", b"\r\n"))}


def _folder_hashes(folder: Path, sizes: set[int]) -> set[str]:
    """A benchmark's data is large, so only files as long as some tracked file are read."""
    files = (parent / name for parent, _, names in folder.walk() for name in names)
    return {
        sha for file in files if file.is_file() and file.stat().st_size in sizes for sha in _file_hashes(file)
    }
