"""Writes that survive a crash: a reader finds the old content or the new, never a part."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from contracts.errors import InfrastructureError, UserError

MIN_FREE_BYTES = 2**20


def write(path: Path, data: bytes | str) -> None:
    with replacing(path) as file:
        file.write(data.encode() if isinstance(data, str) else data)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def require_room(folder: Path, needed: int = MIN_FREE_BYTES) -> None:
    """Stop before a full disk can make a producer or an episode fail, and so decide something."""
    if shutil.disk_usage(folder).free < needed:
        raise InfrastructureError(
            f"The disk of {folder} is full. Free {-(-needed // 2**20)} MB or more, then run the same command."
        )


def connect(path: Path, schema: str, version: int) -> sqlite3.Connection:
    """Open or create a database whose commits are on disk when they return.

    Use `with connection:` around each transaction. Readers never wait for the writer. An older
    format opens as it is.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    (found,) = connection.execute("PRAGMA user_version").fetchone()
    if found == 0:
        connection.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT")
    elif found > version:
        connection.close()
        raise UserError(f"{path} has format {found}, and this release reads {version}. Upgrade crucible-jev.")
    return connection
