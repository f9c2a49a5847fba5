"""Read what an untrusted process left in its checkout: one commit, or edits.

No symlink is followed and no special file is opened. Git never runs in the producer's own git directory:
its refs and objects are moved into one of ours, without its config, hooks, attributes or alternates.
"""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from artifacts.checkout import Checkout
from artifacts.objects import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Entry, Object, Objects
from contracts.errors import InfrastructureError
from crucible.search.preflight import MAX_PATH_BYTES, Violation
from crucible.search.producers.changes import MAX_BYTES, Changes, Refused

MAX_LEFT = 200_000
"""Files and folders that a producer may leave, ignored ones included."""

MAX_READS = 10_000

_OBJECT = re.compile(r"objects/([0-9a-f]{2}/[0-9a-f]{38}|pack/pack-[0-9a-f]{40}\.(pack|idx))")
_REF = re.compile(r"HEAD|packed-refs|refs/heads/.+")


def read_edits(checkout: Checkout, ignored: Callable[[list[str]], Collection[str]], changes: Changes) -> None:
    differences = checkout.differences()
    left = dict(_walk(checkout.path, [path for path, present in differences if present]))
    skipped = ignored([path for path in left if path not in checkout.entries])
    for path, _ in differences:
        if path in checkout.entries and path not in left:
            changes.point(path, None)
    for path, status in sorted(left.items()):
        if path not in skipped:
            _read_file(checkout, path, status, changes)


def rescue(git_dir: Path, into: Path) -> None:
    """Move the refs and objects that are plain files from the producer's git directory into ours."""
    if git_dir.is_symlink() or not git_dir.is_dir():
        return
    for path, status in _walk(git_dir, _names(git_dir)):
        wanted = _OBJECT.fullmatch(path) or (_REF.fullmatch(path) and status.st_size < 2**20)
        if wanted and stat.S_ISREG(status.st_mode):
            (into / path).parent.mkdir(parents=True, exist_ok=True)
            (git_dir / path).replace(into / path).chmod(0o600)


def read_commit(git_dir: Path, base: str, changes: Changes) -> bool:
    """Read the rescued HEAD. False if it holds no new commit."""
    objects = _Rationed(git_dir)
    try:
        tip = objects.tip()
        if tip is None or tip == base:
            return False
        changes.summary = objects.subject(tip)
        if objects.parents(tip) != [base]:
            changes.violations.append(
                Violation("not_one_commit", "its last commit is no plain child of the head")
            )
        for path, _, new in objects.changes(base, tip):
            if new and new.mode not in (FILE, EXECUTABLE, SYMLINK, SUBMODULE):
                raise Refused("not_regular_file", path)
            changes.take(path, new, objects)
    except (InfrastructureError, ValueError, OSError, RecursionError) as error:
        raise Refused("not_one_commit", "its commit cannot be read") from error
    finally:
        objects.close()
    return True


class _Rationed(Objects):
    """A store whose objects may be made to expand without end."""

    _reads = 0
    _size = 0

    def tip(self) -> str | None:
        try:
            return os.fsdecode(self.git.get_object_header("HEAD")[0])
        except (ValueError, BrokenPipeError):
            return None

    def read_object(self, sha: str) -> bytes:
        self._reads += 1
        self._size += self.git.get_object_header(sha)[2]
        if self._size > MAX_BYTES:
            raise Refused("too_many_bytes", f"over {MAX_BYTES}")
        if self._reads > MAX_READS:
            raise Refused("too_many_files", f"over {MAX_READS} git objects")
        return super().read_object(sha)


def _read_file(checkout: Checkout, path: str, status: os.stat_result, changes: Changes) -> None:
    file = checkout.path / path
    if stat.S_ISLNK(status.st_mode):
        mode, content = SYMLINK, os.fsencode(os.readlink(file))  # noqa: PTH115 (a Path would be tidied)
    elif stat.S_ISREG(status.st_mode):
        changes.expect(path, status.st_size)
        if not status.st_mode & stat.S_IRUSR:
            file.chmod(status.st_mode | stat.S_IRUSR)
        mode, content = EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE, file.read_bytes()
    else:
        changes.violations.append(Violation("not_regular_file", path))
        return
    if Entry(mode, Object("blob", content).sha) != checkout.entries.get(path):
        changes.put(path, mode, content)


def _walk(root: Path, paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """All at or below these paths that is no folder. A nested git directory counts as one special file."""
    pending = list(paths)
    for count, path in enumerate(pending):
        if count > MAX_LEFT:
            raise Refused("too_many_files", f"over {MAX_LEFT} left in the checkout")
        if len(os.fsencode(path)) > MAX_PATH_BYTES:
            raise Refused("odd_path", path)
        status = (root / path).lstat()
        if stat.S_ISDIR(status.st_mode) and not path.endswith("/.git"):
            pending += [f"{path}/{name}" for name in _names(root / path)]
        else:
            yield path, status


def _names(folder: Path) -> list[str]:
    folder.chmod(0o755)
    return [child.name for child in folder.iterdir()]
