"""The `split` command."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from artifacts.console import Json, finish, printable, table

app = typer.Typer()


@app.command()
def split(
    cases: Annotated[Path, typer.Argument(metavar="CASES", help="A table with one task in each row.")],
    folder: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: the table's folder.")
    ] = None,
    practice: Annotated[float, typer.Option(help="The share that the producer may read.")] = 0.2,
    sealed: Annotated[float, typer.Option(help="The share for the one-shot test.")] = 0.3,
    family: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Tasks alike in it stay together. Default: family.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Another seed deals other packs.")] = 0,
    as_json: Json = False,
) -> None:
    """Deal one table of tasks into practice, train and sealed packs, by family."""
    from crucible import split as splitting

    finish(splitting.split(cases, folder, practice, sealed, family, seed), as_json, _show)


def _show(found: dict[str, Any]) -> None:
    packs = found["packs"].items()
    rows = [[name, f"{pack['tasks']:,}", f"{pack['families']:,}", pack["file"]] for name, pack in packs]
    lines = [
        *table([["pack", "tasks", "families", "file"], *rows], right=(1, 2)),
        "",
        "Name them in crucible.toml. The table still holds every task, so hide it from the producer:",
        "",
        "[tasks]",
        *(f"{name} = {json.dumps(pack['file'], ensure_ascii=False)}" for name, pack in packs),
        "[producer]",
        f"hidden = [{json.dumps(found['source'], ensure_ascii=False)}]",
    ]
    print(printable("\n".join(lines)))
