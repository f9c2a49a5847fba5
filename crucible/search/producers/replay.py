"""Replay: the change that an earlier commit made, applied to the head."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from artifacts.objects import Entry
from artifacts.repository import Repository
from contracts.errors import UserError
from contracts.usage import FREE
from crucible.search.preflight import is_regular, is_text
from crucible.search.producers.changes import Changes
from crucible.search.screen.splitting import combined


class Replayed(NamedTuple):
    """The change from one commit to a later one."""

    parent: str
    commit: str


def replay_list(repository: Repository, revisions: Sequence[str], start: str) -> list[Replayed]:
    """A commit stands for its own change, and a branch for all that the start and the list still lack."""
    found: list[Replayed] = []
    for revision in revisions:
        commit = repository.resolve(revision)
        if commit is None:
            raise UserError(
                f"producer.replay names {revision!r}, which is no commit here. Fetch it or remove it."
            )
        first = commit
        name = repository.git.run(
            "rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", revision
        )
        if name.startswith((b"refs/heads/", b"refs/remotes/")):
            known = [start, *(earlier.commit for earlier in found)]
            own = repository.git.run("rev-list", "--first-parent", commit, "--not", *known).decode().split()
            first = own[-1] if own else commit
        parent = repository.resolve(f"{first}^")
        if parent is None:
            raise UserError(
                f"producer.replay names {revision!r}, which has no parent and so no change. Remove it."
            )
        if first != commit:  # What the branch has merged from the start's history is not its own change.
            fork = repository.git.run("merge-base", start, commit, ok=(0, 1)).decode().strip()
            if fork and repository.git.run("rev-list", "-1", fork, "--not", parent):
                parent = fork
        found.append(Replayed(parent, commit))
    return found


def replay(repository: Repository, source: Replayed, head: str, changes: Changes) -> None:
    """Insertions at one place combine. Where the head has changed the same lines since, the commit's win."""
    parent, commit = source
    changes.summary, changes.usage = repository.subject(commit), FREE
    since = {change.path: change.new for change in repository.changes(parent, head)}
    for path, old, new in repository.changes(parent, commit):
        merged = _merged(repository, path, since[path], old, new) if path in since else None
        if new and merged is not None:
            changes.put(path, new.mode, merged)
        else:
            changes.take(path, new, repository)


def _merged(repository: Repository, path: str, *sides: Entry | None) -> bytes | None:
    """The three-way merge of the head's, the parent's and the commit's file, if all are text."""
    contents = [repository.read_object(side.sha) for side in sides if side and is_regular(side)]
    if len(contents) < 3 or not all(map(is_text, contents)):
        return None
    head, parent, commit = (content.decode() for content in contents)
    if (both := combined(path, parent, head, commit)) is not None:
        return both.encode()
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("head", "parent", "commit")]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        return repository.git.run("merge-file", "--stdout", "--theirs", *map(str, files))
