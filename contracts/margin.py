"""The test that a mean difference is above minus a margin.

Signs cannot be flipped about a margin: a candidate at the boundary may tie on nearly every task and lose a
few outright, so that a small pack often shows no loss at all. This is Gaffke's test (2005), which allows for
that. It adds one family that was lost outright, weighs all families by independent exponentials, and asks
how often the weighted mean falls to the boundary. Where each family is tied or lost it is Clopper and
Pearson's exact test. The sums on each side of the boundary are taken as gammas of the same two moments.
"""

import math

import numpy as np

from contracts.statistics import Floats


def within_margin(differences: Floats, margin: float) -> Floats:
    """The p-value for each row of differences, which lie from -1 to 1."""
    from scipy.special import betainc

    above, below = np.maximum(differences + margin, 0), np.maximum(-margin - differences, 0)
    won, won_squares = above.sum(axis=-1) + 1e-100, (above * above).sum(axis=-1) + 1e-200
    lost, lost_squares = below.sum(axis=-1) + 1 - margin, (below * below).sum(axis=-1) + (1 - margin) ** 2
    won_scale, lost_scale = won_squares / won, lost_squares / lost
    chance = betainc(won / won_scale, lost / lost_scale, lost_scale / (won_scale + lost_scale))
    # Nudged off the powers of a half, where the last bit of a library would decide the rounding.
    return np.asarray(np.round(chance + 1e-13, 9).clip(1e-9, 1))


def lower_bound(differences: Floats, alpha: float) -> float:
    """Minus the smallest margin that these differences meet."""
    refused, met = -1.0, 1.0
    for _ in range(21):
        middle = (refused + met) / 2
        refused, met = (refused, middle) if within_margin(differences, middle) <= alpha else (middle, met)
    return round(-met, 6) + 0.0


def fewest_ties(margin: float, alpha: float) -> int:
    """How many families it takes to show the margin for a candidate that changes no result."""
    return math.ceil(math.log(alpha) / math.log1p(-margin) - 1e-9)
