"""Cluster-bootstrap intervals. A replicate is a column of weights: how often each cluster was drawn."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from contracts.resampling import resamples
from jev_eval.analysis.records import AnalysisOptions, Floats, Integers, known

FEWEST_CLUSTERS = 10
"""With fewer there is no interval."""

type Statistic = Callable[[Integers], NDArray[Any]]
"""From weights (clusters × replicates) to values, with replicates on the last axis. NaN is undefined."""


class Interval(NamedTuple):
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None


class Sample(NamedTuple):
    """A statistic on the panel itself and on each replicate. Samples of one draw subtract in pairs."""

    estimate: float
    replicates: Floats

    def minus(self, other: "Sample") -> "Sample":
        return Sample(self.estimate - other.estimate, self.replicates - other.replicates)

    def interval(self, confidence: float) -> Interval:
        defined = np.sort(self.replicates[~np.isnan(self.replicates)])
        if not len(defined) or np.isnan(self.estimate):
            return Interval(known(self.estimate))
        tail, last = (1 - confidence) / 2, len(defined) - 1
        lower, upper = np.interp([tail * last, (1 - tail) * last], np.arange(last + 1), defined).tolist()
        return Interval(float(self.estimate), lower, upper)


def observed(statistic: Statistic, clusters: int) -> NDArray[Any]:
    """The statistic on the panel as it is."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return statistic(np.ones((clusters, 1), np.intp))[..., 0]


def draw[Key](
    statistics: Mapping[Key, Statistic], clusters: int, options: AnalysisOptions
) -> dict[Key, list[Sample]]:
    """Each statistic's samples, one for each value it returns, all from the same replicates."""
    estimates = {key: np.atleast_1d(observed(statistic, clusters)) for key, statistic in statistics.items()}
    replicates = options.replicates if statistics and clusters >= FEWEST_CLUSTERS else 0
    values = {key: np.empty((len(estimate), replicates)) for key, estimate in estimates.items()}
    done = 0
    with np.errstate(invalid="ignore", divide="ignore"):
        for block in resamples(options.seed, clusters, replicates) if replicates else ():
            weights = _weights(block)
            for key, statistic in statistics.items():
                values[key][:, done : done + len(block)] = statistic(weights)
            done += len(block)
    return {key: list(map(Sample, estimates[key].tolist(), values[key])) for key in statistics}


def _weights(block: Integers) -> Integers:
    replicates, clusters = block.shape
    cells = block + np.arange(0, block.size, clusters)[:, None]
    return np.bincount(cells.ravel(), minlength=block.size).reshape(replicates, clusters).T
