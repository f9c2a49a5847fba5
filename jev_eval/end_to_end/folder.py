"""A run folder in memory. A trial is read the same way when it is new and when it is recomputed."""

import json
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from actor.judges import Judgment
from artifacts.chained import Chain
from artifacts.public import file_hash
from assays.harbor.results import read_trial
from contracts.base import Frozen
from contracts.decisions import Questions
from contracts.errors import RecordError
from jev_eval.end_to_end.plan import EndToEndPlan, PlannedTrial, Purpose
from jev_eval.end_to_end.trial import ActorSummary, StudyTrial, decisions
from jev_eval.kinds import Status
from jev_eval.panel.entries import Sent, Started, encode
from jev_eval.records import JOURNAL, broken_links, read_frozen

TRIALS = "trials"
Inside = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Began(Frozen):
    type: Literal["begin"] = "begin"
    name: Inside
    place: PlannedTrial
    at: float


class Ended(Frozen):
    type: Literal["end"] = "end"
    name: str
    files: dict[str, str]
    interrupted: bool = False


type Entry = Started | Began | Sent | Ended
"""A call's `group` is its trial, and its `variant` is its purpose."""


class EndToEndRun:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan, self.sha256 = read_frozen(folder, EndToEndPlan)
        self.design = self.plan.design
        self.problems: list[str] = []
        self.cells: dict[PlannedTrial, list[StudyTrial]] = {place: [] for place in self.plan.schedule()}
        """In the order of dispatch, each with all its tries."""
        self.trials: dict[str, StudyTrial] = {}
        self.journal = Chain(folder / JOURNAL, self.sha256)
        for line in self.journal.entries():
            try:
                self._take(decode(line))
            except ValueError as error:
                cause = error if type(error) is ValueError else "not an entry"
                self.problems.append(f"{JOURNAL}, line {self.journal.count}: {cause}")
        self.problems += broken_links(self.journal)

    @property
    def status(self) -> Status:
        if any(map(self.is_open, self.cells)):
            return "incomplete"
        return "complete" if all(tries[-1].ending.scored for tries in self.cells.values()) else "invalid"

    def is_open(self, place: PlannedTrial) -> bool:
        """Whether the cell is still to be played. A scored trial is final, however it went."""
        tries = self.cells[place]
        faults = sum(not trial.excused and trial.files is not None for trial in tries)
        return not any(trial.ending.scored for trial in tries) and faults <= self.design.replacements

    def folder_of(self, name: str) -> Path:
        return self.folder / TRIALS / name

    def add(self, entry: Entry) -> None:
        self.journal.append(encode(entry))
        self._take(entry)

    def questions(self, sent: Sent) -> Questions:
        return self.plan.asked(self.trials[sent.group].place.task, _purpose(sent))

    def read(self, sent: Sent) -> Judgment:
        reader = self.plan.engines[sent.engine].reader
        return sent.read(reader, self.questions(sent), self.plan.tolerance, self.plan.public)

    def require_sound(self) -> None:
        if self.problems:
            raise RecordError(f"The run in {self.folder} does not hold together. {self.problems[0]}.")

    def _take(self, entry: Entry) -> None:
        if isinstance(entry, Started):
            return
        if isinstance(entry, Began):
            if entry.place not in self.cells or entry.name in self.trials or not self.is_open(entry.place):
                raise ValueError("a trial of a cell that was not planned, or was already decided")
            self.trials[entry.name] = StudyTrial(entry.name, entry.place)
            self.cells[entry.place].append(self.trials[entry.name])
            return
        trial = self.trials.get(entry.group if isinstance(entry, Sent) else entry.name)
        if trial is None or trial.files is not None:
            raise ValueError("it belongs to no trial that was under way")
        if isinstance(entry, Sent):
            trial.calls.append(entry)
        else:
            self._end(trial, entry)

    def _end(self, trial: StudyTrial, entry: Ended) -> None:
        trial.files, trial.interrupted = entry.files, entry.interrupted
        folder, place = self.folder_of(trial.name), f"{TRIALS}/{trial.name}"
        present = files_in(folder)
        for name, expected in entry.files.items():
            if (found := file_hash(present[name]) if name in present else "no file") != expected:
                self.problems.append(f"{place}/{name}: {JOURNAL} has sha256 {expected}, found {found}")
        purposes: tuple[Purpose, ...] = ("judge", "helper") if self.design.swap == "helper" else ("judge",)
        for purpose in purposes:
            calls = [sent for sent in trial.calls if _purpose(sent) == purpose]
            trial.asked[purpose] = decisions(calls, self.plan.route(trial.place.arm, purpose), self.read)
        if not entry.interrupted:
            stored = read_trial(folder, self.design.reward)
            told = (stored.metadata or {}).get("outcome")
            trial.acted = ActorSummary.model_validate(told) if told else None
            trial.ending, trial.detail = stored.outcome.ending, stored.outcome.detail
            trial.reward = stored.outcome.reward
        if disagreement := trial.disagreement():
            self.problems.append(f"{place}: {disagreement}")


def files_in(folder: Path) -> dict[str, Path]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def decode(line: bytes) -> Entry:
    return _adapter().validate_python(json.loads(line))


def _purpose(sent: Sent) -> Purpose:
    return "helper" if sent.variant == "helper" else "judge"


@cache
def _adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Started | Began | Sent | Ended, Field(discriminator="type")])
