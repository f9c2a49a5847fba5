"""From the user's table to the items of a panel."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from artifacts.tables import Row, Table, read_table
from artifacts.tables.table import Column, fold
from contracts.base import Frozen, sha256
from contracts.decisions import Choice, Noul, Question
from contracts.errors import UserError
from jev_eval.execution.config import shuffled
from jev_eval.log import read_weight
from jev_eval.panel.config import PanelDesign

Split = Literal["selection", "test"]
SPLITS: tuple[Split, ...] = ("selection", "test")
MAX_STATE_CHARS = 1_000_000
MAX_GROUP = 100
MAX_LABELS = 255
ID = ("id", "item_id")
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "1.0"), "true")
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "0.0"), "false")


class Item(Frozen):
    id: str
    cluster: str
    group: str
    """Items of one group are asked in one call."""
    gold: dict[str, str]
    options: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    weight: float = Field(default=1, exclude_if=lambda weight: weight == 1)
    slices: dict[str, str] = Field(default_factory=dict, exclude_if=lambda slices: not slices)
    state: dict[str, Any] | None
    """None in a public package that withholds it."""


def read_items(path: Path, design: PanelDesign) -> dict[Split, list[Item]]:
    columns = design.columns
    identity: Column = ID if columns.id == "id" else columns.id
    gold = {name: _gold_column(name, design) for name in design.questions}
    named = [columns.cluster, columns.split, columns.family, columns.pool, columns.weight, *columns.slices]
    named += [*columns.options.values(), None if identity is ID else columns.id]
    table = read_table(path, [*design.state, *gold.values(), *filter(None, named)])
    if has_ids := table.find(identity):
        table.unique(identity)
    if shown := {table.find(name) for name in design.state} & {table.find(name) for name in gold.values()}:
        raise UserError(f"state shows the engines the right answers in {shown.pop()}. Take it out of state.")
    cluster, group = table.find(columns.cluster or ("cluster", "cluster_id")), columns.family or columns.pool
    items, first_with = [], dict[str, str]()
    for number, row in enumerate(table, 1):
        state, options = _state(row, design), _options(row, design)
        own = row.id(identity) if has_ids else str(number)
        name = row.id(group) if group else own
        # Without clusters, rows that say the same thing are still no independent evidence.
        twin = name if group else first_with.setdefault(sha256(json.dumps(state).encode()), name)
        answers = {q: _gold(row, gold[q], design.questions[q], options.get(q, ())) for q in gold}
        within = row.id(cluster) if cluster else twin
        more: dict[str, Any] = {
            "weight": read_weight(row, columns.weight) if columns.weight else 1,
            "slices": {column: text for column in columns.slices if (text := row.text(column))},
        }
        items.append(
            Item(id=own, cluster=within, group=name, gold=answers, options=options, state=state, **more)
        )
    _check_groups(table, items, design)
    split_of = _splits(table, items, design)
    splits = {split: [item for item in items if split_of[item.cluster] == split] for split in SPLITS}
    if not splits["test"]:
        raise UserError(f"{path} leaves no item for the test split. Add items, or move some to test.")
    return splits


def _gold_column(name: str, design: PanelDesign) -> Column:
    if name in design.columns.gold:
        return design.columns.gold[name]
    return ("gold", name) if len(design.questions) == 1 else name


def _state(row: Row, design: PanelDesign) -> dict[str, Any]:
    cells = {name: row.get(name) for name in design.state}
    state = {k: v.strip().replace("\r\n", "\n") if isinstance(v, str) else v for k, v in cells.items()}
    if all(value in (None, "") for value in state.values()):
        raise row.error(
            f"nothing to judge: {', '.join(design.state)} is empty. Fill it in, or remove the row."
        )
    try:
        size = len(json.dumps(state, allow_nan=False, ensure_ascii=False))
    except ValueError:
        raise row.error("the state holds NaN or Infinity. Write null for what is unknown.") from None
    if size > MAX_STATE_CHARS:
        raise row.error(f"the state is over the limit of {MAX_STATE_CHARS:,} characters. Shorten it.")
    return state


def _options(row: Row, design: PanelDesign) -> dict[str, tuple[str, ...]]:
    found = {}
    for name, column in design.columns.options.items():
        cell = row.get(column)
        labels = cell if isinstance(cell, list) else (row.text(column) or "").split("|")
        found[name] = tuple(dict.fromkeys(filter(None, (str(label).strip() for label in labels))))
        if len({*found[name], *design.questions[name].labels}) > MAX_LABELS:
            raise row.refuse(column, f"makes more than the limit of {MAX_LABELS} labels. Offer fewer.")
    return found


def _gold(row: Row, column: Column, question: Question, options: tuple[str, ...]) -> str:
    labels, text = (*question.labels, *options), row.text(column)
    if text is None:
        raise row.error(f"{row.table.find(column)} is empty. Fill in the right answer, or remove the row.")
    if isinstance(question, Noul):
        matches = [_TRUTH.get(text.casefold())]
    elif isinstance(question, Choice):
        matches = [text] if text in labels else [label for label in labels if fold(label) == fold(text)]
    else:
        matches = [label for label in labels if re.fullmatch(rf"{label}([.,]0+)?", text)]
    if len(matches) != 1 or matches[0] not in labels:
        raise row.refuse(column, f"is not one of {', '.join(labels[:20])}. Mend it, or add it to criteria.")
    return str(matches[0])


def _check_groups(table: Table, items: list[Item], design: PanelDesign) -> None:
    sizes, cluster_of = Counter(item.group for item in items), dict[str, str]()
    for row, item in zip(table, items, strict=True):
        name = table.quote(item.group)
        if cluster_of.setdefault(item.group, item.cluster) != item.cluster:
            raise row.error(f"{name} is asked in one call but lies in two clusters. Give it one.")
        if sizes[item.group] > MAX_GROUP:
            raise row.error(f"{name} has more than the limit of {MAX_GROUP} items. Split it.")
        if design.columns.pool and sizes[item.group] < 2:
            raise row.error(f"the pool {name} has one candidate. Add another, or remove the row.")


def _splits(table: Table, items: list[Item], design: PanelDesign) -> dict[str, str]:
    """The split of each cluster. No cluster is in both, or the fit would have seen part of the test."""
    column = table.find(design.columns.split or "split")
    if column is None or design.columns.pool:
        clusters = sorted({item.cluster for item in items}, key=lambda name: shuffled(design.seed, name))
        chosen = max(1, round(len(clusters) * design.selection)) if design.selection else 0
        return {name: "selection" if at < chosen else "test" for at, name in enumerate(clusters)}
    if design.selection:
        raise UserError(f"{table.path} has the column {column}, and the study sets selection. Keep one.")
    split_of: dict[str, str] = {}
    for row, item in zip(table, items, strict=True):
        if (split := (row.text(column) or "").casefold()) not in SPLITS:
            raise row.refuse(column, "is neither selection nor test. Write one of the two.")
        if split_of.setdefault(item.cluster, split) != split:
            raise row.error(
                f"this row and {table.quote(item.cluster)} share a cluster or a state, but not a split. "
                "Move them into one."
            )
    return split_of
