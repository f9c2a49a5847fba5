"""A study's limits of cost, calls and rate, applied before work is sent."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from contracts.decisions import exact
from contracts.usage import Usage
from jev_eval.execution.config import StudyLimits

UNITS = ("calls", "cost_usd")
SILENT = 2
"""So many answers without a bill, and never one with it, show that a limit cannot be kept."""


class StudyBudget:
    """Work is booked under a name: an engine for a call, or an arm for a trial.

    It is reserved at that name's dearest so far, and so is work that ended without a bill. Under a limit, one
    batch runs at a time until every name has shown its price, and then no more at once than have been priced.
    """

    def __init__(self, limits: StudyLimits, names: Collection[str], single_calls: bool = False) -> None:
        """Other `names` are free. With `single_calls`, each piece of work is known to be one call."""
        self.limits, self._names, self._single = limits, names, single_calls
        self.in_flight, self._priced, self._silent = Counter[str](), Counter[str](), Counter[str]()
        self.free_at = defaultdict[str, float](float)
        """By engine and `time.monotonic`: when its rate allows the next call."""
        self._caps = {unit: cap for unit in UNITS if (cap := getattr(limits, unit)) is not None}
        self._guessed = [unit for unit in self._caps if not (single_calls and unit == "calls")]
        self._spent = dict.fromkeys(UNITS, 0.0)
        self._unbilled = {unit: Counter[str]() for unit in UNITS}
        self._dearest = {
            "calls": dict.fromkeys(names if single_calls else (), 1.0),
            "cost_usd": dict[str, float](),
        }
        self._lock = threading.Lock()

    def pay(self, name: str, usage: Usage, answered: bool, earlier: bool = False) -> None:
        """A name that sent no bills in an `earlier` run gets another chance."""
        if name not in self._names:
            return
        used = {"calls": 1 if self._single else usage.calls, "cost_usd": usage.cost_usd}
        for unit, amount in used.items():
            self._spent[unit] += amount or 0
            self._unbilled[unit][name] += amount is None
            if amount is not None or usage.known(unit):
                self._dearest[unit][name] = max(amount or usage.known(unit), self._dearest[unit].get(name, 0))
        billed = all(used[unit] is not None for unit in self._guessed)
        self._priced[name] += answered and billed and usage.tokens != 0
        self._silent[name] += answered and not billed and not earlier

    def busy(self, names: Sequence[str]) -> bool:
        """Whether work must end before these get more."""
        if not self._guessed or not self.in_flight.total():
            return False
        unpriced = not all(self._priced[name] for name in self._names)
        return unpriced or any(self.in_flight[n] >= self._priced[n] for n in names if n in self._names)

    def refusal(self, names: Sequence[str]) -> str | None:
        """Why one more piece of work for each of these cannot be afforded, if it cannot."""
        for name in self._names:
            if self._silent[name] >= SILENT and not self._priced[name]:
                unit = self._guessed[-1]
                return f"{name} reports no usage, so limits.{unit} cannot be kept. Remove that limit."
        for unit, cap in self._caps.items():
            dearest, spent = self._dearest[unit], self._spent[unit]
            held, guess = self.in_flight + self._unbilled[unit] + Counter(names), max([0, *dearest.values()])
            if exact(spent + sum(held[name] * dearest.get(name, guess) for name in self._names)) > exact(cap):
                return f"limits.{unit} = {cap:g} is reached, with {spent:,g} spent. Raise it to carry on."
        return None

    def turn(self, engine: str) -> float:
        """Book a call. Returns the seconds until it may be sent."""
        if not (rate := self.limits.requests_per_minute.get(engine)):
            return 0
        with self._lock:
            due = max(self.free_at[engine], now := time.monotonic())
            self.free_at[engine] = due + 60 / rate
        return due - now

    def spend(self) -> str:
        cost = self._spent["cost_usd"]
        if not self._unbilled["cost_usd"].total():
            return f"${cost:,.4f}"
        return f"at least ${cost:,.4f}" if cost else "cost unknown"
