"""A study's limits of cost, calls and rate, applied before a call is sent."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence

from contracts.decisions import exact
from contracts.usage import Usage
from jev_eval.panel.config import StudyLimits
from jev_eval.panel.folder import RequestCell


class CallBudget:
    """Each call is reserved at the price of its engine's dearest so far, and so is one that ended unmetered.

    Under a cost limit, an engine has no more calls in flight than it has answered with a price.
    """

    def __init__(self, limits: StudyLimits, cells: Iterable[RequestCell], free: Container[str] = ()) -> None:
        """The `free` engines make no calls: what their answers cost was paid long ago."""
        self.limits, self._free = limits, free
        self.calls, self.cost = 0, 0.0
        self.in_flight, self._priced, self._unmetered = Counter[str](), Counter[str](), Counter[str]()
        self._dearest: dict[str, float] = {}
        self._free_at: dict[str, float] = {}
        for cell in cells:
            for position, usage in enumerate(cell.usages):
                self._pay(cell.engine, usage, answered=position == len(cell.faults))
        self._silent: str | None = None

    def busy(self, engines: Sequence[str]) -> bool:
        """Whether a call must end before these engines get another."""
        if self.limits.cost_usd is None:
            return any(self.in_flight[name] >= self.limits.jobs for name in engines)
        return any(self.in_flight[name] >= min(self.limits.jobs, self._priced[name] or 1) for name in engines)

    def free_at(self, engines: Sequence[str]) -> float:
        return max(self._free_at.get(name, 0.0) for name in engines)

    def refusal(self, engines: Sequence[str]) -> str | None:
        """Why one more call to each of these engines cannot be afforded, if it cannot."""
        calls, cap = self.limits.calls, self.limits.cost_usd
        due = sum(
            count for name, count in (self.in_flight + Counter(engines)).items() if name not in self._free
        )
        if calls is not None and self.calls + due > calls:
            return f"limits.calls = {calls} is reached. Raise it to carry on."
        if cap is None:
            return None
        if self._silent:
            return f"{self._silent} reports no usage, so limits.cost_usd cannot be kept. Use limits.calls."
        held = self.in_flight + self._unmetered + Counter(engines)
        reserved = sum(count * self._dearest.get(name, 0.0) for name, count in held.items())
        if exact(self.cost + reserved) > exact(cap):
            return f"limits.cost_usd = {cap:g} is reached, with ${self.cost:.4g} spent. Raise it to carry on."
        return None

    def sent(self, engine: str, now: float) -> None:
        self.in_flight[engine] += 1
        if rate := self.limits.requests_per_minute.get(engine):
            self.hold(engine, now + 60 / rate)

    def hold(self, engine: str, until: float) -> None:
        self._free_at[engine] = max(until, self._free_at.get(engine, 0.0))

    def ended(self, cell: RequestCell) -> None:
        self.in_flight[cell.engine] -= 1
        self._pay(cell.engine, cell.usages[-1], answered=cell.judgment is not None)
        if cell.judgment and cell.judgment.usage.cost_usd is None and not self._priced[cell.engine]:
            self._silent = cell.engine

    def spend(self) -> str:
        if not self._unmetered:
            return f"${self.cost:,.4f}"
        return f"at least ${self.cost:,.4f}" if self.cost else "cost unknown"

    def _pay(self, engine: str, usage: Usage, answered: bool) -> None:
        if engine in self._free:
            self._priced[engine] += 1
            return
        self.calls += 1
        if usage.cost_usd is None:
            self._unmetered[engine] += 1
            return
        self.cost += usage.cost_usd
        self._priced[engine] += answered and (usage.tokens != 0)
        self._dearest[engine] = max(usage.cost_usd, self._dearest.get(engine, 0.0))
