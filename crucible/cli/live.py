"""Progress and spend on standard error: a live bar on a terminal, and a line per verdict anywhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from artifacts.console import printable
from contracts.spend import Spend
from crucible.campaign.progress import Progress
from crucible.cli.terminal import attempt_line, spend_line

if TYPE_CHECKING:
    import rich.progress


_TELLING_PAIRS = 10
_FLAT = {
    0.0: "Every episode of both arms scored 0. If you did not expect that, stop and check the grading.",
    1.0: "Every episode of both arms scored 1. Nothing can be kept unless the head fails some tasks.",
}


class Lines(Progress):
    def __init__(self) -> None:
        self._flat = dict(_FLAT)

    def note(self, text: str) -> None:
        print(printable(f"Note: {text}"), file=sys.stderr)

    def decided(self, attempt: dict[str, Any]) -> None:
        print(printable(f"Attempt {attempt['number']}: {attempt_line(attempt)}"), file=sys.stderr)
        mean = attempt["baseline_mean"]
        if mean in self._flat and mean == attempt["candidate_mean"] and attempt["pairs"] >= _TELLING_PAIRS:
            self.note(self._flat.pop(mean))


class Bar(Lines):
    def __init__(self, display: "rich.progress.Progress") -> None:
        super().__init__()
        self._display = display
        self._task = display.add_task("Checking the set-up", total=None, spend="")
        self._spend = ""

    def step(self, text: str, episodes: int | None = None) -> None:
        self._display.remove_task(self._task)
        self._task = self._display.add_task(text, total=episodes, spend=self._spend)

    def played(self, spend: Spend) -> None:
        self._spend = spend_line(spend.summary())
        self._display.update(self._task, advance=1, spend=self._spend)


@contextmanager
def live() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.TextColumn("{task.fields[spend]}", markup=False),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as display:
        yield Bar(display)
