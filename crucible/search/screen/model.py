"""What the episodes so far say of each task and each edit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from contracts.contract import Pack
from contracts.statistics import Floats


class Observation(NamedTuple):
    """One screening episode."""

    edits: frozenset[int]
    """Every edit that was on, adopted ones included."""
    task: int
    """A position in the pack."""
    trial: int
    reward: float | None
    """None if the episode was not scored."""
    failed_checks: frozenset[str] = frozenset()
    broke: bool = False
    """It ended in an error that the edits could have caused, whether or not that was scored."""


class Effect(NamedTuple):
    """What an edit adds to the mean reward, with a 90% credible interval."""

    effect: float
    lower: float
    upper: float


class Model:
    def __init__(self, pack: Pack) -> None:
        self._tasks = len(pack.tasks)
        self._seen: list[Observation] = []
        self.effects: dict[int, Effect] = {}

    def observe(self, observations: Sequence[Observation]) -> None:
        self._seen += [each for each in observations if each.reward is not None or each.broke]
        numbers = sorted({number for each in self._seen for number in each.edits})
        if not numbers:
            return
        on = np.array([[number in each.edits for number in numbers] for each in self._seen], float)
        tasks = np.array([each.task for each in self._seen])
        rewards = np.array([each.reward or 0.0 for each in self._seen])
        levels, shifts = np.zeros(self._tasks), np.zeros(len(numbers))
        prior = np.linalg.inv(0.25 * np.eye(len(numbers)) + 0.02)
        for _ in range(6):
            chance = expit(levels[tasks] + on @ shifts)
            weight = chance * (1 - chance) + 0.02
            own = np.bincount(tasks, weight, self._tasks) + 0.25
            cross: Floats = np.zeros((self._tasks, len(numbers)))
            np.add.at(cross, tasks, on * weight[:, None])
            pull = np.bincount(tasks, rewards - chance, self._tasks) - 0.25 * levels
            covariance = np.linalg.inv(
                prior + on.T @ (on * weight[:, None]) - cross.T @ (cross / own[:, None])
            )
            step = covariance @ (on.T @ (rewards - chance) - prior @ shifts - cross.T @ (pull / own))
            shifts, levels = shifts + step, levels + (pull - cross @ step) / own
        slope, half = float(weight.mean()), 1.645 * np.sqrt(covariance.diagonal())
        for number, shift, width in zip(numbers, shifts.tolist(), half.tolist(), strict=True):
            self.effects[number] = Effect(slope * shift, slope * (shift - width), slope * (shift + width))
