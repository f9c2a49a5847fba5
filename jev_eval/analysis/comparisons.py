"""An engine against the baseline. Every difference is the engine's value minus the baseline's."""

from collections.abc import Iterator

import numpy as np

from jev_eval.analysis import metrics
from jev_eval.analysis.bootstrap import Interval, Statistic, draw
from jev_eval.analysis.decision import decide, enough_evidence, invalidated
from jev_eval.analysis.engines import CALIBRATED_METRICS, PROBABILITY_METRICS, Samples, at_thresholds
from jev_eval.analysis.fits import Fits
from jev_eval.analysis.flags import constant_answer
from jev_eval.analysis.panel import Cascade, Panel, numbered
from jev_eval.analysis.records import AnalysisOptions, Booleans, Document, Integers


def compare(
    panel: Panel, engine: str, samples: Samples, options: AnalysisOptions, fits: Fits
) -> Iterator[Document]:
    baseline = panel.baseline
    names = {"engine": engine, "baseline": baseline}
    complete = panel.joint[engine].complete and panel.joint[baseline].complete
    first, fallback = panel.joint[engine], panel.joint[baseline]

    def accuracy(metric: str, ours: Booleans, theirs: Booleans, margin: float, constant: bool) -> Document:
        objection = "constant_answer" if constant else None if fallback.admitted.any() else "baseline_refused"
        found = (
            no_worse(ours, theirs, panel.cluster, margin, options, objection) if complete else invalidated()
        )
        return names | {"metric": metric} | found | {"margin": margin}

    constant = any(constant_answer(answers) is not None for answers in panel.answers[engine].values())
    yield accuracy("accuracy", first.correct, fallback.correct, options.margin, constant)
    if latency := _latency(panel, engine, baseline, options):
        yield names | {"metric": "latency"} | latency | ({} if complete else invalidated())
    if fitted := at_thresholds(panel, engine, fits):
        against = at_thresholds(panel, baseline, fits) or fallback
        yield accuracy("fitted_accuracy", fitted.correct, against.correct, options.margin, False)
    if (tau := fits.taus.get(engine)) is not None:
        cascade = Cascade(first, fallback, tau)
        entry = accuracy("cascade", cascade.correct, fallback.correct, options.cascade_tolerance, False)
        yield entry | {"tau": tau} | _routing(cascade)
    for question in panel.questions:
        ours, theirs = samples[engine, question], samples[baseline, question]
        asked = {"question": question} if len(panel.questions) > 1 else {}
        for metric in (*PROBABILITY_METRICS, *CALIBRATED_METRICS):
            if metric in ours and metric in theirs:
                interval = ours[metric].minus(theirs[metric]).interval(options.confidence)
                yield names | {"metric": metric} | asked | decide(interval, lower_is_better=metric != "auroc")


def no_worse(
    ours: Booleans,
    theirs: Booleans,
    cluster: Integers,
    margin: float,
    options: AnalysisOptions,
    objection: str | None = None,
) -> Document:
    """Whether `ours` succeeds at most `margin` less often than `theirs`."""
    gains, clusters = ours.astype(np.intp) - theirs, int(cluster.max()) + 1
    interval = _interval(metrics.mean(gains, cluster, clusters), clusters, options)
    if not enough_evidence(gains, cluster, margin, options.confidence):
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


def _routing(cascade: Cascade) -> Document:
    counts = {
        "correct": int(cascade.correct.sum()),
        "accuracy": float(cascade.correct.mean()),
        "coverage": float(cascade.kept.mean()),
        "fallbacks": int((~cascade.kept).sum()),
    }
    return dict(counts) if cascade.complete else dict.fromkeys(counts)


def _interval(statistic: Statistic, clusters: int, options: AnalysisOptions) -> Interval:
    return draw({0: statistic}, clusters, options)[0][0].interval(options.confidence)
