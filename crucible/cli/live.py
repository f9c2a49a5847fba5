"""A campaign's progress on standard error: a live bar on a terminal, and a line per verdict anywhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from artifacts.console import Advance, progress_display, say
from contracts.spend import Spend
from crucible.campaign.progress import Progress
from crucible.cli.terminal import attempt_line, spend_line
from crucible.reporting import edits
from crucible.reporting.heads import shown
from crucible.reporting.words import scale

_TELLING_PAIRS = 10
_FLAT = {
    0.0: "Every episode that was played scored 0. If you did not expect that, stop and check the grading.",
    1.0: "Every episode of both arms scored 1. Nothing can be kept unless the head fails some tasks.",
}


class CampaignDisplay(Progress):
    def __init__(self, advance: Advance) -> None:
        self._advance, self._flat = advance, dict(_FLAT)
        self._step, self._done, self._spend = "", 0, ""
        self._planned: int | None = None

    def note(self, text: str) -> None:
        say(f"Note: {text}")

    def step(self, text: str, episodes: int | None = None) -> None:
        self._step, self._done, self._planned = text, 0, episodes
        self._advance(text, 0, episodes, self._spend)

    def played(self, spend: Spend) -> None:
        self._done, self._spend = self._done + 1, spend_line(spend.summary())
        self._advance(self._step, self._done, self._planned, self._spend)

    def settled(self, edit: dict[str, Any]) -> None:
        say(f"Edit {edit['number']}: {edits.line(edit)}")

    def decided(self, attempt: dict[str, Any]) -> None:
        say(f"Attempt {attempt['number']}: {attempt_line(attempt)}")
        # Tasks picked to be telling may well be all passed. All failed is worth a look even so.
        mean = attempt["baseline_mean"] and shown(attempt)["baseline_mean"]
        if (
            not scale(attempt)
            and mean in self._flat
            and mean == attempt["candidate_mean"]
            and attempt["pairs"] >= _TELLING_PAIRS
        ):
            self.note(self._flat.pop(mean))


@contextmanager
def live() -> Iterator[Progress]:
    with progress_display(logged=False) as advance:
        yield CampaignDisplay(advance)
