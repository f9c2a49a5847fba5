"""What the supervisor asks of any assay."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

from pydantic import Field, JsonValue

from contracts.base import Frozen
from contracts.contract import Stage
from contracts.errors import UserError
from contracts.evidence import Outcome

if TYPE_CHECKING:
    from actor.chat import ChatModel


class Case(NamedTuple):
    """A task with its content, as an assay needs it."""

    id: str
    family: str
    content: str
    """A hash of what the task asks. Neither its id nor its family goes into it."""
    fields: dict[str, Any]
    """Plain JSON from which the assay can play the task, also on another machine."""
    folder: Path | None = None
    """For a task that is a folder of files. Another machine gets a copy, under another path."""


def apart(cases: list[Case], others: list[Case]) -> list[Case]:
    """The cases that share no id, family or content with the others."""
    taken = {mark for case in others for mark in enumerate(case[:3])}
    return [case for case in cases if taken.isdisjoint(enumerate(case[:3]))]


class Episode(NamedTuple):
    commit: str
    stage: Stage
    case: Case
    trial: int
    seed: int


class Played(NamedTuple):
    outcome: Outcome
    trajectory: JsonValue = None
    """Best as chat messages: a list of objects with `role`, `content` and optional `tool_calls`."""


class Tasks(Frozen):
    """The `[tasks]` table."""

    train: str | int | tuple[str, ...]
    """A file of tasks. For a benchmark: a split name, a count, or a list of ids."""
    sealed: str | int | tuple[str, ...] | None = None
    """The tasks of the one-shot test, in the same forms."""
    practice: str | int | tuple[str, ...] | None = None
    """Tasks that the producer may read, with whole episodes on them, in the same forms."""
    trials: int = Field(default=2, ge=1, le=100)
    """Episodes per task and arm."""


@dataclass(frozen=True)
class Packs:
    train: list[Case]
    sealed: list[Case]
    train_paths: tuple[Path, ...] = ()
    """Where train tasks and their gold answers lie. Hidden from producers."""
    sealed_paths: tuple[Path, ...] = ()
    """Where sealed tasks lie. Hidden from producers and from candidate code."""
    practice: list[Case] = field(default_factory=list)

    def __post_init__(self) -> None:
        for key, cases in ("train", self.train), ("sealed", self.sealed), ("practice", self.practice):
            first: dict[str, int] = {}
            for place, case in enumerate(cases, 1):
                if (earlier := first.setdefault(case.id, place)) != place:
                    raise UserError(f"tasks.{key}: tasks number {earlier} and {place} have one id. Keep one.")


@dataclass(frozen=True)
class Site:
    """Where an assay runs."""

    folder: Path
    """The folder of the campaign file. Paths in that file start here."""
    repository: Path
    """The user's working tree. An assay never writes to it."""
    scratch: Path
    """A private folder that is removed after the run."""
    hidden: tuple[Path, ...]
    """What candidate code must not read: the records and the git directory."""
    surface: tuple[str, ...]
    sandbox: str
    """The mechanism that `actor.sandbox.pick` chose."""
    echo: Callable[[bytes], None] | None = None
    """Takes all that an evaluator prints, when an episode is played by hand."""


class Assay(Protocol):
    def identity(self) -> dict[str, JsonValue]:
        """All that can change a reward, for the contract. No key, and no path of this machine."""

    def packs(self, tasks: Tasks) -> Packs:
        """Resolve the `[tasks]` table. No error message may quote a sealed task."""

    def check(self, checkout: Path) -> None:
        """Raise `UserError` if episodes could not run in this checkout. Spends nothing."""

    def play(self, checkout: Path, episode: Episode) -> Played:
        """Play one episode. Called from many threads. A failure is an `Outcome`, not an exception."""

    def release(self, checkout: Path) -> None:
        """Stop whatever is warm in this checkout: its files are about to change."""

    def close(self) -> None:
        """Stop every process. Calls of `play` that are under way return promptly."""


class AssumedUse(NamedTuple):
    """What one role is taken to use in an episode."""

    model: "ChatModel | None"
    """None for a script, which uses nothing."""
    tokens: tuple[float, float]
    """The least and the most."""


class AssayConfig(Frozen):
    """The `[assay]` table. Each kind adds a `kind` literal and its own keys, and imports nothing heavy."""

    version: ClassVar[int]
    """Raise it with any change to the assay's code that could change a reward. It goes into the contract."""

    def assumed_use(self) -> dict[str, AssumedUse]:
        """By role, for `crucible plan` until a pilot says. Empty where nothing can be assumed."""
        return {}

    def continuing(self, frozen: dict[str, Any]) -> Self:
        """With the defaults that a campaign under way began with. `frozen` is the identity on record."""
        return self

    def import_libraries(self) -> None:
        """Runs before the assay's own module is imported."""
