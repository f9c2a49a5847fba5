"""The `next`, `push` and `pull` commands."""

from typing import Annotated, Any

import typer

import crucible
from artifacts.console import Json, finish, printable
from crucible.campaign.home import CAMPAIGN_FILE
from crucible.campaign.status import exit_code
from crucible.cli import terminal
from crucible.cli.options import File, Jobs

app = typer.Typer()

RemoteName = Annotated[
    str | None, typer.Argument(metavar="[REMOTE]", help="A git remote, or its address. Default: origin.")
]

_OUTCOMES = {
    "pushed": "pushed.",
    "pulled": "pulled and verified.",
    "same": "this clone and the remote have the same records.",
    "ahead": "this clone is ahead of the remote. To share that, run: crucible push",
    "behind": "the remote is ahead of this clone, so nothing was pushed. Run: crucible pull",
    "parted": (
        "this clone and another have both gone on, and their records cannot be merged. Both are intact.\n"
        "To go on from this clone's head under a new name, run `crucible next NAME`, then `crucible push`."
    ),
    "refused": "not pulled.",
}


@app.command("next")
def next_campaign(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Default: the last name, numbered.")
    ] = None,
    previous: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="Default: the file's campaign.")
    ] = None,
    file: File = CAMPAIGN_FILE,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Run a new campaign from the last head and its open edits, on the branch and tasks as they are now."""
    from crucible.cli.live import live

    with live() as progress:
        status = crucible.Campaign(file).next(name, previous, jobs, progress)
    finish(status, as_json, terminal.show_status, exit_code(status))


@app.command()
def push(
    remote: RemoteName = None,
    name: Annotated[
        str | None, typer.Option("--campaign", metavar="NAME", help="Default: the file's campaign.")
    ] = None,
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Send a campaign's records and commits, and all spent tasks, to a git remote."""
    done = crucible.Campaign(file, name).push(remote)
    finish(done, as_json, _show, int(done["outcome"] == "parted"))


@app.command()
def pull(
    remote: RemoteName = None,
    name: Annotated[str | None, typer.Option("--campaign", metavar="NAME", help="Default: all.")] = None,
    fork: Annotated[str | None, typer.Option(metavar="NAME/ID", help="A copy that a push set aside.")] = None,
    as_json: Json = False,
) -> None:
    """Bring campaigns from a git remote, to verify, report on or carry on."""
    done = crucible.pull(remote, campaign=name, fork=fork)
    failed = any(each["outcome"] in ("parted", "refused") for each in done["campaigns"])
    finish(done, as_json, lambda _: list(map(_show, done["campaigns"])), int(failed))


def _show(done: dict[str, Any]) -> None:
    fork = (
        done["fork"]
        and f"The remote keeps this copy too. In a new clone: crucible pull --fork {done['fork']}"
    )
    print(
        printable(
            "\n".join(
                filter(None, [f"{done['campaign']}: {_OUTCOMES[done['outcome']]}", fork, done["detail"]])
            )
        )
    )
