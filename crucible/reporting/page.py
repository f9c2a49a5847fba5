"""The HTML report. Its size is bounded, however long the campaign."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from artifacts.page.figures import clipped
from artifacts.page.shell import render
from artifacts.repository import Repository
from contracts.endings import Ending
from crucible.campaign.home import Home
from crucible.campaign.status import status
from crucible.reporting import curves, words
from crucible.reporting.answer import QUESTIONS, answer
from crucible.reporting.contrasts import contrasts
from crucible.reporting.grid import grid
from crucible.reporting.heads import Document, shown, train_score
from crucible.reporting.summary import notable
from crucible.reporting.warehouse import Warehouse, open_warehouse

ROWS, OPEN_ROWS, DIFFS, COLUMNS, CONTRASTS = 1000, 30, 500, 40, 8
"""The attempts that get each thing: KEEPs first, then the latest."""
DIFF_LENGTH, ALL_DIFFS_LENGTH = 20_000, 400_000

_ENDINGS = "SELECT ending, count(*) FROM episodes WHERE stage = 'train' GROUP BY ending ORDER BY 2 DESC, 1"


def page(home: Home) -> str:
    if not home.started:
        return _render(status(home), {})
    with open_warehouse(home) as warehouse, closing(Repository(home.root)) as repository:
        return _render(warehouse.status, _details(warehouse, repository))


def _render(found: Document, details: Document) -> str:
    return render(
        "crucible.reporting",
        "report.html",
        status=found,
        answer=answer(found),
        questions=QUESTIONS,
        train=train_score(found, found["seal"]["commit"] if found["seal"] else found["head"]),
        words=words,
        **details,
    )


def _details(warehouse: Warehouse, repository: Repository) -> Document:
    attempts = list(map(shown, warehouse.status["attempts"]))
    measured = [attempt for attempt in attempts if attempt["improvement"] is not None]
    ends = [abs(attempt[end]) for attempt in measured for end in ("lower", "upper", "improvement")]
    compared = [attempt for attempt in attempts if attempt["pairs"]]
    rows, first = notable(attempts, ROWS), notable(attempts, OPEN_ROWS)
    return {
        "contract": warehouse.contract,
        "charts": curves.charts(warehouse) + ([curves.gains(attempts)] if len(attempts) > OPEN_ROWS else []),
        "tally": Counter(reason for attempt in attempts for reason in words.reasons(attempt)).most_common(8),
        "rows": first,
        "more_rows": [attempt for attempt in rows if attempt not in first],
        "reach": max([0.1, *ends]),
        "diffs": dict(_diffs(repository, notable(attempts, DIFFS))),
        "grid": grid(warehouse, notable(attempts, COLUMNS)),
        "contrasts": [pair for each in notable(compared, CONTRASTS) for pair in contrasts(warehouse, each)],
        "endings": [(Ending(name), count) for name, count in warehouse.db.sql(_ENDINGS).fetchall()],
    }


def _diffs(repository: Repository, attempts: list[Document]) -> Iterator[tuple[int, tuple[list[str], bool]]]:
    """By attempt, the lines of its diff, and whether they are all there. KEEPs get their share first."""
    left = ALL_DIFFS_LENGTH
    for attempt in sorted(attempts, key=lambda each: (each["verdict"] != "KEEP", -each["number"])):
        if attempt["commit"] and left > 0:
            whole = repository.diff(attempt["baseline"], attempt["commit"])
            lines = clipped(whole, DIFF_LENGTH).removesuffix("\n").split("\n")
            kept = [
                line.removesuffix("\r") for line in lines if not line.startswith(("diff --git ", "index "))
            ]
            left -= sum(len(line) + 20 for line in kept)
            yield attempt["number"], (kept, len(whole) <= DIFF_LENGTH)
