"""Documents as text for people. `status` loads this, so it needs no library."""

import json
from textwrap import fill
from typing import Any

from artifacts.console import DASH, figure, printable
from artifacts.page.figures import clipped, counted, points
from contracts.reasons import explain
from crucible.reporting.answer import QUESTIONS, answer
from crucible.reporting.heads import Document, stopped_early
from crucible.reporting.summary import notable
from crucible.reporting.words import bounds, phase, used, why

SHOWN_ATTEMPTS = 12
SHOWN_MISSING = 5
WIDTH = 100


def attempt_line(attempt: Document) -> str:
    """An attempt, a score or a seal."""
    parts = [attempt.get("decision") or attempt.get("verdict") or "under way"]
    if attempt["improvement"] is not None:
        parts += [
            f"{attempt['baseline_mean']:.3f} → {attempt['candidate_mean']:.3f}",
            f"{points(attempt['improvement'])} points ({bounds(attempt)})",
            f"on {attempt['pairs']} of {attempt['planned_pairs']} pairs",
        ]
    return "  ".join([*parts, *map(explain, attempt["reasons"][:1])])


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
        lines += ["", *_table(status["attempts"], status["stop_detail"] or "")]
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
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [
        any(type(value) in (int, float) for value in column)
        for column in zip(columns, *(row.values() for row in rows), strict=True)
    ]
    cells.insert(1, ["-" * width for width in widths])
    for line in cells:
        padded = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, numeric, strict=True)
        )
        print("  ".join(padded).rstrip())
    print(f"({counted(len(rows), 'row')}{'. There are more: --json gives them all' if more else ''})")


def show_score(attempt: Document) -> None:
    lines = [attempt_line(attempt), *map(explain, attempt["reasons"][1:]), *attempt["notes"]]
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


def _table(attempts: list[Document], said: str) -> list[str]:
    """An attempt that stopped early shows no means: they are not those of the pack."""
    shown = notable(attempts, SHOWN_ATTEMPTS)
    lines = [
        f"{'#':>4}  {'verdict':8}{'head':>6}{'cand.':>7}{'gain':>8}{'pairs':>12}{'episodes':>10}  change"
    ]
    for attempt in shown:
        head, candidate = (
            DASH if stopped_early(attempt) else figure(attempt[arm], ".1%")
            for arm in ("baseline_mean", "candidate_mean")
        )
        pairs = DASH if attempt["improvement"] is None else f"{attempt['pairs']}/{attempt['planned_pairs']}"
        lines.append(
            f"{attempt['number']:>4}  {attempt['verdict'] or '…':8}{head:>6}{candidate:>7}"
            f"{points(attempt['improvement']):>8}{pairs:>12}{figure(attempt['episodes']):>10}"
            f"  {clipped(' '.join(attempt['summary'].split()), 60)}"
        )
        news = attempt["verdict"] == "INVALID" and (attempt["detail"] or "") not in said
        detail = " ".join(attempt["detail"].split())[-300:] if news else ""
        lines += [f"{'':14}{why(attempt)} {detail}".rstrip()] if attempt["reasons"] else []
    if len(shown) < len(attempts):
        lines.append(
            f"{'':6}and {counted(len(attempts) - len(shown), 'earlier attempt')}: see `crucible report`"
        )
    return lines
