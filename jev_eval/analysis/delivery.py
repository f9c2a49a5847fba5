"""End-to-end runs: the path from a correct candidate to its delivery, arm by arm.

The primary result is over every planned cell, or it is null. Cells of different lineages are never pooled.
"""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from jev_eval.analysis.comparisons import no_worse
from jev_eval.analysis.decision import invalidated
from jev_eval.analysis.flags import SATURATED, Flag, flag, unused_fallback
from jev_eval.analysis.panel import choose_baseline, numbered
from jev_eval.analysis.records import DECIMALS, AnalysisOptions, Document, total

type CellStatus = Literal["valid", "invalid", "not_started"]

COUNTS = ("candidate_correct", "delivered", "false_completion", "strict_success", "recovered")


@dataclass(frozen=True, kw_only=True)
class Round:
    """One candidate and the deciding judgment of it."""

    correct: bool
    """What the oracle says of this candidate."""
    passed: bool
    admitted: bool = True
    feedback_consumed: bool = False
    """The actor was given this judgment's feedback and worked on."""
    fell_back: bool | None = None
    """Whether a cascade asked its second engine. None outside a cascade."""


@dataclass(frozen=True, kw_only=True)
class TrialOutcome:
    """None is unknown."""

    candidate_correct: bool | None = None
    delivered: bool | None = None
    false_completion: bool | None = None
    strict_success: bool | None = None
    recovered: bool | None = None
    judgments: int | None = None
    fallbacks: int | None = None

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> Self:
        """Without any round the actor never offered a candidate, which is a failure."""
        correct = bool(rounds) and rounds[-1].correct
        delivered = bool(rounds) and rounds[-1].admitted and rounds[-1].passed
        success = correct and delivered
        heeded = all(each.passed or each.feedback_consumed for each in rounds[:-1])
        routed = [each.fell_back for each in rounds if each.fell_back is not None]
        return cls(
            candidate_correct=correct,
            delivered=delivered,
            false_completion=delivered and not correct,
            strict_success=success and heeded and all(each.admitted for each in rounds),
            recovered=success and rounds[0].admitted and not rounds[0].passed and rounds[0].feedback_consumed,
            judgments=len(rounds),
            fallbacks=sum(routed) if routed else None,
        )


@dataclass(frozen=True, kw_only=True)
class TrialCell:
    """One planned trial: one slot in one arm."""

    slot: str
    arm: str
    status: CellStatus = "valid"
    cluster: str | None = None
    """The source task. Slots of one cluster are resampled together."""
    injected: bool = False
    """A fault was planted, so success is recovery and not strict success."""
    outcome: TrialOutcome = field(default_factory=TrialOutcome)
    seconds: Mapping[str, float | None] = field(default_factory=dict)
    """By phase, such as preparation, judgment and repair. Give 0 for a phase that was not needed."""
    cost_usd: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def success(self) -> bool | None:
        if self.status != "valid":
            return None
        return self.outcome.recovered if self.injected else self.outcome.strict_success


def analyse_delivery(cells: Sequence[TrialCell], options: AnalysisOptions) -> Document:
    """`cells` is the whole plan of one lineage. A slot that an arm lacks was not started."""
    plan = {(cell.slot, cell.arm): cell for cell in cells}
    if len(plan) < len(cells):
        raise ValueError("a slot has two cells in one arm")
    slots = sorted({cell.slot for cell in cells})
    arms = {
        arm: [plan.get((slot, arm)) or TrialCell(slot=slot, arm=arm, status="not_started") for slot in slots]
        for arm in dict.fromkeys(cell.arm for cell in cells)
    }
    baseline = choose_baseline(list(arms), options.baseline)
    complete = all(cell.success is not None for row in arms.values() for cell in row)
    described = {arm: _arm(row) for arm, row in arms.items()}
    comparisons = [
        _comparison(arms[arm], arms[baseline], complete, options) for arm in arms if arm != baseline
    ]
    return {
        "model_calls": 0,
        "cells": _statuses([cell for row in arms.values() for cell in row]),
        "primary": {arm: sum(bool(c.success) for c in row) / len(row) for arm, row in arms.items()}
        if complete
        else None,
        "arms": described,
        "comparisons": comparisons,
        "complete_pairs": None if complete else _complete_pairs(arms),
        "flags": [found.model_dump() for found in _flags(arms, described, complete)],
    }


def _statuses(cells: Sequence[TrialCell]) -> Document:
    counts = Counter(cell.status for cell in cells)
    return {"planned": len(cells)} | {name: counts[name] for name in ("valid", "invalid", "not_started")}


