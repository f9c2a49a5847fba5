"""Episodes, time and money as ranges: [low, high], or None where a part is unknown."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from actor.chat.client import prices
from assays.protocol import AssumedUse
from contracts.contract import Budget
from contracts.spend import UNITS, Spend
from contracts.usage import FREE, Usage
from crucible.campaign.config import Config
from crucible.planning.pilot import Pilot

Range = list[float] | None
Use = dict[str, Range]
"""By unit."""

_OUTPUT_SHARE = 0.03
_CALL_TOKENS = 10_000
_CACHED_SHARE = 0.9
"""Of the input, at best. At worst the provider's cache is never hit."""


class Tariff:
    """What one episode and one proposal use."""

    def __init__(self, config: Config, pilot: Pilot, jobs: int) -> None:
        self._jobs = jobs
        self.seconds = _likely_mean(pilot.seconds)
        roles = dict.fromkeys(role for usage in pilot.usage for role in usage)
        self.episode = {
            role: _use([usage.get(role, FREE) for usage in pilot.usage if usage]) for role in roles
        }
        assumed = {} if roles else config.assay.assumed_use()
        self.assumed_tokens = {role: use.tokens for role, use in assumed.items() if use.model}
        self.episode |= {role: _assumed(use) for role, use in assumed.items()}
        self.episode = self.episode or {"assay": _use([])}
        self.proposal = _use([FREE] if config.producer.replay else pilot.producer_usage)
        wait = pilot.producer_seconds  # The ledger's clock counts whole seconds.
        self._proposal_seconds = None if wait is None else [max(wait - 0.5, 0), wait + 0.5]

    def affordable(self, left: dict[str, float]) -> dict[str, list[int]]:
        """By limit, the range of episodes that it can still pay for, where that is known."""
        each = {unit: _total(use[unit] for use in self.episode.values()) for unit in UNITS}
        each |= {"episodes": [1, 1], "wall_seconds": _times(self.seconds, [1 / self._jobs] * 2)}
        return {
            unit: [int(amount / end + 1e-6) for end in reversed(price)]
            for unit, amount in left.items()
            if (price := each[unit]) and price[0] > 0
        }

    def search(self, episodes: list[int], attempts: list[int], left: dict[str, float]) -> dict[str, Any]:
        """No figure passes a limit, which would end the search first."""

        def capped(span: Range, unit: str) -> Range:
            return span and [min(end, left.get(unit, math.inf)) for end in span]

        bill = self.bill(episodes)
        bill["roles"]["producer"] = _scaled(self.proposal, attempts)
        bill["seconds"]["producer"] = _times(self._proposal_seconds, attempts)
        bill |= _totals(bill["roles"], bill["seconds"])
        for use in bill, *bill["roles"].values():
            use |= {unit: capped(use[unit], unit) for unit in left if unit in use}
        return bill | {"seconds": {part: capped(s, "wall_seconds") for part, s in bill["seconds"].items()}}

    def bill(self, episodes: list[int]) -> dict[str, Any]:
        roles = {role: _scaled(use, episodes) for role, use in self.episode.items()}
        seconds = {"episodes": _times(self.seconds, [count / self._jobs for count in episodes])}
        return {"episodes": episodes, **_totals(roles, seconds), "seconds": seconds, "roles": roles}


def remaining(budget: Budget, spend: Spend) -> dict[str, float]:
    """What is left of each limit that is set."""
    spent = {unit: spend.at_least(unit) for unit in UNITS}
    spent |= {"episodes": spend.episodes, "wall_seconds": spend.wall_seconds}
    return {unit: max(limit - used, 0) for unit, used in spent.items() if (limit := getattr(budget, unit))}


def _totals(roles: dict[str, Use], seconds: Use) -> Use:
    totals = {unit: _total(use[unit] for use in roles.values()) for unit in UNITS}
    return totals | {"wall_seconds": _total(seconds.values())}


def _assumed(use: AssumedUse) -> Use:
    if use.model is None:
        return _use([FREE])
    known = prices(use.model)
    output = round(_CALL_TOKENS * _OUTPUT_SHARE)
    given = _CALL_TOKENS - output
    cached = round(given * _CACHED_SHARE), 0
    each = [known.cost(given, output, part) / _CALL_TOKENS for part in cached] if known else None
    tokens = list(use.tokens)
    return {
        "calls": None,
        "tokens": tokens,
        "cost_usd": None if each is None else _times(tokens, each),
    }


def _use(usages: Sequence[Usage]) -> Use:
    """An episode that did not report a unit is taken to be like those that did."""
    return {
        unit: _likely_mean([used for usage in usages if (used := getattr(usage, unit)) is not None])
        for unit in UNITS
    }


def _likely_mean(values: Sequence[float]) -> Range:
    """The mean, give or take two standard errors."""
    if not values:
        return None
    mean, doubt = float(np.mean(values)), 2 * float(np.std(values)) / math.sqrt(len(values))
    return [max(mean - doubt, min(values)), min(mean + doubt, max(values))]


def _scaled(use: Use, count: Sequence[int]) -> Use:
    return {unit: _times(each, count) for unit, each in use.items()}


def _times(each: Range, count: Sequence[float]) -> Range:
    if not count[1]:
        return [0.0, 0.0]
    return each and [round(each[0] * count[0], 9), round(each[1] * count[1], 9)]


def _total(parts: Iterable[Range]) -> Range:
    low = high = 0.0
    for part in parts:
        if part is None:
            return None
        low, high = low + part[0], high + part[1]
    return [round(low, 9), round(high, 9)]
