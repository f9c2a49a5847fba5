"""From an interval to a decision.

A percentile bootstrap cannot draw a loss that it never saw: ten right answers give [0, 0]. So `supported`
also needs Tango's score test for paired proportions, which takes its variance from the margin itself.
"""

import math

import numpy as np
from scipy.special import stdtrit

from jev_eval.analysis.bootstrap import Interval
from jev_eval.analysis.records import DECIMALS, Document, Integers

REASONS = {
    "incomplete": "some planned answers are missing",
    "few_clusters": "an interval needs at least 10 clusters",
    "undefined": "the metric is undefined on these answers",
    "spans_margin": "the interval reaches both sides of the margin",
    "too_little_evidence": "too few items to rule out a loss of the margin's size",
    "constant_answer": "the engine always gives the same answer",
    "never_succeeds": "it never succeeds, so matching the baseline shows nothing",
    "baseline_refused": "every answer of the baseline was refused",
    "false_completions": "it delivers wrong answers more often than the baseline, by more than the margin",
    "class_lost": "it clearly loses a class, which accuracy hides",
    "unlike_refusals": "the engines' refusals differ, and this metric leaves refusals out",
    "labels_not_random": "the labelled items are not a random sample of the log",
}


def decide(
    interval: Interval, margin: float = 0, *, lower_is_better: bool = False, objection: str | None = None
) -> Document:
    """`objection` is a reason to withhold `supported` whatever the interval says."""
    estimate, lower, upper = interval
    if lower is None or upper is None:
        decision, reason = "mixed", "undefined" if estimate is None else "few_clusters"
        return _entry(interval, decision, reason)
    worst, best = (-upper, -lower) if lower_is_better else (lower, upper)
    if round(best + margin, DECIMALS) < 0:
        return _entry(interval, "not-supported")
    if round(worst + margin, DECIMALS) <= 0:
        return _entry(interval, "mixed", "spans_margin")
    return _entry(interval, "mixed" if objection else "supported", objection)


def invalidated() -> Document:
    return _entry(Interval(), "invalidated", "incomplete")


def enough_evidence(gains: Integers, cluster: Integers, margin: float, confidence: float) -> bool:
    """Whether gains of -1, 0 or 1 an item reject a mean of `-margin`, allowing for clusters."""
    items, net, lost = len(gains), int(gains.sum()), int((gains < 0).sum())
    linear = -(net + 2 * lost) - margin * (2 * items - net)
    constant = lost * margin * (1 + margin)
    loss_rate = (math.sqrt(max(linear**2 - 8 * items * constant, 0)) - linear) / (4 * items)
    variance = items * (2 * loss_rate - margin * (1 + margin)) * _design_effect(gains, cluster)
    critical = float(stdtrit(max(len(np.unique(cluster)) - 1, 1), (1 + confidence) / 2))
    return net + items * margin > critical * math.sqrt(max(variance, 0))


def _design_effect(gains: Integers, cluster: Integers) -> float:
    """How many items it takes to be worth an independent one."""
    deviations = gains - gains.mean()
    alone = (deviations**2).sum()
    return max(1.0, float((np.bincount(cluster, deviations) ** 2).sum() / alone)) if alone else 1.0


def _entry(interval: Interval, decision: str, reason: str | None = None) -> Document:
    difference, lower, upper = interval
    return {"difference": difference, "lower": lower, "upper": upper, "decision": decision, "reason": reason}
