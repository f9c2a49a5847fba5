"""Running totals of what a campaign has used. `status` loads this, so it needs no library."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Final

if TYPE_CHECKING:
    from contracts.evidence import Outcome
    from contracts.usage import Usage

UNITS: Final = ("calls", "tokens", "cost_usd")


@dataclass
class Spend:
    episodes: int = 0
    """Every playing, those that ended in a fault included."""
    faults: int = 0
    retried_calls: int = 0
    wall_seconds: float = 0.0
    reported: dict[str, dict[str, float]] = field(default_factory=dict)
    """The sum of what was reported, by role and unit."""
    unreported: dict[str, list[str]] = field(default_factory=dict)
    """By role, the units that went unreported at least once."""
    largest: dict[str, float] = field(default_factory=dict)
    """By unit, the most that one episode used."""
    unmetered: dict[str, int] = field(default_factory=dict)
    """By unit, the scored episodes whose use is not fully known."""
    partial: dict[str, float] = field(default_factory=dict)
    """By unit, the known part of what those episodes used."""

    def add_episode(self, outcome: Outcome) -> None:
        self.episodes += 1
        self.faults += outcome.reward is None
        self.retried_calls += len(outcome.retried_calls)
        for role, usage in outcome.usage.items() or [("assay", None)]:
            self.bill(role, usage)
        for unit in UNITS:
            if (used := outcome.used(unit)) is not None:
                self.largest[unit] = max(used, self.largest.get(unit, 0))
            elif outcome.reward is not None:
                self.unmetered[unit] = self.unmetered.get(unit, 0) + 1
                known = sum(usage.known(unit) for usage in outcome.usage.values())
                self.partial[unit] = self.partial.get(unit, 0) + known

    def bill(self, role: str, usage: Usage | None) -> None:
        reported, unreported = self.reported.setdefault(role, {}), self.unreported.setdefault(role, [])
        for unit in UNITS:
            whole = getattr(usage, unit, None) is not None
            if usage and (whole or usage.known(unit)):
                reported[unit] = reported.get(unit, 0) + usage.known(unit)
            if not whole and unit not in unreported:
                unreported.append(unit)

    def at_least(self, unit: str, roles: Iterable[str] | None = None) -> float:
        return round(sum(self.reported[role].get(unit, 0) for role in roles or self.reported), 9)

    def summary(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "faults": self.faults,
            "retried_calls": self.retried_calls,
            "wall_seconds": round(self.wall_seconds, 3),
            **self._totals(list(self.reported)),
            "roles": {role: self._totals([role]) for role in self.reported},
        }

    def _totals(self, roles: list[str]) -> dict[str, Any]:
        """A total with an unreported part is null; `at_least` holds the part that is known."""
        known = {unit: self.at_least(unit, roles) for unit in UNITS}
        gaps = {unit for role in roles for unit in self.unreported[role]}
        return {unit: None if unit in gaps else known[unit] for unit in UNITS} | {"at_least": known}
