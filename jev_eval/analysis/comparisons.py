"""An engine against the baseline. Every difference is the engine's value minus the baseline's."""

from collections.abc import Iterator, Mapping

import numpy as np

from jev_eval.analysis import metrics
from jev_eval.analysis.bootstrap import Interval, Statistic, draw
from jev_eval.analysis.bounds import effective_size, reach
from jev_eval.analysis.classes import lost_groups
from jev_eval.analysis.decision import decide, enough_evidence, invalidated
from jev_eval.analysis.engines import CALIBRATED_METRICS, PROBABILITY_METRICS, Samples, at_thresholds
from jev_eval.analysis.fits import Fits
from jev_eval.analysis.flags import constant_answer
from jev_eval.analysis.panel import CascadeOutcomes, Panel, numbered
from jev_eval.analysis.records import AnalysisOptions, Booleans, Document, Floats, Integers

UNLIKE_REFUSALS = 0.01
"""Engines whose shares of admitted answers differ by more are not rated on the same items."""


def compare(
    panel: Panel, engine: str, samples: Samples, options: AnalysisOptions, fits: Fits
) -> Iterator[Document]:
    baseline = panel.baseline
    names = {"engine": engine, "baseline": baseline}
    complete = panel.joint[engine].complete and panel.joint[baseline].complete
    first, fallback = panel.joint[engine], panel.joint[baseline]

    def accuracy(
        metric: str, ours: Booleans, theirs: Booleans, margin: float, by_question: Mapping[str, Booleans]
    ) -> Document:
        if not complete:
            return names | {"metric": metric} | invalidated() | {"margin": margin}
        objection = None if fallback.admitted.any() else "baseline_refused"
        if metric == "accuracy" and any(constant_answer(each) is not None for each in own.values()):
            objection = "constant_answer"
        weight = panel.weight if panel.weighted else None
        found = no_worse(ours, theirs, panel.cluster, margin, options, objection, weight)
        lost = [
            {"question": question} | each._asdict()
            for question, answers in panel.answers[baseline].items()
            if options.method > 1
            for each in lost_groups(answers.gold, by_question[question], answers.correct, margin)
        ]
        if lost and found["decision"] != "not-supported":
            found |= {"decision": "mixed", "reason": objection or "class_lost"}
        return (
            names | {"metric": metric} | found | {"margin": margin} | ({"lost_classes": lost} if lost else {})
        )

    own = panel.answers[engine]
    right = {question: answers.correct for question, answers in own.items()}
    yield accuracy("accuracy", first.correct, fallback.correct, options.margin, right)
    if latency := _latency(panel, engine, baseline, options):
        yield names | {"metric": "latency"} | latency | ({} if complete else invalidated())
    if fitted := at_thresholds(panel, engine, fits):
        against = at_thresholds(panel, baseline, fits) or fallback
        moved = {
            q: own[q].at_threshold(value).correct for q, value in fits.thresholds[engine].items() if q in own
        }
        yield accuracy("fitted_accuracy", fitted.correct, against.correct, options.margin, right | moved)
    if (tau := fits.taus.get(engine)) is not None:
        cascade = CascadeOutcomes(first, fallback, tau)
        routed = {
            question: np.where(cascade.kept[answers.position], right[question], answers.correct)
            for question, answers in panel.answers[baseline].items()
        }
        entry = accuracy("cascade", cascade.correct, fallback.correct, options.cascade_tolerance, routed)
        yield entry | {"tau": tau} | _routing(cascade)
    for question in panel.questions:
        ours, theirs = samples[engine, question], samples[baseline, question]
        asked = {"question": question} if len(panel.questions) > 1 else {}
        gap = abs(own[question].admitted.mean() - panel.answers[baseline][question].admitted.mean())
        unlike = options.method > 1 and gap > UNLIKE_REFUSALS
        for metric in (*PROBABILITY_METRICS, *CALIBRATED_METRICS):
            if metric in ours and metric in theirs:
                interval = ours[metric].minus(theirs[metric]).interval(options.confidence)
                found = decide(interval, lower_is_better=metric != "auroc")
                found |= {"decision": "mixed", "reason": "unlike_refusals"} if unlike else {}
                yield names | {"metric": metric} | asked | found


def no_worse(
    ours: Booleans,
    theirs: Booleans,
    cluster: Integers,
    margin: float,
    options: AnalysisOptions,
    objection: str | None = None,
    weight: Floats | None = None,
) -> Document:
    """Whether `ours` succeeds at most `margin` less often than `theirs`."""
    gains, clusters = ours.astype(np.intp) - theirs, int(cluster.max()) + 1
    interval = _interval(metrics.mean(gains, cluster, clusters, weight), clusters, options)
    if weight is None:
        enough = enough_evidence(gains, cluster, margin, options.confidence)
    else:
        lost, won = (np.average(gains == side, weights=weight) for side in (-1, 1))
        enough = lost - won + reach(lost, won, effective_size(weight), (1 - options.confidence) / 2) < margin
    if not enough:
        objection = "too_little_evidence"
    if not ours.any():
        objection = "never_succeeds"
    return decide(interval, margin, objection=objection) | {"clusters": clusters}


def faster(differences: list[float], clusters: list[str], options: AnalysisOptions) -> Document:
    """Whether the median of paired differences in time is below zero."""
    cluster, count = numbered(clusters)
    interval = _interval(metrics.median(np.array(differences), cluster), count, options)
    return decide(interval, lower_is_better=True) | {"clusters": count, "pairs": len(differences)}


def _latency(panel: Panel, engine: str, baseline: str, options: AnalysisOptions) -> Document | None:
    ours, theirs = (
        {
            name: call.latency_s
            for name, call in panel.calls[side].items()
            if call.timed and call.status == "admitted" and call.latency_s is not None
        }
        for side in (engine, baseline)
    )
    if not (paired := [name for name in ours if name in theirs]):
        return None
    clusters = [panel.calls[engine][name].cluster or name for name in paired]
    return faster([ours[name] - theirs[name] for name in paired], clusters, options)


def _routing(cascade: CascadeOutcomes) -> Document:
    counts = {
        "correct": int(cascade.correct.sum()),
        "accuracy": cascade.accuracy,
        "coverage": cascade.coverage,
        "fallbacks": int((~cascade.kept).sum()),
    }
    return dict(counts) if cascade.complete else dict.fromkeys(counts)


def _interval(statistic: Statistic, clusters: int, options: AnalysisOptions) -> Interval:
    return draw({0: statistic}, clusters, options)[0][0].interval(options.confidence)
