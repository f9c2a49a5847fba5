"""The published numbers beside ours. Each unit keeps its own denominator; nothing is pooled."""

from collections.abc import Sequence
from typing import Any

from jev_eval.analysis import AnalysisOptions, Document, Fits, ItemJudgment, analyse, curves
from jev_eval.analysis.agreement import disagreements

BASELINE = "llm"
ARMS = {"A": "llm", "B": "jev", "C": "cascade"}


class PacketAudit:
    def __init__(self) -> None:
        self.units: Document = {}
        self.problems: list[str] = []
        self.departures: list[str] = []
        """Differences that follow from a published fault that we do not repeat."""
        self.skipped: list[Document] = []
        self.checked = {"hashes": 0, "numbers": 0}

    def expect(self, name: str, published: Any, ours: Any, departure: str | None = None) -> None:
        self.checked["numbers"] += len(published) if isinstance(published, dict) else 1
        found = disagreements(None if published == "not-measurable" else published, ours, name)
        if departure:
            self.departures += [f"{difference} ({departure})" for difference in found]
        else:
            self.problems += found

    def expect_interval(
        self, name: str, published: Document, ours: Document, departure: str | None = None
    ) -> None:
        for theirs, key in (("estimate", "difference"), ("lower", "lower"), ("upper", "upper")):
            self.expect(f"{name}.{theirs}", published[theirs], ours[key], departure)

    def expect_decided(self, unit: str, published: Document, ours: Document) -> None:
        self.expect_interval(f"{unit}.interval", published["interval"], ours)
        self.expect(f"{unit}.decision", published["decision"], ours["decision"])

    def skip(self, unit: str, reason: str) -> None:
        self.skipped.append({"unit": unit, "reason": reason})

    def unreadable(self, unit: str, reason: str) -> None:
        """It has rows, so its numbers are owed. Left unchecked, they must not pass for agreement."""
        self.skip(unit, reason)
        self.problems.append(f"{unit} could not be recomputed: {reason}")

    def document(self) -> Document:
        return {
            "model_calls": 0,
            "ok": not self.problems,
            "units": self.units,
            "not_recomputable": self.skipped,
            "checked": self.checked,
            "departures": self.departures,
            "problems": self.problems,
        }


def as_published(interval: Document | None = None, margin: float = 0.05) -> AnalysisOptions:
    """The study's own options, with the seed of one of its intervals."""
    return AnalysisOptions(
        baseline=BASELINE, margin=margin, seed=interval["seed"] if interval else 0, method=1
    )


def charted(
    judgments: Sequence[ItemJudgment], options: AnalysisOptions, fits: Fits | None = None
) -> Document:
    """A panel's analysis, with the points that a report draws."""
    return analyse(judgments, options, fits) | {"curves": curves(judgments, options, fits)}


def comparison(document: Document, metric: str, question: str | None = None) -> Document:
    """Jev against the LLM."""
    wanted = ("jev", metric, question)
    found: Document = {(c["engine"], c["metric"], c.get("question")): c for c in document["comparisons"]}[
        wanted
    ]
    return found
