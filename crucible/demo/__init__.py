"""A whole campaign on tau2 telecom with no key and no LLM, left behind as an ordinary repository."""

import shlex
from pathlib import Path
from textwrap import indent
from typing import Any

from actor.chat.catalogue import LARGE, SMALL
from assays.tau2.install import locate
from crucible.api import Campaign
from crucible.campaign.home import CAMPAIGN_FILE
from crucible.campaign.progress import Progress
from crucible.demo.folder import free_name, prepare

REAL_MODEL = f"""\
name = "real"
[producer]
model = "{LARGE}"    # in place of command
[assay]
agent = "{SMALL}"
user = "{SMALL}"
slip = 0
[tasks]
sealed = 0                   # the demo spends this repository's sealed tasks
[budget]
cost_usd = 20"""


def run(
    folder: Path | None = None, jobs: int | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """Search and seal in `folder`, or carry on an earlier demo there. Returns the status document."""
    locate()  # a missing tau2 is reported before anything is written
    folder = (folder or free_name(Path("crucible-demo"))).resolve()
    prepare(folder)
    campaign = Campaign(folder / CAMPAIGN_FILE)
    status = campaign.search(jobs=jobs, progress=progress)
    if not status["seal"] and any(attempt["verdict"] == "KEEP" for attempt in status["attempts"]):
        status = campaign.seal(jobs=jobs, progress=progress)
    return status | {"llm_used": False, "folder": str(folder)}


def closing(folder: Path | str) -> str:
    return f"""\
No LLM took part. A program that follows playbook.md and a scripted customer played real tau2 telecom
tasks through tau2's own orchestrator and grader. The edits were prepared; every verdict was measured.

The campaign is an ordinary git repository:
  cd {shlex.quote(str(folder))}
  crucible status
  crucible verify
  crucible bundle -o ../demo-bundle
  git diff main refs/crucible/search/demo

For a real model, set OPENAI_API_KEY, change these lines of crucible.toml, and run `crucible search`:
{indent(REAL_MODEL, "  ")}
To start from tau2's own policy, with a seal, run `crucible init tau2` in a new repository."""