def _arm(cells: Sequence[TrialCell]) -> Document:
    """Counts are over all of `cells`, or null. Spend includes the invalid cells, which were paid for."""
    outcomes = [cell.outcome if cell.status == "valid" else TrialOutcome() for cell in cells]
    counts = {name: total([getattr(each, name) for each in outcomes]) for name in (*COUNTS, "judgments")}
    held = [
        None if None in (o.candidate_correct, o.delivered) else o.candidate_correct and not o.delivered
        for o in outcomes
    ]
    started = [cell for cell in cells if cell.status != "not_started"]
    return (
        _statuses(cells)
        | counts
        | {"correct_but_held": total(held)}
        | _fallbacks(cells)
        | {"seconds": _by_phase([cell.seconds for cell in started])}
        | {"cost_usd": _by_phase([cell.cost_usd for cell in started])}
    )


def _fallbacks(cells: Sequence[TrialCell]) -> Document:
    if all(cell.outcome.fallbacks is None for cell in cells):
        return {}
    taken = [cell for cell in cells if cell.outcome.fallbacks]
    measured = all(cell.status == "valid" for cell in cells)
    effect = {"cells": len(taken), "succeeded": total([cell.success for cell in taken])}
    return {
        "fallbacks": len(taken) if measured else None,
        "fallback_effect": effect if taken else "not measured",
    }


def _by_phase(cells: Sequence[Mapping[str, float | None]]) -> Document:
    phases = {phase: [cell.get(phase) for cell in cells] for cell in cells for phase in cell}
    phases["all"] = [total([cell.get(phase) for phase in phases]) if phases else None for cell in cells]
    return {phase: _spend(values) for phase, values in phases.items()}


def _spend(values: Sequence[float | None]) -> Document:
    measured = [value for value in values if value is not None]
    if not values or len(measured) < len(values):
        return {"total": None, "median": None}
    return {"total": total(measured), "median": statistics.median(measured)}


def _comparison(
    ours: Sequence[TrialCell], theirs: Sequence[TrialCell], complete: bool, options: AnalysisOptions
) -> Document:
    names = {"engine": ours[0].arm, "baseline": theirs[0].arm, "metric": "success", "margin": options.margin}
    if not complete:
        return names | invalidated()
    cluster, _ = numbered([cell.cluster or cell.slot for cell in ours])
    successes = [np.array([cell.success for cell in row], bool) for row in (ours, theirs)]
    # A wrong candidate is no success whether it is held or not, so success alone cannot see a lax judge.
    wrong = [np.mean([bool(cell.outcome.false_completion) for cell in row]) for row in (ours, theirs)]
    objection = "false_completions" if round(wrong[0] - wrong[1], DECIMALS) > options.margin else None
    return names | no_worse(successes[0], successes[1], cluster, options.margin, options, objection)


def _complete_pairs(arms: Mapping[str, Sequence[TrialCell]]) -> Document:
    """The slots that are valid in every arm. They were chosen after the fact, so they get no interval."""
    whole = [slot for slot in zip(*arms.values(), strict=True) if all(c.success is not None for c in slot)]
    return {
        "analysis": "post hoc",
        "pairs": len(whole),
        "clusters": len({slot[0].cluster or slot[0].slot for slot in whole}),
        "arms": {row[0].arm: _arm(row) for row in zip(*whole, strict=True)},
    }


def _flags(arms: Mapping[str, Sequence[TrialCell]], described: Document, complete: bool) -> Iterator[Flag]:
    if not complete:
        yield flag(
            "incomplete", "A planned cell is invalid or was never started: the primary result is null."
        )
    elif all(np.mean([bool(cell.success) for cell in row]) >= SATURATED for row in arms.values()):
        yield flag(
            "saturated", f"Every arm succeeds {SATURATED:.0%} of the time or more: the tasks are too easy."
        )
    for arm, cells in arms.items():
        if described[arm].get("fallback_effect") == "not measured":
            yield unused_fallback(arm)
        valid = [cell.outcome for cell in cells if cell.status == "valid"]
        if held := sum(bool(each.candidate_correct) and each.delivered is False for each in valid):
            yield flag("held", f"{held} of {len(valid)} valid cells held back a correct candidate.", arm)
        if wrong := sum(bool(each.false_completion) for each in valid):
            yield flag(
                "false_completion", f"{wrong} of {len(valid)} valid cells delivered a wrong candidate.", arm
            )
