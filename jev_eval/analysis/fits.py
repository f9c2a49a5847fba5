"""What is fitted on the selection split and frozen before the test split is read."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from contracts.base import Frozen
from contracts.errors import InfrastructureError
from jev_eval.analysis.bounds import fewest_items
from jev_eval.analysis.flags import Flag, flag
from jev_eval.analysis.panel import Answers, CascadeOutcomes, Panel
from jev_eval.analysis.records import DECIMALS, AnalysisOptions, ItemJudgment
from jev_eval.analysis.thresholds import Sweep, Traffic

TEMPERATURES = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6, 8.0)
THRESHOLDS = tuple(percent / 100 for percent in range(1, 100))
TAUS = (*(percent / 100 for percent in range(50, 100, 5)), 0.975, 0.99, 1.0)
ROOM_FOR_THE_TEST = 0.5
"""A study proves its cascade again on the test split, where one that only just passed would often fail."""


class Fits(Frozen):
    version: Literal[1] = 1
    temperatures: dict[str, dict[str, float]] = Field(default_factory=dict)
    """By engine and question."""
    thresholds: dict[str, dict[str, float]] = Field(default_factory=dict)
    """By engine and Noul question: the probability from which the answer is true."""
    taus: dict[str, float | None] = Field(default_factory=dict)
    """By engine: the confidence from which a cascade keeps its answer. Null if none qualified."""
    flags: tuple[Flag, ...] = ()


def fit(judgments: Iterable[ItemJudgment], options: AnalysisOptions) -> Fits:
    panel = Panel(judgments, options.baseline)
    baseline = panel.baseline
    if lacking := [engine for engine, outcomes in panel.joint.items() if not outcomes.complete]:
        raise InfrastructureError(
            f"Nothing can be fitted while selection items lack a response from {', '.join(lacking)}. "
            "Run the selection split again: only the missing calls are made. Up to a tenth of the requests "
            "are left out of the fit once they have failed every try of two runs."
        )
    rated = {
        engine: {question: answers for question, answers in questions.items() if answers.spread.any()}
        for engine, questions in panel.answers.items()
    }
    fits = Fits(
        temperatures={e: {q: _temperature(a) for q, a in found.items()} for e, found in rated.items()},
        thresholds={
            e: {q: _threshold(a) for q, a in found.items() if a.is_noul} for e, found in rated.items()
        },
        taus={
            engine: (_tau_on_bound if options.method > 1 else _tau_on_estimate)(
                panel, engine, options.cascade_tolerance
            )
            for engine, outcomes in panel.joint.items()
            if engine != baseline and outcomes.rated.any()
        },
    )
    return fits.model_copy(update={"flags": tuple(_flags(fits, options))})


def _temperature(answers: Answers) -> float:
    """The lowest NLL; of equals, the least change."""

    def loss(temperature: float) -> tuple[float, float]:
        nll = answers.at_temperature(temperature).log_loss[answers.spread].mean()
        return round(nll, DECIMALS), abs(math.log(temperature))

    return min(TEMPERATURES, key=loss)


def _threshold(answers: Answers) -> float:
    """The most right answers; of equals, 0.5 or else the middle one, which is farthest from the data."""
    right = {threshold: answers.at_threshold(threshold).correct.sum() for threshold in THRESHOLDS}
    most = max(right.values())
    best = [threshold for threshold in THRESHOLDS if right[threshold] == most]
    return 0.5 if 0.5 in best else best[len(best) // 2]


def traffic(panel: Panel, engine: str) -> Traffic:
    """Every item is labelled. With several questions, an item's class is that of the first."""
    ours, theirs = panel.joint[engine], panel.joint[panel.baseline]
    differs, truth = np.zeros(len(panel.items), bool), np.full(len(panel.items), -1)
    for question in reversed(panel.questions):
        first, second = (panel.answers[side][question] for side in (engine, panel.baseline))
        differs[first.position] |= np.array(first.answer, object) != np.array(second.answer, object)
        truth[first.position] = np.unique(first.gold, return_inverse=True)[1]
    loss, asked = theirs.correct.astype(float) - ours.correct, np.ones(len(differs), bool)
    return Traffic(ours.confidence, differs, loss, truth, panel.weight, panel.cluster, asked, 0 * loss)


def _tau_on_bound(panel: Panel, engine: str, tolerance: float) -> float | None:
    sweep = Sweep(traffic(panel, engine))
    return (
        None
        if (at := sweep.lowest_safe(tolerance, ROOM_FOR_THE_TEST)) is None
        else float(sweep.thresholds[at])
    )


def _tau_on_estimate(panel: Panel, engine: str, tolerance: float) -> float | None:
    """The widest coverage within the tolerance; of equals, the highest threshold."""
    first, fallback = panel.joint[engine], panel.joint[panel.baseline]
    qualified = [
        (int(cascade.kept.sum()), tau)
        for tau in TAUS
        if (cascade := CascadeOutcomes(first, fallback, tau)).kept.any()
        and round(cascade.correct.mean() - fallback.correct.mean() + tolerance, DECIMALS) >= 0
    ]
    return max(qualified)[1] if qualified else None


def _flags(fits: Fits, options: AnalysisOptions) -> Iterator[Flag]:
    for name, fitted, grid in (
        ("temperature", fits.temperatures, TEMPERATURES),
        ("Noul threshold", fits.thresholds, THRESHOLDS),
    ):
        for engine, questions in fitted.items():
            for question, value in questions.items():
                yield from _on_edge(name, value, grid, engine, question)
    for engine, tau in fits.taus.items():
        if tau is None and options.method > 1:
            least = fewest_items(options.cascade_tolerance)
            message = (
                "the selection split shows no threshold to be within the cascade's tolerance. "
                f"That takes at least {least:,} independent items, or a threshold set in advance."
            )
            yield flag("no_cascade", message, engine)
        elif tau is None:
            yield flag("no_cascade", "no threshold kept a cascade within its tolerance on selection.", engine)
        elif options.method == 1:
            yield from _on_edge("cascade threshold", tau, TAUS, engine)


def _on_edge(
    name: str, value: float, grid: Sequence[float], engine: str, question: str = ""
) -> Iterator[Flag]:
    if value in (grid[0], grid[-1]):
        message = f"the {name} {value:g} is on the edge of its grid, {grid[0]:g} to {grid[-1]:g}."
        yield flag("grid_edge", message, engine, question)
