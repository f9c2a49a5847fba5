"""The plan on one screen."""

import textwrap
from collections.abc import Callable
from typing import Any

from artifacts.console import DASH, figure, printable, table
from crucible.planning.sizing import MAX_TRIALS

Document = dict[str, Any]

WIDTH = 100


def show_plan(plan: Document) -> None:
    stages = {name: plan[name] for name in ("train", "seal") if plan[name]}
    packs = "; ".join(
        f"{name} {stage['tasks']:,} tasks in {stage['families']:,} families" for name, stage in stages.items()
    )
    lines = _wrapped("Plan", f"{plan['campaign']}: {packs}; {plan['train']['trials']} trial(s).")
    lines += ["", *_rates(plan), ""]
    for name, stage in stages.items():
        lines += _wrapped(name.title(), _reach(plan, stage))
    lines += ["", *_costs(plan, stages), ""]
    if pilot := plan["pilot"]:
        noise = plan["noise"]
        lines += _wrapped(
            "Pilot",
            f"{pilot['source']}: {pilot['episodes']:,} episodes of {pilot['tasks']:,} tasks, "
            f"mean about {noise['mean']:.2f}.",
        )
    lines += _wrapped("Assumed", "; ".join(plan["assumptions"]) + ".")
    for label, texts in ("Note", plan["notes"]), ("Problem", plan["problems"]):
        lines += [line for text in texts for line in _wrapped(label, text)]
    print(printable("\n".join(lines)))


def _wrapped(label: str, text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=f"{label:9}", subsequent_indent=" " * 9)


def _rates(plan: Document) -> list[str]:
    def chance(row: Document, prefix: str = "") -> str:
        rate, error = row.get(f"{prefix}rate"), row.get(f"{prefix}error")
        return DASH if rate is None else f"{rate:.1%} ±{100 * (error or 0):.1f}"

    train, seal = (
        {row["gain"]: row for row in (plan[n] or {}).get("effects", ())} for n in ("train", "seal")
    )
    rows = [["true gain", "KEEP", "on full pack", "pairs played", "ELIGIBLE"]]
    for gain in sorted(train | seal):
        row = train.get(gain, {})
        rows.append(
            [
                f"{100 * gain:+g} pts",
                chance(row),
                chance(row, "full_pack_"),
                figure(row.get("pairs"), ",.0f"),
                chance(seal.get(gain, {})),
                f"false KEEPs; alpha is {100 * plan['alpha']:g}%"
                if gain == -round(plan["margin"] or 0, 9)
                else "",
            ]
        )
    return [*table(rows, right=range(5)), "± is one standard error of the simulation, a 68% interval."]


def _reach(plan: Document, stage: Document) -> str:
    smallest, needed, gain = stage["smallest_gain"], stage["needed"], f"+{100 * plan['gain']:g} points"
    shows = f"gains from {100 * smallest:g} points" if smallest else "no gain"
    opening = f"Detects {shows} with {plan['power']:.0%} power."
    if plan["margin"]:
        tie = next(row for row in stage["effects"] if row["gain"] == 0)["full_pack_rate"]
        opening = f"An equally good candidate meets the margin {tie:.0%} of the time."
        gain = f"{plan['power']:.0%} power"
    elif plan["gain"] > 1 - stage["head_mean"]:
        return f"{opening} A mean of {stage['head_mean']:.2f} leaves no room for {gain}."
    tasks = needed["tasks"] and f"about {needed['tasks']:,} tasks in {needed['families']:,} families"
    if needed["trials"] and needed["trials"] <= stage["trials"]:
        return f"{opening} That is enough for {gain}."
    if needed["trials"]:
        return f"{opening} {gain} needs {needed['trials']} trials{f', or {tasks}' if tasks else ''}."
    if tasks:
        return f"{opening} {gain} needs {tasks}: more trials can never do it (the limit is {MAX_TRIALS})."
    return f"{opening} No number of tasks or trials is enough for {gain}: see the floors in [rule]."


def _costs(plan: Document, stages: dict[str, Document]) -> list[str]:
    def line(label: str, episodes: str, time: str, use: Document) -> None:
        tokens, cost = _span(use["tokens"], _count), _span(use["cost_usd"], "${:,.2f}".format)
        rows.append([label, episodes, time, tokens, cost])

    rows = [["", "episodes", f"time, {plan['jobs']} at once", "tokens", "cost"]]
    for name, stage in stages.items():
        cost, seconds = stage["cost"], stage["cost"]["seconds"]
        label = f"Search, {_span(stage['attempts'], str)} attempts" if name == "train" else "Seal"
        line(label, _span(cost["episodes"], "{:,}".format), _span(cost["wall_seconds"], _time), cost)
        roles = cost["roles"]
        if len(roles) > 1:
            # The roles of an episode take turns within its time.
            shared = [role for role in roles if role != "producer"]
            times = dict.fromkeys(shared[1:], "(shared)") | {shared[0]: _span(seconds["episodes"], _time)}
            for role, use in roles.items():
                line(f"  {role[:20]}", "", times.get(role) or _span(seconds[role], _time), use)
    return table(rows, right=range(1, 5))


def _span(bounds: Any, show: Callable[[Any], str]) -> str:
    return "unknown" if bounds is None else " to ".join(dict.fromkeys(map(show, bounds)))


def _count(value: float) -> str:
    return _in_units(value, {"B": 1e9, "M": 1e6, "k": 1e3, "": 1})


def _time(seconds: float) -> str:
    return _in_units(seconds, {" d": 86_400, " h": 3600, " min": 60, " s": 1})


def _in_units(value: float, units: dict[str, float]) -> str:
    name = next((name for name, size in units.items() if value >= size), list(units)[-1])
    return f"{float(f'{value / units[name]:.2g}'):g}{name}"
