"""The campaign's limits, enforced before an episode is dispatched rather than after it is paid for."""

import time

from contracts.contract import Budget
from contracts.evidence import Outcome
from contracts.spend import UNITS, Spend

_ROUNDING = 1e-9


class BudgetGuard:
    def __init__(self, budget: Budget, spend: Spend) -> None:
        self.budget, self.spend = budget, spend
        self._caps: dict[str, float] = {u: cap for u in UNITS if (cap := getattr(budget, u)) is not None}
        self._opened = time.monotonic() - spend.wall_seconds
        self._unreported: str | None = None
        self.proven = False
        """Whether this run has scored an episode, so that a fault is no mistake in the set-up."""

    def tick(self) -> None:
        self.spend.wall_seconds = time.monotonic() - self._opened

    def pay(self, outcome: Outcome) -> None:
        self.spend.add_episode(outcome)
        self.proven |= outcome.reward is not None
        self.tick()
        for unit in self._caps:
            # A call that timed out leaves one episode's use unknown. An assay that never reports is hopeless.
            if outcome.reward is not None and not outcome.retried_calls and unit not in self.spend.largest:
                self._unreported = f"{unit}_unknown"

    def refusal(self, in_flight: int = 0) -> str | None:
        """The limit that forbids one more episode beside those in flight, if any.

        Each is reserved at the cost of the dearest episode so far, and so is one that ended unmetered.
        While little is known of that cost, no more run at once than have finished.
        """
        finished = self.spend.episodes - self.spend.faults
        if self._caps and in_flight >= max(finished, 1):
            return next(iter(self._caps))
        return self._unreported or self._shortfall(in_flight + 1, self.spend.largest)

    def cannot_afford(self, episodes: int) -> str | None:
        """The limit that this many episodes of average cost would pass, if any."""
        roles = [role for role in self.spend.reported if role != "producer"]
        played = self.spend.episodes
        means = {unit: self.spend.at_least(unit, roles) / played for unit in self._caps if played}
        return self._shortfall(episodes, means)

    def left(self, unit: str) -> float | None:
        """What a limit still allows, or None if there is none."""
        if unit not in self._caps:
            return None
        unmetered = self.spend.unmetered.get(unit, 0) * self.spend.largest.get(unit, 0)
        unknown = max(unmetered - self.spend.partial.get(unit, 0), 0)
        return max(self._caps[unit] - self.spend.at_least(unit) - unknown, 0)

    def _shortfall(self, episodes: int, each: dict[str, float]) -> str | None:
        budget = self.budget
        if budget.episodes is not None and self.spend.episodes + episodes > budget.episodes:
            return "episodes"
        if budget.wall_seconds is not None and time.monotonic() - self._opened >= budget.wall_seconds:
            return "wall_seconds"
        for unit in self._caps:
            left = self.left(unit) or 0
            if left <= 0 or episodes * each.get(unit, 0) > left + _ROUNDING:
                return unit
        return None
