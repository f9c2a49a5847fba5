"""The least gain, tasks or trials at which a design reaches the wanted power."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from contracts.statistics import critical_z
from crucible.campaign.setup import MAX_PAIRS
from crucible.planning.power import Design, full_pack

POWER = 0.8
EARLY_STOP_ALLOWANCE = 0.04
"""Added to the power asked of the full pack, where the early stop will give up a little of it."""
MAX_TRIALS = 100
_GAIN_STEPS = 10_000


class Sizing:
    """Each answer is None where nothing within the limits is enough."""

    def __init__(self, design: Design, draws: int) -> None:
        self._design, self._draws = design, draws
        self._target = POWER + EARLY_STOP_ALLOWANCE * design.rule.stops_early

    def smallest_gain(self) -> float | None:
        design = self._design
        most = int((1 - design.noise.mean) * _GAIN_STEPS)
        guess = _GAIN_STEPS * 1.5 / math.sqrt(len(design.family) * design.trials)
        found = self._least(lambda steps: (design, steps / _GAIN_STEPS), round(guess), most, exponent=1)
        if found is None:
            return None
        place: int = 10 ** max(len(str(found)) - 2, 0)  # Up to two significant digits.
        return min(math.ceil(found / place) * place, most) / _GAIN_STEPS

    def trials(self, gain: float) -> int | None:
        design = self._design
        most = min(MAX_TRIALS, MAX_PAIRS // len(design.family))
        return self._least(lambda trials: (replace(design, trials=trials), gain), design.trials, most)

    def families(self, gain: float) -> int | None:
        """Of the sizes that the present families have."""
        sizes = np.random.default_rng(0).permutation(np.bincount(self._design.family))

        def resized(count: int) -> tuple[Design, float]:
            family = np.repeat(np.arange(count), np.resize(sizes, count))
            return replace(self._design, family=family, seen=None), gain

        return self._least(resized, len(sizes), int(MAX_PAIRS / self._design.trials / sizes.mean()))

    def _least(
        self, case: Callable[[int], tuple[Design, float]], size: int, most: int, exponent: int = 2
    ) -> int | None:
        """Power is about Φ(k · size^(1/exponent) − z), which aims each step. A bracket makes it end."""
        bar, probit = critical_z(self._design.rule.alpha), NormalDist().inv_cdf
        too_few, enough = 0, most + 1
        while enough - too_few > 1:
            size = min(max(size, too_few + 1), enough - 1)
            power = full_pack(*case(size), self._draws)
            too_few, enough = (too_few, size) if power.value >= self._target else (size, enough)
            reached = max(bar + probit(min(max(power.value, 0.001), 0.999)), 0.5)
            aimed = math.ceil(size * ((bar + probit(self._target)) / reached) ** exponent)
            if abs(power.value - self._target) < power.error and aimed <= most and size > 20:
                return aimed
            if enough <= most and enough - too_few <= enough // 30:
                break
            if enough > most:
                size = max(aimed, size + size // 8)
            else:
                margin = (enough - too_few) // 8
                size = min(max(aimed, too_few + margin), enough - margin)
        return enough if enough <= most else None
