"""One-sided confidence bounds on shares, for whole arrays at once. A size need not be a whole number."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri

ALPHA = 0.05

type Limit = Callable[[Any, Any, float], Any]
"""From a share, the size of its sample and the chance of error to an upper bound."""


def exact_upper(share: Any, size: Any, alpha: float = ALPHA) -> Any:
    """Clopper and Pearson's bound."""
    count = np.clip(share, 0, 1) * size
    return np.where(count < size, betaincinv(count + 1, np.maximum(size - count, 1e-9), 1 - alpha), 1.0)


def rough_upper(share: Any, size: Any, alpha: float = ALPHA) -> Any:
    """Wilson's bound. It is far quicker, and serves to compare plans, never to make a claim."""
    pull = ndtri(1 - alpha) ** 2 / np.maximum(size, 1e-9)
    return (share + pull / 2 + np.sqrt(pull * np.abs(share * (1 - share)) + pull**2 / 4)) / (1 + pull)


def reach(lost: Any, won: Any, size: Any, alpha: float = ALPHA, limit: Limit = exact_upper) -> Any:
    """How far above `lost - won` its bound lies, for two outcomes that exclude each other.

    The two shares' own bounds are combined by the method of variance estimates recovery (Zou and Donner).
    With nothing won, this is the bound on `lost` itself.
    """
    up, down = limit(lost, size, alpha) - lost, limit(1 - won, size, alpha) - (1 - won)
    together = np.sqrt(np.clip(lost * won / np.maximum((1 - lost) * (1 - won), 1e-12), 0, 1))
    return np.sqrt(up**2 + down**2 + 2 * together * np.abs(up * down))


def clearly_lost(lost: Any, won: Any, size: Any, groups: int, margin: float) -> Any:
    """Whether a group's net loss is shown to pass `margin`, allowing for a look at each of the `groups`."""
    return lost - won - reach(won, lost, size, ALPHA / max(groups, 1)) > margin


def effective_size(weight: Any) -> float:
    """How many equal items these are worth, by Kish's formula."""
    return float(weight.sum() ** 2 / (weight**2).sum())


def fewest_items(tolerance: float) -> int:
    """How many items it takes to rule out a loss of this size, if none of them is lost."""
    return math.ceil(math.log(ALPHA) / math.log1p(-max(tolerance, 1e-9)))
