"""Each metric as a function of cluster weights, so that one definition serves estimate and interval.

Items are summed into clusters once. No replicate sorts anything.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from jev_eval.analysis.bootstrap import Statistic
from jev_eval.analysis.panel import Outcomes
from jev_eval.analysis.records import DECIMALS, Booleans, Floats, Integers

BINS = 10


def mean(values: NDArray[Any], cluster: Integers, clusters: int, weight: Floats | None = None) -> Statistic:
    values = values if weight is None else values * weight
    sums = np.stack([np.bincount(cluster, values, clusters), np.bincount(cluster, weight, clusters)])
    if values.dtype.kind in "bi":
        sums = sums.astype(np.intp)

    def statistic(weights: Integers) -> Floats:
        total, size = np.einsum("sk,kr->sr", sums, weights)
        return np.asarray(total / size)

    return statistic


def median(values: Floats, cluster: Integers) -> Statistic:
    order = np.argsort(values)
    values, cluster = values[order], cluster[order]

    def statistic(weights: Integers) -> Floats:
        reached = weights.T.take(cluster, axis=1).cumsum(axis=1)
        middles = [row.searchsorted([(row[-1] + 1) // 2, row[-1] // 2 + 1]) for row in reached]
        return np.asarray(values[np.array(middles)].mean(axis=1))

    return statistic


def bins(confidence: Floats) -> Integers:
    return np.minimum((confidence * BINS).round(DECIMALS - 1).astype(np.intp), BINS - 1)


def ece(outcomes: Outcomes, clusters: int) -> Statistic:
    rated = outcomes.rated
    confidence, cluster = outcomes.confidence[rated], outcomes.cluster[rated]
    gaps = _by_cluster(outcomes.correct[rated] - confidence, bins(confidence), cluster, (BINS, clusters))
    sizes = np.bincount(cluster, minlength=clusters)
    return lambda weights: np.abs(gaps @ weights).sum(axis=0) / (sizes @ weights)


def ranking(outcomes: Outcomes, clusters: int) -> Statistic:
    """AUROC and AURC. Tied answers count as the mean over their orders, so item names cannot matter."""
    rated = outcomes.rated
    wrong, cluster = ~outcomes.correct[rated], outcomes.cluster[rated]
    step = _steps(outcomes.confidence[rated], wrong)
    shape = (int(step.max()) + 1, clusters)
    all_in = _by_cluster(np.ones_like(step), step, cluster, shape)
    wrong_in = _by_cluster(np.ones_like(step[wrong]), step[wrong], cluster[wrong], shape)
    planned = np.bincount(outcomes.cluster, minlength=clusters)
    harmonic = np.zeros(1)

    def statistic(weights: Integers) -> Floats:
        nonlocal harmonic
        size, errors = all_in @ weights, wrong_in @ weights
        seen, seen_errors = size.cumsum(axis=0), errors.cumsum(axis=0)
        total, total_errors = seen[-1], seen_errors[-1]
        if len(harmonic) <= total.max():
            harmonic = np.concatenate([[0], (1 / np.arange(1, 2 * total.max() + 1)).cumsum()])
        # Twice the rank sum of the wrong answers, then Mann-Whitney's U.
        ranks = 2 * _dot(errors, seen) - _dot(errors, size) + total_errors
        auroc = (ranks - total_errors * (total_errors + 1)) / (2 * total_errors * (total - total_errors))
        # The i-th answer of a step has the risk rate + (seen_errors - rate * seen) / (seen - size + i).
        surplus = seen_errors - errors / np.maximum(size, 1) * seen
        risk = total_errors + _dot(surplus, np.diff(harmonic.take(seen), axis=0, prepend=0))
        return np.stack([auroc, np.where(total > 0, risk / (planned @ weights), np.nan)])

    return statistic


def _steps(confidence: Floats, wrong: Booleans) -> Integers:
    """Each answer's rank by falling confidence. Neighbours that are all right, or all wrong, share one."""
    level = np.unique(-confidence, return_inverse=True)[1]
    rate = np.bincount(level, wrong) / np.bincount(level)
    merged = (rate[1:] == rate[:-1]) & np.isin(rate[1:], (0, 1))
    steps: Integers = np.concatenate([[0], (~merged).cumsum()])[level]
    return steps


def _by_cluster(values: NDArray[Any], row: Integers, cluster: Integers, shape: tuple[int, int]) -> Any:
    return csr_array((values, (row, cluster)), shape=shape)


def _dot(left: NDArray[Any], right: NDArray[Any]) -> Any:
    return np.einsum("sr,sr->r", left, right)
