"""The lowest confidence from which a cheap engine's answers can stand, and the labels that would lower it.

A cascade loses only where the two engines differ, and that shows without a label. A difference that has no
label counts as a loss, so the bound holds whichever items were labelled, and for whatever reason.

A large log has too many differences to label. Each item therefore has a draw, which depends on its id alone.
Where the labelled differences in a band of confidence are those with the lowest draws, they are a random
sample of that band, and speak for all of it. Which band is read that way depends on which items were asked
about, and never on what their labels say.

Thresholds are tested from the highest down, and the first failure ends the search. So the chance of passing
any threshold that breaks the tolerance is that of one test: the fixed sequence of Learn then Test.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from jev_eval.analysis.bootstrap import FEWEST_CLUSTERS
from jev_eval.analysis.bounds import (
    ALPHA,
    Limit,
    clearly_lost,
    effective_size,
    exact_upper,
    reach,
    rough_upper,
)
from jev_eval.analysis.records import DECIMALS, Booleans, Floats, Integers

STEPS = 400
"""Thresholds are so many quantiles of confidence."""
SMALLEST_SAMPLE = 15
"""Labels that were chosen for what they say could hold a few of the lowest draws by luck, but not so many."""
MOST_OF_A_CLASS = 0.5
DECISIVE = 0.85
"""For planning only: the share of differences in which one of the two engines is right."""
LIKELY_LOSSES = (0.1, 0.3, 0.5, 0.7)
"""For planning only: what a difference may cost on average, before any is labelled."""
ENOUGH_TO_PLAN_ON = 30
FARTHEST = 20
"""No plan looks past the threshold at which engines differ so many times as often as may be lost."""


@dataclass(frozen=True)
class Traffic:
    """Two engines on the same items."""

    confidence: Floats
    """The cheap engine's. NaN where its answer can never stand."""
    differs: Booleans
    loss: Floats
    """1 where only the baseline is right, -1 where only the cheap engine is, NaN if that is unknown."""
    truth: Integers
    """Each item's class: its label, or else the baseline's answer. Negative without either."""
    weight: Floats
    cluster: Integers
    asked: Booleans
    """Whether the item was put up for labelling. It may still lack its label."""
    draw: Floats


class _Sums(NamedTuple):
    """Shares of all traffic, and of the sample, for each way to read the labels and each threshold."""

    outside: Floats
    in_sample: Floats


