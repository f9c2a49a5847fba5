"""How well the head does on each task, estimated from its own rows and from borrowed ones.

Rewards come as tasks × trials, with NaN where nothing is measured. Borrowed rows come as a mean and a
number of episodes for each task.
"""

from typing import NamedTuple

import numpy as np

from contracts.statistics import Floats

USUAL_CORRELATION = 0.4
"""Between trials of a task, until rows say otherwise. tau2's leaderboard shows 0.25 to 0.71."""


class Difficulty(NamedTuple):
    rate: Floats
    """The expected reward of each task."""
    give: Floats
    """The expected p(1 − p) of each task: how far it moves when the agent gets a little better."""
    correlation: float


def pool(rewards: Floats, borrowed: Floats) -> tuple[Floats, Floats]:
    """Total reward and episodes, by task."""
    ones, (rate, episodes) = np.ones(rewards.shape[1]), borrowed.T
    return np.fmax(rewards, 0) @ ones + rate * episodes, (rewards == rewards) @ ones + episodes


def estimate(head: Floats, borrowed: Floats, candidate: Floats | None = None) -> Difficulty:
    """Empirical Bayes: one prior for the pack, fitted by its moments, then each task's posterior.

    A candidate's rows only help to tell how much tasks differ, which one trial of the head cannot show.
    """
    totals, episodes = pool(head, borrowed)
    rows = head if candidate is None else np.hstack([head, candidate])
    correlation = _correlation(rows[rows == rows], *pool(rows, borrowed))
    prior = 1 / correlation - 1
    worth = episodes + prior
    rate = (totals + prior * _overall(totals, episodes, prior)) / worth
    rate = np.minimum(np.maximum(rate, 0.01), 0.99)
    return Difficulty(rate, rate * (1 - rate) * worth / (worth + 1), correlation)


def _overall(totals: Floats, episodes: Floats, prior: float) -> float:
    """`prior` is how many episodes the pack's mean is worth for any one task."""
    weight = (1 + prior) / (episodes + prior)
    return float((totals @ weight + 1) / (episodes @ weight + 2))


def _correlation(rewards: Floats, totals: Floats, episodes: Floats) -> float:
    """The share of a reward's variance that is due to its task.

    Tasks weigh by their precision, which depends on the answer, hence two rounds. Equal weights would give
    far too little, since the order goes back to some tasks, and leaves others alone, because of their luck.
    """
    partial = float(rewards @ (1 - rewards)) / (len(rewards) + 1)
    correlation, repeated = USUAL_CORRELATION, episodes > 1
    for _ in range(2):
        prior = 1 / correlation - 1
        overall = _overall(totals, episodes, prior)
        variance = max(overall * (1 - overall) - partial, 1e-4)
        weight: Floats = repeated * ((2 + prior) / (episodes + prior)) ** 2
        excess: Floats = (totals - overall * episodes) ** 2 / variance - episodes
        share = (weight @ excess + 4 * USUAL_CORRELATION) / (weight @ (episodes * (episodes - 1)) + 4)
        correlation = min(max(float(share), 0.01), 0.9)
    return correlation
