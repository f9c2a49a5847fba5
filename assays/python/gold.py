"""Finds other tables that hold the tasks with their answers, such as the one that was split."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from artifacts.inputs import read_bytes
from artifacts.tables import read_table
from artifacts.tables.table import fold
from assays.protocol import Case
from contracts.errors import UserError

SEVERAL = 3
"""So many tasks in one table are no accident."""
_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ]*[A-Za-z0-9]")


def gold_tables(folders: Iterable[Path], cases: Sequence[Case], inputs: Sequence[str]) -> Iterator[Path]:
    """Those with rows that have all of a task's inputs, and one of its other fields."""
    given, tasks = {fold(name) for name in inputs}, dict[str, list[tuple[set[str], set[str]]]]()
    for case in cases:
        cells = {fold(key): text for key, value in case.fields.items() if (text := _text(value))}
        if asked := {cells[name] for name in given & cells.keys()}:
            answers = {text for name, text in cells.items() if name not in {*given, "id", "family"}}
            tasks.setdefault(max(sorted(asked), key=len), []).append((asked, answers))
    # Every text format saves these words as they are, so a file with none of them need not be parsed.
    sample = [*tasks][:: max(len(tasks) // 50, 1)]
    words = [max(_PLAIN.findall(text), key=len, default="").encode() for text in sample]
    for file in _tables(folders):
        with suppress(UserError):
            if file.suffix.lower() == ".parquet" or any(map(read_bytes(file).__contains__, words)):
                rows = ({_text(cell) for cell in row.cells} for row in read_table(file, private=True))
                held = (
                    any(
                        asked <= row and answers & row
                        for text in row
                        for asked, answers in tasks.get(text, ())
                    )
                    for row in rows
                )
                if sum(held) >= min(SEVERAL, len(cases)):
                    yield file


def _tables(folders: Iterable[Path]) -> Iterator[Path]:
    """In the first folder and all below it, and at the top of the others."""
    top, *others = folders
    files = [file for folder in others for file in folder.glob("*")]
    for parent, below, names in top.walk():
        files += [parent / name for name in names if name.lower().endswith(_SUFFIXES)]
        below[:] = (n for n in below if n not in (".git", "node_modules") and not _is_environment(parent / n))
    yield from {file for file in files if file.suffix.lower() in _SUFFIXES and file.is_file()}


def _is_environment(folder: Path) -> bool:
    return any(os.access(folder / mark, os.F_OK) for mark in ("pyvenv.cfg", "conda-meta"))


def _text(value: object) -> str:
    return "" if value is None else " ".join(str(value).split())
