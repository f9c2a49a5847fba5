"""A folder that holds exactly the files of one commit, built from git objects and cheap to reuse."""

import os
import shutil
import stat
import subprocess
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from artifacts.objects import EXECUTABLE, SUBMODULE, SYMLINK, Entry, Objects
from contracts.errors import UserError

_Stamp = tuple[int, ...]
_FOLDER_MODE = stat.S_IFDIR | 0o755


class Checkout:
    """`omit` names files or folders to leave out. A submodule is an empty folder, as in a plain clone."""

    def __init__(self, repository: Objects, folder: Path, omit: Collection[str] = ()) -> None:
        self.path = folder.absolute()
        self.entries: Mapping[str, Entry] = {}
        self._repository = repository
        self._omit = tuple(f"{path.rstrip('/')}/" for path in omit)
        self._commit: str | None = None
        self._folders: set[str] = set()
        self._written: dict[str, tuple[Entry, _Stamp]] = {}

    def show(self, commit: str) -> None:
        """Hold this commit's files and nothing else, whatever a process has done to the folder."""
        entries = self.entries
        if commit != self._commit:
            listed = self._repository.entries(commit).items()
            entries = {path: entry for path, entry in listed if not f"{path}/".startswith(self._omit)}
        self.hold(entries)
        self._commit = commit

    def hold(self, entries: Mapping[str, Entry]) -> None:
        """Like `show`, for any set of files."""
        if entries is not self.entries:
            self._folders, self.entries, self._commit = _folders_of(entries), entries, None
        missing = []
        for path, present in self.differences():
            if present:
                remove(self.path / path)
            if path in entries:
                missing.append(path)
        self._write(missing)

    def reclaim(self) -> None:
        """Make sure that the folder itself is a real one that we can enter."""
        if self.path.is_symlink() or not self.path.is_dir():
            remove(self.path)
            self.path.mkdir(parents=True)
        self.path.chmod(0o755)

    def differences(self) -> list[tuple[str, bool]]:
        """Each path that was touched since it was shown, and whether anything is there now.

        A new folder is one path. No symlink is followed, and folders get their permissions back.
        """
        self.reclaim()
        found = dict(self._walk(""))
        touched = [(path, True) for path, intact in found.items() if not intact]
        return touched + [(path, False) for path in self.entries if path not in found]

    def _walk(self, prefix: str) -> Iterator[tuple[str, bool]]:
        with os.scandir(f"{self.path}/{prefix}") as items:
            statuses = [(prefix + item.name, item.stat(follow_symlinks=False)) for item in items]
        for path, status in statuses:
            if path in self._folders and stat.S_ISDIR(status.st_mode):
                if status.st_mode != _FOLDER_MODE:
                    (self.path / path).chmod(0o755)
                yield path, True
                yield from self._walk(f"{path}/")
            else:
                yield path, self._written.get(path) == (self.entries.get(path), stamp(status))

    def _write(self, paths: list[str]) -> None:
        files = [path for path in paths if self.entries[path].mode != SUBMODULE]
        for folder in {path.rpartition("/")[0] for path in files} | (set(paths) - set(files)):
            (self.path / folder).mkdir(0o755, parents=True, exist_ok=True)
        # Dated back, so that even an edit within the same clock tick shows, to us and to git.
        past = time.time() - 2
        contents = self._repository.read_objects([self.entries[path].sha for path in files])
        for path, content in zip(files, contents, strict=True):
            entry, target = self.entries[path], f"{self.path}/{path}"
            self._written[path] = entry, stamp(_create(target, entry.mode, content, past))


def is_safe_path(path: str) -> bool:
    """Whether a path stays inside a checkout and clear of any git directory."""
    return {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))


def remove(path: Path) -> None:
    """Delete whatever is there, however deep or locked, and follow no symlink."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        subprocess.run(["chmod", "-R", "u+rwx", path.absolute()], capture_output=True)
        if subprocess.run(["rm", "-rf", path.absolute()], capture_output=True).returncode:
            raise


def _folders_of(entries: Mapping[str, Entry]) -> set[str]:
    folders: set[str] = set()
    for path, entry in entries.items():
        if not is_safe_path(path):
            raise UserError(f"The commit holds {path!r}, which git itself would not check out. Remove it.")
        if entry.mode == SUBMODULE:
            folders.add(path)
        while (path := path.rpartition("/")[0]) and path not in folders:
            if path in entries:
                raise UserError(f"The commit holds {path!r} as both a file and a folder. Remove one.")
            folders.add(path)
    return folders


def _create(target: str, mode: int, content: bytes, modified: float) -> os.stat_result:
    if mode == SYMLINK:
        Path(target).symlink_to(os.fsdecode(content))
        return os.lstat(target)
    descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if mode == EXECUTABLE else 0o644)
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
        file.flush()
        os.utime(descriptor, (modified, modified))
        return os.fstat(descriptor)


def stamp(status: os.stat_result) -> _Stamp:
    """No process can change a file and keep this, because none can set the ctime."""
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
