"""Two arms side by side on the same pairs: the figures, tests and checks that the rule reads."""

from collections.abc import Sequence
from copy import copy
from decimal import Decimal
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from contracts.contract import Contract
from contracts.evidence import Row
from contracts.margin import lower_bound, within_margin
from contracts.resampling import bootstrap_bound
from contracts.rule import Resource
from contracts.statistics import DIGITS, Families, Floats, interval, mean, sign_flip

BOOTSTRAP_SAMPLES = 10_000


def mean_use(rows: Sequence[Row]) -> dict[str, float | None]:
    """By resource, of one episode. None if any episode's is unknown."""
    return {
        resource: mean(np.array([row.used(resource) for row in rows], dtype=float))
        if rows and all(row.used(resource) is not None for row in rows)
        else None
        for resource in get_args(Resource)
    }


class Saving(NamedTuple):
    share: float | None
    """Of the baseline's use. None if that was nothing."""
    p_value: float


class Comparison:
    """All is in rewards from 0 to 1, but for `figures`, which are in the score's own units."""

    def __init__(
        self,
        contract: Contract,
        pairs: Sequence[int],
        baseline: Sequence[Row],
        candidate: Sequence[Row],
        start: Sequence[float] | None = None,
    ) -> None:
        """`start` is the reward of the campaign's start in every pair of the pack."""
        self._rule, self._families, self._pairs = contract.rule, Families(contract.pack), np.array(pairs)
        self._alpha = contract.rule.level(len(pairs), contract.pack.pairs)
        self._margin = contract.rule.in_rewards().margin
        self._arms = baseline, candidate
        self._start = None if start is None else np.array(start)[self._pairs]
        self._reports = list(map(attrgetter("checks"), chain(baseline, candidate)))
        self._absolute, self._guarded = set(contract.rule.absolute_checks), contract.rule.never_break
        self._counted = np.ones((2, len(pairs)), dtype=bool)
        self._rewards = self._column("reward")
        self.baseline_mean, self.candidate_mean = (
            mean(self._families.means(self._pairs, rewards)) for rewards in self._rewards
        )
        self._compare()

    def _compare(self) -> None:
        self.differences = self._gains(self._rewards * self._counted)
        self.improvement = mean(self.differences)
        self.checks = self._checks()
        self._p_value = self._bound = None
        if self._margin:
            self._p_value = float(within_margin(self.differences, self._margin))
        elif self._rule.exact:
            self._p_value = sign_flip(self.differences)
        else:
            self._bound = bootstrap_bound(self.differences.tolist(), 1 - self._alpha, BOOTSTRAP_SAMPLES)

    @property
    def passes(self) -> bool:
        """The candidate is shown to be better or, under a margin, to be within it."""
        return (self._bound or 0) > 0 if self._p_value is None else self._p_value <= self._alpha

    @cached_property
    def worse(self) -> bool:
        return self.improvement < 0 and sign_flip(-self.differences) <= self._alpha

    @property
    def near_start(self) -> bool:
        if self._start is None or not self._margin:
            return True
        gains = self._gains(np.array([self._start, self._rewards[1] * self._counted[1]]))
        return bool(within_margin(gains, self._margin) <= self._alpha)

    @cached_property
    def saving(self) -> Saving | None:
        """Of what the rule minimizes. None if any episode's use is unknown."""
        if not self._rule.minimize:
            return None
        used = np.array([[row.used(self._rule.minimize) for row in rows] for rows in self._arms], dtype=float)
        if np.isnan(used).any():
            return None
        saved, whole = -self._gains(used), mean(self._families.means(self._pairs, used[0]))
        share = round(mean(saved) / whole, 9) + 0.0 if whole else None
        return Saving(share, sign_flip(saved / (used.max() or 1)))

    @property
    def saves(self) -> bool:
        return self.saving is not None and self.saving.p_value <= self._alpha

    @property
    def broken(self) -> list[str]:
        """The tasks that must never break, and on which the candidate did worse."""
        totals = dict.fromkeys(self._guarded, 0.0)
        for before, after in zip(*self._arms, strict=True) if totals else ():
            if before.task in totals:
                totals[before.task] += (after.reward or 0) - (before.reward or 0)
        return [task for task, total in totals.items() if round(total, DIGITS) < 0]

    def figures(self) -> dict[str, Any]:
        (lower, upper), saving = self._interval(), self.saving
        gains = {"improvement": self.improvement, "lower": lower, "upper": upper}
        if self._rule.scale:
            gains = {name: self._rounded(gain * self._rule.width) for name, gain in gains.items()}
        return {
            "baseline_mean": self._score(self.baseline_mean),
            "candidate_mean": self._score(self.candidate_mean),
            **gains,
            "p_value": self._p_value,
            "arms": {
                arm: {"plain_mean": self._score(mean(rewards))} | mean_use(rows)
                for arm, rewards, rows in zip(
                    ("baseline", "candidate"), self._rewards, self._arms, strict=True
                )
            },
            "saving": saving and saving.share,
            "saving_p_value": saving and saving.p_value,
        }

    def _interval(self) -> tuple[float, float]:
        """It never disagrees with the test: about zero, or about the margin."""
        if self._margin:
            lower, upper = (side * lower_bound(side * self.differences, self._alpha) for side in (1, -1))
            return (max if self.passes else min)(lower, -self._margin), upper + 0.0
        lower, upper = interval(self.differences, self._alpha)
        lower = max(lower, 0.0) if self.passes else min(lower, 0.0)
        upper = min(upper, 0.0) if self.worse else max(upper, 0.0)
        return lower if self._bound is None else self._bound, upper

    def _score(self, reward: float) -> float:
        return self._rounded(self._rule.score(reward)) if self._rule.scale else reward

    def _rounded(self, score: float) -> float:
        """Without the digits that scaling made up."""
        return round(score, DIGITS - 2 - Decimal(self._rule.width).adjusted()) + 0.0

    def without_second_chances(self) -> Self | None:
        """The same, with the arm that had more unproven faults in a pair failing it. None if no arm had.

        Faults that strike both arms alike cancel out. A candidate that turns its failures into errors, to
        have them played again, gets the expected difference that it would have got by failing.
        """
        faults = self._column("unproven_faults")
        if (faults[0] == faults[1]).all():
            return None
        doubted = copy(self)
        doubted._counted, doubted._absolute, doubted._guarded = faults <= faults[::-1], set(), ()
        doubted._compare()
        doubted.candidate_mean = round(self.baseline_mean + doubted.improvement, DIGITS)
        return doubted

    def _column(self, field: str) -> Floats:
        return np.fromiter(map(attrgetter(field), chain(*self._arms)), float).reshape(2, -1)

    def _gains(self, values: Floats) -> Floats:
        return self._families.means(self._pairs, values[1] - values[0])

    def _checks(self) -> dict[str, bool]:
        """True where a check holds up. The paired tests in which the arms differ share one `alpha`."""
        reported = set(chain.from_iterable(self._reports))
        gains = {name: self._check_gains(name) for name in reported - self._absolute}
        level = self._rule.alpha / max(sum(bool(gain.any()) for both in gains.values() for gain in both), 1)
        held = {
            name: all(gain.sum() >= 0 or sign_flip(-gain) > level for gain in both)
            for name, both in gains.items()
        }
        held |= {name: all(row.checks.get(name) for row in self._arms[1]) for name in self._absolute}
        return dict(sorted(held.items()))

    def _check_gains(self, name: str) -> list[Floats]:
        """A check must pass no less often and, if some rows leave it out, also fail no more often."""
        reported = np.fromiter([checks.get(name, 0.5) for checks in self._reports], float).reshape(2, -1)
        reported *= self._counted
        views = [np.floor(reported), np.ceil(reported)] if (reported == 0.5).any() else [reported]
        return [self._gains(view) for view in views]
