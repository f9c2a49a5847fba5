"""The `crucible` command. Each command imports what it needs, so that `--help` and `status` start at once."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

import crucible
from actor import cli as agent
from artifacts.console import Json, finish, program, run
from crucible.campaign.home import CAMPAIGN_FILE
from crucible.campaign.status import exit_code
from crucible.cli import ablation, comparing, episodes, sharing, terminal
from crucible.cli import plan as planning
from crucible.cli import reports as reporting
from crucible.cli import split as splitting
from crucible.cli.options import File, Jobs

app = program("Keep only the agent changes that are real.")
app.add_typer(agent.app, name="agent")
app.add_typer(comparing.app)
app.add_typer(reporting.app)
app.add_typer(episodes.app)
app.add_typer(sharing.app)
app.add_typer(planning.app)
app.add_typer(splitting.app)
app.add_typer(ablation.app)


_SEAL_CODES = {"ELIGIBLE": 0, "REJECT": 1, "INVALID": 3}


@app.command()
def demo(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: ./crucible-demo")] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Run a whole campaign on tau2 telecom, with no key."""
    from crucible import demo as keyless
    from crucible.cli.live import live

    with live() as progress:
        status = keyless.run(folder, jobs, progress)

    def show(status: dict[str, Any]) -> None:
        terminal.show_status(status | {"next": None} if status["seal"] else status)
        if status["seal"]:
            print(f"\n{keyless.closing(status['folder'])}")

    finish(
        status,
        as_json,
        show,
        _SEAL_CODES[status["seal"]["decision"]] if status["seal"] else exit_code(status),
    )


@app.command()
def init(
    kind: Annotated[
        str | None,
        typer.Argument(metavar="[KIND]", help="command (default), python (for code), prompt, tau2 or harbor"),
    ] = None,
    named_kind: Annotated[str, typer.Option("--kind", "--assay", hidden=True)] = "command",
    domain: Annotated[str, typer.Option(help="For tau2: telecom, retail or airline.")] = "telecom",
    as_json: Json = False,
) -> None:
    """Write a commented crucible.toml, and starters for the files that it names."""
    from crucible import starters

    kind = kind or named_kind
    written = [str(path) for path in starters.write(kind, Path(), domain)]
    steps = starters.next_steps(kind)
    finish(
        {"written": written, "next": steps},
        as_json,
        lambda _: print(f"Wrote {', '.join(written)}.\n\n{steps}"),
    )


@app.command()
def search(
    file: File = CAMPAIGN_FILE,
    jobs: Jobs = None,
    attempt: Annotated[
        int | None,
        typer.Option(
            "--finish", metavar="N", min=1, help="Measure an attempt that was stopped early to the end."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the campaign, or carry it on."""
    from crucible.cli.live import live

    with live() as progress:
        status = crucible.Campaign(file).search(jobs, progress, attempt)
    finish(status, as_json, terminal.show_status, exit_code(status))


@app.command()
def bundle(
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder.")],
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Write the self-contained train bundle of the current head."""
    finish(crucible.Campaign(file).bundle(folder), as_json, terminal.show_bundle)


@app.command()
def seal(
    bundle: Annotated[Path | None, typer.Argument(metavar="[BUNDLE]", help="Default: the head's.")] = None,
    file: File = CAMPAIGN_FILE,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Spend the sealed tasks on one test of the head against the campaign's start."""
    from crucible.cli.live import live

    with live() as progress:
        status = crucible.Campaign(file).seal(bundle, jobs, progress)
    finish(status, as_json, terminal.show_status, _SEAL_CODES[status["seal"]["decision"]])


@app.command()
def verify(path: Annotated[Path, typer.Argument(metavar="[PATH]")] = Path(), as_json: Json = False) -> None:
    """Recheck hashes, links and verdicts: this repository, a bundle, a statement or GEODE records."""
    found = crucible.verify(path)
    finish(found, as_json, terminal.show_verification, 0 if found["ok"] else 1)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and our arrays are small.
    run(app, "crucible")
