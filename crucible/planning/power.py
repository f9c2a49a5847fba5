"""How often the rule passes a candidate of a given true gain on a whole pack, by simulation.

Each task has a rate: its expected reward. A candidate moves each family's logit by a little noise, then
moves all logits together until the pack's mean has changed by exactly the gain. Vetoes and faults are
left out. Nothing here decides a verdict.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from contracts.margin import within_margin
from contracts.promotion import can_keep
from contracts.resampling import bootstrap_bound
from contracts.rule import Rule
from contracts.statistics import DIGITS, Floats, Integers, critical_z, sign_flip
from crucible.search.single.noise import Noise

UNEVENNESS = 0.3
"""The standard deviation of a candidate's own effect on each family, in logits."""
WHOLE_TASKS = 200
"""A larger pack is simulated on a sample."""
_SAMPLED_FAMILIES = 80
_BOOTSTRAP_SAMPLES = 1000

Flags = NDArray[np.bool_]


class Rate(NamedTuple):
    value: float
    error: float
    """One standard error of the simulation."""

    @classmethod
    def of(cls, hits: int, draws: int) -> Self:
        """The error is not zero for none or all: the draws cannot show that."""
        smoothed = (hits + 0.5) / (draws + 1)
        return cls(hits / draws, math.sqrt(smoothed * (1 - smoothed) / draws))


@dataclass(frozen=True)
class Design:
    """Arrays of draws have a row for each simulation and a column for each task."""

    rule: Rule
    """On the scale of rewards."""
    family: Integers
    """By task, numbered from 0 with no gaps."""
    trials: int
    noise: Noise
    seen: Floats | None = None
    """Two rows: by task, the total reward and the number of episodes in a pilot."""

    def rates(self, gain: float, draws: int, rng: Generator) -> tuple[Floats, Floats]:
        """The head's rates and the candidate's."""
        noise, sizes = self.noise, np.bincount(self.family)
        shapes = np.array([[noise.mean], [1 - noise.mean]]) * (1 / noise.correlation - 1)
        if self.seen is not None:
            shapes = shapes + np.array([self.seen[0], self.seen[1] - self.seen[0]]) / noise.dispersion
        # Beta draws as logits, which stay apart where rates would round to 0 or 1.
        size = draws, 2, len(self.family)
        logs = np.log(rng.standard_gamma(shapes + 1, size)) - rng.standard_exponential(size) / shapes
        logits = logs[:, 0] - logs[:, 1]
        head, weight = _rate(logits), 1 / sizes[self.family] / len(sizes)
        logits += rng.normal(0, UNEVENNESS, (draws, len(sizes)))[:, self.family]
        return head, _shifted(logits, weight, (head * weight).sum(axis=1) + gain)

    def rewards(self, rates: Floats, episodes: Integers | int, rng: Generator) -> Floats:
        """The mean reward over this many episodes at each rate."""
        if self.noise.dispersion < 1:
            size = episodes / self.noise.dispersion - 1
            return rng.beta(rates * size, (1 - rates) * size)
        return rng.binomial(episodes, rates) / episodes

    def paired_rewards(
        self, before: Floats, head: Floats, candidate: Floats, episodes: Integers | int, rng: Generator
    ) -> Floats:
        """The candidate's, on the seeds on which the head got `before`."""
        coupling = self.noise.coupling
        spared, mended = np.minimum(candidate / head, 1), np.maximum(candidate - head, 0) / (1 - head)
        if self.noise.dispersion < 1 or not coupling:
            same_luck = before * spared + (1 - before) * mended
            return np.where(
                rng.random(head.shape) < coupling, same_luck, self.rewards(candidate, episodes, rng)
            )
        passed = np.rint(before * episodes).astype(np.int64)
        held = rng.binomial(passed, candidate + coupling * (spared - candidate))
        won = rng.binomial(episodes - passed, candidate + coupling * (mended - candidate))
        return np.asarray((held + won) / episodes)

    def by_family(self, values: Floats) -> Floats:
        sizes = np.bincount(self.family)
        together = values[:, np.argsort(self.family, kind="stable")]
        return np.add.reduceat(together, sizes.cumsum() - sizes, axis=1) / sizes

    def passes(self, head: Floats, candidate: Floats) -> Flags:
        """Whether the test and both floors accept each row of mean rewards."""
        differences = self.by_family(candidate - head).round(DIGITS)
        passed = _floors(self.rule, differences.mean(axis=1), self.by_family(candidate).mean(axis=1))
        passed[passed] = _shown(self.rule, differences[passed])
        return passed


