"""The attempt object of `compare` and `score`: a verdict, with what a person asks next."""

import math
from typing import Any

import numpy as np

from contracts.contract import Contract
from contracts.evidence import Evidence, Row, Verdict
from contracts.margin import fewest_ties
from contracts.statistics import Families, Floats, Integers, critical_z, fewest_families

POWER = 0.8
"""The chance of an answer that `more_tasks` aims at."""
_UNSETTLED = {"not_shown", "margin_not_shown", "unreachable"}


def findings(contract: Contract, evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    pack = contract.pack
    found: dict[str, Any] = {
        "number": None,
        "commit": None,
        **verdict.model_dump(mode="json"),
        "method": contract.rule.method,
        "level": round(1 - 2 * contract.rule.alpha, 12),
        "tasks": len(pack.tasks),
        "families": pack.families,
        "trials": pack.trials,
        "answer": None,
        "more_tasks": None,
        "fixed": [],
        "broken": [],
    }
    if verdict.verdict == "INVALID":
        return found
    pairs, *rows = _paired(contract, evidence)
    rewards = np.array([[row.reward for row in arm] for arm in rows], dtype=float)
    answer = _answer(verdict, contract.rule.level(verdict.pairs, pack.pairs))
    return found | {
        "answer": answer,
        "more_tasks": None if answer == "worse" else _more_tasks(contract, verdict, pairs, rewards, rows),
        **_changed_tasks(contract, pairs, rewards),
    }


def _paired(contract: Contract, evidence: Evidence) -> tuple[Integers, list[Row], list[Row]]:
    """The pairs that both arms have, and their rows."""
    first = {task.id: place * contract.pack.trials for place, task in enumerate(contract.pack.tasks)}
    before, after = (
        {first[row.task] + row.trial: row for row in arm.rows}
        for arm in (evidence.baseline, evidence.candidate)
    )
    pairs = sorted(before.keys() & after.keys())
    return np.array(pairs), [before[pair] for pair in pairs], [after[pair] for pair in pairs]


def _answer(verdict: Verdict, level: float) -> str:
    """Of the reward and the vetoes. Whether a saving or a floor was met too, the verdict says."""
    kinds = {reason.partition(":")[0] for reason in verdict.reasons}
    if kinds & {"worse", "check_failed", "task_broken"}:
        return "worse"
    if kinds & {*_UNSETTLED, "rests_on_faults"} or (verdict.p_value or 0) > level:
        return "cannot_tell"
    return "no_worse" if verdict.goal and verdict.goal.margin and (verdict.lower or 0) <= 0 else "better"


def _changed_tasks(contract: Contract, pairs: Integers, rewards: Floats) -> dict[str, list[dict[str, Any]]]:
    """By each task's mean over its trials, with the largest changes first."""
    places, of_pair, trials = np.unique(
        pairs // contract.pack.trials, return_inverse=True, return_counts=True
    )
    means = np.array([np.bincount(of_pair, arm) / trials for arm in rewards])
    gains, (before, after) = (means[1] - means[0]).round(12), means.tolist()

    def listed(sizes: Floats) -> list[dict[str, Any]]:
        return [
            {
                "task": contract.pack.tasks[places[at]].id,
                "baseline": score(before[at]),
                "candidate": score(after[at]),
            }
            for at in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0)].tolist()
        ]

    def score(reward: float) -> float:
        return round(contract.rule.score(reward), 9)

    return {"fixed": listed(gains), "broken": listed(-gains)}


def _more_tasks(
    contract: Contract, verdict: Verdict, pairs: Integers, rewards: Floats, rows: list[list[Row]]
) -> int | None:
    """If further tasks go as these did. None where nothing is open, or no number of them would do."""
    rule, families, needed = contract.rule.in_rewards(), Families(contract.pack), []
    alpha = rule.level(contract.pack.pairs, contract.pack.pairs)
    if _UNSETTLED.intersection(verdict.reasons):
        needed.append(families_needed(families.means(pairs, rewards[1] - rewards[0]), alpha, rule.margin))
    if rule.minimize and f"saving_not_shown:{rule.minimize}" in verdict.reasons:
        used = np.array([[row.used(rule.minimize) for row in arm] for arm in rows], dtype=float)
        saved = families.means(pairs, used[0] - used[1])
        needed.append(families_needed(saved / used.max(), alpha) if saved.sum() > 0 else math.inf)
    if not needed or math.isinf(max(needed)):
        return None
    return math.ceil(max(max(needed) - families.count, 1) * len(contract.pack.tasks) / families.count)


def families_needed(differences: Floats, alpha: float, margin: float | None = None) -> float:
    """To show on which side of zero, or of the margin, differences like these lie."""
    gap, spread = abs(float(differences.mean()) + (margin or 0)), float(differences.std())
    if gap < 1e-9:
        return math.inf
    if margin:  # Beside the noise, the test's own lost family must be outweighed.
        noise = ((critical_z(alpha) + critical_z(1 - POWER)) * spread / gap) ** 2
        return max(noise + 2 / gap, fewest_ties(min(gap, 0.5), alpha))
    size = critical_z(alpha) * math.hypot(spread, gap) + critical_z(1 - POWER) * spread
    return max((size / gap) ** 2, fewest_families(alpha) / float(np.mean(differences != 0)))
