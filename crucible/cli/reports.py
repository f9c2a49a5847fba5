"""`report`, `query`, `export` and `schema`. Each imports what it needs, so that `--help` starts at once."""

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
from crucible.campaign.home import CAMPAIGN_FILE, Home
from crucible.cli import terminal
from crucible.cli.options import File

app = typer.Typer()

SHOWN_ROWS = 1000


@app.command()
def report(
    output: Output = None, kind: Format = None, file: File = CAMPAIGN_FILE, as_json: Json = False
) -> None:
    """Write one offline page, or a summary for a pull request."""
    output = destination(output, kind, as_json, "crucible-report.html")
    finish(crucible.Campaign(file).report(output, kind), as_json, show_report)


@app.command()
def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT on attempts, episodes or seal.")],
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Run DuckDB's SQL on the attempts and episodes."""
    from crucible.reporting.data import json_rows, select

    # DuckDB can hold Python's handlers off until a query ends, and a query has nothing to save.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)
    with select(Home.of(file), sql) as result, tempfile.TemporaryFile() as whole:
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
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Write the tables as Parquet and CSV, and the seal's in-toto statement."""

    def show(found: dict[str, Any]) -> None:
        rows = " and ".join(counted(found["rows"][f"{noun}s"], noun) for noun in ("attempt", "episode"))
        print(f"Wrote {rows}:", *found["files"], sep="\n  ")

    finish(crucible.Campaign(file).export(folder, kind), as_json, show)


@app.command()
def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of crucible.toml, for an editor."""
    from artifacts.schemas import json_schema, show_schema
    from crucible.campaign.config import Config

    finish(json_schema(Config, "Crucible campaign"), as_json, show_schema)
