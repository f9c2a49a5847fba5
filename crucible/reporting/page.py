"""The HTML reports. Their size is bounded, however long the campaign."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from artifacts.page.figures import clipped
from artifacts.page.shell import render
from contracts.endings import Ending
from crucible.reporting import curves, edits, overview, words
from crucible.reporting.answer import QUESTIONS, answer
from crucible.reporting.columns import Column, attempt_columns, failures, mixes, present_head, subject, vetoes
from crucible.reporting.grid import CELLS, grid
from crucible.reporting.heads import Document, amended_after, shown, train_score
from crucible.reporting.sources import Source
from crucible.reporting.summary import notable
from crucible.reporting.warehouse import Tables, open_warehouse

ROWS, OPEN_ROWS, DIFFS, COLUMNS = 1000, 30, 500, 40
"""The attempts that get each thing: KEEPs first, then the latest."""
DIFF_LENGTH, ALL_DIFFS_LENGTH = 20_000, 400_000

_ENDINGS = "SELECT ending, count(*) FROM episodes WHERE stage = 'train' GROUP BY ending ORDER BY 2 DESC, 1"


def page(status: Document, source: Source | None = None) -> str:
    """A campaign that has not started has no source."""
    details: Document = {"grid": None}
    if source and source.contract:
        with open_warehouse([source]) as db:
            details = _details(db, source)
    scored = train_score(status, status["seal"]["commit"] if status["seal"] else status["head"])
    return rendered(
        "report.html",
        status=status,
        answer=answer(status),
        questions=QUESTIONS,
        edits=edits,
        train=scored,
        **details,
    )


def overview_page(sources: Sequence[Source]) -> str:
    """Several campaigns, with their heads side by side on every train task."""
    heads = [present_head(source) for source in sources if source.contract]
    columns = [
        replace(head, name=name, note="head", title=f"{name}: {head.title}")
        for head in heads
        for name in [head.source.status["campaign"]]
    ]
    tasks = {task: family for source in sources for task, family in source.tasks.items()}
    with open_warehouse(sources) as db:
        found = grid(db, columns, tasks) if columns else None
    statuses = [source.status for source in sources]
    return rendered("overview.html", statuses=statuses, overview=overview, grid=found)


def rendered(template: str, grid: Document | None, **context: Any) -> str:
    script, episodes = ("grid.js", grid.pop("episodes")) if grid else (None, b"")
    context |= {"grid": grid, "words": words, "today": date.today()}
    return render("crucible.reporting", template, script, episodes, **context)


def _details(db: Tables, source: Source) -> Document:
    status, tasks = source.status, source.tasks
    attempts = list(map(shown, status["attempts"]))
    rows, first = notable(attempts, ROWS), notable(attempts, OPEN_ROWS)
    played = [each for each, stored in zip(attempts, source.state.attempts, strict=True) if stored.measured]
    room = min(COLUMNS, max(2, CELLS // (len(tasks) * source.contract["pack"]["trials"])))
    history = attempt_columns(source, notable(played, room))
    head = subject(source)
    columns = _with_head(head, history)
    if any(edit["episodes"] for edit in status["edits"]) and history and not status.get("bundle"):
        columns.append(mixes(source))
    listed = edits.ranked(status["edits"])[:ROWS]
    of_head = head.episodes(db, "task, reward, failure_code, ending")
    failed = failures(of_head)
    return {
        "contract": source.contract,
        "charts": curves.charts(db, status),
        "gains": curves.gains(attempts) if len(attempts) > OPEN_ROWS else None,
        "tally": Counter(reason for attempt in attempts for reason in words.reasons(attempt)).most_common(8),
        "rows": first,
        "more_rows": [attempt for attempt in rows if attempt not in first],
        "reach": words.reach(*attempts),
        "diffs": dict(diffs(source, _changes(notable(attempts, DIFFS)))),
        "vetoes": {
            column.attempt["number"]: vetoes(db, column)
            for column in attempt_columns(source, rows)
            if column.attempt
        },
        "places": {column.attempt["number"]: at for at, column in enumerate(columns) if column.attempt},
        "listed_edits": listed,
        "edit_reach": edits.reach(listed),
        "edit_diffs": dict(diffs(source, _edit_changes(listed[:DIFFS]))),
        "amended": amended_after(status),
        "subject": head,
        "failures": failed,
        "played": len(of_head),
        "codes": failure_codes(failed),
        "grid": grid(db, columns, tasks) if of_head or history else None,
        "all_columns": len(played) <= room,
        "endings": [(Ending(name), count) for name, count in db.sql(_ENDINGS).fetchall()],
    }


def failure_codes(failed: list[Document]) -> list[tuple[str, int]]:
    """With the episodes that have each, the commonest first."""
    counts = Counter[str]()
    for each in failed:
        counts.update(each["codes"])
    return counts.most_common()


def _with_head(head: Column, history: list[Column]) -> list[Column]:
    """The present head comes first. While that is the start, it is the very head that every candidate met."""
    if head.source.state.generation or len(head.source.contracts) > 1:
        return [head, *history]
    return [head, *(replace(each, against=head) for each in history if each.against)]


def _changes(attempts: list[Document]) -> Iterator[tuple[int, str, str]]:
    """KEEPs first, then the latest."""
    for attempt in sorted(attempts, key=lambda each: (each["verdict"] != "KEEP", -each["number"])):
        if attempt["commit"]:
            yield attempt["number"], attempt["baseline"], attempt["commit"]


def _edit_changes(listed: list[Document]) -> list[tuple[int, str, str]]:
    return [(edit["number"], edit["base"], edit["commit"]) for edit in listed if edit["commit"]]


def diffs(
    source: Source, changes: Iterable[tuple[int, str, str]]
) -> Iterator[tuple[int, tuple[list[str], bool]]]:
    """By number, the lines of a diff and whether they are all there, until the page has its share."""
    left = ALL_DIFFS_LENGTH
    for number, before, after in changes:
        if left > 0 and (whole := source.diff(before, after)):
            lines = clipped(whole, DIFF_LENGTH).removesuffix("\n").split("\n")
            kept = [
                line.removesuffix("\r") for line in lines if not line.startswith(("diff --git ", "index "))
            ]
            left -= sum(len(line) + 20 for line in kept)
            yield number, (kept, len(whole) <= DIFF_LENGTH)
