"""The HTML report."""

from artifacts.page.shell import render
from jev_eval.analysis import Document
from jev_eval.analysis.decision import REASONS
from jev_eval.report.charts import charts
from jev_eval.report.confusion import confusions
from jev_eval.report.findings import GROUPS, HANDOVERS, Opening, dollars
from jev_eval.report.units import Unit
from jev_eval.summary import level

_TONES = {
    "supported": "good",
    "not-supported": "bad",
    "mixed": "warn",
    "not-shown": "warn",
    "invalidated": "plain",
}


def page(source: str, document: Document, units: list[Unit], opening: Opening) -> str:
    return render(
        "jev_eval.report",
        "report.html",
        source=source,
        document=document,
        opening=opening,
        sections=[(unit, _details(unit)) for unit in units],
        groups=GROUPS,
        tones=_TONES,
        reasons=REASONS,
        claims=HANDOVERS,
        dollars=dollars,
    )


def _details(unit: Unit) -> Document:
    curves, compared = unit.curves(), unit.numbers.get("comparisons", [])
    handovers = [found for found in compared if found["metric"] in HANDOVERS]
    ends = [found[key] for found in handovers for key in ("lower", "upper", "difference", "margin")]
    return {
        "level": level(unit.numbers),
        "handovers": handovers,
        "others": [found for found in compared if found["metric"] not in HANDOVERS],
        "reach": max([0.1, *(abs(end) for end in ends if end is not None)]),
        "charts": [] if "arms" in unit.numbers else charts(unit.players, curves),
        "confusions": confusions(curves.get("confusion", [])),
        "disagreements": curves.get("disagreements", []),
        "disagreement_count": curves.get("disagreement_count"),
    }
