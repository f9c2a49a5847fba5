"""Preflight: the rules that a candidate must meet before it costs an episode.

They are checked on the commit as stored, which is what will be measured, and not on the producer's word.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from artifacts.checkout import is_safe_path
from artifacts.objects import EXECUTABLE, FILE, Change, Entry
from artifacts.repository import Repository
from contracts.contract import Contract
from contracts.errors import UserError
from contracts.surface import in_surface

MAX_PATH_BYTES = 1024
_READ_AS_GIT_ELSEWHERE = re.compile(r"(?i)(^|/)(\.git|git~1)[. ]*(:|/|$)|\\")


class Violation(NamedTuple):
    code: str
    """A key of `contracts.reasons.REASONS`."""
    subject: str = ""


def preflight(
    repository: Repository, contract: Contract, head: str, commit: str, hidden: Collection[str] = ()
) -> list[Violation]:
    """Every rule that a child of the head breaks. `hidden` paths are frozen even inside the surface."""
    changes = repository.changes(head, commit)
    found = broken_path_rules(changes, contract, hidden)
    sides = [(_content(repository, change.old), _content(repository, change.new)) for change in changes]
    for change, (_, new) in zip(changes, sides, strict=True):
        if not is_text(new):
            found.append(Violation("not_text", change.path))
    lines, size = _least_change(sides)
    if size <= contract.budget.changed_bytes:
        lines, size = _counted_change(repository.diff(head, commit))
    if lines > contract.budget.changed_lines:
        found.append(Violation("too_many_lines", f"at least {lines}, of {contract.budget.changed_lines}"))
    if size > contract.budget.changed_bytes:
        found.append(Violation("too_many_bytes", f"at least {size}, of {contract.budget.changed_bytes}"))
    return found


def broken_path_rules(
    changes: Sequence[Change], contract: Contract, hidden: Collection[str] = ()
) -> list[Violation]:
    return [
        Violation(code, change.path) for change in changes for code in _path_rules(change, contract, hidden)
    ]


def check_surface(
    repository: Repository, surface: Sequence[str], entries: Mapping[str, Entry], hidden: Collection[str]
) -> None:
    """Raise `UserError` unless each part of the surface holds a file that a candidate could change."""
    if not surface:
        raise UserError('The surface is empty. List what a candidate may change: surface = ["policy.md"].')
    for part in surface:
        paths = [path for path in entries if in_surface(path, [part])]
        if not paths:
            raise UserError(
                f"The surface names {part!r}, which matches no committed file. Commit one there, and give "
                f"the path from the repository's root, {repository.root}."
            )
        if all(path in hidden for path in paths):
            raise UserError(f"The surface names {part!r}, which is hidden from producers. Remove it.")
        files = (entries[path] for path in paths if is_regular(entries[path]))
        if not any(is_text(repository.read_object(file.sha)) for file in files):
            raise UserError(
                f"The surface names {part!r}, which holds no regular UTF-8 text file. "
                "Save it as UTF-8 or, for a symlink, name its target."
            )


def is_text(content: bytes) -> bool:
    return b"\0" not in content and content.decode(errors="ignore").encode() == content


def is_regular(entry: Entry) -> bool:
    return entry.mode in (FILE, EXECUTABLE)


def is_storable(path: str) -> bool:
    """Whether a commit with this path is safe in the user's repository, on any system."""
    short = len(path.encode(errors="replace")) <= MAX_PATH_BYTES
    return short and is_safe_path(path) and not _READ_AS_GIT_ELSEWHERE.search(path)


def _path_rules(change: Change, contract: Contract, hidden: Collection[str]) -> Iterator[str]:
    path, old, new = change
    if path in hidden or not in_surface(path, contract.surface):
        yield "outside_surface"
    if not new and PurePosixPath(path) in map(PurePosixPath, contract.surface):
        yield "surface_deleted"
    if not all(is_regular(entry) for entry in (old, new) if entry):
        yield "not_regular_file"
    elif old and new and old.mode != new.mode:
        yield "mode_change"
    if PurePosixPath(path).name.lower() in (".gitattributes", ".gitmodules"):
        yield "git_file"
    if not old and not (path.isprintable() and is_storable(path)):
        yield "odd_path"


def _content(repository: Repository, entry: Entry | None) -> bytes:
    return repository.read_object(entry.sha) if entry and is_regular(entry) else b""


def _least_change(sides: Sequence[tuple[bytes, bytes]]) -> tuple[int, int]:
    """The lines and bytes that any diff must reach, so that a huge file is refused without one."""
    lines = sum(abs(new.count(b"\n") - old.count(b"\n")) for old, new in sides)
    return lines, sum(abs(len(new) - len(old)) for old, new in sides)


def _counted_change(diff: str) -> tuple[int, int]:
    """The number of added and removed lines, and their bytes."""
    sizes, in_hunk = [], False
    for line in diff.split("\n"):
        if line.startswith(("@@", "diff ")):
            in_hunk = line.startswith("@@")
        elif in_hunk and line.startswith(("+", "-")):
            sizes.append(len(line.encode()))  # The sign stands in for the line's end.
    return len(sizes), sum(sizes)
