"""What a producer left, as plain data, and the commit that is made of it."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from artifacts.objects import SUBMODULE, Entry, Object, Objects, commit_object
from contracts.usage import Usage
from crucible.search.preflight import Violation, is_storable

MAX_FILES = 2_000
MAX_BYTES = 64 * 2**20
"""The most that the changed files of one candidate may number and hold. Past that, reading stops."""


class Refused(Exception):
    """What the producer left cannot safely become a commit."""

    def __init__(self, code: str, subject: str) -> None:
        self.violation = Violation(code, subject)


@dataclass
class Changes:
    edits: dict[str, Entry | None] = field(default_factory=dict)
    blobs: dict[str, Object] = field(default_factory=dict)
    violations: list[Violation] = field(default_factory=list)
    summary: str = ""
    output: str = ""
    usage: Usage | None = None
    size: int = 0

    def put(self, path: str, mode: int, content: bytes) -> None:
        self.expect(path, len(content))
        blob = Object("blob", content)
        self.point(path, Entry(mode, sha := blob.sha))
        self.blobs[sha] = blob
        self.size += len(content)

    def take(self, path: str, entry: Entry | None, source: Objects) -> None:
        """Copy one entry of a commit, or its absence."""
        if entry and entry.mode != SUBMODULE:
            self.put(path, entry.mode, source.read_object(entry.sha))
        else:
            self.point(path, entry)

    def point(self, path: str, entry: Entry | None) -> None:
        if not is_storable(path):
            raise Refused("odd_path", path)
        if PurePosixPath(path).name.lower() == ".gitmodules":  # A bad one would fail `git fsck` and pushes.
            raise Refused("git_file", path)
        if len(self.edits) >= MAX_FILES:
            raise Refused("too_many_files", f"over {MAX_FILES}")
        self.edits[path] = entry

    def expect(self, path: str, size: int) -> None:
        """Refuse a file that is too large, before it is read."""
        if self.size + size > MAX_BYTES:
            raise Refused("too_many_bytes", f"over {MAX_BYTES} with {path}")

    def commit(self, repository: Objects, head: str, message: str) -> str | None:
        """Store the edits as a child of the head. None if they change nothing."""
        before = repository.tree(head)
        trees = repository.edited_trees(before, self.edits)
        if trees[-1].sha == before:
            return None
        # The head's date repeats, as the clock would not, and keeps `git log --since` working after a merge.
        commit = commit_object(trees[-1].sha, head, message, repository.date(head))
        repository.write_objects([*dict.fromkeys([*self.blobs.values(), *trees, commit])])
        return commit.sha
