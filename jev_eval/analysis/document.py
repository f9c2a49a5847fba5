"""The result of one panel."""

from collections.abc import Iterator, Sequence

from jev_eval.analysis.comparisons import compare
from jev_eval.analysis.engines import Samples, describe, sample
from jev_eval.analysis.fits import Fits
from jev_eval.analysis.flags import Flag, flag, panel_flags, unused_fallback
from jev_eval.analysis.panel import Panel
from jev_eval.analysis.records import AnalysisOptions, Document, ItemJudgment
from jev_eval.analysis.stability import stability


def analyse(
    judgments: Sequence[ItemJudgment], options: AnalysisOptions, fits: Fits | None = None
) -> Document:
    """`fits` must come from other items than these."""
    panel, fits = Panel(judgments, options.baseline), fits or Fits()
    baseline = panel.baseline
    samples = sample(panel, options, fits)
    comparisons = [
        comparison
        for engine in panel.engines
        if engine != baseline
        for comparison in compare(panel, engine, samples, options, fits)
    ]
    flags = [*_lost_classes(comparisons), *panel_flags(panel, options.method), *fits.flags]
    flags += [*_blind(samples, options), *_unused_fallbacks(comparisons)]
    return {
        "model_calls": 0,
        "items": len(panel.items),
        "clusters": panel.clusters,
        "options": options.model_dump() | {"baseline": baseline},
        "engines": {engine: describe(panel, engine, samples, options, fits) for engine in panel.engines},
        "comparisons": comparisons,
        "stability": stability(judgments),
        "flags": [found.model_dump() for found in flags],
    }


def _lost_classes(comparisons: list[Document]) -> Iterator[Flag]:
    for found in comparisons:
        who = "the cascade" if found["metric"] == "cascade" else "it"
        for lost in found.get("lost_classes", ()) if found["metric"] != "fitted_accuracy" else ():
            message = (
                '{who} finds {ours:,} of the {items:,} items that are "{name}", and {baseline} {theirs:,}.'
            )
            said = message.format(who=who, baseline=found["baseline"], **lost)
            yield flag("class_lost", said, found["engine"], lost["question"])


def _blind(samples: Samples, options: AnalysisOptions) -> Iterator[Flag]:
    for (engine, question), drawn in samples.items():
        lower = drawn["auroc"].interval(options.confidence).lower if drawn else None
        if lower is not None and lower <= 0.5:
            message = f"confidence is not shown to find errors (AUROC may be as low as {lower:.2f})."
            yield flag("blind_confidence", message, engine, question)


def _unused_fallbacks(comparisons: list[Document]) -> Iterator[Flag]:
    for comparison in comparisons:
        if comparison.get("fallbacks") == 0:
            yield unused_fallback(comparison["engine"])
