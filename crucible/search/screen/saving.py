"""Screening for a rule with `margin` or `minimize`, under which a higher reward is not all that counts.

The episodes are chosen, and rewards judged, as in any screening. This only changes which edits are adopted.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from contracts.contract import Contract
from contracts.statistics import critical_z
from crucible.search.screen.model import Effect
from crucible.search.screen.policy import Ask, Confirm, Done, Left, Play, Screening, Settle

SPENT = 1 / 3
"""The share of the margin that the draft may be expected to lose. The test needs the rest for its noise."""
PRIOR = 0.5
"""The spread of an edit's effect on the logarithm of the use, before it is measured."""


class Use(NamedTuple):
    """What one episode used of the resource."""

    edits: frozenset[int]
    task: str
    amount: float


class SavingScreening(Screening):
    def __init__(self, contract: Contract, jobs: int) -> None:
        rule = contract.rule.in_rewards()
        super().__init__(contract.pack, contract.seed, jobs=jobs, absolute_checks=rule.absolute_checks)
        self._margin, self._minimizes = rule.margin or 0.0, bool(rule.minimize)
        self._uses: list[Use] = []
        self._savings: dict[int, Effect] = {}

    def observe_uses(self, uses: Iterable[Use]) -> None:
        self._uses += uses
        self._savings = savings(self._uses)

    def next(self, left: Left) -> Ask | Play | Settle | Confirm | Done:
        step = super().next(left)
        if isinstance(step, Settle):
            return self._revised(step) if step.reason in ("helps", "no_gain") else step
        ending = not isinstance(step, Ask | Play)
        for number in sorted((n for n, state in self.states.items() if state == "open"), key=self._price):
            saving = self._savings.get(number)
            if self._margin and saving and saving.upper < 0:
                return Settle(number, "dropped", "no_saving")
            if self._fits(number, surely=not ending):
                return self._adopt(number)
        return step

    def _revised(self, step: Settle) -> Settle:
        if step.state == "dropped":
            return self._adopt(step.number) if self._fits(step.number, surely=False) else step
        saving = self._savings.get(step.number)
        return Settle(step.number, "dropped", "no_saving") if saving and saving.upper < 0 else step

    def _adopt(self, number: int) -> Settle:
        return Settle(number, "adopted", "saves" if self._minimizes else "within_margin")

    def _fits(self, number: int, surely: bool) -> bool:
        """Whether it saves, where that is asked for, and the draft can afford the reward that it costs."""
        effect, saving = self.effect(number), self._savings.get(number)
        if not effect or (self._minimizes and not (saving and saving.lower > 0)):
            return False
        drafted = sum(each.effect for each in map(self.effect, self.draft) if each)
        room = SPENT * self._margin + (min(drafted, 0) if self._margin else max(drafted, 0) * SPENT)
        return (effect.lower if surely else effect.effect) >= -room

    def _price(self, number: int) -> float:
        """The reward that is lost for each part saved."""
        effect, saving = self.effect(number), self._savings.get(number)
        return -effect.effect / (max(saving.effect, 1e-6) if saving else 1) if effect else 0.0


def savings(uses: Sequence[Use]) -> dict[int, Effect]:
    """By edit, how much it lowers the logarithm of the use: a ridge regression within each task."""
    numbers = sorted({number for use in uses for number in use.edits})
    if not numbers or not (mean := float(np.mean([use.amount for use in uses]))):
        return {}
    table = np.array([[*(n in use.edits for n in numbers), np.log(use.amount + mean / 100)] for use in uses])
    _, task, counts = np.unique([use.task for use in uses], return_inverse=True, return_counts=True)
    totals = np.zeros((len(counts), table.shape[1]))
    np.add.at(totals, task, table)
    table -= (totals / counts[:, None])[task]
    on, used = table[:, :-1], table[:, -1]
    fit, _, rank, _ = np.linalg.lstsq(on, used)
    if (freedom := len(uses) - len(counts) - rank) < 8:
        return {}
    noise = max(float(((used - on @ fit) ** 2).sum()) / freedom, 1e-6)
    spread = np.linalg.inv(on.T @ on / noise + np.eye(len(numbers)) / PRIOR**2)
    saved, reach = -spread @ on.T @ used / noise, critical_z(0.05) * np.sqrt(spread.diagonal())
    return {
        n: Effect(s, s - r, s + r) for n, s, r in zip(numbers, saved.tolist(), reach.tolist(), strict=True)
    }
