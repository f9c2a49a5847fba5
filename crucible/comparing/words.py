"""The attempt object of `compare` and `score` for people: as text, and as Markdown. It needs no library."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

from artifacts.console import DASH, figure, printable, table
from artifacts.page import markdown
from artifacts.page.figures import clipped, counted, percent, points
from contracts.reasons import explain

Document = dict[str, Any]

SHOWN_TASKS = 10
SHOWN_MISSING = 5
WIDTH = 100
_ANSWERS = {"better": "Better", "worse": "Worse", "cannot_tell": "Cannot tell", None: "No answer"}
_RESOURCES = {"tokens": "tokens", "cost_usd": "cost", "seconds": "time"}
_IN_HEADLINE = ("worse", "not_shown", "margin_not_shown", "saving_not_shown", "unreachable")


def text(attempt: Document) -> str:
    lines = [fill(f"{attempt['verdict']}  {headline(attempt)}", WIDTH)]
    if attempt["arms"]:
        lines += ["", *table(arm_table(attempt), right=range(1, 6)), ""]
    lines += [fill(sentence, WIDTH) for sentence in sentences(attempt)]
    for label, tasks, more in _changes(attempt):
        named = ", ".join(name + shift for name, shift in tasks)
        lines.append(fill(f"{label}: {named}{more}", WIDTH, subsequent_indent="  ", break_on_hyphens=False))
    return printable("\n".join([*lines, *_missing(attempt)]))


def summary(attempt: Document) -> str:
    parts = [f"### {attempt['verdict']}: {markdown.text(headline(attempt))}"]
    if attempt["arms"]:
        header, *rows = ([markdown.text(cell) for cell in row] for row in arm_table(attempt))
        parts.append(markdown.table(header, rows))
    parts += map(markdown.text, [*sentences(attempt), *_missing(attempt), *attempt["notes"]])
    for label, tasks, more in _changes(attempt):
        parts.append(f"**{label}:** {', '.join(markdown.code(name) + shift for name, shift in tasks)}{more}")
    return "\n\n".join(parts) + "\n"


def headline(attempt: Document) -> str:
    goal, answer = attempt["goal"] or {}, attempt["answer"]
    if answer is None:
        return f"{_ANSWERS[answer]}."
    margin = (
        goal.get("margin") and f"the margin of {_gain(attempt, goal['margin']).lstrip('+')}{_unit(attempt)}"
    )
    said = _ANSWERS.get(answer) or f"No worse than {margin}"
    if answer == "cannot_tell" and margin:
        said += f" whether it is within {margin}"
    if answer == "worse" and "worse" not in attempt["reasons"]:
        said += ", by a veto"
    gain, lower, upper = (_gain(attempt, attempt[key]) for key in ("improvement", "lower", "upper"))
    weighed = " by family" if _weighed(attempt) else ""
    interval = f"{100 * attempt['level']:g}% interval {lower} to {upper}"
    return " ".join([f"{said}: {gain}{_unit(attempt)}{weighed} ({interval}).", *_use(attempt)])


def arm_table(attempt: Document) -> list[list[str]]:
    """A header and a row for each arm. Use is by episode, and a dash where any episode did not report it."""
    means = ["mean by family", "plain mean"] if _weighed(attempt) else ["mean"]
    rows = [["", *means, "tokens/episode", "cost/episode", "time/episode"]]
    for arm, figures in attempt["arms"].items():
        cost, seconds = figures["cost_usd"], figures["seconds"]
        scores = [attempt[f"{arm}_mean"], figures["plain_mean"]][: len(means)]
        rows.append(
            [
                arm,
                *(_score(attempt, score) for score in scores),
                figure(figures["tokens"], ",.0f"),
                DASH
                if cost is None
                else f"${cost:,.2f}"
                if cost >= 1
                else f"${cost:.6f}".rstrip("0").rstrip("."),
                DASH if seconds is None else f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s",
            ]
        )
    return rows


def sentences(attempt: Document) -> Iterator[str]:
    reasons = [code for code in attempt["reasons"] if code.partition(":")[0] not in _IN_HEADLINE]
    yield from (explain(code).replace("the head", "the baseline") for code in reasons)
    if attempt["answer"] is None:
        if attempt.get("detail"):
            yield f"Cause: {attempt['detail']}"
            yield "Mend that and run the same command: only missing episodes will be played."
        return
    if _weighed(attempt):
        yield (
            f"The {attempt['tasks']:,} tasks form {attempt['families']:,} families. The test weighs families "
            "equally. The plain mean weighs episodes equally, as a pass rate does."
        )
    if (attempt["goal"] or {}).get("scale"):
        worst, best = attempt["goal"]["scale"]
        yield f"Scores run from {worst:g}, the worst, to {best:g}, the best. A gain is for the better."
    if attempt["more_tasks"]:
        yield f"If the difference holds, about {counted(attempt['more_tasks'], 'more task')} would settle it."
    elif attempt["answer"] == "cannot_tell" and not attempt["improvement"]:
        yield "The arms did equally well, so more tasks like these would not part them."
    if attempt["answer"] == "cannot_tell" and not (attempt["goal"] or {}).get("margin"):
        yield "To show that it is no worse, name a loss that you could accept with --margin."
    if attempt["pairs"] < attempt["planned_pairs"]:
        yield (
            f"It was settled after {attempt['pairs']:,} of {attempt['planned_pairs']:,} pairs. Figures and "
            "tasks are of those, and may overstate the difference. --full plays the rest."
        )
    if "episodes" in attempt:
        reused = max(2 * attempt["pairs"] - attempt["episodes"] + attempt["spend"]["faults"], 0)
        yield f"This run played {counted(attempt['episodes'], 'episode')} and reused {reused:,}."


def _use(attempt: Document) -> Iterator[str]:
    """What was to be lowered, or else any large rise in tokens or cost."""
    if wanted := (attempt["goal"] or {}).get("minimize"):
        name, saving = _RESOURCES[wanted], attempt["saving"]
        if f"saving_not_shown:{wanted}" in attempt["reasons"]:
            yield f"No saving in {name} is shown{'' if saving is None else f' ({-saving:+z.0%})'}."
        elif saving is not None:
            yield f"It saves {saving:.0%} of the {name}."
    if not attempt["arms"]:
        return
    before, after = attempt["arms"].values()
    for resource in "tokens", "cost_usd":
        if before[resource] and (times := (after[resource] or 0) / before[resource]) >= 1.5:
            yield f"It takes {times:,.1f} times the {_RESOURCES[resource]}."


def _changes(attempt: Document) -> Iterator[tuple[str, list[tuple[str, str]], str]]:
    """A label, the first tasks with their scores unless they simply flipped, and a word on the rest."""

    def shift(task: Document) -> str:
        before, after = task["baseline"], task["candidate"]
        return "" if {before, after} == {0, 1} else f" ({before:.3g} → {after:.3g})"

    for key in "fixed", "broken":
        if tasks := attempt[key]:
            named = [
                (clipped(" ".join(task["task"].split()), 60), shift(task)) for task in tasks[:SHOWN_TASKS]
            ]
            more = f", and {len(tasks) - SHOWN_TASKS:,} more in --json" if tasks[SHOWN_TASKS:] else ""
            yield f"{key.capitalize()} ({len(tasks):,})", named, more


def _missing(attempt: Document) -> Iterator[str]:
    missing = attempt.get("missing", [])[:SHOWN_MISSING]
    yield from map("Missing from the {arm}: task {task}, trial {trial}: {cause}".format_map, missing)
    if more := attempt.get("missing_episodes", 0) - len(missing):
        yield f"and {more:,} more"


def _weighed(attempt: Document) -> bool:
    return bool(attempt["families"] < attempt["tasks"])


def _scaled(attempt: Document) -> bool:
    return bool((attempt["goal"] or {}).get("scale"))


def _unit(attempt: Document) -> str:
    return "" if _scaled(attempt) else " points"


def _gain(attempt: Document, value: float) -> str:
    return f"{value:+z,.4g}" if _scaled(attempt) else points(value)


def _score(attempt: Document, value: float | None) -> str:
    return figure(value, ",.5g") if _scaled(attempt) else percent(value)
