"""A panel's run folder in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from actor.judges import Judgment
from contracts.base import Frozen, sha256
from contracts.decisions import Tolerance
from contracts.errors import RecordError
from jev_eval.analysis import Fits
from jev_eval.execution.engines import FrozenEngine
from jev_eval.execution.folder import RunFolder
from jev_eval.execution.journal import EngineReply, Sent, Started
from jev_eval.kinds import FROZEN, Status
from jev_eval.panel.items import Item, Split
from jev_eval.panel.plan import PanelPlan, items_file
from jev_eval.panel.requests import PanelRequest, requests


class Froze(Frozen):
    type: Literal["freeze"] = "freeze"
    fits: Fits


class Mended(Frozen):
    """New settings for engines that have not answered yet, and on which nothing rests."""

    type: Literal["mend"] = "mend"
    engines: dict[str, FrozenEngine]


type Entry = Started | Froze | Mended | Sent
_ENTRY = TypeAdapter[Entry](Annotated[Started | Froze | Mended | Sent, Field(discriminator="type")])


@dataclass(slots=True, eq=False)
class RequestCell:
    """One request to one engine, over all its tries."""

    request: PanelRequest
    engine: str
    tries: list[EngineReply] = field(default_factory=list)

    @property
    def judgment(self) -> Judgment | None:
        return self.tries[-1].judgment if self.tries else None

    @property
    def faults(self) -> int:
        return len(self.tries) - (self.judgment is not None)


class PanelRun(RunFolder[PanelPlan, Entry]):
    """The test split's file is opened only once the freeze is in the journal, or if nothing is fitted."""

    def __init__(self, folder: Path, tolerance: Tolerance | None = None) -> None:
        super().__init__(folder, PanelPlan, _ENTRY)
        self.first_plan = self.plan
        """As it was frozen, before any engine was mended."""
        self.design = self.plan.design
        tolerance = tolerance or self.design.tolerance
        self.tolerance = tolerance.with_rounding() if self.plan.format > 1 else tolerance
        self.fits: Fits | None = None
        self.cells: dict[Split, dict[tuple[str, str, str], RequestCell]] = {}
        self._open("selection" if self.plan.splits["selection"].items else "test")
        self.replay()

    @property
    def split(self) -> Split:
        """The split that is being run."""
        return "test" if "test" in self.cells else "selection"

    @property
    def status(self) -> Status:
        if self.missing():
            return "incomplete"
        return "complete" if self.split == "test" else "awaiting_freeze"

    def missing(self) -> list[RequestCell]:
        return [cell for cell in self.cells[self.split].values() if cell.judgment is None]

    def unanswered(self) -> set[str]:
        """The engines without a single response."""
        return self.plan.engines.keys() - {cell.engine for cell in self.every_cell() if cell.judgment}

    def every_cell(self) -> Iterator[RequestCell]:
        return (cell for cells in self.cells.values() for cell in cells.values())

    def items(self, split: Split) -> list[Item]:
        name, expected = items_file(split), self.plan.splits[split].sha256
        if not (self.folder / name).is_file():
            raise RecordError(f"{self.folder / name} is missing.")
        data = (self.folder / name).read_bytes()
        differs = f"{name}: {FROZEN} has sha256 {expected}, found {sha256(data)}"
        if sha256(data) != expected and differs not in self.problems:
            self.problems.append(differs)
        try:
            return [Item.model_validate_json(line) for line in data.splitlines()]
        except ValidationError:
            raise RecordError(differs) from None

    def replies(self) -> Iterator[EngineReply]:
        return (reply for cell in self.every_cell() for reply in cell.tries)

    def take(self, entry: Entry) -> None:
        if isinstance(entry, Froze):
            if self.split == "test":
                raise ValueError("a freeze after the test began")
            self.fits = entry.fits
            self._open("test")
        elif isinstance(entry, Mended):
            if not entry.engines.keys() <= self.unanswered():
                raise ValueError("an engine changed after it answered")
            self.plan = self.plan.model_copy(update={"engines": self.plan.engines | entry.engines})
        elif isinstance(entry, Sent):
            cell = self.cells[self.split].get((entry.group, entry.variant, entry.engine))
            if cell is None or cell.judgment is not None:
                cause = "was already answered" if cell else f"is not planned in the {self.split} split"
                raise ValueError(f"a call that {cause}")
            cell.tries.append(self.read(entry, cell.request))

    def read(self, sent: Sent, request: PanelRequest) -> EngineReply:
        reader = self.plan.engines[sent.engine].reader
        return sent.read(reader, request.questions(), self.tolerance, self.plan.public)

    def _open(self, split: Split) -> None:
        self.cells[split] = {
            (*request.key, engine): RequestCell(request, engine)
            for request in requests(self.design, split, self.items(split))
            for engine in self.plan.engines
        }
