"""How rewards vary between tasks and between trials. The early stop and `crucible plan` share this model.

Each task has a rate, its expected reward, drawn from one Beta distribution for the pack. A tally has two
rows: by task, the total reward and the number of episodes.
"""

from dataclasses import dataclass

import numpy as np

from contracts.statistics import Floats


@dataclass(frozen=True)
class Noise:
    """How the head's rewards vary. The defaults are those of a middling agent on tau2."""

    mean: float = 0.5
    correlation: float = 0.4
    """The variance of the tasks' rates, as a share of mean × (1 − mean)."""
    dispersion: float = 1.0
    """The variance of a task's rewards, as a share of what it would be if they were pass-or-fail."""
    coupling: float = 0.0
    """The share of pairs in which the seed gives both arms the same luck."""

    def by_task(self, tally: Floats) -> tuple[Floats, Floats]:
        """Each task's expected rate p, and its expected p(1 − p), which is high if it could go either way."""
        prior = self.dispersion * (1 / self.correlation - 1)
        worth = tally[1] + prior
        rate = ((tally[0] + prior * _mean(tally, prior, 2)) / worth).clip(0.01, 0.99)
        return rate, rate * (1 - rate) * worth / (worth + self.dispersion)


def tally_of(rewards: Floats) -> Floats:
    """Of rewards as tasks × trials, with NaN where nothing is measured."""
    return np.array([np.nansum(rewards, axis=1), (rewards == rewards).sum(axis=1)])


def fit(tally: Floats, rewards: Floats) -> Noise:
    """By moments, from the defaults as a start. `rewards` are single ones, which show any partial credit.

    Tasks weigh by their precision, which depends on the answer, hence two rounds. Equal weights would be
    biased, since a search goes back to some tasks, and leaves others alone, because of their luck.
    """
    totals, episodes = tally
    partial = float(np.nansum(rewards * (1 - rewards)) / (np.count_nonzero(rewards == rewards) + 1))
    share = Noise.correlation  # Of a reward's variance, the part that is due to its task.
    for _ in range(2):
        prior = 1 / share - 1
        mean = _mean(tally, prior, 0.2)  # Nearer to a half, it would hide how much a few tasks differ.
        variance = max(mean * (1 - mean) - partial, 1e-4)
        weight = (episodes > 1) * ((2 + prior) / (episodes + prior)) ** 2
        excess = weight @ ((totals - mean * episodes) ** 2 / variance - episodes)
        share = float((excess + 4 * Noise.correlation) / (weight @ (episodes * (episodes - 1)) + 4))
        share = min(max(share, 0.01), 0.95)
    spread = min(variance / (mean * (1 - mean)), 1)
    return Noise(mean, share * spread, (1 - share) * spread / (1 - share * spread) if partial else 1.0)


def differing(noise: Noise, spread: Floats, differences: Floats) -> Floats:
    """The sum of squared differences between two arms, and what independent episodes would have given."""
    return np.array([differences @ differences, 2 * noise.dispersion * spread.sum()])


def coupling(differed: Floats) -> float:
    """How much less the arms differed than by chance, given a sum of results of `differing`."""
    return max(0.0, float(1 - (differed[0] + 1) / (differed[1] + 2)))


def _mean(tally: Floats, prior: float, halves: float) -> float:
    """`prior` is how many episodes the pack's mean is worth for any one task. `halves` of 0.5 are added."""
    total, episodes = tally @ ((1 + prior) / (tally[1] + prior))
    return float((total + halves / 2) / (episodes + halves))
