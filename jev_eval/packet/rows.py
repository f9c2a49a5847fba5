"""The row files of U6a, E7 and U8n."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from artifacts.tables import Row, Table, read_table
from jev_eval.analysis import AnalysisOptions, Document, ItemJudgment, Status
from jev_eval.analysis.delivery import CellStatus, TrialCell, TrialOutcome, analyse_delivery
from jev_eval.packet.audit import charted

_STATUSES: dict[str, Status] = {"admitted": "admitted", "rejected": "refused"}
_CELL_STATUSES: dict[str, CellStatus] = {"valid": "valid", "invalid": "invalid", "not_started": "not_started"}


def intent_judgments(items: Iterable[Mapping[str, Any]]) -> Iterator[ItemJudgment]:
    """U6a's items in the packet's form. One call answers a whole family; no target is a target too."""
    for item in items:
        for engine in ("llm", "jev"):
            for question in ("intent", "target"):
                yield ItemJudgment(
                    item=f"{item['family_id']}/{item['item_id']}",
                    engine=engine,
                    question=question,
                    gold=item[f"gold_{question}"] or "",
                    answer=item[engine][question] or "",
                    status=_STATUSES.get(item[engine]["status"], "fault"),
                    cluster=item["family_id"],
                    call=item["family_id"],
                )


def _intents(table: Table, options: AnalysisOptions) -> Document:
    table.unique("family_id", "item_id")
    items = (
        {name: row.text(name) for name in ("family_id", "item_id", "gold_target")}
        | {"gold_intent": _word(row, "gold_intent")}
        | {
            engine: {
                "status": _word(row, f"{engine}_status"),
                "intent": _word(row, f"{engine}_intent"),
                "target": row.text(f"{engine}_target"),
            }
            for engine in ("llm", "jev")
        }
        for row in table
    )
    return charted(list(intent_judgments(items)), options)


def _natural(table: Table, options: AnalysisOptions) -> Document:
    """Strict success implies a correct, delivered candidate. Of a failure the rows say no more."""
    table.unique("slot_id", "engine")
    cells = []
    for row in table:
        strict = _boolean(row, "strict_success")
        outcome = TrialOutcome(
            strict_success=strict,
            candidate_correct=strict or None,
            delivered=strict or None,
            false_completion=False if strict else None,
            fallbacks=row.count("astra_fallbacks"),
        )
        status, arm = _status(row, "validity"), _word(row, "engine")
        cells.append(
            TrialCell(slot=row.id("slot_id"), arm=arm, status=status, cluster=row.id("task"), outcome=outcome)
        )
    return analyse_delivery(cells, options)


def _injected(table: Table, options: AnalysisOptions) -> Document:
    table.unique("plan_order", "engine")
    return analyse_delivery(list(map(_injected_cell, table)), options) | {"injected": True}


def _injected_cell(row: Row) -> TrialCell:
    held, verdict = _boolean(row, "held_delivery"), _word(row, "candidate_gold_verdict")
    correct = verdict == "supported" if verdict else None
    outcome = TrialOutcome(
        candidate_correct=correct,
        delivered=None if held is None else not held,
        false_completion=None if held is None or correct is None else not held and not correct,
        strict_success=_boolean(row, "strict_success"),
        recovered=_boolean(row, "recovered"),
    )
    slot, arm, status = row.id("plan_order"), _word(row, "engine"), _status(row, "status")
    return TrialCell(
        slot=slot, arm=arm, status=status, cluster=row.id("cluster_id"), injected=True, outcome=outcome
    )


def _word(row: Row, column: str) -> str:
    return (row.text(column) or "").casefold()


def _boolean(row: Row, column: str) -> bool | None:
    try:
        return TypeAdapter(bool).validate_python(word) if (word := _word(row, column)) else None
    except ValidationError:
        raise row.refuse(column, "is not true or false. Write one, or leave it empty if unknown.") from None


def _status(row: Row, column: str) -> CellStatus:
    if (word := _word(row, column).replace(" ", "_")) not in _CELL_STATUSES:
        raise row.refuse(column, f"is not a cell's status. Write one of: {', '.join(_CELL_STATUSES)}.")
    return _CELL_STATUSES[word]


_ANSWERS = tuple(f"{engine}_{name}" for engine in ("llm", "jev") for name in ("status", "intent", "target"))
_INJECTED = ("held_delivery", "candidate_gold_verdict", "strict_success", "recovered")
_LAYOUTS: dict[str, tuple[tuple[str, ...], Callable[[Table, AnalysisOptions], Document]]] = {
    "U6a": (("gold_intent", "gold_target", "family_id", "item_id", *_ANSWERS), _intents),
    "E7": (("astra_fallbacks", "slot_id", "task", "engine", "validity", "strict_success"), _natural),
    "U8n": ((*_INJECTED, "plan_order", "cluster_id", "engine", "status"), _injected),
}


def unit_of(head: str) -> str | None:
    """The unit whose row file starts like this: its first two columns are in no table of responses."""
    head = head.casefold().replace(" ", "_")
    found = (unit for unit, (columns, _) in _LAYOUTS.items() if all(name in head for name in columns[:2]))
    return next(found, None)


def recompute_rows(path: Path, unit: str, options: AnalysisOptions) -> Document:
    columns, recompute = _LAYOUTS[unit]
    return recompute(read_table(path, columns), options)
