"""A run folder in memory. A call is read the same way when it is new and when it is recomputed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from actor.judges import Judgment
from actor.retry import CallError
from artifacts.chained import Chain
from contracts.base import sha256
from contracts.decisions import Tolerance
from contracts.endings import Ending
from contracts.errors import RecordError
from contracts.usage import Usage
from jev_eval.analysis import Fits
from jev_eval.kinds import FROZEN, Status
from jev_eval.panel.entries import Entry, Froze, Mended, Sent, decode, encode
from jev_eval.panel.items import Item, Split
from jev_eval.panel.plan import PanelPlan, items_file
from jev_eval.panel.requests import PanelRequest, requests
from jev_eval.records import JOURNAL, broken_links, read_frozen


@dataclass(slots=True)
class RequestCell:
    """One request to one engine, over all its tries."""

    request: PanelRequest
    engine: str
    judgment: Judgment | None = None
    sent_at: float | None = None
    faults: list[Ending] = field(default_factory=list)
    usages: list[Usage] = field(default_factory=list)


class PanelRun:
    """The test split's file is opened only once the freeze is in the journal, or if nothing is fitted."""

    def __init__(self, folder: Path, tolerance: Tolerance | None = None) -> None:
        self.folder = folder
        self.plan, self.sha256 = read_frozen(folder, PanelPlan)
        self.first_plan = self.plan
        """As it was frozen, before any engine was mended."""
        self.design = self.plan.design
        tolerance = tolerance or self.design.tolerance
        self.tolerance = tolerance.with_rounding() if self.plan.format > 1 else tolerance
        self.problems: list[str] = []
        self.fits: Fits | None = None
        self.cells: dict[Split, dict[tuple[str, str, str], RequestCell]] = {}
        self._open("selection" if self.plan.splits["selection"].items else "test")
        self.journal = Chain(folder / JOURNAL, self.sha256)
        for entry in self.entries(self.journal):
            self.take(entry)
        self.problems += broken_links(self.journal)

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

    def entries(self, journal: Chain) -> Iterator[Entry]:
        for line in journal.entries():
            try:
                yield decode(line)
            except ValueError:
                self.problems.append(f"{JOURNAL}, line {journal.count}: not an entry")

    def add(self, entry: Entry) -> None:
        self.journal.append(encode(entry))
        self.take(entry)

    def take(self, entry: Entry) -> CallError | None:
        """Count a stored entry. Returns the fault, if it is a call that had one."""
        if isinstance(entry, Froze):
            if self.split == "test":
                self.problems.append(f"{JOURNAL}, line {self.journal.count}: a freeze after the test began")
            else:
                self.fits = entry.fits
                self._open("test")
        if isinstance(entry, Mended):
            if entry.engines.keys() <= self.unanswered():
                self.plan = self.plan.model_copy(update={"engines": self.plan.engines | entry.engines})
            else:
                self.problems.append(
                    f"{JOURNAL}, line {self.journal.count}: an engine changed after it answered"
                )
        if not isinstance(entry, Sent):
            return None
        cell = self.cells[self.split].get((entry.group, entry.variant, entry.engine))
        if cell is None or cell.judgment is not None:
            cause = "was already answered" if cell else f"is not planned in the {self.split} split"
            self.problems.append(f"{JOURNAL}, line {self.journal.count}: a call that {cause}")
            return None
        try:
            cell.judgment, cell.sent_at = self.read(entry, cell.request), entry.at
        except CallError as fault:
            cell.faults.append(fault.ending)
            cell.usages.append(fault.usage)
            return fault
        cell.usages.append(cell.judgment.usage)
        return None

    def read(self, sent: Sent, request: PanelRequest) -> Judgment:
        reader = self.plan.engines[sent.engine].reader
        return sent.read(reader, request.questions(), self.tolerance, self.plan.public)

    def require_sound(self) -> None:
        if self.problems:
            raise RecordError(f"The run in {self.folder} does not hold together. {self.problems[0]}.")

    def _open(self, split: Split) -> None:
        self.cells[split] = {
            (*request.key, engine): RequestCell(request, engine)
            for request in requests(self.design, split, self.items(split))
            for engine in self.plan.engines
        }
