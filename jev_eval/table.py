"""One table of stored responses, with a row for each item and engine, as judgments."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from artifacts.tables import Column, Row, Table, read_table
from artifacts.tables.table import fold
from contracts.decisions import Refusal, Tolerance, admit_choice
from jev_eval.analysis import AnalysisOptions, Document, ItemJudgment, analyse
from jev_eval.analysis.flags import flag

ITEM: Column = ("item_id", "item", "id")
CLUSTER: Column = ("cluster_id", "cluster")
REQUIRED = (ITEM, "engine", "gold", "answer")
MAX_ENGINES = 100
FAULTS = ("fault", "error", "timeout")
"""What the optional `status` column says of a call that the infrastructure lost."""


def recompute_table(
    path: Path,
    options: AnalysisOptions,
    tolerance: Tolerance,
    analysis: Callable[[list[ItemJudgment], AnalysisOptions], Document] = analyse,
) -> Document:
    responses = Responses(read_table(path, REQUIRED), tolerance)
    document = analysis(responses.judgments, options)
    for engine, numbers in document["engines"].items():
        numbers["refusals"] = dict(responses.refusals.get(engine, {}))
        if first := responses.first_refusal.get(engine):
            document["flags"].append(
                flag("refusals", f"the first refusal is on {first}.", engine).model_dump()
            )
        if empty := numbers["refusals"].get("empty"):
            message = (
                f'{empty:,} empty answers count as wrong. If a call failed, give its row the status "fault".'
            )
            document["flags"].append(flag("empty_answers", message, engine).model_dump())
    return document | {"sum_tolerance": tolerance.sum}


@lru_cache(maxsize=4096)
def label(text: str) -> str:
    """`Not supported.`, `not-supported` and `NOT_SUPPORTED` are one label; `A-` and `-1` keep their sign."""
    return re.sub(
        r"(?<=[^\W\d])-(?=[^\W\d])", "_", fold(unicodedata.normalize("NFKC", text).removesuffix("."))
    )


class Responses:
    def __init__(self, table: Table, tolerance: Tolerance) -> None:
        self.refusals: dict[str, Counter[str]] = {}
        self.first_refusal: dict[str, str] = {}
        """Of each engine: its place and its cause."""
        self._tolerance = tolerance
        self._columns = {
            label(name)[2:]: name for name in sorted(table.columns, key=label) if label(name).startswith("p_")
        }
        self._engines: dict[str, str] = {}
        self._first: dict[str, Row] = {}
        self._seen: dict[tuple[str, str], Row] = {}
        self._rated = {label(row.id("engine")) for row in table if any(map(row.text, self._columns.values()))}
        self.judgments = [self._judgment(row) for row in table]
        del self._first, self._seen

    def _judgment(self, row: Row) -> ItemJudgment:
        item, engine = row.id(ITEM), self._engine(row)
        if (earlier := self._seen.setdefault((item, engine), row)) is not row:
            raise row.repeats(earlier, ITEM, "engine")
        judgment = ItemJudgment(
            item=item,
            engine=engine,
            gold=self._gold(row),
            cluster=row.text(CLUSTER),
            latency_s=_amount(row, "latency_s"),
            input_tokens=row.count("input_tokens"),
            output_tokens=row.count("output_tokens"),
            cost_usd=_amount(row, "cost_usd"),
        )
        if (first := self._first.setdefault(item, row)) is not row:
            _agree(row, first, "gold", judgment.gold == self._gold(first))
            _agree(row, first, CLUSTER, judgment.cluster == first.text(CLUSTER))
        if label(row.text("status") or "") in FAULTS:
            judgment.status = "fault"
            return judgment
        try:
            self._admit(row, judgment)
        except Refusal as refusal:
            judgment.status = "refused"
            self.refusals.setdefault(engine, Counter())[refusal.code] += 1
            self.first_refusal.setdefault(engine, f"{row.table.unit} {row.line}: {refusal.detail}")
        return judgment

    def _engine(self, row: Row) -> str:
        name = row.id("engine")
        engine = self._engines.setdefault(label(name), name)
        if len(self._engines) > MAX_ENGINES:
            raise row.error(
                f"over the limit of {MAX_ENGINES} engines. Check the engine column, or split the file."
            )
        return engine

    def _gold(self, row: Row) -> str:
        if (gold := _label(row, "gold")) is None:
            raise row.error("gold is empty. Fill it in, or remove the item's rows.")
        if self._rated and gold not in self._columns:
            raise row.refuse("gold", f"has no column p_{gold}. Add that column, or mend the label.")
        return gold

    def _admit(self, row: Row, judgment: ItemJudgment) -> None:
        """An engine that gives probabilities anywhere owes them everywhere."""
        if (answer := _label(row, "answer")) is None:
            raise Refusal("empty", "no answer")
        if label(row.text("status") or "") in ("refused", "rejected"):
            raise Refusal("status", "refused when it was stored")
        probabilities = None
        if label(judgment.engine) in self._rated:
            probabilities = {name: row.number(column) for name, column in self._columns.items()}
            if blank := [self._columns[name] for name, p in probabilities.items() if p is None]:
                raise Refusal("type", f"{blank[0]} is empty")
        labels = self._columns if self._rated else (answer,)
        admitted = admit_choice(labels, answer, probabilities, self._tolerance)
        judgment.answer, judgment.probabilities = admitted.label, admitted.probabilities


def _label(row: Row, column: str) -> str | None:
    """A spreadsheet or a data frame writes the label 1 as 1.0 once its column has a gap."""
    text = row.text(column)
    return text and label(
        text.removesuffix(".0") if text.removesuffix(".0").lstrip("-").isdecimal() else text
    )


def _amount(row: Row, column: str) -> float | None:
    value = row.number(column)
    if value is not None and not 0 <= value <= 1e12:
        raise row.refuse(column, "is out of range. Write a number from 0 up, or leave it empty if unknown.")
    return value


def _agree(row: Row, first: Row, column: Column, same: bool) -> None:
    if not same:
        table = row.table
        there = f"{table.quote(first.text(column) or '')} on {table.unit} {first.line}"
        raise row.refuse(column, f"differs from {there}, for the same item. Give both rows the same one.")
