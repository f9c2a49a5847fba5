"""`jev-eval init`: a commented study file, fitted to the user's table if there is one."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template

from artifacts import durable
from artifacts.tables import Table, read_table
from artifacts.tables.table import fold
from contracts.errors import UserError
from jev_eval.kinds import STUDY_FILE
from jev_eval.panel.items import ID, MAX_LABELS

NEXT_STEPS = """\
1. In study.toml, write the question, check the columns under `state`, and name your engines.
2. Set their keys: OPENAI_API_KEY, and TYPESAFE_API_KEY or OPENROUTER_API_KEY.
3. jev-eval run"""
_TEMPLATES = Path(__file__).with_name("templates")
_GOLD = ("gold", "label", "answer", "expected", "target", "category")
_PAIRS = (("a", "b"), ("1", "2"), ("0", "1"), ("first", "second"), ("left", "right"), ("x", "y"))
_ASKED = ("question", "prompt", "instruction", "input", "query", "context", "request")
_HINTS = {"explanation", "rationale", "reason", "reasoning", "comment", "notes"}


def write(folder: Path, items: Path | None, gold: str | None) -> list[Path]:
    """Returns the paths written. Nothing is overwritten."""
    require_new(folder)
    sample = folder / "items.csv"
    written = [sample] if items is None and not os.path.lexists(sample) else []
    if written:
        durable.write(sample, (_TEMPLATES / sample.name).read_bytes())
    items = items or sample
    table = read_table(items)
    if (column := table.find(gold or _GOLD)) is None:
        listed = ", ".join(map(table.quote, table.columns[:20]))
        raise UserError(f"Which column of {items} holds the right answers? Give --gold one of: {listed}.")
    identity = table.find(ID) or _identity(table, column)
    state = _state(table, {column, identity})
    values = {
        "name": re.sub(r"[^\w.-]+", "-", items.stem).strip(".-")[:64] or "study",
        "items": os.path.relpath(items, folder),
        "state": state,
        "others": [name for name in table.columns if name not in (*state, column, identity)],
        "gold": column,
    }
    criteria = "\n".join(f'{_toml(label)} = ""' for label in _labels(table, column))
    ids = f"id = {_toml(identity)}" if identity else '# id = "id"  # without ids, the items are numbered'
    return [*written, write_study(folder, "study.toml", values, criteria=criteria, id=ids)]


def require_new(folder: Path) -> None:
    if os.path.lexists(folder / STUDY_FILE):
        raise UserError(f"{folder / STUDY_FILE} exists already. Edit it, or move it away to start afresh.")


def write_study(folder: Path, template: str, values: Mapping[str, object], **verbatim: str) -> Path:
    text = Template((_TEMPLATES / template).read_text("utf-8"))
    durable.write(folder / STUDY_FILE, text.substitute({k: _toml(v) for k, v in values.items()}, **verbatim))
    return folder / STUDY_FILE


def _identity(table: Table, gold: str) -> str | None:
    """Never a column of prose: ids are published, and engines would be shown something else."""
    for name in sorted(table.columns, key=lambda name: not fold(name).endswith("_id")):
        cells = {row.text(name) or "" for row in table}
        words = all(len(cell.split()) == 1 for cell in cells) and len(table.columns) > 2
        named = fold(name).endswith("_id") or (words and not _pairs([*map(fold, table.columns)]))
        if name != gold and len(cells) == len(table) and named:
            return name
    return None


def _state(table: Table, taken: set[str | None]) -> list[str]:
    """The column with the most text, and a pair of answers with their question.

    Any other column may hold a hint of the answer, or private data.
    """
    names = {fold(name): name for name in table.columns if name not in taken}
    if not names:
        raise UserError(f"{table.path} needs two columns: the text to judge and the right answer.")
    sizes = {key: sum(len(row.text(name) or "") for row in table) for key, name in names.items()}
    chosen = {max(sizes, key=sizes.__getitem__)}
    if pair := max(_pairs([*names]), key=lambda pair: sizes[pair[0]], default=None):
        chosen = {*pair, *(key for key in names if key in _ASKED)} | (chosen - _HINTS)
    return [name for key, name in names.items() if key in chosen]


def _pairs(names: list[str]) -> list[tuple[str, str]]:
    """Such as `answer_a` and `answer_b`."""
    return [
        (name, other)
        for name in names
        for first, second in _PAIRS
        if (other := re.sub(rf"(?<![{_kind(first)}]){first}(?![{_kind(first)}])", second, name)) != name
        and other in names
    ]


def _kind(mark: str) -> str:
    return "0-9" if mark.isdecimal() else "a-z"


def _labels(table: Table, column: str) -> list[str]:
    spelt: dict[str, str] = {}
    for row in table:
        if label := row.text(column):
            spelt.setdefault(fold(label), label)
    if not 2 <= len(spelt) <= MAX_LABELS:
        raise UserError(
            f"{column} must hold 2 to {MAX_LABELS} labels, not {len(spelt):,}. Give another --gold."
        )
    return sorted(spelt.values())


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
