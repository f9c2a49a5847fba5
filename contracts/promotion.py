"""The rule: a pure function from a contract and evidence to a verdict.

- KEEP needs every planned pair, the test, both floors and every veto. Under `minimize` it needs a saving too.
- A margin holds against the head and against the campaign's start, so margins never add up.
- A stop can only reject, so nothing that the search does can raise the chance of a false KEEP. Only the
  sequential method of `compare` may accept sooner, at looks and levels that the rule fixes.
- After a stop, the figures are those of the recorded first pairs of the schedule. Later rows are ignored.
- Lost episodes count at their worst for the candidate. A KEEP must hold even so, and a REJECT even at their
  best. If they could have changed the verdict, or more than a tenth are lost, it is INVALID.
- Evidence that is otherwise incomplete, or belongs to something else, is INVALID and has no numbers.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from contracts.comparison import Comparison, mean_use
from contracts.contract import Contract
from contracts.evidence import Evidence, Goal, Row, Verdict
from contracts.lost import bounds, filled, gaps, most_lost
from contracts.pairing import line_up, start_rewards
from contracts.rule import Rule
from contracts.statistics import fewest_families


def can_keep(families: int, rule: Rule) -> bool:
    """Could any evidence on this many families pass?"""
    return families >= (fewest_families(rule.alpha) if rule.exact else 1)


def decide(contract: Contract, evidence: Evidence) -> Verdict:
    mismatches, baseline, candidate = line_up(contract, evidence)
    if mismatches:
        return _verdict(contract, "INVALID", mismatches)
    count = evidence.stop.pairs if evidence.stop else contract.pack.pairs
    before, after = ([row for row in rows[:count] if row is not None] for rows in (baseline, candidate))
    if len(before) == len(after) == count:
        return _judged(contract, evidence, before, after)
    if evidence.lost == gaps(evidence.schedule.order[:count], baseline, candidate):
        return _with_lost(contract, evidence, baseline[:count], candidate[:count])
    halted = [evidence.halted] if evidence.halted else []
    return _verdict(contract, "INVALID", [*halted, "coverage_incomplete"], vetoes={"coverage": False})


def _judged(contract: Contract, evidence: Evidence, before: list[Row], after: list[Row]) -> Verdict:
    count, start = len(before), start_rewards(contract, evidence)
    comparison = Comparison(contract, evidence.schedule.order[:count], before, after, start)
    if evidence.stop and count not in contract.rule.accepting_looks(contract.pack.pairs):
        reasons = _stopped(comparison, evidence.stop.reason)
    else:
        reasons = _objections(contract, comparison)
    return _verdict(
        contract,
        "REJECT" if reasons else "KEEP",
        reasons,
        pairs=count,
        vetoes={"coverage": True} | {f"check:{name}": held for name, held in comparison.checks.items()},
        **comparison.figures(),
    )


def _with_lost(
    contract: Contract, evidence: Evidence, before: list[Row | None], after: list[Row | None]
) -> Verdict:
    order = evidence.schedule.order[: len(before)]
    worst = _judged(contract, evidence, *filled(contract, order, winning=before, losing=after))
    best = _judged(contract, evidence, *reversed(filled(contract, order, winning=after, losing=before)))
    lost = bounds(contract, evidence, worst, best)
    if lost.baseline + lost.candidate > most_lost(contract.pack.pairs):
        return _verdict(contract, "INVALID", ["too_many_lost"], vetoes={"coverage": False}, lost=lost)
    if worst.verdict != "KEEP" and best.verdict == "KEEP":
        return _verdict(contract, "INVALID", ["rests_on_lost"], vetoes={"coverage": False}, lost=lost)
    # A rejection gives only the reasons that hold whatever the lost episodes would have shown.
    found = {} if worst.verdict == "KEEP" else {"reasons": best.reasons, "vetoes": best.vetoes}
    arms = {
        name: figures.model_copy(update=mean_use([row for row in rows if row]))
        for (name, figures), rows in zip((worst.arms or {}).items(), (before, after), strict=True)
    }
    return worst.model_copy(update={"lost": lost, "upper": best.upper, "arms": arms, **found})


def unmeasured(contract: Contract, violations: Sequence[str]) -> Verdict:
    """The verdict on a candidate that costs no episode."""
    return _verdict(
        contract, "REJECT" if list(violations) == ["duplicate_candidate"] else "INVALID", violations
    )


def _objections(contract: Contract, comparison: Comparison) -> list[str]:
    """Everything that stands between a fully measured candidate and a KEEP."""
    reasons = list(_shortfalls(contract, comparison))
    if not reasons and (doubted := comparison.without_second_chances()):
        reasons = ["rests_on_faults"] if any(_shortfalls(contract, doubted)) else []
    return reasons


def _shortfalls(contract: Contract, comparison: Comparison) -> Iterator[str]:
    rule = contract.rule.in_rewards()
    if not can_keep(len(comparison.differences), rule):
        yield "unreachable"
    elif not comparison.passes:
        yield "worse" if comparison.worse else "margin_not_shown" if rule.margin else "not_shown"
    elif not comparison.near_start:
        yield "margin_used_up"
    if rule.minimize and not comparison.saves:
        yield f"{'use_unknown' if comparison.saving is None else 'saving_not_shown'}:{rule.minimize}"
    if rule.min_improvement and comparison.improvement < rule.min_improvement:
        yield "below_min_improvement"
    if rule.min_mean and comparison.candidate_mean < rule.min_mean:
        yield "below_min_mean"
    yield from _failed_checks(comparison)


def _stopped(comparison: Comparison, reason: str) -> list[str]:
    first = "worse" if comparison.worse else reason
    return list(dict.fromkeys([first, *_failed_checks(comparison)]))


def _failed_checks(comparison: Comparison) -> list[str]:
    failed = [f"check_failed:{name}" for name, held in comparison.checks.items() if not held]
    return failed + [f"task_broken:{task}" for task in comparison.broken]


def _verdict(contract: Contract, verdict: str, reasons: Sequence[str], **measured: Any) -> Verdict:
    fixed = {"contract": contract.id, "planned_pairs": contract.pack.pairs, "sandbox": contract.sandbox}
    goal = Goal(margin=contract.rule.margin, minimize=contract.rule.minimize, scale=contract.rule.scale)
    decided = {"verdict": verdict, "reasons": reasons, "goal": None if goal == Goal() else goal}
    return Verdict.model_validate(fixed | measured | decided)
