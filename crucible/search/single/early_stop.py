"""Whether a candidate is still worth its remaining episodes.

This only guides spending. If it is wrong, a good candidate is lost or a bad one is played for too long,
but none is kept that the test would not keep. The constants were tuned on the gate benchmark.
"""

import math
from collections.abc import Sequence

import numpy as np

from contracts.contract import Contract
from contracts.evidence import Row
from contracts.statistics import Families, Floats, critical_z, fewest_families, sign_flip
from crucible.search.single.goals import Goals
from crucible.search.single.history import History
from crucible.search.single.noise import fit, tally_of

LEAST_ODDS = 0.6
"""Scales the odds of a KEEP below which to stop."""
PLAIN_HARM = 0.3999
"""A candidate this far behind is played until the harm is shown, which takes only a few pairs."""
GAIN_WORTH_HAVING = 0.085
"""Looked for on every pack, beside the gain that the pack can clearly show."""


class EarlyStop:
    """Takes an attempt's pairs in order. Arrays run over them in that order, with NaN where unmeasured."""

    def __init__(self, contract: Contract, history: History, order: Sequence[int]) -> None:
        self._rule, self._goals = contract.rule.in_rewards(), Goals(contract, order)
        self._families, self._order = Families(contract.pack), np.array(order)
        self._task = self._order // contract.pack.trials
        self._family = self._families.of_task[self._task]
        self._weight = 1 / self._families.count / np.bincount(self._family)[self._family]
        self._head, self._candidate = history.head.copy(), np.full_like(history.head, np.nan)
        self._borrowed, self._coupling = history.borrowed, history.coupling
        self._z, self._needed = critical_z(self._rule.alpha), fewest_families(self._rule.alpha)
        self._done = 0
        self._failed_check: str | None = None
        self.looks: Sequence[int] = _looks(len(order))

    def add(self, baseline: Row, candidate: Row) -> str | None:
        for name in self._rule.absolute_checks:
            if not candidate.checks.get(name):
                self._failed_check = f"check_failed:{name}"
        assert baseline.reward is not None and candidate.reward is not None, "only scored rows are paired"
        self._goals.add(baseline, candidate)
        return self.add_rewards(baseline.reward, candidate.reward)

    def add_rewards(self, baseline: float, candidate: float) -> str | None:
        """The reason to stop after this pair, or None to go on."""
        pair = self._order[self._done]
        self._head.flat[pair], self._candidate.flat[pair] = baseline, candidate
        self._done += 1
        return (
            self._failed_check or self._goals.missed() or self._look() if self._done in self.looks else None
        )

    def _look(self) -> str | None:
        done, head = self._done, self._head.ravel()[self._order]
        candidate = self._candidate.ravel()[self._order[:done]]
        gains = candidate - head[:done]
        if self._rule.margin:
            return "worse" if self._goals.past_margin(gains) else None
        if gains.mean() < -PLAIN_HARM:
            harm = -self._families.means(self._order[:done], gains)
            return "worse" if sign_flip(harm) <= self._rule.alpha else None
        if self._unreachable(head, candidate):
            return "unreachable"
        leading = (
            gains.sum() > max(self._z * math.sqrt(gains @ gains), self._rule.min_improvement * done) + 1e-9
        )
        if leading or self._untried_fixes(gains):
            return None
        # The bar starts low, since early evidence is cheap to make sure of. It falls again with the
        # episodes that a stop would save, and so it is also lower on a small pack.
        share = done / len(head)
        bar = LEAST_ODDS * share * math.sqrt((1 - share) * math.sqrt(min(len(head) / 148, 1)))
        return "not_shown" if self._odds_of_keep(head, candidate) < bar else None

    def _unreachable(self, head: Floats, candidate: Floats) -> bool:
        """Would the rule refuse even if the candidate won all that is left?"""
        best = np.concatenate([candidate, np.ones(len(head) - len(candidate))])
        gains = self._weight * (best - np.fmax(head, 0))
        return bool(
            np.count_nonzero(np.bincount(self._family, gains) > 1e-17) < self._needed
            or gains.sum() < self._rule.min_improvement - 1e-9
            or self._weight @ best < self._rule.min_mean - 1e-9
        )

    def _untried_fixes(self, gains: Floats) -> bool:
        """While the evaluator may be free of noise, take no chances: try every task that might be fixed.

        Real edits break a few tasks, so a few losses are no sign of noise.
        """
        highest, losses = np.fmax.reduce(self._head, axis=1), np.count_nonzero(gains < 0)
        if losses >= self._needed or (highest > np.fmin.reduce(self._head, axis=1)).any():
            return False
        passed = np.where(highest == highest, highest == 1, self._borrowed[0] > 0.9 * self._borrowed[1])
        hopeful = (np.isnan(self._candidate).all(axis=1) & ~passed)[self._task]
        hopeful[: len(gains)] = gains > 0
        return bool(np.count_nonzero(np.bincount(self._family[hopeful])) >= self._needed + losses)

    def _odds_of_keep(self, head: Floats, candidate: Floats) -> float:
        """The odds that the candidate is a real gain, and that the finished test will show it.

        Each hypothesis is weighed by how well it predicted the candidate's rewards so far. Arrays run over
        three couplings (none, nearly that of earlier attempts, full), then hypotheses, then pairs.
        """
        done, weight, measured = self._done, self._weight, head == head
        tally = tally_of(self._head) + self._borrowed
        model = fit(tally + tally_of(self._candidate), np.hstack([self._head, self._candidate]))
        rate, spread = (values[self._task] for values in model.by_task(tally))
        expected, gains = np.where(measured, head, rate), candidate - head[:done]
        floor = max(self._rule.min_improvement, self._rule.min_mean - float(weight @ expected))
        # Both are 1 for pass-or-fail rewards: the usual size of a difference, and the variance's scale.
        step = dispersion = 1.0
        if (squares := float(gains @ gains)) > 1e-18:
            step = squares / float(np.abs(gains).sum())
            dispersion = min(1.4 * squares / float((candidate + head[:done] * (1 - 2 * candidate)).sum()), 1)
        unit = (self._z + 1.35) ** 2 * float(weight @ weight)
        clear = unit * step / 2 + math.sqrt((unit * step / 2) ** 2 + unit * squares / done)
        small, large = (max(size, floor + size / 3) for size in (min(clear, GAIN_WORTH_HAVING), clear))
        shares, priors = _hypotheses(rate, spread, weight, small, large)
        coupling = np.array([0, 0.9 * self._coupling, 0.98])[:, None, None]
        unchanged = rate + coupling * (expected - rate)
        chance = unchanged + shares * np.where(shares > 0, 1 - unchanged, unchanged)

        likelihood = np.log(chance[..., :done]) @ candidate + np.log(1 - chance[..., :done]) @ (1 - candidate)
        # The head's level is an estimate whose error is common to all pairs, which discounts them.
        known = measured.sum() + np.minimum(self._borrowed[1], self._head.shape[1]).sum()
        likelihood /= dispersion * (1 + 1.5 * done / known)
        belief = np.exp(np.maximum(likelihood - likelihood.max(), -600)) * priors * [[0.2], [1.0], [0.07]]

        # Each gain's chance to pass once the rest is played, by the test's normal approximation.
        ahead, so_far, rest = chance[:, :-2, done:], weight[:done] * gains, weight[done:]
        gain = ahead - expected[done:]
        unpaired = np.abs(gain) - gain * gain + 2 * (1 - coupling) * (rate * (1 - rate))[done:]
        variance = dispersion * np.where(measured[done:], ahead * (1 - ahead), unpaired) @ rest**2
        bar = self._z * np.sqrt(so_far @ so_far + variance + gain**2 @ rest**2) + 0.7 * step / len(head)
        short = (np.maximum(bar, floor) - so_far.sum() - gain @ rest) / np.sqrt(2 * variance + 1e-24)
        return float((belief[:, :-2] * np.vectorize(math.erfc)(short) / 2).sum() / belief[:, -2:].sum())


def _hypotheses(
    rate: Floats, spread: Floats, weight: Floats, small: float, large: float
) -> tuple[Floats, Floats]:
    """By hypothesis and pair, the share of failures that become passes (or the reverse); and the priors."""
    room = 1 - rate
    broad = spread / room / (weight @ spread)
    fix = room**2 / (weight @ room**3)
    harm = -room / (weight @ (rate * room))
    shares, priors = zip(
        (small * broad, 1.0),  # It helps a little everywhere. A gain counts by its size.
        (large * broad, 0.25 * large / small),
        (small * fix, 0.25),  # It fixes tasks that the head fails.
        (large * fix, 0.05 * large / small),
        (0 * harm, 0.8),  # The last two are no gain.
        (0.1 * harm, 0.2),
        strict=True,
    )
    return np.clip(shares, -0.95, 0.95), np.array(priors)


def _looks(pairs: int) -> tuple[int, ...]:
    """Close together at first, when stopping saves most."""
    looks, done = [], max(4, pairs // 100)
    while done < 0.9 * pairs:
        looks.append(done)
        done += max(2, done // (12 if pairs < 1000 else 2))
    return tuple(looks)
