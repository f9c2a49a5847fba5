"""The HTML report."""

from collections.abc import Iterator

from artifacts.page.shell import render
from jev_eval.analysis import Document
from jev_eval.analysis.records import total
from jev_eval.end_to_end.notes import NATURAL
from jev_eval.report.charts import charts
from jev_eval.report.confusion import confusions
from jev_eval.report.findings import GROUPS, HANDOVERS, Opening, dollars, handovers
from jev_eval.report.units import Unit
from jev_eval.summary import by_group, level

_TONES = {"supported": "good", "not-supported": "bad", "not-shown": "warn"}


def page(source: str, document: Document, units: list[Unit], opening: Opening) -> str:
    return render(
        "jev_eval.report",
        "report.html",
        source=source,
        document=document,
        opening=opening,
        sections=[(unit, _details(unit, not document.get("problems"))) for unit in units],
        groups=GROUPS,
        tones=_TONES,
        dollars=dollars,
    )


def _details(unit: Unit, sound: bool) -> Document:
    curves, compared = unit.curves(), list(handovers(unit, sound))
    ends = [found[key] for _, found in compared for key in ("lower", "upper", "difference", "margin")]
    engines = unit.numbers.get("engines")
    return {
        "level": level(unit.numbers),
        "handovers": compared,
        "others": [each for each in unit.numbers.get("comparisons", ()) if each["metric"] not in HANDOVERS],
        "reach": max([0.1, *(abs(end) for end in ends if end is not None)]),
        "thresholds": list(_thresholds(unit)),
        "cascade": curves.get("cascade", []),
        "groups": list(by_group(engines)) if engines else [],
        "recoveries": _recoveries(unit.numbers) if "arms" in unit.numbers else {},
        "charts": charts(engines, curves) if engines else [],
        "confusions": confusions(curves.get("confusion", [])),
        "disagreements": curves.get("disagreements", []),
        "disagreement_count": curves.get("disagreement_count"),
    }


def _thresholds(unit: Unit) -> Iterator[tuple[str, str, str]]:
    """The engine, the question, and what was fitted or set in advance for them."""
    taus = (unit.numbers.get("fits") or {}).get("taus", {})
    taus = taus | {
        each["engine"]: each["tau"] for each in unit.numbers.get("comparisons", ()) if "tau" in each
    }
    for engine, tau in taus.items():
        kept = "has no threshold to use" if tau is None else f"keeps its answer from a confidence of {tau:g}"
        yield engine, "", f"{kept} in a cascade"
    for engine in unit.numbers.get("engines", ()):
        for question, part in unit.questions(engine).items():
            if "threshold" in part:
                yield engine, question, f"says yes from a probability of {part['threshold']:g}"
            if "temperature" in part:
                yield engine, question, f"is calibrated at a temperature of {part['temperature']:g}"


def _recoveries(numbers: Document) -> dict[str, Document]:
    """By arm, over the trials with a planted fault. An arm without any is left out."""
    parts = [found for name, found in numbers.get("conditions", {}).items() if name != NATURAL]
    counted: dict[str, list[Document]] = {}
    for part in [numbers] if numbers.get("injected") else parts:
        for name, arm in (part["complete_pairs"] or part)["arms"].items():
            counted.setdefault(name, []).append(arm)
    return {
        name: {key: total([arm[key] for arm in arms]) for key in ("recovered", "planned")}
        for name, arms in counted.items()
    }
