"""Replay: the change that an earlier commit made, applied to the head."""

import tempfile
from pathlib import Path

from artifacts.objects import Entry
from artifacts.repository import Repository
from contracts.errors import UserError
from crucible.search.preflight import is_regular, is_text
from crucible.search.producers.changes import Changes


def replayed(repository: Repository, revision: str) -> tuple[str, str]:
    """The commit that a revision names, after its first parent."""
    commit = repository.resolve(revision)
    if commit is None:
        raise UserError(
            f"producer.replay names {revision!r}, which is no commit here. Fetch it or remove it."
        )
    parent = repository.resolve(f"{commit}^")
    if parent is None:
        raise UserError(
            f"producer.replay names {revision!r}, which has no parent and so no change. Remove it."
        )
    return parent, commit


def replay(repository: Repository, revision: str, head: str, changes: Changes) -> None:
    """Where the head has changed the same lines since, the replayed commit's lines win."""
    parent, commit = replayed(repository, revision)
    changes.summary = repository.subject(commit)
    since = {change.path: change.new for change in repository.changes(parent, head)}
    for path, old, new in repository.changes(parent, commit):
        merged = _merged(repository, since[path], old, new) if path in since else None
        if new and merged is not None:
            changes.put(path, new.mode, merged)
        else:
            changes.take(path, new, repository)


def _merged(repository: Repository, *sides: Entry | None) -> bytes | None:
    """The three-way merge of the head's, the parent's and the commit's file, if all are text."""
    contents = [repository.read_object(side.sha) for side in sides if side and is_regular(side)]
    if len(contents) < 3 or not all(map(is_text, contents)):
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("head", "parent", "commit")]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        return repository.git.run("merge-file", "--stdout", "--theirs", *map(str, files))