class Sweep:
    """Every threshold from the highest down. With `only`, just that one."""

    def __init__(self, traffic: Traffic, only: float | None = None) -> None:
        self.traffic, rated = traffic, ~np.isnan(traffic.confidence)
        confidence, share = traffic.confidence[rated], traffic.weight / traffic.weight.sum()
        ranks = np.linspace(0, len(confidence) - 1, STEPS if rated.any() else 0).astype(int)
        levels = np.unique(np.sort(confidence)[ranks])
        if only is not None:
            levels = np.append(only, levels[levels > only])
        self.thresholds: Floats = levels[::-1]
        step = len(levels) - np.searchsorted(levels, np.nan_to_num(traffic.confidence, nan=-1), "right")
        self.coverage = self.running(step, share)
        differing = np.flatnonzero(traffic.differs & (step < len(levels)))
        self.items = differing[np.lexsort((traffic.draw[differing], -traffic.confidence[differing]))]
        """The differences, the most confident first."""
        self.step, self.share = step[self.items], share[self.items]
        self.ends = self.running(self.step).astype(np.intp)
        self.differences = self.running(self.step, self.share)
        self.clusters = int(np.count_nonzero(np.bincount(traffic.cluster)))
        self.size, self.clustering = self._sizes(share)

    def bound(self, sign: int = 1) -> tuple[Floats, Floats]:
        """At each threshold: the estimate of the loss and its upper bound. With -1, those of the gain."""
        reading = _Reading(self, self.traffic.asked[self.items])
        loss = np.nan_to_num(sign * self.traffic.loss[self.items], nan=1)
        best = reading.planned(float(np.mean(LIKELY_LOSSES))).argmin(axis=0), np.arange(len(self.ends))
        estimate, upper = reading.bound(reading.sums(loss > 0), reading.sums(loss < 0), exact_upper, best)
        return estimate, np.minimum(upper, 1) if self.clusters >= FEWEST_CLUSTERS else np.ones_like(upper)

    def lost_classes(self) -> Integers:
        """At each threshold, a class of which the cascade clearly loses most, or -1."""
        truth, loss = self.traffic.truth, np.nan_to_num(self.traffic.loss[self.items], nan=1)
        sizes, found = np.bincount(truth[truth >= 0], minlength=1), np.full(len(self.ends), -1)
        of = truth[self.items]
        at_risk = np.bincount(of[(of >= 0) & (loss > 0)], minlength=len(sizes)) > MOST_OF_A_CLASS * sizes
        for each in np.flatnonzero(at_risk & (sizes >= 5)):
            lost, won = (self.running(self.step[(of == each) & side]) for side in (loss > 0, loss < 0))
            size, groups = sizes[each], int(np.count_nonzero(sizes))
            found[clearly_lost(lost / size, won / size, size, groups, MOST_OF_A_CLASS)] = each
        return found

    def lowest_safe(self, tolerance: float, room: float = 0) -> int | None:
        """The position of the last threshold before the first that fails.

        `room` widens each bound by that share of its reach, as far as that leaves any threshold.
        """
        estimate, upper = (each.round(DECIMALS) for each in self.bound())
        wide = upper + room * (upper - estimate)
        roomy = wide <= np.maximum(tolerance, wide[:1]) + 10**-DECIMALS
        passed = _passed((upper <= tolerance) & roomy & (self.lost_classes() < 0))
        return int(passed) - 1 if passed else None

    def worth_labelling(self, count: int, tolerance: float, done: Booleans) -> Integers:
        """The items, other than those `done`, whose labels promise the most coverage.

        A plan labels the most confident differences, and spreads the rest of its labels over those that
        follow, evenly or ever more thinly, down to some horizon. The one that is taken comes closest, on
        average over the likely losses, to the coverage of the best plan for each.
        """
        known = done[self.items]
        plans = list(self._plans(np.flatnonzero(~known), count, tolerance))
        seen = (loss := self.traffic.loss[self.items])[~np.isnan(loss)]
        likely = np.array(LIKELY_LOSSES)
        if len(seen) >= ENOUGH_TO_PLAN_ON:
            likely = np.clip(seen.mean() + np.array([-1.5, -0.5, 0.5, 1.5]) / np.sqrt(len(seen)), -0.8, 0.8)

        def promise(plan: Integers) -> Floats:
            asked = known.copy()
            asked[plan] = True
            upper = _Reading(self, asked).planned(likely[:, None, None]).min(axis=1)
            return np.asarray(np.append(0, self.coverage)[_passed(upper <= tolerance)])

        coverage = np.array([*map(promise, plans)])
        closeness = (coverage / np.maximum(coverage.max(axis=0), 1e-12)).mean(axis=1)
        return self.items[plans[int(closeness.argmax())]]

    def _plans(self, waiting: Integers, count: int, tolerance: float) -> Iterator[Integers]:
        yield waiting[:count]
        if len(waiting) <= count:
            return
        step: Integers = self.step[waiting]
        rank: Integers = self.ends[step]
        draw: Floats = self.traffic.draw[self.items].take(waiting)
        farthest = max(count + 1, int(np.searchsorted(self.share.cumsum(), FARTHEST * tolerance)))
        horizons: Integers = np.geomspace(count, min(len(waiting), farthest), 14).astype(int)[1:] - 1
        ends: list[int] = sorted(set(rank[horizons].tolist()))
        for first in (2 * count // 3, count // 3, 0):
            # The band starts and ends with a threshold, so that ties in confidence do not split it.
            whole = int(np.count_nonzero(step < step[first]))
            for end in ends:
                band = slice(whole, int(np.searchsorted(waiting, end)))
                thinned: Floats = draw[band] * np.maximum(rank[band] / end, 1 / 3)
                for order in (draw[band], thinned):
                    lowest: Integers = np.argpartition(order, count - whole - 1)[: count - whole]
                    in_turn: Integers = lowest.take(order.take(lowest).argsort())
                    yield np.concatenate([waiting[:whole], waiting.take(whole + in_turn)])

    def running(self, step: Integers, weights: Any = None) -> Floats:
        steps = len(self.thresholds)
        return np.bincount(step, weights, steps + 1)[:steps].cumsum().astype(float)

    def _sizes(self, share: Floats) -> tuple[Floats, Floats]:
        """At each threshold: how many independent items the log is worth, and what clusters cost of that.

        This is Korn and Graubard's effective size, by the spread of the differences among the clusters.
        """
        kish, rate = effective_size(share), self.differences
        alone = np.bincount(self.traffic.cluster, share)
        of = self.traffic.cluster[self.items]
        order = np.argsort(of, kind="stable")
        reached = self.share[order].cumsum() - self.share[order]
        before = np.empty_like(reached)
        before[order] = reached - reached[np.searchsorted(of[order], of[order])]
        squares = self.running(self.step, self.share * (2 * before + self.share))
        variance = squares - 2 * rate * self.running(self.step, self.share * alone[of])
        variance += rate**2 * (alone**2).sum()
        effect = np.maximum(variance * kish / np.maximum(rate * (1 - rate), 1e-12), 1)
        if self.clusters < len(share):
            effect *= (stdtrit(max(self.clusters - 1, 1), 1 - ALPHA) / ndtri(1 - ALPHA)) ** 2
        return kish / effect, effect


class _Reading:
    """Which of the differences that were asked about form a random sample, and of which band.

    The band starts where the unbroken run of labels from the top ends. At each threshold there are three ways
    to read it: as empty, as reaching down to the threshold, or as ending where its sample is largest.
    """

    def __init__(self, sweep: Sweep, asked: Booleans) -> None:
        self.sweep, self.asked = sweep, asked
        steps, draw = len(sweep.ends), sweep.traffic.draw[sweep.items]
        start = int(sweep.step[~asked].min(initial=steps))
        lowest = np.append(np.inf, np.minimum.accumulate(np.where(asked, np.inf, draw)))[sweep.ends]
        # An item is in the sample from its own threshold until a lower draw goes unasked.
        leaves = np.searchsorted(-lowest, -draw[asked])
        inside = (sweep.step[asked] >= start) & (leaves > sweep.step[asked])
        self.members, self.leaves = np.flatnonzero(asked)[inside], leaves[inside]
        count, here = self._sampled(np.ones(len(asked))), np.arange(steps)
        self.start = start
        self.end = np.stack([np.full(steps, -1), here, np.minimum(here, count.argmax() if steps else 0)])
        self.end[(count[self.end] < SMALLEST_SAMPLE) | (self.end < start)] = -1
        """The band's last threshold, or -1 where there is no band."""
        self.band = self._in_band(sweep.differences)
        self.weight = np.maximum(self._sampled(sweep.share), 1e-300)
        kish = self.weight**2 / np.maximum(self._sampled(sweep.share**2), 1e-300)
        thinned = count[self.end] / np.maximum(self._in_band(sweep.ends), 1)
        self.size = np.maximum(kish[self.end] / (1 + (sweep.clustering - 1) * np.minimum(thinned, 1)), 1)

    def sums(self, marked: Booleans) -> _Sums:
        running = self.sweep.running(self.sweep.step, self.sweep.share * marked)
        sampled = np.clip(self._sampled(self.sweep.share * marked) / self.weight, 0, 1)
        return _Sums(np.maximum(running - self._in_band(running), 0), sampled[self.end])

    def planned(self, loss: Any) -> Floats:
        """The bounds, if the differences that were asked about cost this much on average."""
        asked, unasked = self.sums(self.asked).outside, self.sums(~self.asked).outside
        lost, won = ((DECISIVE + side * loss) / 2 + np.zeros_like(asked) for side in (1, -1))
        return self.bound(_Sums(unasked + lost * asked, lost), _Sums(won * asked, won), rough_upper, ...)[1]

    def bound(self, lost: _Sums, won: _Sums, limit: Limit, at: Any) -> tuple[Floats, Floats]:
        """The band's loss is its share of the traffic times the sample's mean. The rest is counted."""
        band, size = self.band[at], self.sweep.size
        counted = reach(lost.outside[at], won.outside[at], size, limit=limit)
        mean, widest = lost.in_sample[at] - won.in_sample[at], limit(band, size, ALPHA)
        sampled = widest * reach(lost.in_sample[at], won.in_sample[at], self.size[at], limit=limit)
        of_band = np.where(band > 0, sampled**2 + (mean * (widest - band)) ** 2, 0)
        estimate = lost.outside[at] - won.outside[at] + band * mean
        return estimate, estimate + np.sqrt(counted**2 + of_band)

    def _sampled(self, values: Floats) -> Floats:
        sweep, own = self.sweep, values[self.members]
        return sweep.running(sweep.step[self.members], own) - sweep.running(self.leaves, own)

    def _in_band(self, running: Any) -> Floats:
        above = running[self.start - 1] if self.start else 0
        return np.asarray(np.where(self.end >= 0, running[self.end] - above, 0.0))


def _passed(safe: Booleans) -> Any:
    """How many thresholds pass before the first that fails."""
    return np.logical_and.accumulate(safe, axis=-1).sum(axis=-1)
