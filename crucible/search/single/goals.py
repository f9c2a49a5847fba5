"""When to give up on a candidate under a margin, a saving or a task that must never break.

The order is chosen to be telling, so the pairs so far are no estimate for the pack. A candidate is
given up only on what it has already lost, with the rest of the pack counted as ties.
"""

from collections.abc import Sequence

import numpy as np

from contracts.contract import Contract
from contracts.evidence import Row
from contracts.margin import within_margin
from contracts.statistics import DIGITS, Families, Floats, sign_flip

CAUTION = 0.2
"""Harm is tested at every look, so at this share of alpha."""
FEW_FAMILIES = 30
"""With fewer played, no saving so far is no reason to expect none."""


class Goals:
    """Arrays run over an attempt's pairs in its order."""

    def __init__(self, contract: Contract, order: Sequence[int]) -> None:
        self._rule, self._families, self._order = (
            contract.rule.in_rewards(),
            Families(contract.pack),
            np.array(order),
        )
        self._saved: list[float | None] = []
        self._guarded: dict[str, list[float]] = {task: [] for task in self._rule.never_break}

    def add(self, baseline: Row, candidate: Row) -> None:
        if resource := self._rule.minimize:
            before, after = baseline.used(resource), candidate.used(resource)
            self._saved.append(None if before is None or after is None else before - after)
        if candidate.task in self._guarded:
            self._guarded[candidate.task].append((candidate.reward or 0) - (baseline.reward or 0))

    def missed(self) -> str | None:
        """The reason to stop that a guarded task or the saving gives."""
        for task, gains in self._guarded.items():
            if len(gains) == self._families.trials and round(sum(gains), DIGITS) < 0:
                return f"task_broken:{task}"
        if None in self._saved:
            return f"use_unknown:{self._rule.minimize}"
        if not self._saved:
            return None
        saved = self._families.means(self._order[: len(self._saved)], np.array(self._saved))
        late = 2 * len(self._saved) >= len(self._order) and len(saved) >= FEW_FAMILIES
        dearer = sign_flip(-saved / (np.abs(saved).max() or 1)) <= CAUTION * self._rule.alpha
        return f"saving_not_shown:{self._rule.minimize}" if saved.sum() <= 0 and (late or dearer) else None

    def past_margin(self, gains: Floats) -> bool:
        """Is it shown to be worse, and already too far behind for ties on all the rest to save it?"""
        rule, families = self._rule, self._families
        assert rule.margin
        tied = families.means(self._order, np.pad(gains, (0, len(self._order) - len(gains))))
        return bool(
            within_margin(tied, rule.margin) > rule.alpha
            and sign_flip(-families.means(self._order[: len(gains)], gains)) <= CAUTION * rule.alpha
        )
