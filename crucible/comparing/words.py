"""The attempt object of `compare` and `score` for people: as text, and as Markdown. It needs no library."""

from collections.abc import Callable, Iterator
from textwrap import fill
from typing import Any

from artifacts.console import printable, table
from artifacts.page import markdown
from artifacts.page.figures import clipped, counted
from contracts.reasons import explain
from crucible.reporting.words import amount, gain, interval, scale, score

Document = dict[str, Any]

SHOWN_TASKS = 10
SHOWN_MISSING = 5
WIDTH = 100
_ANSWERS = {"better": "Better", "worse": "Worse", "cannot_tell": "Cannot tell", None: "No answer"}
RESOURCES = {"tokens": "tokens", "cost_usd": "cost", "seconds": "time"}
_IN_HEADLINE = ("worse", "not_shown", "margin_not_shown", "saving_not_shown", "unreachable")


def text(attempt: Document) -> str:
    lines = [fill(f"{attempt['verdict']}  {headline(attempt)}", WIDTH)]
    if attempt["arms"]:
        lines += ["", *table(arm_table(attempt), right=range(1, 6)), ""]
    lines += [fill(sentence, WIDTH) for sentence in sentences(attempt)]
    for label, tasks in _changes(attempt, str):
        short = f"{label}: {', '.join(tasks)}"
        lines += [short] if len(short) <= WIDTH else [f"{label}:", *(f"  {task}" for task in tasks)]
    return printable("\n".join([*lines, *_missing(attempt)]))


def summary(attempt: Document) -> str:
    parts = [f"### {attempt['verdict']}: {markdown.text(headline(attempt))}"]
    if attempt["arms"]:
        header, *rows = ([markdown.text(cell) for cell in row] for row in arm_table(attempt))
        parts.append(markdown.table(header, rows))
    parts += map(markdown.text, [*sentences(attempt), *_missing(attempt), *attempt["notes"]])
    for label, tasks in _changes(attempt, markdown.code):
        parts += [f"**{label}**", "\n".join(f"- {task}" for task in tasks)]
    return "\n\n".join(parts) + "\n"


def headline(attempt: Document) -> str:
    goal, answer = attempt["goal"] or {}, attempt["answer"]
    if answer is None:
        return f"{_ANSWERS[answer]}."
    margin = goal.get("margin") and f"the margin of {gain(attempt, goal['margin'], unit=True).lstrip('+')}"
    said = _ANSWERS.get(answer) or f"No worse than {margin}"
    if answer == "cannot_tell" and margin:
        said += f" whether it is within {margin}"
    if answer == "worse" and "worse" not in attempt["reasons"]:
        said += ", by a veto"
    found = gain(attempt, attempt["improvement"], unit=True) + (" by family" if _weighed(attempt) else "")
    found += " at worst" if attempt["lost"] else ""
    return " ".join([f"{said}: {found} ({interval(attempt)}).", *_use(attempt)])


def arm_table(attempt: Document) -> list[list[str]]:
    """A header and a row for each arm. Use is by episode, and a dash where any episode did not report it."""
    means = ["mean by family", "plain mean"] if _weighed(attempt) else ["mean"]
    rows = [["", *means, "tokens/episode", "cost/episode", "time/episode"]]
    for arm, figures in attempt["arms"].items():
        scores = (
            score(attempt, mean) for mean in [attempt[f"{arm}_mean"], figures["plain_mean"]][: len(means)]
        )
        rows.append([arm, *scores, *(amount(unit, figures[unit]) for unit in RESOURCES)])
    return rows


def sentences(attempt: Document) -> Iterator[str]:
    reasons = [code for code in attempt["reasons"] if code.partition(":")[0] not in _IN_HEADLINE]
    yield from (explain(code).replace("the head", "the baseline") for code in reasons)
    if lost := attempt["lost"]:
        least, most = lost["improvement"]
        yield (
            f"Episodes lost: {lost['baseline']:,} by the baseline, {lost['candidate']:,} by the candidate. "
            f"Whatever they would have shown, the measured gain lies from {gain(attempt, least)} to "
            f"{gain(attempt, most, unit=True)}."
        ) + (" The means are the worst case for the candidate." if attempt["arms"] else "")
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
    if ends := scale(attempt):
        worst, best = ends
        yield f"Scores run from {worst:g}, the worst, to {best:g}, the best. A gain is for the better."
    if attempt["more_tasks"]:
        about = round(float(f"{attempt['more_tasks']:.2g}"))
        yield f"If the difference holds, about {counted(about, 'more task')} would settle it."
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
        name, saving = RESOURCES[wanted], attempt["saving"]
        if f"saving_not_shown:{wanted}" in attempt["reasons"]:
            yield f"No saving in {name} is shown{'' if saving is None else f' ({-saving:+z.0%})'}."
        elif saving is not None:
            yield f"It saves {saving:.0%} of the {name}."
    before, after = attempt["arms"].values()
    for resource in "tokens", "cost_usd":
        if before[resource] and (times := (after[resource] or 0) / before[resource]) >= 1.5:
            yield f"It takes {times:,.1f} times the {RESOURCES[resource]}."


def _changes(attempt: Document, quote: Callable[[str], str]) -> Iterator[tuple[str, list[str]]]:
    """A label, and the first tasks: with their scores unless they simply flipped, and any text."""

    def line(task: Document) -> str:
        before, after = task["baseline"], task["candidate"]
        shift = "" if {before, after} == {0, 1} else f"({before:.4g} → {after:.4g})"
        name, about = (quote(clipped(" ".join(task.get(key, "").split()), 70)) for key in ("task", "text"))
        return " ".join(filter(None, [name, shift, about]))

    for key in "fixed", "broken":
        if tasks := attempt[key]:
            more = [f"and {len(tasks) - SHOWN_TASKS:,} more in --json"] if tasks[SHOWN_TASKS:] else []
            yield f"{key.capitalize()} ({len(tasks):,})", [*map(line, tasks[:SHOWN_TASKS]), *more]


def _missing(attempt: Document) -> Iterator[str]:
    if attempt["lost"] and "missing" not in attempt:
        tasks = attempt["lost"]["tasks"]
        named = ", ".join(tasks[:SHOWN_MISSING])
        yield f"Lost on {counted(len(tasks), 'task')}: {named}. The same command tries them again."
    missing = attempt.get("missing", [])[:SHOWN_MISSING]
    yield from map("Missing from the {arm}: task {task}, trial {trial}: {cause}".format_map, missing)
    if more := attempt.get("missing_episodes", 0) - len(missing):
        yield f"and {more:,} more"


def _weighed(attempt: Document) -> bool:
    return bool(attempt["families"] < attempt["tasks"])
