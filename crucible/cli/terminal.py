"""Documents as text for people. `status` loads this, so it needs no library."""

import json
from textwrap import fill
from typing import Any

from artifacts.console import DASH, figure, printable, table
from artifacts.page.figures import clipped, counted, percent, points
from crucible.reporting.answer import QUESTIONS, answer
from crucible.reporting.heads import Document, shown
from crucible.reporting.summary import notable
from crucible.reporting.words import FINISH, finish_command, interval, phase, used, why

SHOWN_ATTEMPTS = 12
SHOWN_MISSING = 5
WIDTH = 100


def attempt_line(attempt: Document) -> str:
    """An attempt, a score or a seal."""
    attempt = shown(attempt)
    parts = [attempt.get("decision") or attempt.get("verdict") or "under way"]
    if attempt["improvement"] is not None:
        parts += [
            f"{attempt['baseline_mean']:.3f} → {attempt['candidate_mean']:.3f}",
            f"{points(attempt['improvement'])} points ({interval(attempt)})",
            f"on {attempt['pairs']} of {attempt['planned_pairs']} pairs",
        ]
    return "  ".join([*parts, why(attempt)]).rstrip()


def spend_line(spend: Document) -> str:
    faults = f" ({spend['faults']:,} lost to faults)" if spend["faults"] else ""
    tokens, cost = used("tokens", spend), used("cost_usd", spend)
    return f"{spend['episodes']:,} episodes{faults}, tokens {tokens}, cost {cost}"


def show_status(status: Document) -> None:
    """It ends with the answer, which stays on the screen however long the table is."""
    found = answer(status)
    lines = [f"Campaign {status['campaign']}: {phase(status)}"]
    lines += filter(None, [status["stop_detail"], (status["seal"] or {}).get("detail")])
    if status["attempts"]:
        lines += ["", *_attempt_lines(status["attempts"], status["stop_detail"] or "")]
    if command := finish_command(status):
        lines += ["", FINISH, f"  {command}"]
    lines += ["", f"{found['headline']}."]
    for key, question in QUESTIONS.items():
        reply = f"{question:19}{found[key]['short']}. {found[key]['text']}"
        lines.append(fill(reply, WIDTH, subsequent_indent=" " * 19))
    if status["next"]:
        lines.append(f"{'':19}{status['next']}")
    print(printable("\n".join(lines)))


def show_rows(columns: list[str], rows: list[Document], more: bool) -> None:
    """A query's result. Numbers stand to the right."""
    cells = [[_cell(value) for value in row] for row in [columns, *(row.values() for row in rows)]]
    numeric = {at for row in rows for at, value in enumerate(row.values()) if type(value) in (int, float)}
    cells.insert(1, ["-" * max(map(len, column)) for column in zip(*cells, strict=True)])
    print(*table(cells, numeric), sep="\n")
    print(f"({counted(len(rows), 'row')}{'. There are more: --json gives them all' if more else ''})")


def show_score(attempt: Document) -> None:
    lines = [attempt_line(attempt), *attempt["notes"]]
    missing = attempt["missing"][:SHOWN_MISSING]
    lines += map("Missing from the {arm}: task {task}, trial {trial}: {cause}".format_map, missing)
    if more := attempt["missing_episodes"] - len(missing):
        lines.append(f"and {more:,} more")
    print(printable("\n".join(lines)))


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


def _attempt_lines(attempts: list[Document], said: str) -> list[str]:
    listed = notable(attempts, SHOWN_ATTEMPTS)
    header = ["   #", "verdict", "head", "cand.", "gain", "pairs", "episodes", "change"]
    heading, *rows = table([header, *map(_attempt_cells, listed)], right={0, 2, 3, 4, 5, 6})
    lines = [heading]
    for attempt, row in zip(listed, rows, strict=True):
        news = attempt["verdict"] == "INVALID" and (attempt["detail"] or "") not in said
        detail = " ".join(attempt["detail"].split())[-300:] if news else ""
        lines += [row, f"{'':15}{why(attempt)} {detail}".rstrip()] if attempt["reasons"] else [row]
    if left_out := len(attempts) - len(listed):
        lines.append(f"{'':6}and {counted(left_out, 'earlier attempt')}: see `crucible report`")
    return lines


def _attempt_cells(attempt: Document) -> list[str]:
    return [
        str(attempt["number"]),
        attempt["verdict"] or "…",
        percent(attempt["baseline_mean"]),
        percent(attempt["candidate_mean"]),
        points(attempt["improvement"]),
        f"{attempt['pairs']}/{attempt['planned_pairs']}" if attempt["pairs"] else DASH,
        figure(attempt["episodes"]),
        clipped(" ".join(attempt["summary"].split()), 60),
    ]
