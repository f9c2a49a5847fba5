"""The working tree on which a worker shows an arm: the supervisor's path if it has that, or else its own."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from artifacts.checkout import Checkout
from artifacts.objects import Objects
from artifacts.plumbing import Plumbing
from assays.command.config import CommandConfig
from assays.protocol import AssayConfig, Site
from contracts.errors import UserError


class Needs(NamedTuple):
    train_paths: tuple[Path, ...]
    data: list[str]
    """What the supervisor's working tree holds, and no commit does."""


def working_tree(theirs: Path, needs: Needs, files: Checkout, store: Objects, commit: str) -> Path:
    top = theirs if has_repository(theirs) else files.path
    if missing := [name for name in needs.data if not os.path.lexists(top / name)]:
        raise UserError(
            f"It lacks {', '.join(missing[:5])}, which no commit holds. Give it a clone at {theirs} with "
            "those files or, if no episode needs them, move them out of the repository."
        )
    if top == files.path:
        (top / ".git").write_text(f"gitdir: {store.git.working_dir}\n")
        git = Plumbing(Path(str(store.git.working_dir)), top)
        git.run("update-ref", "--no-deref", "HEAD", commit)
        rows = (f"{entry.mode:o} {entry.sha}\t{path}\0" for path, entry in files.entries.items())
        git.run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)))
    return top


def has_repository(folder: Path) -> bool:
    return os.access(folder / ".git", os.R_OK)


def moved(config: AssayConfig, site: Site, top: Path) -> tuple[AssayConfig, Site]:
    """The same set-up, for a repository at another path."""
    old = site.repository
    if isinstance(config, CommandConfig):
        start = re.compile(rf"^(--?[\w-]+=)?{re.escape(str(old))}(?=/|$)")
        words = tuple(start.sub(lambda found: f"{found[1] or ''}{top}", word) for word in config.command)
        config = config.model_copy(update={"command": words})
    folder = at_both([site.folder], old, top)[-1]
    return config, replace(site, folder=folder, repository=top, hidden=at_both(site.hidden, old, top))


def at_both(paths: Sequence[Path], old: Path, new: Path) -> tuple[Path, ...]:
    return *paths, *(new / path.relative_to(old) for path in paths if path.is_relative_to(old))
