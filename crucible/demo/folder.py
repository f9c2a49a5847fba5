"""The demo's repository."""

import json
import os
import tomllib
from itertools import count
from pathlib import Path

from artifacts.plumbing import Plumbing
from contracts.errors import UserError
from crucible.campaign.home import CAMPAIGN_FILE
from crucible.demo.ideas import IDEAS, PLAYBOOK, START

_HERE = Path(__file__).parent
_IDENTITY = ("-c", "user.name=Crucible demo", "-c", "user.email=demo@localhost")


def free_name(folder: Path) -> Path:
    """`folder`, or the first of `folder-2`, `folder-3`, ... that does not exist."""
    names = (folder.with_name(f"{folder.name}-{number}") if number > 1 else folder for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def prepare(folder: Path) -> None:
    """Make the repository, or finish making it. An earlier demo stays as it is."""
    files = _files()
    if os.path.lexists(folder) and not _is_free(folder) and not _is_demo(folder, files[CAMPAIGN_FILE.name]):
        raise UserError(
            f"{folder} holds something other than the demo. Name a new or empty folder, or name none. "
            "To run a campaign that you have changed, use `crucible search` there."
        )
    folder.mkdir(parents=True, exist_ok=True)
    git = Plumbing(folder / ".git", folder)
    if (folder / ".git" / "HEAD").is_file() and git.run(
        "rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1)
    ):
        return
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    git.run("init", "--quiet", "--initial-branch=main")
    git.run("add", "--", *files)
    git.run(*_IDENTITY, "commit", "--quiet", "--message=Start the demo with a partial playbook")


def _files() -> dict[str, str]:
    """The campaign file comes first, as it marks the folder as the demo's."""
    names = (CAMPAIGN_FILE.name, "propose.py")
    copied = {name: (_HERE / name).read_text(encoding="utf-8") for name in names}
    return copied | {PLAYBOOK: START, "ideas.json": json.dumps(IDEAS, indent=2) + "\n"}


def _is_free(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())


def _is_demo(folder: Path, campaign: str) -> bool:
    """A campaign with another producer or assay may call a model, and is no longer the demo."""
    try:
        found = tomllib.loads((folder / CAMPAIGN_FILE).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return False
    ours = tomllib.loads(campaign)
    return all(found.get(key) == ours[key] for key in ("name", "producer", "assay"))
