"""Turns what is left of every budget into episodes, the one unit that the policy plans in."""

import math

from assays.budget import BudgetGuard
from attestation.state import State
from contracts.spend import UNITS, Spend
from crucible.search.screen.policy import Left

MARGIN = 1.15
"""A confirmation's episodes may cost this much more than the average one so far."""
SPARE = 0.02
"""The share of a confirmation's episodes that is kept for retries, beyond the faults that were seen."""
MOST_FAULTS = 0.2
"""A higher rate comes from broken mixes or an outage, and says nothing of the confirmation."""


RESERVE = "reserve"


class ReservingGuard(BudgetGuard):
    """Refuses an episode after which a confirmation could not be paid for. Retries can outgrow a plan."""

    def __init__(self, guard: BudgetGuard, needed: int) -> None:
        guard.tick()
        super().__init__(guard.budget, guard.spend)
        self.proven, self._needed = guard.proven, needed

    def refusal(self, in_flight: int = 0) -> str | None:
        return super().refusal(in_flight) or (self.cannot_afford(self._needed + in_flight + 1) and RESERVE)


def left(state: State, spend: Spend, needed: int, proposals: int) -> tuple[Left, str]:
    """`needed` episodes make a confirmation if none is played twice. Also names the tightest budget."""
    asked, screened = max(len(state.proposals), 1), state.screening
    limit = state.budget["episodes"] or screened.allowance or 0
    rooms = {"episodes": (float(limit - spend.episodes), 0.0)}
    roles = [role for role in spend.reported if role != "producer"]
    for unit in UNITS:
        if (cap := state.budget[unit]) and roles and (played := spend.at_least(unit, roles)):
            each, used = played / spend.episodes, spend.at_least(unit)
            rooms[unit] = (cap - used) / each, (used - played) / asked / each
    if (cap := state.budget["wall_seconds"]) and screened.seconds and screened.episodes:
        each = screened.seconds / screened.episodes
        rooms["wall_seconds"] = (
            (cap - spend.wall_seconds) / each,
            (spend.wall_seconds - screened.seconds) / asked / each,
        )

    def reserve(unit: str) -> int:
        retries = SPARE + min(spend.faults / max(spend.episodes, 1), MOST_FAULTS)
        return math.ceil(needed * (1 + retries) * (1 if unit == "episodes" else MARGIN))

    tightest = min(rooms, key=lambda unit: rooms[unit][0] - reserve(unit))
    episodes, cost = max(int(rooms[tightest][0]), 0), rooms[tightest][1]
    return Left(episodes, proposals, min(reserve(tightest), max(needed, episodes)), cost), tightest
