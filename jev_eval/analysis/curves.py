"""The points behind a report's charts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from jev_eval.analysis.fits import TAUS, Fits
from jev_eval.analysis.metrics import BINS, bins
from jev_eval.analysis.panel import Answers, CascadeOutcomes, Outcomes, Panel
from jev_eval.analysis.records import AnalysisOptions, Document, ItemJudgment, known

MAX_POINTS = 200
MAX_DISAGREEMENTS = 10_000


def curves(judgments: Sequence[ItemJudgment], options: AnalysisOptions, fits: Fits | None = None) -> Document:
    """Each chart is a flat list of rows. An engine with a fault has a confusion table and no curve."""
    panel, fits = Panel(judgments, options.baseline), fits or Fits()
    baseline = panel.baseline
    charts: Document = {"reliability": [], "risk_coverage": [], "confusion": [], "cascade": []}
    for engine, questions in panel.answers.items():
        for question, answers in questions.items():
            rows = {"confusion": _confusion(answers)}
            if answers.complete and answers.rated.any():
                rows |= {"reliability": _reliability(answers, False), "risk_coverage": _risk(answers)}
                if temperature := fits.temperatures.get(engine, {}).get(question):
                    rows["reliability"] += _reliability(answers.at_temperature(temperature), True)
            for chart, found in rows.items():
                charts[chart] += [{"engine": engine, "question": question} | row for row in found]
        if engine != baseline and panel.joint[engine].rated.any():
            swept = _cascade(panel.joint[engine], panel.joint[baseline], fits.taus.get(engine))
            charts["cascade"] += [{"engine": engine, "baseline": baseline} | row for row in swept]
    return charts | _disagreements(panel)


def _reliability(answers: Answers, calibrated: bool) -> list[Document]:
    confidence, correct = answers.confidence[answers.rated], answers.correct[answers.rated]
    bin_of = bins(confidence)
    return [
        {
            "calibrated": calibrated,
            "lower": number / BINS,
            "upper": (number + 1) / BINS,
            "items": int((inside := bin_of == number).sum()),
            "confidence": float(confidence[inside].mean()),
            "accuracy": float(correct[inside].mean()),
        }
        for number in np.unique(bin_of).tolist()
    ]


def _risk(answers: Answers) -> list[Document]:
    """One point for each threshold, as tied answers are kept or dropped together."""
    negated, level = np.unique(-answers.confidence[answers.rated], return_inverse=True)
    kept, errors = np.bincount(level).cumsum(), np.bincount(level, ~answers.correct[answers.rated]).cumsum()
    shown = np.unique(np.linspace(0, len(kept) - 1, MAX_POINTS).round().astype(int))
    return [
        {
            "threshold": float(-negated[at]),
            "coverage": float(kept[at] / len(answers.correct)),
            "risk": float(errors[at] / kept[at]),
        }
        for at in shown
    ]


def _cascade(first: Outcomes, fallback: Outcomes, frozen: float | None) -> list[Document]:
    """Only the frozen threshold was chosen in advance. The others are post hoc."""
    return [
        {
            "tau": tau,
            "post_hoc": tau != frozen,
            "coverage": cascade.coverage,
            "accuracy": cascade.accuracy,
            "loss": float(np.average(fallback.correct, weights=fallback.weight)) - cascade.accuracy,
        }
        for tau in sorted({*TAUS, *([] if frozen is None else [frozen])})
        if (cascade := CascadeOutcomes(first, fallback, tau)).complete
    ]


def _confusion(answers: Answers) -> list[Document]:
    status = np.select([answers.admitted, answers.fault], ["admitted", "fault"], "refused").tolist()
    cells = Counter(zip(answers.gold, status, answers.answer, strict=True))
    return [
        {"gold": gold, "status": ending, "answer": answer, "items": items}
        for (gold, ending, answer), items in sorted(cells.items())
    ]


def _disagreements(panel: Panel) -> Document:
    """The surest come first, as a cascade would keep those."""
    found: list[Document] = []
    for question in panel.questions:
        sides = {engine: questions[question] for engine, questions in panel.answers.items()}
        any_side = sides[panel.engines[0]]
        for at, position in enumerate(any_side.position.tolist()):
            said = {engine: answers.answer[at] for engine, answers in sides.items() if not answers.fault[at]}
            if len(set(said.values())) > 1:
                item = panel.items[position]
                sure = {engine: known(sides[engine].confidence[at]) for engine in said}
                row = {"item": item, "question": question, "gold": any_side.gold[at]}
                found.append(row | {"answers": said, "confidence": sure})
    cheap = [engine for engine in panel.engines if engine != panel.baseline]
    found.sort(key=lambda row: -max(row["confidence"].get(engine) or 0 for engine in cheap))
    return {"disagreements": found[:MAX_DISAGREEMENTS], "disagreement_count": len(found)}
