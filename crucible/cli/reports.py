"""`status`, `report`, `query`, `export` and `schema`. Each imports what it needs, to start at once."""

import json
import shutil
import signal
import sys
import tempfile
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import crucible
from artifacts.console import Json, finish
from artifacts.page.figures import counted
from artifacts.page.options import Format, Output, destination, show_report
from crucible.campaign.home import CAMPAIGN_FILE
from crucible.campaign.status import status as status_of
from crucible.cli import terminal
from crucible.cli.options import File
from crucible.reporting.overview import homes

app = typer.Typer()

SHOWN_ROWS = 1000

Name = Annotated[str | None, typer.Option("--campaign", metavar="NAME", help="Default: the file's campaign.")]
Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME]...", help="Campaigns. Default: that of the file.")
]
Every = Annotated[bool, typer.Option("--all", help="Every campaign of this repository.")]


@app.command()
def status(
    names: Names = None, every: Every = False, file: File = CAMPAIGN_FILE, as_json: Json = False
) -> None:
    """Show where a campaign stands, also while it runs. Several stand side by side."""
    found = [status_of(home) for home in homes(file, names or (), every)]
    if every or len(found) > 1:
        finish({"campaigns": found}, as_json, terminal.show_overview)
    finish(found[0], as_json, terminal.show_status)


@app.command()
def report(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]... | BUNDLE", help="Campaigns, or a bundle. Default: the file's campaign."
        ),
    ] = None,
    every: Every = False,
    output: Output = None,
    kind: Format = None,
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Write one offline page, or a summary for a pull request."""
    from crucible.reporting.report import report_on

    output = destination(output, kind, as_json, "crucible-report.html")
    finish(report_on(file, names or (), every, output, kind), as_json, show_report)


@app.command()
def query(
    sql: Annotated[
        str,
        typer.Argument(metavar="SQL", help="One SELECT on attempts, edits, episodes, trajectories or seal."),
    ],
    names: Names = None,
    every: Every = False,
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Run DuckDB's SQL on the attempts and episodes."""
    from crucible.reporting.data import json_rows, select

    # DuckDB can hold Python's handlers off until a query ends, and a query has nothing to save.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)
    with select(homes(file, names or (), every), sql) as result, tempfile.TemporaryFile() as whole:
        if not as_json:
            rows = [json.loads(row) for row in islice(json_rows(result), SHOWN_ROWS + 1)]
            terminal.show_rows(result.columns, rows[:SHOWN_ROWS], more=len(rows) > SHOWN_ROWS)
            return
        # A query can fail after its first rows, and half a document must not be printed.
        whole.write(b"[")
        whole.writelines(b",\n" + row if number else row for number, row in enumerate(json_rows(result)))
        whole.write(b"]\n")
        whole.seek(0)
        shutil.copyfileobj(whole, sys.stdout.buffer)


@app.command()
def export(
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")] = Path("crucible-export"),
    kind: Annotated[Literal["parquet", "csv"] | None, typer.Option("--format", help="Default: both.")] = None,
    name: Name = None,
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Write the tables as Parquet and CSV, and the seal's in-toto statement."""

    def show(found: dict[str, Any]) -> None:
        rows = " and ".join(counted(found["rows"][f"{noun}s"], noun) for noun in ("attempt", "episode"))
        print(f"Wrote {rows}:", *found["files"], sep="\n  ")

    finish(crucible.Campaign(file, name).export(folder, kind), as_json, show)


@app.command()
def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of crucible.toml, for an editor."""
    from artifacts.schemas import json_schema, show_schema
    from crucible.campaign.config import Config

    finish(json_schema(Config, "Crucible campaign"), as_json, show_schema)
