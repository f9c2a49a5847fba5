"""Judgments as aligned arrays: the same items, in the same order, for every engine."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from contracts.errors import UserError
from jev_eval.analysis.records import DECIMALS, Booleans, Floats, Integers, ItemJudgment

SMALLEST_PROBABILITY = 1e-6
"""The floor under the gold label's probability in NLL."""


@dataclass(frozen=True)
class Outcomes:
    """One engine on a list of items."""

    cluster: Integers
    admitted: Booleans
    fault: Booleans
    correct: Booleans
    confidence: Floats
    """The largest probability, or else the stated confidence, or else NaN."""
    weight: Floats

    @property
    def complete(self) -> bool:
        return not self.fault.any()

    @cached_property
    def rated(self) -> Booleans:
        """The answers that the probability metrics are over."""
        return ~np.isnan(self.confidence)


@dataclass(frozen=True)
class Answers(Outcomes):
    """One engine on one question."""

    position: Integers
    """Where each item stands in the panel."""
    gold: Sequence[str]
    answer: Sequence[str | None]
    probabilities: Floats
    """A row for each item, padded with zeros. A Noul's is (yes, no)."""
    gold_probability: Floats
    is_noul: bool

    @cached_property
    def spread(self) -> Booleans:
        """The answers that have probabilities."""
        return np.asarray(self.probabilities.any(axis=1))

    @property
    def squared_error(self) -> Floats:
        error: Floats = np.maximum((self.probabilities**2).sum(axis=1) - 2 * self.gold_probability + 1, 0)
        return error / 2 if self.is_noul else error

    @property
    def log_loss(self) -> Floats:
        return -np.log(np.maximum(self.gold_probability, SMALLEST_PROBABILITY))

    def at_temperature(self, temperature: float) -> Self:
        powers = self.probabilities ** (1 / temperature)
        total = np.where(self.spread, powers.sum(axis=1), 1)
        scaled = powers / total[:, None]
        return replace(
            self,
            probabilities=scaled,
            gold_probability=self.gold_probability ** (1 / temperature) / total,
            confidence=np.where(self.spread, _largest(scaled), self.confidence),
        )

    def at_threshold(self, threshold: float) -> Self:
        """A Noul read as true from `threshold` up. Only correctness changes."""
        says_true = self.probabilities[:, 0].round(DECIMALS) >= threshold
        return replace(self, correct=self.rated & (says_true == self._true))

    @cached_property
    def _true(self) -> Booleans:
        return np.array([label == "true" for label in self.gold])


