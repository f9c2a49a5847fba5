"""The `ablate` command."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

import crucible
from artifacts.console import DASH, Json, finish, printable, table
from crucible.campaign.home import CAMPAIGN_FILE
from crucible.cli.options import File, Jobs

app = typer.Typer()


@app.command()
def ablate(
    commit: Annotated[
        str | None, typer.Argument(metavar="[COMMIT]", help="Default: the working tree.")
    ] = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="Default: as many as a search takes.")] = None,
    margin: Annotated[float, typer.Option(help="The most that the shorter version should lose.")] = 0.03,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write an HTML page.")
    ] = None,
    file: File = CAMPAIGN_FILE,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure what each paragraph of the surface is worth, and make a shorter version."""
    from crucible.cli.live import live

    with live() as progress:
        found = crucible.ablate(
            commit, file=file, episodes=episodes, margin=margin, jobs=jobs, progress=progress
        )
    if output:
        from artifacts import durable
        from crucible.reporting.ablation_page import page

        durable.write(output, page(found))
    unmeasured = found["stop_reason"] == "outage" or all(part["worth"] is None for part in found["parts"])
    finish(found, as_json, _show, 3 if unmeasured else 0)


def _show(found: dict[str, Any]) -> None:
    rows = [["place", "worth", "90% interval", "", "text"]]
    for part in found["parts"]:
        worth, lower, upper = (
            DASH if part[key] is None else f"{100 * part[key]:+.1f}" for key in ("worth", "lower", "upper")
        )
        text = textwrap.shorten(part["text"], 60, placeholder="…")
        rows.append(
            [f"{part['path']}:{part['line']}", worth, f"{lower} to {upper}", "cut" * part["removed"], text]
        )
    lines = [*table(rows, right=(1, 2)), ""]
    lines.append(
        f"Worth is the points lost without a part, as estimated from {found['episodes']:,} episodes."
    )
    if found["stop_reason"] != "episodes":
        lines.append(found["stop_detail"] or f"It stopped at the budget's {found['stop_reason']}.")
    if shorter := found["shorter"]:
        lines.append(
            f"The cuts leave {shorter['characters']:,} of {shorter['was']:,} characters, "
            f"in {shorter['ref']}.\nThat version is not tested yet. Next: {found['next']}"
        )
    else:
        lines.append("No part is surely worth less than the margin. More --episodes narrow the intervals.")
    print(printable("\n".join(lines)))
