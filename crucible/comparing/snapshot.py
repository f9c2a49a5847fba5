"""The working tree as a commit. It adds objects to the repository, and changes no ref and no index."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import git

from artifacts.location import own_git_dir
from artifacts.objects import commit_object
from artifacts.repository import Repository
from contracts.errors import UserError
from contracts.surface import in_surface


def snapshot(repository: Repository) -> str:
    """What `git commit -a` would commit: the user's own git applies line endings and filters."""
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        with suppress(FileNotFoundError):
            shutil.copy2(own_git_dir(repository.root) / "index", index)
        own = git.Git(repository.root)
        own.update_environment(GIT_INDEX_FILE=str(index))
        try:
            own.add("--update")
            tree = own.write_tree()
        except git.GitCommandError as error:
            raise UserError(f"git cannot read the working tree. Commit your change.{error.stderr}") from None
    head = repository.resolve("HEAD")
    if head and repository.tree(head) == tree:
        return head
    repository.write_objects([commit := commit_object(tree, head, "The working tree")])
    return commit.sha


def untracked(repository: Repository) -> list[str]:
    """The files that a snapshot leaves out, though git does not ignore them."""
    return str(git.Git(repository.root).ls_files("-z", "--others", "--exclude-standard")).split("\0")[:-1]


def with_only(repository: Repository, base: str, candidate: str, paths: Sequence[str]) -> str:
    """The base, with the candidate's changes to these files, folders or globs."""
    changes = repository.changes(base, candidate)
    edits = {change.path: change.new for change in changes if in_surface(change.path, paths)}
    if not edits:
        raise UserError(
            f"The candidate changes nothing in {', '.join(paths)}. Give paths from the repository's root."
        )
    trees = repository.edited_trees(repository.tree(base), edits)
    commit = commit_object(trees[-1].sha, base, f"Part of {candidate}")
    repository.write_objects([*trees, commit])
    return commit.sha
