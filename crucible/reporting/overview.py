"""Several campaigns side by side. `status` loads this, so it needs no library."""

from collections.abc import Sequence
from pathlib import Path

from artifacts.console import DASH
from artifacts.page.markdown import code, table, text
from contracts.errors import UserError
from crucible.campaign.home import Home
from crucible.reporting.answer import answer
from crucible.reporting.heads import Document, train_score
from crucible.reporting.words import change, finding, interval, mean

HEADER = ("Campaign", "Date", "State", "Start", "Head", "Kept", "On train tasks", "Sealed gain", "Cost")
CAUTION = (
    "Each sealed gain is over that campaign's own start, on its own sealed tasks. "
    "Train scores can be compared only where the tasks and the evaluator are the same."
)


def homes(file: Path, names: Sequence[str], every: bool) -> list[Home]:
    """The campaigns that a command means: those named, all of the repository, or else that of the file."""
    if not every:
        return [Home.named(file, name) for name in dict.fromkeys(names)] or [Home.of(file)]
    if names:
        raise UserError("Name campaigns or give --all, not both.")
    if not (found := Home.every(file)):
        raise UserError("No campaign has started in this repository. Run: crucible search")
    return found


def cells(status: Document) -> list[str]:
    seal, scored = status["seal"], train_score(status, status["head"])
    sealed = finding(seal).word if seal else DASH
    if seal and seal["improvement"] is not None:
        sealed += f": {change(seal, unit=True)} ({interval(seal)})"
    return [
        status["campaign"],
        status["date"] or DASH,
        _state(status),
        *(status[key][:7] if status[key] else DASH for key in ("start", "head")),
        f"{sum(each['verdict'] == 'KEEP' for each in status['attempts'])} of {len(status['attempts'])}",
        mean(scored, "baseline") if scored else DASH,
        sealed,
        answer(status)["cost"]["short"],
    ]


def _state(status: Document) -> str:
    if status["running"] or status["seal"]:
        return "running" if status["running"] else str(status["seal"]["decision"])
    return "stopped" if status["stop_reason"] else "interrupted" if status["head"] else "not started"


def summary(statuses: Sequence[Document]) -> str:
    rows = ([code(name), *map(text, rest)] for name, *rest in map(cells, statuses))
    return f"{table(HEADER, rows)}\n\n{CAUTION}"
