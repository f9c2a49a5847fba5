"""The short report in Markdown."""

from artifacts.console import figure
from artifacts.page.figures import percent
from artifacts.page.markdown import code, table, text
from jev_eval.report.findings import GROUPS, Finding, Opening, dollars
from jev_eval.report.units import Unit


def summary(opening: Opening, units: list[Unit]) -> str:
    blocks = [f"### {opening.headline}"]
    if opening.stand_ins:
        blocks.append(f"Scripted stand-ins, not real models: {', '.join(map(code, opening.stand_ins))}.")
    for group, title in GROUPS.items():
        blocks += [f"**{title}**", "\n".join(map(_item, opening.group(group))) or "Nothing."]
    rows = [
        [
            code(unit.name),
            code(name),
            f"{engine['correct']} of {engine['planned']}",
            percent(engine["accuracy"]),
            figure(engine["median_latency_s"], ".3g"),
            text(dollars(engine["cost_usd"])),
        ]
        for unit in units
        if "arms" not in unit.numbers
        for name, engine in unit.players.items()
    ]
    if rows:
        blocks.append(table(["Study", "Engine", "Correct", "Accuracy", "Median seconds", "Cost"], rows))
    return "\n\n".join(blocks)


def _item(finding: Finding) -> str:
    return f"- {code(finding.unit)}: {text(finding.claim)}. {text(finding.evidence)}"
