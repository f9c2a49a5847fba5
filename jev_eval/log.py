"""A table of logged decisions, with a row for each item and engine, held in columns so that millions fit."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from artifacts.inputs import in_bulk
from artifacts.tables import Column, Row, Table, read_table
from contracts.decisions import Refusal, Tolerance, admit_choice, plain_label
from contracts.errors import UserError
from jev_eval.analysis import ItemJudgment, Status
from jev_eval.analysis.flags import Flag, flag
from jev_eval.analysis.records import DECIMALS, Booleans, Floats, Integers

ITEM: Column = ("item_id", "item", "id")
CLUSTER: Column = ("cluster_id", "cluster")
TEXT = ("text", "input", "prompt", "message")
MAX_ENGINES = 100
MAX_QUESTIONS = 64
STATUSES: tuple[Status, ...] = ("admitted", "refused", "fault")
ADMITTED, REFUSED, FAULT = range(3)
_STATUS_WORDS = (
    r"ok|okay|success(ful)?|succeeded|completed?|done|finished|admitted|answered|valid|stop|2\d\d(_ok)?",
    r"refused|refusal|rejected|filtered|content_filter",
    r".*(fault|err|fail|time_?d?_?out|rate_?limit|throttl|overload|unavailable|exception|cancel|abort|quota).*"
    r"|lost|missing|skipped|pending|too_many_requests|(http_?)?[45]\d\d(\D.*)?",
)
_SPLITS = dict.fromkeys(("selection", "train", "dev", "val", "validation", "calibration"), "selection")


class Coded(NamedTuple):
    """A column's distinct values, and which of them each row or item has. An empty cell is -1."""

    codes: Integers
    values: list[Any]

    def at(self, position: int) -> Any:
        return None if (code := self.codes[position]) < 0 else self.values[code]

    def numbers(self, empty: float = np.nan) -> Floats:
        found: Floats = np.array([*self.values, empty], float)[self.codes]
        return found


def _coded(table: Table, column: Column, read: Callable[[Row], Hashable | None]) -> Coded:
    """`read` sees one row for each distinct cell."""
    if table.find(column) is None:
        return Coded(np.broadcast_to(np.intp(-1), len(table)), [])
    cells: dict[Any, int] = {}
    values: dict[Hashable, int] = {}
    codes = []
    for row in table.rows:
        cell = row.get(column)
        key = cell if type(cell) is str else (repr(cell),)
        if (code := cells.get(key)) is None:
            code = cells[key] = -1 if (value := read(row)) is None else values.setdefault(value, len(values))
        codes.append(code)
    return Coded(np.array(codes, np.intp), list(values))


