"""The `plan` command."""

from pathlib import Path
from typing import Annotated

import typer

import crucible
from artifacts.console import Json, finish
from contracts.errors import UserError
from crucible.campaign.home import CAMPAIGN_FILE
from crucible.cli.options import File, Jobs

app = typer.Typer()


@app.command()
def plan(
    file: File = CAMPAIGN_FILE,
    gain: Annotated[float, typer.Option(help="The true gain to plan for: 0.1 is ten points.")] = 0.1,
    pilot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Results of the head. Default: the stored train rows.")
    ] = None,
    simulations: Annotated[int, typer.Option(help="Simulated candidates for each effect size.")] = 1000,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Check everything; show power, false-KEEP rate and cost; spend nothing."""
    from crucible.cli.plan_text import show_plan

    found = crucible.Campaign(file).plan(gain, pilot, simulations, jobs)
    finish(found, as_json, show_plan, 0 if found["ok"] else UserError.exit_code)
