"""The numbers of each engine by itself, and the samples that comparisons are made from."""

import statistics
from collections.abc import Collection, Iterator

import numpy as np

from jev_eval.analysis import metrics
from jev_eval.analysis.bootstrap import Interval, Sample, Statistic, draw
from jev_eval.analysis.classes import class_figures, slice_figures
from jev_eval.analysis.fits import Fits
from jev_eval.analysis.panel import Answers, Outcomes, Panel
from jev_eval.analysis.records import AnalysisOptions, Document, Response, total

PROBABILITY_METRICS = ("ece", "brier", "nll", "auroc", "aurc")
CALIBRATED_METRICS = ("calibrated_ece", "calibrated_brier", "calibrated_nll")

type Samples = dict[tuple[str, str], dict[str, Sample]]
"""By engine and question, then by metric."""


def sample(panel: Panel, options: AnalysisOptions, fits: Fits) -> Samples:
    """The probability metrics of every engine that has no fault, from one pass over the replicates."""
    wanted = {
        (engine, question, names): statistic
        for engine, questions in panel.answers.items()
        for question, answers in questions.items()
        if answers.complete and answers.rated.any()
        for names, statistic in _statistics(answers, panel.clusters, _temperature(fits, engine, question))
    }
    samples: Samples = {(engine, question): {} for engine in panel.engines for question in panel.questions}
    for (engine, question, names), drawn in draw(wanted, panel.clusters, options).items():
        samples[engine, question].update(zip(names, drawn, strict=True))
    return samples


def describe(panel: Panel, engine: str, samples: Samples, options: AnalysisOptions, fits: Fits) -> Document:
    """With one question, its numbers are the engine's. With several, the engine's accuracy is joint."""
    questions = {
        question: _question(answers, samples[engine, question], options)
        | _fitted(
            answers, _temperature(fits, engine, question), fits.thresholds.get(engine, {}).get(question)
        )
        | (class_figures(answers) if options.method > 1 else {})
        for question, answers in panel.answers[engine].items()
    }
    usage = _usage(panel.calls[engine].values(), panel.joint[engine].complete)
    usage |= {"slices": slice_figures(panel, panel.joint[engine])} if panel.slices else {}
    if len(questions) == 1:
        return questions[panel.questions[0]] | usage
    joint = _counts(panel.joint[engine]) | dict.fromkeys(PROBABILITY_METRICS)
    if fitted := at_thresholds(panel, engine, fits):
        joint["fitted_accuracy"] = _counts(fitted)["accuracy"]
    return joint | usage | {"questions": questions}


def at_thresholds(panel: Panel, engine: str, fits: Fits) -> Outcomes | None:
    """The engine's items with each Noul read at its fitted threshold, if it has any."""
    thresholds = fits.thresholds.get(engine, {})
    if not thresholds.keys() & panel.questions:
        return None
    return panel.join(
        answers.at_threshold(thresholds[question]) if question in thresholds else answers
        for question, answers in panel.answers[engine].items()
    )


def _temperature(fits: Fits, engine: str, question: str) -> float | None:
    return fits.temperatures.get(engine, {}).get(question)


def _statistics(
    answers: Answers, clusters: int, temperature: float | None
) -> Iterator[tuple[tuple[str, ...], Statistic]]:
    yield ("auroc", "aurc"), metrics.ranking(answers, clusters)
    forms = {"": answers} | ({"calibrated_": answers.at_temperature(temperature)} if temperature else {})
    rated = answers.spread
    for prefix, form in forms.items():
        yield (f"{prefix}ece",), metrics.ece(form, clusters)
        if not rated.any():
            continue
        yield (f"{prefix}brier",), metrics.mean(form.squared_error[rated], form.cluster[rated], clusters)
        yield (f"{prefix}nll",), metrics.mean(form.log_loss[rated], form.cluster[rated], clusters)


def _counts(outcomes: Outcomes) -> Document:
    planned = len(outcomes.correct)
    admitted, faults, correct = (
        int(of.sum()) for of in (outcomes.admitted, outcomes.fault, outcomes.correct)
    )
    worst, best = (
        float(np.average(of, weights=outcomes.weight))
        for of in (outcomes.correct, outcomes.correct | outcomes.fault)
    )
    counts: Document = {
        "planned": planned,
        "admitted": admitted,
        "refused": planned - admitted - faults,
        "faults": faults,
        "correct": correct,
        "accuracy": None if faults else worst,
    }
    return counts | ({"accuracy_range": [worst, best]} if faults else {})


def _question(answers: Answers, samples: dict[str, Sample], options: AnalysisOptions) -> Document:
    found = dict.fromkeys(PROBABILITY_METRICS, Interval())
    found |= {name: drawn.interval(options.confidence) for name, drawn in samples.items()}
    intervals = {name: [lower, upper] for name, (_, lower, upper) in found.items() if lower is not None}
    return _counts(answers) | {name: each.estimate for name, each in found.items()} | {"intervals": intervals}


def _fitted(answers: Answers, temperature: float | None, threshold: float | None) -> Document:
    fitted: Document = {} if temperature is None else {"temperature": temperature}
    if threshold is not None:
        accuracy = _counts(answers.at_threshold(threshold))["accuracy"]
        fitted |= {"threshold": threshold, "fitted_accuracy": accuracy}
    return fitted


def _usage(calls: Collection[Response], complete: bool) -> Document:
    times = [call.latency_s for call in calls if call.timed and call.status != "fault"]
    timed = [seconds for seconds in times if seconds is not None]
    totals = {
        name: total([getattr(call, name) for call in calls]) if complete else None
        for name in ("input_tokens", "output_tokens", "cost_usd")
    }
    return {"calls": len(calls), "median_latency_s": statistics.median(timed) if timed else None} | totals
