"""Carries an earlier campaign's head and open edits onto the branch as it is now."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from artifacts.objects import Entry, Object, commit_object
from artifacts.repository import Repository
from attestation.ledger import Continued
from contracts.errors import UserError

Files = dict[str, tuple[int, bytes] | None]
"""By path, a mode and a content. None where the file is deleted."""


class Conflict(Exception):
    """Both sides changed the same lines of this path."""


def carried_start(repository: Repository, continued: Continued, branch: str) -> str:
    """The branch with the earlier head's change: a child of it or, if it has the change already, itself."""
    base, head = continued.origin, continued.head
    shared = repository.git.run("merge-base", branch, head, ok=(0, 1)).decode().strip()
    if shared in repository.git.run("rev-list", head, "--not", base).decode().split():
        base = shared  # The branch has merged some of it, and may have changed that since.
    try:
        files = applied(repository, branch, {}, base, head)
    except Conflict as conflict:
        raise UserError(
            f"Your branch and the head of {continued.earlier} changed the same lines of {conflict}. Run "
            f"`git merge {head[:12]}`, settle the conflict and commit. Then run the same command again."
        ) from None
    blobs = {path: Object("blob", file[1]) for path, file in files.items() if file}
    entries = {path: file and Entry(file[0], blobs[path].sha) for path, file in files.items()}
    trees = repository.edited_trees(repository.tree(branch), entries)
    if trees[-1].sha == repository.tree(branch):
        return branch
    message = f"Carry over what {continued.earlier} kept"
    commit = commit_object(trees[-1].sha, branch, message, repository.date(branch))
    repository.write_objects([*dict.fromkeys([*blobs.values(), *trees, commit])])
    return commit.sha


def applied(
    repository: Repository,
    onto: str,
    files: Mapping[str, tuple[int, bytes] | None],
    base: str,
    commit: str,
    both_additions: bool = False,
) -> Files:
    """The files that change when the step from `base` to `commit` is applied to `onto` with `files` on it."""
    since = {change.path: change.new for change in repository.changes(base, onto)}
    result: Files = {}

    def read(entry: Entry | None) -> tuple[int, bytes] | None:
        return entry and (entry.mode, repository.read_object(entry.sha))

    for path, before, after in repository.changes(base, commit):
        old, new = read(before), read(after)
        ours = files[path] if path in files else read(since.get(path, before))
        if ours in (old, new):
            result[path] = new
        elif ours and old and new:
            union = both_additions and _only_adds(old[1], new[1])
            result[path] = ours[0], _merged(repository, path, ours[1], old[1], new[1], union=union)
        else:
            raise Conflict(path)
    return result


def _only_adds(old: bytes, new: bytes) -> bool:
    lines = iter(new.splitlines())
    return all(line in lines for line in old.splitlines())


def _merged(repository: Repository, path: str, *contents: bytes, union: bool) -> bytes:
    if any(b"\0" in content for content in contents):
        raise Conflict(path)
    with tempfile.TemporaryDirectory() as folder:
        sides = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for side, content in zip(sides, contents, strict=True):
            side.write_bytes(content)
        process = repository.git.start("merge-file", "--stdout", *["--union"] * union, *map(str, sides))
        merged, _ = process.communicate()
    if process.returncode:
        raise Conflict(path)
    return bytes(merged)
