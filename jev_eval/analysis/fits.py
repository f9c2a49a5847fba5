"""What is fitted on the selection split and frozen before the test split is read."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from pydantic import Field

from contracts.base import Frozen
from contracts.errors import InfrastructureError
from jev_eval.analysis.flags import Flag, flag
from jev_eval.analysis.panel import Answers, Cascade, Outcomes, Panel
from jev_eval.analysis.records import DECIMALS, AnalysisOptions, ItemJudgment

TEMPERATURES = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6, 8.0)
THRESHOLDS = tuple(percent / 100 for percent in range(1, 100))
TAUS = (*(percent / 100 for percent in range(50, 100, 5)), 0.975, 0.99, 1.0)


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
        engine: {question: answers for question, answers in questions.items() if answers.rated.any()}
        for engine, questions in panel.answers.items()
    }
    fits = Fits(
        temperatures={e: {q: _temperature(a) for q, a in found.items()} for e, found in rated.items()},
        thresholds={
            e: {q: _threshold(a) for q, a in found.items() if a.is_noul} for e, found in rated.items()
        },
        taus={
            engine: _tau(outcomes, panel.joint[baseline], options.cascade_tolerance)
            for engine, outcomes in panel.joint.items()
            if engine != baseline and outcomes.rated.any()
        },
    )
    return fits.model_copy(update={"flags": tuple(_flags(fits))})


def _temperature(answers: Answers) -> float:
    """The lowest NLL; of equals, the least change."""

    def loss(temperature: float) -> tuple[float, float]:
        nll = answers.at_temperature(temperature).log_loss[answers.rated].mean()
        return round(nll, DECIMALS), abs(math.log(temperature))

    return min(TEMPERATURES, key=loss)


def _threshold(answers: Answers) -> float:
    """The most right answers; of equals, 0.5 or else the middle one, which is farthest from the data."""
    right = {threshold: answers.at_threshold(threshold).correct.sum() for threshold in THRESHOLDS}
    most = max(right.values())
    best = [threshold for threshold in THRESHOLDS if right[threshold] == most]
    return 0.5 if 0.5 in best else best[len(best) // 2]


def _tau(first: Outcomes, fallback: Outcomes, tolerance: float) -> float | None:
    """The widest coverage within the tolerance; of equals, the highest threshold."""
    qualified = [
        (int(cascade.kept.sum()), tau)
        for tau in TAUS
        if (cascade := Cascade(first, fallback, tau)).kept.any()
        and round(cascade.correct.mean() - fallback.correct.mean() + tolerance, DECIMALS) >= 0
    ]
    return max(qualified)[1] if qualified else None


def _flags(fits: Fits) -> Iterator[Flag]:
    for name, fitted, grid in (
        ("temperature", fits.temperatures, TEMPERATURES),
        ("Noul threshold", fits.thresholds, THRESHOLDS),
    ):
        for engine, questions in fitted.items():
            for question, value in questions.items():
                yield from _on_edge(name, value, grid, engine, question)
    for engine, tau in fits.taus.items():
        if tau is None:
            yield flag("no_cascade", "no threshold kept a cascade within its tolerance on selection.", engine)
        else:
            yield from _on_edge("cascade threshold", tau, TAUS, engine)


def _on_edge(
    name: str, value: float, grid: Sequence[float], engine: str, question: str = ""
) -> Iterator[Flag]:
    if value in (grid[0], grid[-1]):
        message = f"the {name} {value:g} is on the edge of its grid, {grid[0]:g} to {grid[-1]:g}."
        yield flag("grid_edge", message, engine, question)
