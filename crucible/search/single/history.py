"""What earlier attempts teach the next one: which tasks to play first, and what to expect of them.

The state is a few numbers for each pair of the pack, however long the campaign has run.
"""

from typing import NamedTuple

import numpy as np

from contracts.contract import Contract
from contracts.evidence import Arm, Evidence, Verdict
from contracts.statistics import Floats, Integers
from crucible.search.single.difficulty import Difficulty, estimate, pool

BORROWED_EPISODES = 12
"""The most that rejected candidates can say of a task. They resemble the head, but are not the head."""
INHERITED_EPISODES = 3
"""The most that all rows from before a KEEP can say of a task after it."""
UNPAID = 0.7
"""The worth of a pair for which the head's episode must be bought too."""
FAILING_SHARE, PASSING_SHARE = 0.05, 0.06
"""The least shares of the order for tasks that the head fails, to find fixes, and passes, to find harm."""


class Outlook(NamedTuple):
    """What is expected of an attempt before its first episode."""

    order: tuple[int, ...]
    looks: tuple[int, ...] = ()
    """Ascending counts of finished pairs at which the candidate may be given up."""
    head: tuple[float | None, ...] = ()
    """By pair, the head's reward where it is already measured. Empty when none is."""
    borrowed: tuple[tuple[float, float], ...] = ()
    """By task, what other commits' rows say of the head: a mean reward, and how many episodes it is worth."""
    coupling: float = 0.0
    """How far the seed settled the outcomes of earlier attempts: 1 if they all repeated the head's."""


class History:
    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._positions = {task.id: position for position, task in enumerate(contract.pack.tasks)}
        self._unmeasured = np.full((len(contract.pack.tasks), contract.pack.trials), np.nan)
        self._generation, self._head = 0, self._unmeasured
        self._borrowed = np.zeros((len(contract.pack.tasks), 2))
        self._attempts = 0
        self._changes, self._changes_by_chance = 1.0, 2.0

    def observe(self, evidence: Evidence, verdict: Verdict) -> None:
        """Learn from a KEEP or a REJECT, and only from the pairs that it rests on."""
        ignored = np.array(evidence.schedule.order[verdict.pairs :], dtype=int)
        baseline, candidate = self._rewards(evidence.baseline), self._rewards(evidence.candidate)
        baseline.flat[ignored] = candidate.flat[ignored] = np.nan
        self._head = np.fmax(self._known(evidence.generation), baseline)
        self._generation = evidence.generation
        self._attempts += 1
        tasks = estimate(self._head, self._borrowed)
        if verdict.verdict == "KEEP":
            totals, episodes = pool(self._head, self._borrowed)
            rates = totals / episodes
            rates += (candidate.mean() - rates.mean()) * tasks.give / tasks.give.mean()
            self._borrowed = np.column_stack([rates.clip(0, 1), np.minimum(episodes, INHERITED_EPISODES)])
            self._head = self._unmeasured
        else:
            self._changes += np.nansum(np.abs(candidate - baseline))
            self._changes_by_chance += 2 * ((candidate == candidate).sum(axis=1) * tasks.give).sum()
        totals, episodes = pool(candidate, self._borrowed)
        rates = np.minimum(totals / np.maximum(episodes, 1), 1)
        self._borrowed = np.column_stack([rates, np.minimum(episodes, BORROWED_EPISODES)]).round(4)

    def outlook(self, generation: int) -> Outlook:
        head = self._known(generation)
        coupling = round(max(0.0, 1 - float(self._changes / self._changes_by_chance)), 4)
        order = tuple(self._order(head, estimate(head, self._borrowed), coupling).tolist())
        if not self._contract.rule.stops_early:
            return Outlook(order=order)
        rewards = [reward if reward == reward else None for reward in head.ravel().tolist()]
        return Outlook(
            order=order,
            looks=_looks(len(order)),
            head=() if np.isnan(head).all() else tuple(rewards),
            borrowed=tuple((rate, count) for rate, count in self._borrowed.tolist())
            if self._attempts
            else (),
            coupling=coupling,
        )

    def _order(self, head: Floats, tasks: Difficulty, coupling: float) -> Integers:
        """Three queues, merged by their shares: tasks that could go either way, failing and passing ones.

        Where the seed settles the outcome, a gain can only show on a pair that the head failed. That is
        learnt from rejected candidates that repeat the head's rewards more often than chance would.
        """
        rate, known = tasks.rate[:, None], head == head
        settled = max(0.0, 3 * coupling - 2)
        expected = np.where(known, settled * head + (1 - settled) * rate, rate)
        repeats = 1 + np.arange(head.shape[1]) / 2 * tasks.correlation / (1 - tasks.correlation)
        jitter = np.random.PCG64([abs(self._contract.seed), self._attempts]).random_raw(head.shape) / 2**64
        worth = np.where(known, 1, UNPAID) / repeats * (1 + 0.02 * jitter)
        failing = min(FAILING_SHARE + 1.2 * round(float(np.mean((1 - rate) ** 6)), 6), 0.6)
        passing = PASSING_SHARE * (1 + 2 * settled)
        undecided = tasks.give[:, None] / (1 - rate) * (1 - expected)
        fixable, breakable = (1 - rate) * (1 - expected), rate * expected
        turns = [
            _turns(undecided * worth, 1 - failing - passing),
            _turns(fixable * worth, failing),
            _turns(breakable * worth, passing),
        ]
        return np.argsort(np.min(turns, axis=0), kind="stable")

    def _known(self, generation: int) -> Floats:
        return self._head if generation == self._generation else self._unmeasured

    def _rewards(self, arm: Arm) -> Floats:
        rewards = self._unmeasured.copy()
        for row in arm.rows:
            rewards[self._positions[row.task], row.trial] = row.reward
        return rewards


def _turns(worth: Floats, share: float) -> Floats:
    """When each pair's turn comes in a queue that gets this share of the order."""
    best_first = np.argsort(-worth.round(9).ravel(), kind="stable")
    ranks = np.argsort(best_first)
    return (ranks + 0.3) / share


def _looks(pairs: int) -> tuple[int, ...]:
    """Close together at first, when stopping saves most."""
    looks, done = [], max(4, pairs // 100)
    while done < 0.9 * pairs:
        looks.append(done)
        done += max(2, done // (12 if pairs < 1000 else 2))
    return tuple(looks)
