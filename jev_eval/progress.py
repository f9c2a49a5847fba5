"""What a running study tells its caller, and the display of it on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from artifacts.console import Advance, progress_display, say


class StudyProgress:
    """Says nothing. Override what you want to hear of."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def advance(self, step: str, done: int, planned: int, spend: str) -> None:
        """A step has begun, or has stored more of its work."""


class StudyDisplay(StudyProgress):
    def __init__(self, advance: Advance) -> None:
        self._advance = advance

    def note(self, text: str) -> None:
        say(text)

    def advance(self, step: str, done: int, planned: int, spend: str) -> None:
        self._advance(step, done, planned, spend)


@contextmanager
def live() -> Iterator[StudyProgress]:
    with progress_display(logged=True) as advance:
        yield StudyDisplay(advance)
