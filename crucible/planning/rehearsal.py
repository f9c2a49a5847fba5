"""Simulated candidates under the early stop: their rewards go through the search's own `EarlyStop`.

The early stop can only take KEEPs away, so the rate is that of the full pack times the share of its
passes that the stop lets finish. The stop is the slow part, and sees a sample of passes and of failures.
"""

import math
from typing import NamedTuple

import numpy as np

from contracts.contract import Contract
from contracts.statistics import Floats
from crucible.planning.power import Design, Rate, full_pack
from crucible.search.single.early_stop import EarlyStop
from crucible.search.single.history import History

MOST_PAIRS = 20_000
"""The early stop of a larger pack is too slow to simulate."""
REPLAYED_SHARE = 0.05
"""Of the simulations, on a pack of up to `_SMALL_PACK` pairs. A larger pack gets fewer."""
_SMALL_PACK = 400
_EARLIER_SHARE = 0.6
"""How much of the pack a campaign's first attempt plays when its candidate changes nothing."""
_POOL_CELLS = 50_000


class Forecast(NamedTuple):
    full_pack: Rate
    keep: Rate | None
    """None where the early stop is not simulated."""
    pairs: float | None
    """The mean number of pairs up to the verdict."""


class Rehearsal:
    """Of an attempt like most: it follows one whose candidate changed nothing."""

    def __init__(self, contract: Contract, design: Design, draws: int) -> None:
        self._contract, self._design, self._draws = contract, design, draws
        self._replays = draws * REPLAYED_SHARE * min(1, (_SMALL_PACK / contract.pack.pairs) ** 0.7)

    def forecast(self, gain: float) -> Forecast:
        full, pairs = full_pack(self._design, gain, self._draws), self._contract.pack.pairs
        if not self._contract.rule.stops_early:
            return Forecast(full, full, pairs)
        if pairs > MOST_PAIRS:
            return Forecast(full, None, None)
        passes, failures = self._replayed(gain, full.value)
        lengths = [np.mean(played or passes + failures) for played in (passes, failures)]
        mean_pairs = float(full.value * lengths[0] + (1 - full.value) * lengths[1])
        spared = Rate.of(passes.count(pairs), len(passes)) if passes else Rate(1.0, 0.5)
        error = math.hypot(full.error * spared.value, full.value * spared.error)
        return Forecast(full, Rate(full.value * spared.value, error), mean_pairs)

    def _replayed(self, gain: float, passing: float) -> tuple[list[int], ...]:
        """The pairs played by candidates that the full pack would pass, and by those that it would not."""
        rng, design, replays = np.random.default_rng(1), self._design, self._replays
        pool = math.ceil(max(2 * replays, min(10 * replays, _POOL_CELLS / self._contract.pack.pairs)))
        before, after = (np.repeat(rates, design.trials, axis=1) for rates in design.rates(gain, pool, rng))
        head = design.rewards(before, 1, rng)
        earlier, candidate = (design.paired_rewards(head, before, rates, 1, rng) for rates in (before, after))
        passed = design.passes(
            *(arm.reshape(pool, -1, design.trials).mean(axis=2) for arm in (head, candidate))
        )
        return tuple(
            [
                self._pairs_played(head[at], earlier[at], candidate[at])
                for at in np.flatnonzero(stratum)[: math.ceil(replays * share)]
            ]
            for stratum, share in ((passed, math.sqrt(passing)), (~passed, (1 - passing) * 0.7))
        )

    def _pairs_played(self, head: Floats, earlier: Floats, candidate: Floats) -> int:
        history, pack = History(self._contract), self._contract.pack
        seen = np.array([head, earlier])
        seen[:, history.order()[math.ceil(_EARLIER_SHARE * pack.pairs) :]] = np.nan
        history.observe(seen[0].reshape(-1, pack.trials), seen[1].reshape(-1, pack.trials), kept=False)
        order = history.order().tolist()
        stop = EarlyStop(self._contract, history, order)
        for played, pair in enumerate(order, 1):
            if stop.add_rewards(head[pair], candidate[pair]):
                return played
        return pack.pairs