class Panel:
    """A row that one engine has and another lacks is a fault of the other."""

    def __init__(self, judgments: Iterable[ItemJudgment], baseline: str | None) -> None:
        self.judgments = [judgment for judgment in judgments if judgment.variant == "base"]
        if not self.judgments:
            raise UserError("There are no judgments to analyse. Run the study first.")
        self.engines = list(dict.fromkeys(judgment.engine for judgment in self.judgments))
        self.baseline = choose_baseline(self.engines, baseline)
        self.questions = list(dict.fromkeys(judgment.question for judgment in self.judgments))
        cluster_of = {judgment.item: judgment.cluster or judgment.item for judgment in self.judgments}
        self.items = sorted(cluster_of)
        self.cluster, self.clusters = numbered([cluster_of[item] for item in self.items])
        any_of = {judgment.item: judgment for judgment in self.judgments}
        self.weight = np.array([any_of[item].weight for item in self.items])
        self.weighted = bool(np.ptp(self.weight))
        self.slices = {
            column: [any_of[item].slices.get(column, "(none)") for item in self.items]
            for column in dict.fromkeys(column for each in any_of.values() for column in each.slices)
        }
        self.calls: dict[str, dict[str, ItemJudgment]] = {engine: {} for engine in self.engines}
        """For each engine and call, a judgment that tells how the call ended."""
        for judgment in self.judgments:
            calls, call = self.calls[judgment.engine], judgment.call or judgment.item
            if call not in calls or (judgment.status != "admitted" and calls[call].status != "fault"):
                calls[call] = judgment
        self.answers = self._align()
        self.joint = {engine: self.join(self.answers[engine].values()) for engine in self.engines}

    def join(self, questions: Iterable[Answers]) -> Outcomes:
        """An item is right if all its answers are, and is as sure as the least sure of them."""
        admitted, correct = np.ones((2, len(self.items)), bool)
        fault, confidence = np.zeros(len(self.items), bool), np.ones(len(self.items))
        for answers in questions:
            at = answers.position
            admitted[at] &= answers.admitted
            correct[at] &= answers.correct
            fault[at] |= answers.fault
            confidence[at] = np.minimum(confidence[at], answers.confidence)
        return Outcomes(self.cluster, admitted, fault, correct, confidence, self.weight)

    def _align(self) -> dict[str, dict[str, Answers]]:
        rows: dict[tuple[str, str], dict[str, ItemJudgment]] = defaultdict(dict)
        gold: dict[str, dict[str, str]] = defaultdict(dict)
        for judgment in self.judgments:
            if rows[judgment.engine, judgment.question].setdefault(judgment.item, judgment) is not judgment:
                raise ValueError(f"{judgment.engine} has two judgments of item {judgment.item}")
            gold[judgment.question][judgment.item] = judgment.gold
        answers: dict[str, dict[str, Answers]] = {engine: {} for engine in self.engines}
        for question, labels in gold.items():
            position = [at for at, item in enumerate(self.items) if item in labels]
            asked = [self.items[at] for at in position]
            for engine in self.engines:
                found = list(map(rows[engine, question].get, asked))
                answers[engine][question] = self._answers(found, [labels[item] for item in asked], position)
        return answers

    def _answers(self, rows: list[ItemJudgment | None], gold: list[str], position: list[int]) -> Answers:
        status = [self.calls[row.engine][row.call or row.item].status if row else "fault" for row in rows]
        kept = [row if ending == "admitted" else None for row, ending in zip(rows, status, strict=True)]
        answer = [row.answer if row else None for row in kept]
        spreads = [_spread(row) for row in kept]
        widths = np.array([len(spread) for spread in spreads])
        probabilities = np.zeros((len(rows), max(1, int(widths.max()))))
        filled = np.arange(probabilities.shape[1]) < widths[:, None]
        probabilities[filled] = np.fromiter(chain.from_iterable(spread.values() for spread in spreads), float)
        stated = np.array([row and row.confidence for row in kept], float).round(DECIMALS)
        return Answers(
            cluster=self.cluster[position],
            admitted=np.array([row is not None for row in kept]),
            fault=np.array([ending == "fault" for ending in status]),
            correct=np.array([said == label for said, label in zip(answer, gold, strict=True)]),
            confidence=np.where(widths > 0, _largest(probabilities), stated),
            weight=self.weight[position],
            position=np.array(position),
            gold=gold,
            answer=answer,
            probabilities=probabilities,
            gold_probability=np.array([p.get(label, 0.0) for p, label in zip(spreads, gold, strict=True)]),
            is_noul=any(row and row.noul is not None for row in kept),
        )


def choose_baseline(engines: Sequence[str], wanted: str | None) -> str:
    if wanted is None:
        return next((engine for engine in engines if engine.casefold() == "llm"), engines[0])
    return choose_engine(engines, wanted)


def choose_engine(engines: Sequence[str], wanted: str) -> str:
    names = {engine.casefold(): engine for engine in engines} | {engine: engine for engine in engines}
    if (found := names.get(wanted, names.get(wanted.strip().casefold()))) is None:
        raise UserError(f'"{wanted}" is not among the engines, which are: {", ".join(engines[:20])}.')
    return found


def numbered(clusters: Sequence[str]) -> tuple[Integers, int]:
    """Each cluster id's rank among the sorted ids, and how many there are."""
    ranks = {cluster: rank for rank, cluster in enumerate(sorted(set(clusters)))}
    return np.array([ranks[cluster] for cluster in clusters], np.intp), len(ranks)


def _spread(row: ItemJudgment | None) -> Mapping[str, float]:
    if row is None:
        return {}
    return (row.probabilities or {}) if row.noul is None else {"true": row.noul, "false": 1 - row.noul}


def _largest(probabilities: Floats) -> Floats:
    return np.asarray(probabilities.max(axis=1).round(DECIMALS))


class CascadeOutcomes:
    """One engine first, and another for whatever the first is unsure of or fails to answer admissibly."""

    def __init__(self, first: Outcomes, fallback: Outcomes, tau: float) -> None:
        self.kept = first.confidence >= tau
        self.correct = np.where(self.kept, first.correct, fallback.correct)
        self.coverage = float(np.average(self.kept, weights=first.weight))
        self.accuracy = float(np.average(self.correct, weights=first.weight))
        self.complete = first.complete and fallback.complete
        """A fault of the first engine is not a fallback: it leaves the cascade unmeasured."""
