"""What earlier attempts teach the next one: which pairs to play first, and what to expect of them."""

import numpy as np

from contracts.contract import Contract
from contracts.statistics import Floats, Integers
from crucible.search.single import noise
from crucible.search.single.noise import tally_of

BORROWED_EPISODES = 12
"""The most that rejected candidates can say of a task. They resemble the head, but are not the head."""
INHERITED_EPISODES = 3
"""The most that all rows from before a KEEP can say of a task after it."""
UNPAID = 0.7
"""The worth of a pair for which the head's episode must be bought too."""
FAILING_SHARE, PASSING_SHARE = 0.05, 0.06
"""The least shares of the order for tasks that the head fails, to find fixes, and passes, to find harm."""


class History:
    """Rewards are tasks × trials, with NaN where nothing is measured."""

    def __init__(self, contract: Contract) -> None:
        self.head = np.full((len(contract.pack.tasks), contract.pack.trials), np.nan)
        self.borrowed = np.zeros((2, len(self.head)))
        """A tally of other commits' rewards."""
        self._seed, self._attempts, self._differed = abs(contract.seed), 0, np.zeros(2)

    @property
    def coupling(self) -> float:
        return noise.coupling(self._differed)

    def observe(self, baseline: Floats, candidate: Floats, kept: bool) -> None:
        """Learn from the pairs that a KEEP or a REJECT rests on."""
        self.head = np.fmax(self.head, baseline)
        self._attempts += 1
        model, rate, spread = self._tasks()
        if kept:
            totals, episodes = tally_of(self.head) + self.borrowed
            rate = np.divide(totals, episodes, out=rate.copy(), where=episodes > 0)
            rate += (np.nanmean(candidate) - rate.mean()) * spread / spread.mean()
            episodes = np.minimum(episodes, INHERITED_EPISODES)
            self.borrowed = np.array([rate.clip(0, 1) * episodes, episodes])
            self.head = np.full_like(self.head, np.nan)
        else:
            played = np.nonzero(candidate == candidate)
            self._differed += noise.differing(model, spread[played[0]], (candidate - baseline)[played])
        self.borrowed = self.borrowed + tally_of(candidate)
        self.borrowed *= BORROWED_EPISODES / np.maximum(self.borrowed[1], BORROWED_EPISODES)

    def order(self) -> Integers:
        """Three queues, merged by their shares: tasks that could go either way, failing and passing ones.

        A task that earlier candidates broke looks as if it could go either way. But where the evaluator
        repeats itself, a pair that the head passed can only be lost, and a candidate like the earlier ones
        would meet all its losses first. So where arms nearly always agree, the head's own reward counts.
        """
        model, rate, spread = self._tasks()
        rate, known = rate[:, None], self.head == self.head
        agreement = 1 - (1 - model.correlation) * (1 - self.coupling)
        settled = min(max(10 * agreement - 8.3, 0), 1)
        expected = np.where(known, rate + settled * (self.head - rate), rate)
        repeats = 1 + np.arange(known.shape[1]) / 2 / model.dispersion / (1 / model.correlation - 1)
        jitter = np.random.default_rng([self._seed, self._attempts]).random(known.shape)
        worth = np.where(known, 1, UNPAID) / repeats * (1 + 0.02 * jitter)
        failing = min(FAILING_SHARE + 1.2 * float(np.mean((1 - rate) ** 6)), 0.6)
        passing = PASSING_SHARE * (1 + 2 * settled)
        turns = [
            _turns(worth * (1 - expected) * spread[:, None] / (1 - rate), 1 - failing - passing),
            _turns(worth * (1 - expected) * (1 - rate), failing),
            _turns(worth * expected * rate, passing),
        ]
        return np.argsort(np.min(turns, axis=0), kind="stable")

    def _tasks(self) -> tuple[noise.Noise, Floats, Floats]:
        tally = tally_of(self.head) + self.borrowed
        model = noise.fit(tally, self.head)
        return model, *model.by_task(tally)


def _turns(worth: Floats, share: float) -> Floats:
    """When each pair's turn comes in a queue that gets this share of the order."""
    return (np.argsort(np.argsort(-worth.ravel(), kind="stable")) + 0.3) / share
