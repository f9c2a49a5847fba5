"""A study's limits. Cost and calls are applied before each trial, and rates before each judge's call."""

import threading
import time
from collections.abc import Iterable

from contracts.decisions import exact
from jev_eval.end_to_end.trial import StudyTrial
from jev_eval.panel.config import StudyLimits


class TrialBudget:
    """A trial is reserved at the dearest so far, and so is one that ended without a bill.

    Under a limit, trials run one at a time until every arm has shown what it costs.
    """

    def __init__(self, limits: StudyLimits, arms: Iterable[str], trials: Iterable[StudyTrial]) -> None:
        self.limits = limits
        self._known: dict[str, list[float]] = {"calls": [], "cost_usd": []}
        self._ended, self._untried = 0, set(arms)
        self._free_at: dict[str, float] = {}
        self._lock = threading.Lock()
        for trial in trials:
            self.pay(trial)

    @property
    def jobs(self) -> int:
        limited = self.limits.calls is not None or self.limits.cost_usd is not None
        return 1 if limited and self._untried else self.limits.jobs

    def pay(self, trial: StudyTrial) -> None:
        self._ended += 1
        self._untried -= {trial.place.arm} if trial.ending.scored else set()
        for name, known in self._known.items():
            if (used := getattr(trial.usage(), name)) is not None:
                known.append(used)

    def refusal(self, trials: int) -> str | None:
        """Why so many more trials cannot be afforded, if they cannot."""
        for name, known in self._known.items():
            if (cap := getattr(self.limits, name)) is None:
                continue
            if not known and not self._untried:
                return f"No trial has reported its usage, so limits.{name} cannot be kept. Remove it."
            if exact(sum(known) + (trials + self._ended - len(known)) * max(known, default=0)) > exact(cap):
                return (
                    f"limits.{name} = {cap:g} is reached, with {sum(known):.4g} spent. Raise it to carry on."
                )
        return None

    def turn(self, engine: str) -> float:
        """Book a call. Returns the seconds until it may be sent."""
        if not (rate := self.limits.requests_per_minute.get(engine)):
            return 0
        with self._lock:
            now = time.monotonic()
            due = max(self._free_at.get(engine, now), now)
            self._free_at[engine] = due + 60 / rate
        return due - now

    def spend(self) -> str:
        costs = self._known["cost_usd"]
        if len(costs) == self._ended:
            return f"${sum(costs):,.4f}"
        return f"at least ${sum(costs):,.4f}" if any(costs) else "cost unknown"
