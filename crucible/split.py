"""`crucible split`: one table of tasks into practice, train and sealed packs that share no family."""

import csv
import io
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from artifacts import durable
from artifacts.tables import Table, read_table
from assays.command.tasks import cases_of
from contracts.base import digest
from contracts.contract import SEAL_ALPHA, Task, join_copies
from contracts.errors import UserError
from contracts.statistics import fewest_families


def split(
    source: Path, folder: Path | None, practice: float, sealed: float, family: str | None, seed: int
) -> dict[str, Any]:
    """`practice` and `sealed` are shares of the tasks, and train takes the rest. No file is overwritten."""
    if not (practice >= 0 and sealed >= 0 and practice + sealed < 1):
        raise UserError(
            "--practice and --sealed are shares such as 0.2, and must leave some tasks for train."
        )
    shares = {"practice": practice, "train": 1 - practice - sealed, "sealed": sealed}
    table = read_table(source, required=[family] if family else (), verbatim=True)
    rows, families = _rows(table, family)
    packs = _dealt(families, {name: share for name, share in shares.items() if share}, seed, source)
    folder, suffix = folder or source.parent, ".csv" if table.separator else ".jsonl"
    paths = {name: folder / f"{name}{suffix}" for name in packs}
    if taken := [str(path) for path in paths.values() if os.path.lexists(path)]:
        raise UserError(
            f"Nothing was written, as {', '.join(taken)} would be lost. Name a new folder with -o."
        )
    folder.mkdir(parents=True, exist_ok=True)
    written = {}
    for name, groups in packs.items():
        chosen = [rows[at] for at in sorted(at for group in groups for at in group)]
        durable.write(paths[name], _csv(chosen) if table.separator else _jsonl(chosen))
        written[name] = {"file": str(paths[name]), "tasks": len(chosen), "families": len(groups)}
    return {"source": str(source), "tasks": len(rows), "families": len(families), "packs": written}


def _rows(table: Table, family: str | None) -> tuple[list[dict[str, Any]], list[list[int]]]:
    """Each row with its id, and the rows of each family. Copies of a task join their families."""
    cases = cases_of(table)
    named = [row.id(family) if family else case.family for row, case in zip(table, cases, strict=True)]
    tasks = [
        Task(id=case.id, family=name, content=case.content) for case, name in zip(cases, named, strict=True)
    ]
    rows, families = [], defaultdict[str, list[int]](list)
    for at, (row, task) in enumerate(zip(table, join_copies(tasks), strict=True)):
        fields = row.fields if table.find("id") else {"id": task.id} | row.fields
        rows.append(fields | {table.find("family") or "family": named[at]} if family else fields)
        families[task.family].append(at)
    return rows, [families[name] for name in sorted(families)]


def _dealt(
    families: list[list[int]], shares: dict[str, float], seed: int, source: Path
) -> dict[str, list[list[int]]]:
    """Each family goes to the pack that lacks most of its share, once each has the families that it needs."""
    least = {name: 1 if name == "practice" else fewest_families(SEAL_ALPHA) for name in shares}
    if len(families) < sum(least.values()):
        raise UserError(
            f"{source} has {len(families)} families of tasks, and these packs need {sum(least.values())} "
            "before any change could pass. Add tasks, or leave a pack out, as with --practice 0."
        )
    packs: dict[str, list[list[int]]] = {name: [] for name in shares}
    sizes = dict.fromkeys(shares, 0)
    for _, group in sorted(enumerate(families), key=lambda each: digest([seed, each[0]])):
        short = [name for name in shares if len(packs[name]) < least[name]]
        name = min(short or shares, key=lambda name: (sizes[name] + len(group) / 2) / shares[name])
        packs[name].append(group)
        sizes[name] += len(group)
    return packs


def _csv(rows: list[dict[str, Any]]) -> str:
    """Cells stay exactly as they were, since they are the tasks."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    return "\ufeff" + text.getvalue()


def _jsonl(rows: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
