"""The producer's checkout: the head's files, less the hidden ones, in a git repository of one commit.

That repository borrows its objects from a store made for it, which never held history or a hidden file.
"""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from artifacts.checkout import Checkout, remove
from artifacts.objects import SUBMODULE, Objects, commit_object
from artifacts.plumbing import Plumbing
from crucible.search.preflight import is_regular
from crucible.search.producers.changes import Changes
from crucible.search.producers.reading import read_commit, read_edits, rescue

_LITTER = "__pycache__/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .venv/ .DS_Store"
_GIT_FILES = {
    "HEAD": "ref: refs/heads/main\n",
    "config": """\
[core]
repositoryformatversion = 0
checkStat = minimal
[user]
name = Producer
email = producer@localhost
[commit]
gpgSign = false
[gc]
auto = 0
[maintenance]
auto = false
""",
    "info/attributes": "* -text -filter -ident -working-tree-encoding\n",
    "info/exclude": _LITTER.replace(" ", "\n") + "\n",
}


class ProducerCheckout:
    def __init__(self, repository: Objects, folder: Path, omit: Collection[str]) -> None:
        remove(folder)
        self._repository, self._folder, self._omit = repository, folder, omit
        self._store = _new_git_dir(folder / "store", {})
        self._objects = Objects(self._store)
        self.checkout = Checkout(self._objects, folder / "checkout")
        self._ignore_files = Checkout(self._objects, folder / "ignore")
        self.borrowed = self._store / "objects"
        """What a producer must be able to read besides its checkout."""
        self._copied: set[str] = set()
        self._head = self._base = ""

    def lay(self, head: str) -> None:
        """Clear away the last attempt and set out this head."""
        self.checkout.reclaim()
        git = Plumbing(self._store, self.checkout.path)
        if head != self._head:
            self._base = self._copy_visible_files(head)
            git.run("read-tree", "--reset", self._base)
            self._head = head
        self.checkout.show(self._base)
        # With a fresh index, the producer's git need not read every file again.
        git.run("update-index", "-q", "--refresh")
        git_dir = self._borrowing(self.checkout.path / ".git")
        (git_dir / "refs/heads/main").write_text(f"{self._base}\n")
        shutil.copy2(self._store / "index", git_dir / "index")

    def collect(self, changes: Changes) -> None:
        """Add the producer's commit to the changes or, if it made none, its edits."""
        self.checkout.reclaim()
        rescued = self._borrowing(self._folder / "rescued")
        rescue(self.checkout.path / ".git", rescued)
        remove(self.checkout.path / ".git")
        try:
            if not read_commit(rescued, self._base, changes):
                read_edits(self.checkout, self._ignored, changes)
        finally:
            remove(rescued)

    def close(self) -> None:
        self._objects.close()
        remove(self._folder)

    def _copy_visible_files(self, head: str) -> str:
        """The commit that stands for the head in the producer's repository."""
        entries = {
            path: entry for path, entry in self._repository.entries(head).items() if path not in self._omit
        }
        blobs = {entry.sha for entry in entries.values() if entry.mode != SUBMODULE} - self._copied
        self._repository.copy_objects(sorted(blobs), self._objects)
        self._copied |= blobs
        trees = self._objects.edited_trees(None, entries)
        base = commit_object(trees[-1].sha, None, "The head")
        self._objects.write_objects([*dict.fromkeys([*trees, base])])
        return base.sha

    def _borrowing(self, git_dir: Path) -> Path:
        return _new_git_dir(git_dir, {"objects/info/alternates": f"{self.borrowed}\n"})

    def _ignored(self, paths: list[str]) -> set[str]:
        """The new paths that the head's .gitignore files leave out. The producer's own do not count."""
        if not paths:
            return set()
        entries = self.checkout.entries.items()
        self._ignore_files.hold(
            {p: e for p, e in entries if f"/{p}".endswith("/.gitignore") and is_regular(e)}
        )
        asked = os.fsencode("".join(f"./{path}\0" for path in paths))
        git = Plumbing(self._store, self._ignore_files.path)
        answer = git.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1))
        return {path.removeprefix("./") for path in os.fsdecode(answer).split("\0")}


def _new_git_dir(git_dir: Path, files: dict[str, str]) -> Path:
    remove(git_dir)
    for folder in ("hooks", "info", "objects/info", "objects/pack", "refs/heads"):
        (git_dir / folder).mkdir(parents=True)
    for name, text in (_GIT_FILES | files).items():
        (git_dir / name).write_bytes(os.fsencode(text))
    return git_dir
