"""Whether a candidate is still worth its remaining episodes.

This only guides spending. If it is wrong, a good candidate is lost or a bad one is played for too long,
but none is kept that the test would not keep.
"""

import math
from collections.abc import Sequence

import numpy as np

from contracts.contract import Contract
from contracts.evidence import Row
from contracts.statistics import Families, Floats, critical_z, fewest_families, sign_flip
from crucible.search.single.difficulty import estimate
from crucible.search.single.history import Outlook
from crucible.search.single.odds import Progress, promise

PLAIN_HARM = 0.3999
"""A candidate this far behind is played until the harm is shown, which takes only a few pairs."""


def _least_promise(done: int, pairs: int) -> float:
    """The odds below which to stop.

    They start low, since evidence that comes fast is cheap to make sure of. They fall again with the
    episodes that a stop would save, and so they are also lower on a small pack.
    """
    share = done / pairs
    return 0.5 * share * math.sqrt((1 - share) * math.sqrt(min(pairs / 148, 1)))


class EarlyStop:
    """Feed it pairs in the schedule's order, until it gives a reason to reject."""

    def __init__(self, contract: Contract, outlook: Outlook) -> None:
        self.looks: Sequence[int] = outlook.looks
        self._absolute = contract.rule.absolute_checks
        self._futility = Futility(contract, outlook)
        self._rewards: tuple[list[float | None], list[float | None]] = [], []
        self._broken: str | None = None

    def add(self, baseline: Row, candidate: Row) -> str | None:
        self._rewards[0].append(baseline.reward)
        self._rewards[1].append(candidate.reward)
        for name in self._absolute:
            if not candidate.checks.get(name):
                self._broken = f"check_failed:{name}"
        if len(self._rewards[0]) not in self.looks:
            return None
        return self._broken or self._futility.reason_to_stop(*np.array(self._rewards))


class Futility:
    """Arrays run over the pairs in the schedule's order. NaN is a reward that is not yet measured."""

    def __init__(self, contract: Contract, schedule: Outlook) -> None:
        pack, families = contract.pack, Families(contract.pack)
        self._rule, self._order = contract.rule, np.array(schedule.order)
        self._families = families
        self._task = self._order // pack.trials
        self._family = families.of_task[self._task]
        self._weight = 1 / families.count / np.bincount(self._family)[self._family]
        self._head = np.array(schedule.head or [None] * pack.pairs, dtype=float).reshape(-1, pack.trials)
        self._candidate = np.full_like(self._head, np.nan)
        self._borrowed = np.array(schedule.borrowed or [(0.0, 0.0)] * len(pack.tasks))
        self._coupling = schedule.coupling

    def reason_to_stop(self, baseline: Floats, candidate: Floats) -> str | None:
        """`unreachable`, `worse` or `not_shown`, given the rewards of the first pairs. None to go on."""
        played = self._order[: len(candidate)]
        self._head.flat[played], self._candidate.flat[played] = baseline, candidate
        head = self._head.ravel()[self._order]
        if (candidate - baseline).mean() < -PLAIN_HARM:
            return "worse" if self._worse(candidate - baseline) else None
        if self._unreachable(head, candidate):
            return "unreachable"
        if self._leading(candidate - baseline) or self._untried_fixes(head, candidate):
            return None
        tasks = estimate(self._head, self._borrowed, self._candidate)
        known = (head == head).sum() + np.minimum(self._borrowed[:, 1], self._head.shape[1]).sum()
        progress = Progress(self._task, self._weight, head, candidate, known, self._coupling)
        least = _least_promise(len(candidate), len(head))
        return "not_shown" if round(promise(self._rule, progress, tasks) / least, 6) < 1 else None

    def _worse(self, differences: Floats) -> bool:
        by_family = self._families.means(self._order[: len(differences)], differences)
        return sign_flip(-by_family) <= self._rule.alpha

    def _unreachable(self, head: Floats, candidate: Floats) -> bool:
        """Would the rule refuse even if the candidate won all that is left?"""
        best = np.concatenate([candidate, np.ones(len(head) - len(candidate))])
        gains = self._weight * (best - np.fmax(head, 0))
        return bool(
            np.count_nonzero(np.bincount(self._family, gains) > 1e-17) < fewest_families(self._rule.alpha)
            or gains.sum() < self._rule.min_improvement - 1e-9
            or self._weight @ best < self._rule.min_mean - 1e-9
        )

    def _leading(self, differences: Floats) -> bool:
        """Do the pairs so far, taken alone, already look like a KEEP?"""
        bar = critical_z(self._rule.alpha) * math.sqrt(differences @ differences)
        return bool(differences.sum() > max(bar, self._rule.min_improvement * len(differences)) + 1e-9)

    def _untried_fixes(self, head: Floats, candidate: Floats) -> bool:
        """While the assay has shown no noise, take no chances: try every task that might be fixed."""
        highest = np.fmax.reduce(self._head.T.copy())
        if (highest > np.fmin.reduce(self._head.T.copy())).any():
            return False
        done, needed = len(candidate), fewest_families(self._rule.alpha)
        losses = np.count_nonzero(candidate < head[:done])
        # With one trial, losses are the only sign of noise.
        if losses >= (needed if self._head.shape[1] > 1 else 2):
            return False
        passed = np.where(highest == highest, highest == 1, self._borrowed[:, 0] > 0.9)
        hopeful = (np.isnan(self._candidate).all(axis=1) & ~passed)[self._task]
        hopeful[:done] = candidate > head[:done]
        return bool(np.count_nonzero(np.bincount(self._family[hopeful])) >= needed + losses)
