"""What an episode changed in a folder, and taking that back."""

import filecmp
import os
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from artifacts.checkout import remove, stamp

MAX_RESTORED_BYTES = 2**24
_LOADED = {"conftest", "sitecustomize", "usercustomize", *sys.stdlib_module_names} - {"code"}


class Changes:
    def __init__(
        self, written: Path, shown: Path | None = None, below: Sequence[Path] = (), absent: Sequence[str] = ()
    ) -> None:
        """Writes land in `written`. A layer is `shown` above what is `below` and not `absent`."""
        self._absent = frozenset(map(Path, absent))
        self._written, self._shown, self._below = written, shown or written, below
        self.accept()

    def accept(self) -> None:
        """Take the folder as it is now for its clean state."""
        self._clean = {"": _stamp(self._written.stat())}
        self._accepted: dict[str, bytes | None] = {}
        folders = [""]
        while folders:
            for path, status in self._listing(folders.pop()):
                self._clean[path] = _stamp(status)
                self._accepted[path] = _content(self._written / path) if self._below else None
                if stat.S_ISDIR(status.st_mode) and os.access(self._written / path, os.R_OK | os.X_OK):
                    folders.append(path)

    def find(self) -> tuple[list[str], list[str]]:
        """The paths that are new, and those that were altered or removed, even if they were put back."""
        if _stamp(self._written.stat()) != self._clean[""]:
            return [], [""]
        new, altered, seen, folders = [], [], {""}, [""]
        while folders:
            for path, status in self._listing(folders.pop()):
                seen.add(path)
                if path not in self._clean and (original := self._original(path)):
                    self._clean[path] = _stamp(status) if self._copied(path, original) else ()
                if path not in self._clean:
                    new.append(path)
                elif _stamp(status) != self._clean[path]:
                    altered.append(path)
                elif stat.S_ISDIR(status.st_mode):
                    folders.append(path)
        return new, altered + [path for path in self._clean if path not in seen]

    def undo(self, new: list[str], altered: list[str]) -> bool:
        """Whether it could: a small file such as a log gets its content back, but nothing else does."""
        for path in altered:
            file, original = self._shown / path, self._original(path)
            if path in self._accepted:
                content, mode = self._accepted[path], self._clean[path][0]
            elif original:
                content, mode = _content(original), original.lstat().st_mode
            else:
                return False
            if content is None or not os.path.lexists(file) or (status := file.lstat()).st_mode != mode:
                return False
            if status.st_nlink != 1:
                return False
            file.write_bytes(content)
            os.utime(
                file, (past := time.time() - 2, past)
            )  # So that an edit within the same clock tick shows.
            self._clean[path] = _stamp((self._written / path).lstat())
        for path in new:
            remove(self._shown / path)
        return True

    def _listing(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        with os.scandir(f"{self._written}/{folder}") as items:
            for item in items:
                yield f"{folder}/{item.name}" if folder else item.name, item.stat(follow_symlinks=False)

    def _original(self, path: str) -> Path | None:
        if not self._absent.isdisjoint((Path(path), *Path(path).parents)):
            return None
        return next((folder / path for folder in self._below if os.path.lexists(folder / path)), None)

    def _copied(self, path: str, original: Path) -> bool:
        """Whether this came into the layer unchanged: a folder on the way, or a database that was read."""
        copy = self._written / path
        if copy.lstat().st_mode != (mode := original.lstat().st_mode):
            return False
        if stat.S_ISDIR(mode):  # The kernel marks a folder that was removed and made again.
            return "user.overlay.opaque" not in os.listxattr(copy)
        if not stat.S_ISREG(mode):
            return False
        with copy.open("rb") as file:
            return file.read(15) == b"SQLite format 3" and filecmp.cmp(copy, original, shallow=False)


def is_loaded(path: str) -> bool:
    """Whether Python or pytest would run a new file of this name, unasked or in place of its own."""
    return path.endswith(".py") and Path(path).stem in _LOADED


def _content(file: Path) -> bytes | None:
    status = file.lstat()
    small = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_RESTORED_BYTES
    return file.read_bytes() if small and os.access(file, os.R_OK) else None


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return (status.st_mode, status.st_ino) if stat.S_ISDIR(status.st_mode) else stamp(status)
