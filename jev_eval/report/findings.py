"""What a report opens with: what can be handed over, what cannot, and what was not shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from artifacts.console import figure
from artifacts.page.figures import counted, percent, points
from jev_eval.analysis import Document
from jev_eval.analysis.decision import REASONS
from jev_eval.report.units import Unit
from jev_eval.summary import level

GROUPS = {"supported": "Can be handed over", "not-shown": "Not shown", "not-supported": "Loses too much"}
"""The only names that a report gives the result of a handover."""
HANDOVERS = {
    "accuracy": "{engine} in place of {baseline}",
    "fitted_accuracy": "{engine} with yes from {thresholds}, in place of {baseline}",
    "cascade": "{engine} first, and {baseline} below a confidence of {tau:g}",
    "success": "{engine} in place of {baseline}, end to end",
}
"""The comparisons that can support a handover. All are in points, against a margin."""


@dataclass(frozen=True)
class Finding:
    group: str
    unit: str
    claim: str
    evidence: str
    scripted: bool = False
    """A stand-in took part, so this says nothing about a model."""


@dataclass(frozen=True)
class Opening:
    headline: str
    stand_ins: list[str]
    findings: list[Finding]

    @classmethod
    def of(cls, document: Document, units: list[Unit]) -> Self:
        sound = not document.get("problems")
        findings = [finding for unit in units for finding in _findings(unit, sound)]
        headline = _headline(findings) if sound else "The stored results do not recompute"
        return cls(headline, sorted({name for unit in units for name in unit.stand_ins}), findings)

    def group(self, name: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.group == name]


def _headline(findings: list[Finding]) -> str:
    real = [finding for finding in findings if not finding.scripted]
    if findings and not real:
        return "Every comparison involves a scripted stand-in, so none is evidence for a handover"
    if supported := sum(finding.group == "supported" for finding in real):
        return f"The evidence supports {supported} of {counted(len(real), 'handover')}"
    return "The evidence supports no handover"


def _findings(unit: Unit, sound: bool) -> Iterator[Finding]:
    if len(unit.players) == 1:
        yield Finding(
            "not-shown",
            unit.name,
            next(iter(unit.players)),
            "There is nothing to compare it with.",
            bool(unit.stand_ins),
        )
    yield from (finding for finding, _ in handovers(unit, sound))


def handovers(unit: Unit, sound: bool) -> Iterator[tuple[Finding, Document]]:
    """Each with its comparison. The top of a page and its body both take their words from here."""
    for found in unit.numbers.get("comparisons", ()):
        if found["metric"] in HANDOVERS:
            scripted = unit.scripted(found["engine"], found["baseline"])
            doubt = _doubt(unit, found, sound, scripted)
            group = "not-shown" if doubt else found["decision"]
            evidence = [
                _difference(found, level(unit.numbers)),
                doubt,
                *(_savings(unit, found) if group == "supported" else ()),
                *_warnings(unit, found["engine"]),
            ]
            claim = HANDOVERS[found["metric"]].format_map(found | {"thresholds": _yes_from(unit, found)})
            yield Finding(group, unit.name, claim, " ".join(filter(None, evidence)), scripted), found


def _yes_from(unit: Unit, found: Document) -> str:
    return ", ".join(
        f"{part['threshold']:g}" + (f" on {question}" if question else "")
        for question, part in unit.questions(found["engine"]).items()
        if "threshold" in part
    )


def _doubt(unit: Unit, found: Document, sound: bool, scripted: bool) -> str | None:
    if not sound:
        return "The stored results do not recompute."
    if found["reason"]:
        reason = REASONS[found["reason"]]
        return f"{reason[0].upper()}{reason[1:]}."
    causes = {
        "these settings were chosen after the results were seen": unit.post_hoc,
        "only the selection split has run": unit.numbers.get("split") == "selection",
        "a scripted stand-in took part": scripted,
    }
    side = "within" if found["decision"] == "supported" else "beyond"
    held = " and ".join(cause for cause, holds in causes.items() if holds)
    return f"The interval is {side} the margin, but {held}." if held else None


def _difference(found: Document, level: str) -> str:
    if found["difference"] is None:
        return ""
    lower, upper = found["lower"], found["upper"]
    ends = "" if lower is None else f" ({level} interval {points(lower)} to {points(upper)})"
    return f"{points(found['difference'])} points{ends}, where {100 * found['margin']:g} may be lost."


def _savings(unit: Unit, found: Document) -> Iterator[str]:
    if found["metric"] == "cascade":
        yield f"It answers {percent(found['coverage'])} itself."
    else:
        times, costs = zip(*(_use(unit.players[found[side]]) for side in ("engine", "baseline")), strict=True)
        if None not in times:
            yield "Median {:.3g} s against {:.3g} s.".format(*times)
        yield (
            "The saving in money is unknown."
            if None in costs
            else "Cost {} against {}.".format(*map(dollars, costs))
        )


def _warnings(unit: Unit, engine: str) -> Iterator[str]:
    for flag in unit.numbers["flags"]:
        if flag["code"] == "saturated":
            yield "These items are too easy to tell engines apart."
        elif (
            flag["code"] in ("held", "false_completion", "class_lost", "slice_lost")
            and flag["engine"] == engine
        ):
            yield (said := flag["message"].partition(": ")[2])[:1].upper() + said[1:]


def _use(player: Document) -> tuple[float | None, float | None]:
    if "seconds" in player:
        return player["seconds"]["all"]["median"], player["cost_usd"]["all"]["total"]
    return player["median_latency_s"], player["cost_usd"]


def dollars(amount: float | None) -> str:
    return figure(None) if amount is None else f"${amount:,.{4 if 0 < amount < 1 else 2}f}"
