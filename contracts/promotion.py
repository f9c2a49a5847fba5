"""The rule: a pure function from a contract and evidence to a verdict.

- KEEP needs every planned pair, the test, both floors and every veto.
- A look may only reject, so no schedule can raise the chance of a false KEEP.
- Pairs are read in the schedule's order, and those past the deciding look are ignored.
- Evidence that is incomplete, or belongs to something else, is INVALID and has no numbers.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from contracts.comparison import Comparison
from contracts.contract import Contract
from contracts.evidence import Evidence, Row
from contracts.pairing import line_up
from contracts.rule import Rule
from contracts.schedule import Schedule
from contracts.statistics import fewest_families
from contracts.verdict import Verdict
from crucible.search.single.early_stop import Futility


def can_keep(families: int, rule: Rule) -> bool:
    """Could any evidence on this many families pass?"""
    return families >= (fewest_families(rule.alpha) if rule.method == "sign_flip.v1" else 1)


def decide(contract: Contract, evidence: Evidence) -> Verdict:
    mismatches, baseline, candidate = line_up(contract, evidence)
    if mismatches:
        return _verdict(contract, "INVALID", mismatches)
    watch = Watch(contract, evidence.schedule)
    for before, after in zip(baseline, candidate, strict=True):
        if before is None or after is None:
            halted = [evidence.halted] if evidence.halted else []
            return _verdict(contract, "INVALID", [*halted, "coverage_incomplete"], vetoes={"coverage": False})
        if stopped := watch.add(before, after):
            break
    count = len(watch.candidate)
    comparison = Comparison(contract, evidence.schedule.order[:count], watch.baseline, watch.candidate)
    reasons = _stopped(comparison, stopped) if stopped else _objections(contract, comparison)
    return _verdict(
        contract,
        "REJECT" if reasons else "KEEP",
        reasons,
        pairs=count,
        vetoes={"coverage": True} | {f"check:{name}": held for name, held in comparison.checks.items()},
        **comparison.figures(),
    )


class Watch:
    """The early stop. Feed it pairs in the schedule's order, until it gives a reason to reject."""

    def __init__(self, contract: Contract, schedule: Schedule) -> None:
        self.baseline: list[Row] = []
        self.candidate: list[Row] = []
        self._absolute = contract.rule.absolute_checks
        self._looks = set(schedule.looks) - {contract.pack.pairs} if contract.rule.stops_early else set()
        self._futility = Futility(contract, schedule) if self._looks else None
        self._rewards: tuple[list[float | None], list[float | None]] = [], []
        self._broken: str | None = None

    def add(self, baseline_row: Row, candidate_row: Row) -> str | None:
        self._rewards[0].append(baseline_row.reward)
        self._rewards[1].append(candidate_row.reward)
        self.baseline.append(baseline_row)
        self.candidate.append(candidate_row)
        for name in self._absolute:
            if not candidate_row.checks.get(name):
                self._broken = f"check_failed:{name}"
        if self._futility is None or len(self.baseline) not in self._looks:
            return None
        return self._broken or self._futility.reason_to_stop(*np.array(self._rewards))


def _objections(contract: Contract, comparison: Comparison) -> list[str]:
    """Everything that stands between a fully measured candidate and a KEEP."""
    reasons = list(_shortfalls(contract, comparison))
    if not reasons and (doubted := comparison.without_second_chances()):
        reasons = ["rests_on_faults"] if any(_shortfalls(contract, doubted)) else []
    return reasons


def _shortfalls(contract: Contract, comparison: Comparison) -> Iterator[str]:
    rule = contract.rule
    if not can_keep(len(comparison.differences), rule):
        yield "unreachable"
    elif not comparison.better:
        yield "worse" if comparison.worse else "not_shown"
    if rule.min_improvement and comparison.improvement < rule.min_improvement:
        yield "below_min_improvement"
    if rule.min_mean and comparison.candidate_mean < rule.min_mean:
        yield "below_min_mean"
    yield from _failed_checks(comparison)


def _stopped(comparison: Comparison, reason: str) -> list[str]:
    first = "worse" if comparison.worse else reason
    return list(dict.fromkeys([first, *_failed_checks(comparison)]))


def _failed_checks(comparison: Comparison) -> list[str]:
    return [f"check_failed:{name}" for name, held in comparison.checks.items() if not held]


def _verdict(contract: Contract, verdict: str, reasons: Sequence[str], **measured: Any) -> Verdict:
    fixed = {"contract": contract.id, "planned_pairs": contract.pack.pairs, "sandbox": contract.sandbox}
    return Verdict.model_validate(fixed | measured | {"verdict": verdict, "reasons": reasons})
