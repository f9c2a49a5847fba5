"""One arm's results, whatever wrote them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from contracts.endings import Ending
from contracts.usage import Usage

MAX_PAIRS = 1_000_000

type TrialLabel = int | str
"""A trial's label in its file: a number, or any text."""


class EpisodeResult(NamedTuple):
    reward: float | None
    """None where the episode was not scored."""
    ending: Ending = Ending.COMPLETED
    cause: str = ""
    """Why there is no reward."""
    usage: dict[str, Usage] | None = None
    """By role. With `seconds`, it serves `crucible plan`, and may be left out for any other reader."""
    seconds: float | None = None


@dataclass
class Results:
    path: Path
    episodes: dict[str, dict[TrialLabel, EpisodeResult]] = field(default_factory=dict)
    """By task and trial. A task that was planned and never run is here too."""
    planned_trials: int = 0
    """Trials 0 to this count were planned for each task. 0 if the file does not say."""
    families: dict[str, str] = field(default_factory=dict)
    """By task, where the file says."""
    contents: dict[str, str] = field(default_factory=dict)
    """By task, a hash of what it asks and how it is graded, where the file says."""
    domain: str | None = None
    conditions: dict[str, str] = field(default_factory=dict)
    """What both arms should share besides their tasks, such as the user simulator's model."""
