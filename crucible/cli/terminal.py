"""Documents as text for people. `status` loads this, so it needs no library."""

import json
from textwrap import fill
from typing import Any

from artifacts.console import DASH, figure, printable, table
from artifacts.page.figures import clipped, counted, points
from crucible.reporting import edits, overview
from crucible.reporting.answer import QUESTIONS, answer
from crucible.reporting.heads import Document, shown
from crucible.reporting.summary import notable
from crucible.reporting.words import (
    FINISH,
    arm_use,
    cautions,
    change,
    finish_command,
    interval,
    level,
    mean,
    phase,
    plain_means,
    said,
    title_of,
    used,
    why,
)

SHOWN_ATTEMPTS, SHOWN_EDITS = 12, 40
WIDTH = 100


def attempt_line(attempt: Document) -> str:
    """An attempt or a seal."""
    attempt = shown(attempt)
    parts = [attempt.get("decision") or attempt.get("verdict") or "under way"]
    if attempt["improvement"] is not None:
        parts += [
            f"{mean(attempt, 'baseline')} → {mean(attempt, 'candidate')}",
            f"{change(attempt, unit=True)} ({interval(attempt)})",
            f"on {attempt['pairs']} of {attempt['planned_pairs']} pairs",
        ]
    producer = said(attempt) if {"no_change", "producer_failed"}.intersection(attempt["reasons"]) else ""
    return "  ".join(filter(None, [*parts, why(attempt), producer, arm_use(attempt)]))


def spend_line(spend: Document) -> str:
    faults = f" ({spend['faults']:,} lost to faults)" if spend["faults"] else ""
    tokens, cost = used("tokens", spend), used("cost_usd", spend)
    return f"{spend['episodes']:,} episodes{faults}, tokens {tokens}, cost {cost}"


def show_status(status: Document) -> None:
    """It ends with the answer, which stays on the screen however long the table is."""
    found = answer(status)
    lines = [f"Campaign {status['campaign']}: {phase(status)}"]
    lines += filter(None, [status["stop_detail"], (status["seal"] or {}).get("detail")])
    if status["edits"]:
        lines += ["", *_edit_lines(status)]
    if status["attempts"]:
        lines += ["", *_attempt_lines(status["attempts"], status["stop_detail"] or "")]
    for caution in cautions(status):
        lines += ["", fill(caution, WIDTH)]
    if command := finish_command(status):
        lines += ["", FINISH, f"  {command}"]
    lines += ["", f"{found['headline']}."]
    for key, question in QUESTIONS.items():
        reply = f"{question:19}{found[key]['short']}. {found[key]['text']}"
        lines.append(fill(reply, WIDTH, subsequent_indent=" " * 19))
    if status["next"]:
        lines.append(f"{'':19}{status['next']}")
    print(printable("\n".join(lines)))


def show_overview(found: Document) -> None:
    rows = table([[name.lower() for name in overview.HEADER], *map(overview.cells, found["campaigns"])])
    print(printable("\n".join([*rows, "", fill(overview.CAUTION, WIDTH)])))


def show_rows(columns: list[str], rows: list[Document], more: bool) -> None:
    """A query's result. Numbers stand to the right."""
    cells = [[_cell(value) for value in row] for row in [columns, *(row.values() for row in rows)]]
    numeric = {at for row in rows for at, value in enumerate(row.values()) if type(value) in (int, float)}
    cells.insert(1, ["-" * max(map(len, column)) for column in zip(*cells, strict=True)])
    print(*table(cells, numeric), sep="\n")
    print(f"({counted(len(rows), 'row')}{'. There are more: --json gives them all' if more else ''})")


def show_bundle(bundle: Document) -> None:
    print(f"Wrote the bundle of {bundle['head'][:12]} to {bundle['path']}. `crucible verify` rechecks it.")


def show_verification(found: Document) -> None:
    lines = [
        f"{item['stage']} {item['verdict']:8}{points(item['improvement']):>6} points  {item['name']}"
        for item in found.get("attempts", ())
    ]
    lines += [
        f"Published, but not recomputable: {item['name']}: {item['stage']} {item['verdict']}. {item['why']}"
        for item in found.get("not_recomputable", ())
    ]
    lines += [f"Problem: {problem}" for problem in found["problems"]]
    tally = (
        f"{counted(found['verdicts'], 'verdict')} recomputed, {counted(len(found['problems']), 'problem')}"
    )
    lines.append(f"{'OK' if found['ok'] else 'FAILED'}: {tally}.")
    print(printable("\n".join(lines)))


def _cell(value: Any) -> str:
    if value is None or isinstance(value, float):
        return figure(value, ".10g")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return clipped(printable(" ".join(text.split())), 200)


def _edit_lines(status: Document) -> list[str]:
    listed = edits.ranked(status["edits"])[:SHOWN_EDITS]
    header = ["edit", "state", "effect", f"{100 * listed[0]['level']:g}% interval", "episodes", "change"]
    heading, *rows = table([header, *map(_edit_cells, listed)], right={0, 2, 3, 4})
    lines = [heading]
    for edit, row in zip(listed, rows, strict=True):
        cause = f"{edits.why(edit)} {said(edit)}".strip()
        lines += [row, _note(cause)] if edit["state"] == "invalid" else [row]
    more = " `crucible report` shows them all." if status["edits"][SHOWN_EDITS:] else ""
    return [
        *lines,
        fill(f"{edits.tally(status['edits'])}{more} {edits.ESTIMATE} {edits.draft(status)}", WIDTH),
    ]


def _note(text: str) -> str:
    return fill(
        text,
        WIDTH + 15,
        initial_indent=" " * 15,
        subsequent_indent=" " * 15,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _edit_cells(edit: Document) -> list[str]:
    return [
        str(edit["number"]),
        edit["state"],
        points(edit["effect"]),
        DASH if edit["lower"] is None else f"{points(edit['lower'])} to {points(edit['upper'])}",
        f"{edit['episodes']:,}",
        clipped(" ".join(edit["summary"].split()), 54),
    ]


def _attempt_lines(attempts: list[Document], stop_detail: str) -> list[str]:
    listed = notable(attempts, SHOWN_ATTEMPTS)
    header = ["   #", "verdict", "head", "cand.", "gain", "pairs", "episodes", "change"]
    heading, *rows = table([header, *map(_attempt_cells, listed)], right={0, 2, 3, 4, 5, 6})
    lines = [heading]
    for attempt, row in zip(listed, rows, strict=True):
        news = attempt["verdict"] == "INVALID" and (attempt["detail"] or "") not in stop_detail
        detail = said(attempt) if news else ""
        notes = [f"{why(attempt)} {detail}".strip(), plain_means(attempt), arm_use(attempt)]
        lines += [row, *map(_note, filter(None, notes))]
    if left_out := len(attempts) - len(listed):
        lines.append(f"{'':6}and {counted(left_out, 'earlier attempt')}: see `crucible report`")
    return lines


def _attempt_cells(attempt: Document) -> list[str]:
    return [
        str(attempt["number"]),
        attempt["verdict"] or "…",
        level(attempt, "baseline"),
        level(attempt, "candidate"),
        change(attempt),
        f"{attempt['pairs']}/{attempt['planned_pairs']}" if attempt["pairs"] else DASH,
        figure(attempt["episodes"]),
        clipped(" ".join(title_of(attempt).split()), 60),
    ]
