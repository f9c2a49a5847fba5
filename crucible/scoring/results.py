"""One arm's results, whatever wrote them, and what all readers share."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from artifacts.inputs import decode, parse_json, read_bytes
from contracts.base import sha256
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.usage import Usage

MAX_PAIRS = 1_000_000
_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*+\{\s*+"')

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
    notes: list[str] = field(default_factory=list)
    """What a reader of the figures should know of how this file was counted."""
    total: int | None = None
    """The number of tasks, where the file lists only some. The others failed."""
    text_may_differ: bool = False
    """A task's text can hold the prompt under test, so other content is noted and not refused."""

    def add(self, task: str, trial: TrialLabel | None, result: EpisodeResult) -> None:
        """With no label, trials are numbered as they come."""
        trials = self.episodes.setdefault(task, {})
        if trials.setdefault(len(trials) if trial is None else trial, result) is not result:
            raise UserError(f"{self.path} has task {task!r:.80} twice. Name a field of unique ids with --id.")


@dataclass(frozen=True)
class Selection:
    """What to read, where a file has several."""

    id: str | None = None
    metric: str | None = None
    column: str | None = None
    """Of promptfoo's table: its number from 1, or the label of its prompt or provider."""
    total: int | None = None
    """The number of tasks behind a file that lists only those that passed."""
    bounds: tuple[float, float] = (0, 1)
    priced: bool = False
    """Whether to read what episodes used, too."""


@dataclass
class Source:
    """A path that readers look at in turn. It is parsed once."""

    path: Path
    wanted: Selection

    @cached_property
    def document(self) -> dict[str, Any]:
        """The JSON object that the file is, or else the one on its first line. Empty for any other file."""
        if self.path.is_dir() or not _OBJECT.match(data := read_bytes(self.path)):
            return {}
        first = data.lstrip().partition(b"\n")[0]
        with suppress(ValueError, RecursionError):
            return dict(json.loads(first))
        return dict(parse_json(decode(data, self.path), self.path))

    def lines(self) -> Iterator[Any]:
        for number, line in enumerate(decode(read_bytes(self.path), self.path).split("\n"), 1):
            if line.strip():
                yield parse_json(line, self.path, number)

    def metric(self, names: Iterable[str], default: str | None = None) -> str:
        """The one that was asked for, or the only one."""
        found, wanted = list(dict.fromkeys(names)), self.wanted.metric
        if (wanted or default) in found:
            return str(wanted or default)
        if len(found) == 1 and not wanted:
            return found[0]
        if not found:
            raise UserError(f"{self.path} holds no score. Use the results of a run that was graded.")
        problem = f"has no score called {wanted!r}" if wanted else "has several scores"
        raise UserError(f"{self.path} {problem}. Choose with --metric: {', '.join(found[:20])}.")

    def task(self, default: Any, *fields: Mapping[str, Any]) -> str:
        """A task's id: the program's own, or the field that was asked for."""
        if not (name := self.wanted.id):
            return str(default)
        if (found := next((each[name] for each in fields if each.get(name) is not None), None)) is None:
            known = ", ".join(dict.fromkeys(key for each in fields for key in each)) or "none"
            raise UserError(
                f"{self.path}: task {default!r:.80} has no {name!r} for --id. It has: {known:.300}."
            )
        return str(found)

    def reward(self, value: Any, task: str) -> float:
        low, high = self.wanted.bounds
        if not isinstance(value, int | float) or not low <= value <= high or math.isinf(value):
            raise UserError(
                f"{self.path}: task {task!r:.80} has the score {json.dumps(value):.40}, which is not a "
                f"number from {low:g} to {high:g}. Choose another with --metric, or give their --range."
            )
        return float(value)


def content_of(*parts: Any) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode())


def used(tokens: int | None, cost_usd: float | None = None) -> dict[str, Usage] | None:
    """These programs write 0 for what they did not count."""
    return {"agent": Usage(tokens=tokens or None, cost_usd=cost_usd or None)} if tokens or cost_usd else None