class Log:
    """Arrays are by row, unless their description names something else."""

    @in_bulk()
    def __init__(self, path: Path, tolerance: Tolerance, labels: Path | None = None) -> None:
        self.table = table = read_table(path, ("engine", "answer"))
        self.flags: list[Flag] = []
        self.labels: dict[str, int] = {}
        """The code of each label, in its plain form."""
        self.spelt: list[str] = []
        self.engine = self._engines()
        self.item, self.question = self._items_and_questions()
        self.engines, self.items, self.questions = self.engine.values, self.item.values, self.question.values
        self.model = _coded(table, "model", lambda row: row.text("model"))
        self.amounts = {
            name: _coded(table, name, lambda row, name=name: _amount(row, name))  # type: ignore[misc]
            for name in ("latency_s", "input_tokens", "output_tokens", "cost_usd")
        }
        self._describe_items()
        self.answer = self._labelled(table, "answer")
        self._unique = self._first_of_each()
        self._admit(tolerance)
        self.offered = len(self.spelt)
        """So many of the labels are known from answers and probabilities, and not only from gold."""
        self.gold = np.full((len(self.questions), len(self.items)), -1, np.intp)
        """By question and item."""
        self.listed = np.zeros(self.gold.shape, bool)
        """By question and item: whether the file of labels has a row for it."""
        self._vote(table, self.question.codes, self.item.codes)
        if labels:
            self._add_labels(read_table(labels, (ITEM, "gold")))

    def rows(self, question: int, engine: int) -> Integers:
        """Each item's row, or -1."""
        own = np.flatnonzero(self._unique & (self.question.codes == question) & (self.engine.codes == engine))
        found = np.full(len(self.items), -1, np.intp)
        found[self.item.codes[own]] = own
        return found

    def models(self, rows: Booleans) -> list[str]:
        """The versions that answered in these rows."""
        return sorted(
            self.model.values[at]
            for at in np.unique(self.model.codes[rows & (self.status != FAULT)])
            if at >= 0
        )

    def judgments(self, items: Booleans | None = None) -> list[ItemJudgment]:
        """Of the labelled answers, or of those among these items."""
        wanted = self._unique & (self.gold[self.question.codes, self.item.codes] >= 0)
        wanted &= True if items is None else items[self.item.codes]
        return [self.judgment(at) for at in np.flatnonzero(wanted).tolist()]

    def judgment(self, at: int) -> ItemJudgment:
        item, question = self.item.codes[at], self.question.codes[at]
        found = ItemJudgment(
            item=self.items[item],
            engine=self.engine.at(at),
            question=self.questions[question],
            gold=self._plain[gold] if (gold := self.gold[question, item]) >= 0 else "",
            status=STATUSES[self.status[at]],
            cluster=self.cluster.at(item),
            weight=float(self.weight[item]),
            slices={name: value for name, each in self.slices.items() if (value := each.at(item))},
            **{name: column.at(at) for name, column in self.amounts.items() if column.values},
        )
        if len(self.questions) > 1:
            found.call = f"{found.item}\0{found.question}"
        if found.status == "admitted":
            found.answer, found.probabilities = self._plain[self.answer[at]], self._spread(at)
            if found.probabilities is None and not np.isnan(self.confidence[at]):
                found.confidence = float(self.confidence[at])
        return found

    @cached_property
    def _plain(self) -> list[str]:
        return list(self.labels)

    def _engines(self) -> Coded:
        names: dict[str, str] = {}

        def read(row: Row) -> str:
            name = names.setdefault(plain_label(row.id("engine")), row.id("engine"))
            if len(names) > MAX_ENGINES:
                raise row.error(
                    f"over the limit of {MAX_ENGINES} engines. Check the engine column, or split the file."
                )
            return name

        return _coded(self.table, "engine", read)

    def _items_and_questions(self) -> tuple[Coded, Coded]:
        """A `question` column names the questions, unless each item has one in prose: that is its text."""
        table = self.table
        asked = _coded(table, "question", lambda row: row.text("question"))
        item = _coded(table, ITEM, lambda row: row.id(ITEM))
        per_engine = int(np.bincount(self.engine.codes).max())
        pairs = len(np.unique(item.codes * (len(asked.values) + 1) + asked.codes))
        repeated = bool(item.values) and pairs > len(item.values)
        names = len(asked.values) <= min(MAX_QUESTIONS, per_engine // 5) and all(
            re.fullmatch(r"[\w.-]+", each) for each in asked.values
        )
        named = repeated or names or len(asked.values) <= 1
        self._text = table.find(TEXT if named else (*TEXT, "question"))
        if not (named and asked.values):
            asked = Coded(np.zeros(len(table), np.intp), [""])
        elif len(asked.values) > MAX_QUESTIONS:
            raise UserError(f"{table.path} has more than the limit of {MAX_QUESTIONS} questions. Split it.")
        elif asked.codes.min() < 0:
            raise table.rows[asked.codes.argmin()].error("question is empty. Name it, as the other rows do.")
        return item if item.values else self._numbered(asked), asked

    def _numbered(self, asked: Coded) -> Coded:
        """Without ids, the engines' rows pair by their text, and else by their order."""
        seen, items, codes = Counter[Any](), dict[Any, int](), []
        for row, engine, question in zip(self.table, self.engine.codes, asked.codes, strict=True):
            text = self._text and row.text(self._text)
            seen[key := (text, engine, question, row.text("annotator"))] += 1
            codes.append(items.setdefault((text, seen[key]), len(items)))
        if not self._text and len(set(seen.values())) > 1:
            raise UserError(
                f"{self.table.path} has no ids, and its engines have different numbers of rows, so they "
                "cannot be paired. Add a column item_id, or a column text with what was judged."
            )
        return Coded(np.array(codes, np.intp), [str(number + 1) for number in range(len(items))])

    def _describe_items(self) -> None:
        """These are by item."""
        self.cluster = self._of_items(CLUSTER, lambda row: row.text(CLUSTER))
        self.weight = self._of_items("weight", read_weight).numbers(empty=1)
        self.split = self._of_items("split", _split)
        self.slices = {
            name: self._of_items(name, lambda row, name=name: row.text(name))  # type: ignore[misc]
            for name in self.table.columns
            if re.fullmatch("slice(_.+)?", plain_label(name))
        }
        if len(self.split.values) > 1 and self.cluster.values:
            inside = self.cluster.codes >= 0
            first, second = (self.cluster.codes[inside & (self.split.codes == side)] for side in (0, 1))
            if len(both := np.intersect1d(first, second)):
                name = self.table.quote(self.cluster.values[both[0]])
                raise UserError(f"{self.table.path}: the cluster {name} is in both splits. Move it into one.")

    def text(self, item: int) -> str | None:
        return self._text and self.table.rows[self._first_rows[item]].text(self._text)

    @cached_property
    def _first_rows(self) -> Integers:
        return np.unique(self.item.codes, return_index=True)[1]

    def _of_items(self, column: Column, read: Callable[[Row], Hashable | None]) -> Coded:
        codes, values = _coded(self.table, column, read)
        _agree(self.table, column, codes, self._first_rows[self.item.codes])
        return Coded(codes[self._first_rows], values)

    def _labelled(self, table: Table, column: str) -> Integers:
        codes, texts = _coded(table, column, lambda row: row.text(column))
        found: Integers = np.array([*map(self.code, texts), -1], np.intp)[codes]
        return found

    def code(self, text: str) -> int:
        if (code := self.labels.setdefault(plain_label(text), len(self.labels))) == len(self.spelt):
            self.spelt.append(text)
        return code

    def _first_of_each(self) -> Booleans:
        """A decision has one row, or one for each of its annotators."""
        table = self.table
        key = (self.item.codes * MAX_ENGINES + self.engine.codes) * MAX_QUESTIONS + self.question.codes
        first = _first_with(key)
        annotator = _coded(table, "annotator", lambda row: row.text("annotator"))
        twin = _first_with(first * (len(annotator.values) + 1) + annotator.codes + 1)
        if len(again := np.flatnonzero(twin != np.arange(len(table)))):
            at = int(again[0])
            raise table.rows[at].repeats(table.rows[int(twin[at])], ITEM, "engine")
        _agree(table, "answer", self.answer, first)
        found: Booleans = first == np.arange(len(table))
        return found

    def _admit(self, tolerance: Tolerance) -> None:
        """An engine that gives probabilities for a question anywhere owes them everywhere."""
        table, engine, question = self.table, self.engine.codes, self.question.codes
        names = [name for name in sorted(table.columns, key=plain_label) if plain_label(name)[:2] == "p_"]
        self._columns = {plain_label(plain_label(name)[2:]): name for name in names}
        own = np.array([*map(self.code, self._columns)], np.intp)
        self._p = np.empty((len(table), len(own)))
        for at, name in enumerate(self._columns.values()):
            self._p[:, at] = _coded(table, name, lambda row, name=name: row.number(name)).numbers()  # type: ignore[misc]
        given = ~np.isnan(self._p)
        self._asks = np.array([given[question == each].any(axis=0) for each in range(len(self.questions))])
        """By question and column of probabilities."""
        if len(self.questions) == 1 and given.any():
            self._asks[:] = True
        self.choices = [set(own[asks].tolist()) for asks in self._asks]
        """By question: its labels, if it has probabilities."""
        pair = engine * MAX_QUESTIONS + question
        self._rated = np.isin(pair, pair[given.any(axis=1)])
        self.status = _coded(table, "status", _status).numbers(empty=ADMITTED).astype(np.intp)
        spread = np.nan_to_num(self._p)
        largest = spread.max(axis=1, initial=0)
        stated = _coded(table, "confidence", _confidence).numbers()
        self.confidence = np.where(self._rated, largest, stated).round(DECIMALS)
        for each in np.unique(engine[self._rated & ~np.isnan(stated)]):
            message = "it has probabilities, so its confidence is the largest of them, and not that column."
            self.flags.append(flag("confidence_column", message, self.engines[each]))

        # Only a row that is in doubt goes through the rule itself, which is too slow for millions.
        said = np.where(self.answer[:, None] == own, spread, 0).sum(axis=1)
        sound = (given == self._asks[question]).all(axis=1) & (spread.min(axis=1, initial=0) >= 0)
        sound &= (said == largest) & (largest <= 1) & (abs(spread.sum(axis=1) - 1) < tolerance.sum - 1e-9)
        offered = np.array([np.isin(np.arange(len(self.spelt) + 1), [*each]) for each in self.choices])
        outside = self._asks.any(axis=1)[question] & ~offered[question, self.answer]
        doubtful = (self.answer < 0) | (self.status == REFUSED) | outside | (self._rated & ~sound)
        self.refusals: dict[str, Counter[str]] = {}
        self.first_refusal: dict[str, str] = {}
        """Of each engine: its place and its cause."""
        plain = list(self.labels)
        for at in np.flatnonzero(doubtful & self._unique & (self.status != FAULT)).tolist():
            try:
                self._check(at, plain, tolerance)
            except Refusal as refusal:
                self.status[at], name = REFUSED, self.engine.at(at)
                self.refusals.setdefault(name, Counter())[refusal.code] += 1
                self.first_refusal.setdefault(name, f"{table.unit} {table.rows[at].line}: {refusal.detail}")
        self.answer = np.where(self.status == ADMITTED, self.answer, -1)
        self.confidence[self.status != ADMITTED] = np.nan

    def _check(self, at: int, plain: list[str], tolerance: Tolerance) -> None:
        if self.answer[at] < 0:
            raise Refusal("empty", "no answer")
        if self.status[at] == REFUSED:
            raise Refusal("status", "refused when it was stored")
        spread = self._spread(at)
        if blank := [label for label, p in (spread or {}).items() if np.isnan(p)]:
            raise Refusal("type", f"{self._columns[blank[0]]} is empty")
        offered = spread or [plain[code] for code in self.choices[self.question.codes[at]]]
        admit_choice(offered, plain[self.answer[at]], spread, tolerance)

    def _spread(self, at: int) -> dict[str, float] | None:
        if not self._rated[at]:
            return None
        cells = zip(self._columns, self._p[at].tolist(), self._asks[self.question.codes[at]], strict=True)
        return {label: round(p, DECIMALS) for label, p, asked in cells if asked}

    def _add_labels(self, table: Table) -> None:
        positions = dict(zip(self.items, count(), strict=False))

        def item(row: Row) -> int:
            name = row.id(ITEM)
            if (found := positions.get(name, positions.get(name.removeprefix("'")))) is None:
                raise row.refuse(
                    ITEM, f"is not in {self.table.path}. Mend it: a spreadsheet may have dropped its zeros."
                )
            return found

        def question(row: Row) -> int:
            if len(self.questions) > 1 and row.text("question") not in self.questions:
                raise row.error(f"question must be one of: {', '.join(self.questions)}.")
            return self.questions.index(row.text("question")) if len(self.questions) > 1 else 0

        questions, items = (np.array([*map(read, table)], np.intp) for read in (question, item))
        self.listed[questions, items] = True
        self._vote(table, questions, items)

    def _vote(self, table: Table, question: Integers, item: Integers) -> None:
        """The gold label is the one that most annotators gave. A tie leaves the item without one."""
        gold = self._labelled(table, "gold")
        rows = np.flatnonzero(gold >= 0)
        gold, cell = gold[rows], (question * len(self.items) + item)[rows]
        for each, choices in enumerate(self.choices):
            if choices and len(odd := rows[(question[rows] == each) & ~np.isin(gold, [*choices])]):
                name = plain_label(table.rows[odd[0]].text("gold") or "")
                raise table.rows[odd[0]].refuse(
                    "gold", f"has no column p_{name}. Add that column, or mend the label."
                )
        annotator = _coded(table, "annotator", lambda row: row.text("annotator"))
        first = _first_with(cell * (len(annotator.values) + 1) + annotator.codes[rows] + 1)
        _agree(table, "gold", gold, first, rows)
        once = first == np.arange(len(rows))
        pairs, votes = np.unique(cell[once] * len(self.spelt) + gold[once], return_counts=True)
        cells, of = np.unique(pairs // max(len(self.spelt), 1), return_inverse=True)
        most = np.zeros(len(cells), np.intp)
        np.maximum.at(most, of, votes)
        tied = np.bincount(of, votes == most[of]) > 1
        won = (votes == most[of]) & ~tied[of]
        winners, labels = cells[of[won]], pairs[won] % max(len(self.spelt), 1)
        if len(clash := winners[(self.gold.flat[winners] >= 0) & (self.gold.flat[winners] != labels)]):
            at = int((cell == clash[0]).argmax())
            row = table.rows[int(rows[at])]
            raise row.refuse("gold", f"differs from the one in {self.table.path}. Give both the same one.")
        self.gold.flat[winners] = labels
        if (several := (cast := np.bincount(of, votes)) > 1).any():
            alike = np.bincount(of, votes * (votes - 1))[several] / (cast * (cast - 1))[several]
            message = (
                f"Two annotators agree {alike.mean():.1%} of the time, on {several.sum():,} items. "
                f"The commonest label counts, and {tied.sum():,} ties have none."
            )
            self.flags.append(flag("annotators", message))

    def refusal_flags(self) -> Iterator[Flag]:
        for engine, first in self.first_refusal.items():
            yield flag("refusals", f"the first refusal is on {first}.", engine)
            if empty := self.refusals[engine]["empty"]:
                advice = 'If a call failed, give its row the status "fault".'
                yield flag("empty_answers", f"{empty:,} empty answers count as wrong. {advice}", engine)


def _first_with(key: Integers) -> Integers:
    """For each position, the first that has the same key."""
    _, first, of = np.unique(key, return_index=True, return_inverse=True)
    return first[of]


def _agree(table: Table, column: Column, codes: Integers, first: Integers, rows: Any = None) -> None:
    if len(differing := np.flatnonzero(codes != codes[first])):
        lines: Any = range(len(table)) if rows is None else rows
        at = int(differing[0])
        row, earlier = table.rows[lines[at]], table.rows[lines[int(first[at])]]
        there = f"{table.quote(earlier.text(column) or '')} on {table.unit} {earlier.line}"
        raise row.refuse(column, f"differs from {there}, for the same item. Give both rows the same one.")


def _status(row: Row) -> int | None:
    if (text := row.text("status")) is None:
        return None
    for status, words in enumerate(_STATUS_WORDS):
        if re.fullmatch(words, plain_label(text[:200])):
            return status
    raise row.refuse(
        "status",
        'does not say how the call ended. Write "ok", "refused" or, for a call that was lost, "fault". '
        "If the column means something else, rename it.",
    )


def _amount(row: Row, column: str) -> float | None:
    value = row.count(column) if column.endswith("tokens") else row.number(column)
    if value is not None and not 0 <= value <= 1e12:
        raise row.refuse(column, "is out of range. Write a number from 0 up, or leave it empty if unknown.")
    return value


def _confidence(row: Row) -> float | None:
    if (value := row.number("confidence")) is not None and not 0 <= round(value, 6) <= 1:
        raise row.refuse("confidence", "is not from 0 to 1. Write 0.85 or 85%, or leave it empty if unknown.")
    return value and min(max(value, 0), 1)


def read_weight(row: Row, column: str = "weight") -> float:
    if not 1e-12 <= (value := row.number(column) or 0) <= 1e12:
        raise row.refuse(column, "is not above 0. Write how much traffic the item stands for, such as 1.")
    return value


def _split(row: Row) -> str:
    word = plain_label(row.text("split") or "")
    if word != "test" and word not in _SPLITS:
        raise row.refuse(
            "split", "is neither selection nor test. Write one of the two, or rename the column."
        )
    return _SPLITS.get(word, word)