def full_pack(design: Design, gain: float, draws: int) -> Rate:
    """The chance to pass when every pair is played, as in the seal."""
    rng, sizes = np.random.default_rng(0), np.bincount(design.family)
    if not can_keep(len(sizes), design.rule):
        return Rate(0.0, 0.0)
    sample, episodes = _sample(design)
    rates = sample.rates(gain, draws, rng)
    head = sample.rewards(rates[0], episodes, rng)
    candidate = sample.paired_rewards(head, *rates, episodes, rng)
    if len(sizes) <= WHOLE_TASKS:
        return Rate.of(int(sample.passes(head, candidate).sum()), draws)
    return Rate.of(int(_scaled_up(sample, head, candidate, gain, len(sizes)).sum()), draws)


def _sample(design: Design) -> tuple[Design, Integers | int]:
    """Fewer families, and fewer tasks in each, which then stand for the episodes of all its tasks."""
    if len(design.family) <= WHOLE_TASKS:
        return design, design.trials
    sizes = np.sort(np.bincount(design.family))
    count = len(sizes) if len(sizes) <= WHOLE_TASKS else _SAMPLED_FAMILIES
    sizes = sizes[(2 * np.arange(count) + 1) * len(sizes) // (2 * count)]
    kept = np.minimum(sizes, -(-WHOLE_TASKS // count))
    family = np.repeat(np.arange(count), kept)
    episodes = np.rint(design.trials * sizes / kept).astype(np.int64)
    return replace(design, family=family, seen=None), episodes[family]


def _scaled_up(sample: Design, head: Floats, candidate: Floats, gain: float, families: int) -> Flags:
    """Means over more families scatter less, and the test's normal approximation is close for so many."""
    differences = sample.by_family(candidate - head).round(DIGITS)
    shrink = math.sqrt(differences.shape[1] / families)

    def scaled(values: Floats, centre: float) -> Floats:
        return centre + (values.mean(axis=1) - values.mean()) * shrink

    improvement = scaled(differences, gain)
    floors = _floors(sample.rule, improvement, scaled(sample.by_family(candidate), sample.noise.mean + gain))
    if margin := sample.rule.margin:  # With the one lost family that its test adds.
        variance = np.maximum(scaled(differences**2, (differences**2).mean()) - improvement**2, 0)
        bar = 1 + critical_z(sample.rule.alpha) * np.sqrt(families * variance + 1)
        return floors & (families * (improvement + margin) >= bar)
    error = np.sqrt(scaled(differences**2, (differences**2).mean()) / families)
    continuity = np.abs(differences[differences != 0]).min(initial=1) / families
    return floors & (improvement >= critical_z(sample.rule.alpha) * error + continuity)


def _floors(rule: Rule, improvement: Floats, level: Floats) -> Flags:
    improvement = improvement.round(DIGITS)
    gained = (
        improvement >= rule.min_improvement if rule.min_improvement else improvement > -(rule.margin or 0)
    )
    return gained & (level.round(DIGITS) >= rule.min_mean)


def _shown(rule: Rule, differences: Floats) -> Flags:
    """The rule's own test, run only on rows that the normal approximation leaves in doubt."""
    if rule.margin:
        return within_margin(differences, rule.margin) <= rule.alpha
    exact = rule.exact

    @cache
    def test(*row: float) -> bool:
        if exact:
            return sign_flip(row) <= rule.alpha
        return bootstrap_bound(row, 1 - rule.alpha, _BOOTSTRAP_SAMPLES) > 0

    terms = differences if exact else differences - differences.mean(axis=1, keepdims=True)
    length, bar = np.sqrt((terms * terms).sum(axis=1)) + 1e-30, critical_z(rule.alpha)
    margin, largest = differences.sum(axis=1) / length - bar, np.abs(terms).max(axis=1) / length
    shown, doubtful = margin > 0, np.abs(margin) <= largest * (1.05 + bar * bar * largest / 4)
    shown[doubtful] = [test(*row) for row in np.sort(differences[doubtful]).tolist()]
    return np.asarray(shown)


def _rate(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-logits.clip(-25, 25)))


def _shifted(logits: Floats, weight: Floats, target: Floats) -> Floats:
    """The rates after the one shift of each row that gives it this mean. Newton's method, in a bracket."""
    target, shift = target.clip(1e-5, 1 - 1e-5), np.zeros(len(logits))
    low, high = -logits.max(axis=1) - 15, 15 - logits.min(axis=1)
    rates, rows = np.empty_like(logits), np.arange(len(logits))
    while len(rows):
        rates[rows] = found = _rate(logits[rows] + shift[:, None])
        gap = target[rows] - (found * weight).sum(axis=1)
        low, high = np.where(gap > 0, shift, low), np.where(gap > 0, high, shift)
        shift = shift + gap / (found * (1 - found) * weight).sum(axis=1)
        shift = np.where((low < shift) & (shift < high), shift, (low + high) / 2)
        rows, shift, low, high = (values[np.abs(gap) > 1e-5] for values in (rows, shift, low, high))
    return rates
