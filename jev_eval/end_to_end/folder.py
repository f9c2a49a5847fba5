"""An end-to-end study's run folder in memory."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from actor.redaction import redact, redacted
from artifacts import durable
from artifacts.checkout import remove
from artifacts.public import file_hash
from assays.harbor.results import read_trial
from contracts.base import Frozen
from contracts.decisions import Questions
from contracts.endings import Ending
from contracts.evidence import Outcome
from jev_eval.end_to_end.plan import EndToEndPlan, PlannedTrial, Purpose
from jev_eval.end_to_end.trial import ActorSummary, StudyTrial, decisions
from jev_eval.execution.folder import JOURNAL, RunFolder
from jev_eval.execution.journal import EngineReply, Sent, Started
from jev_eval.kinds import Status

TRIALS, RESULT = "trials", "result.json"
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
_ENTRY = TypeAdapter[Entry](Annotated[Started | Began | Sent | Ended, Field(discriminator="type")])


class EndToEndRun(RunFolder[EndToEndPlan, Entry]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, EndToEndPlan, _ENTRY)
        self.design = self.plan.design
        self.cells: dict[PlannedTrial, list[StudyTrial]] = {place: [] for place in self.plan.schedule()}
        """In the order of dispatch, each with all its tries."""
        self.trials: dict[str, StudyTrial] = {}
        self.replay()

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

    def questions(self, sent: Sent) -> Questions:
        return self.plan.asked(self.trials[sent.group].place.task, _purpose(sent))

    def read(self, sent: Sent) -> EngineReply:
        reader = self.plan.engines[sent.engine].reader
        return sent.read(reader, self.questions(sent), self.plan.tolerance, self.plan.public)

    def take(self, entry: Entry) -> None:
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
            replies = [self.read(sent) for sent in trial.calls if _purpose(sent) == purpose]
            trial.asked[purpose] = decisions(replies, self.plan.route(trial.place.arm, purpose))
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


def _purpose(sent: Sent) -> Purpose:
    return "helper" if sent.variant == "helper" else "judge"


def close(run: EndToEndRun, name: str, keys: Sequence[str], played: Outcome | None = None) -> None:
    """Put a trial's folder on record: without keys, on disk, and hashed.

    Without `played`, the process that began the trial is gone. A result that it left still counts.
    """
    folder = run.folder_of(name)
    if played and not (folder / RESULT).exists():
        durable.write(folder / RESULT, json.dumps(bare_result(played.ending, played.detail)))
    for box in folder.glob("box-*"):
        remove(box)
    lost = played is None and read_trial(folder, run.design.reward).outcome.ending is Ending.WORKER_LOST
    files = {relative: _kept(path, keys) for relative, path in files_in(folder).items()}
    run.add(Ended(name=name, files=files, interrupted=lost))


def bare_result(ending: Ending, detail: str) -> dict[str, object]:
    """The least that reads as this ending."""
    raised = {"exception_type": "AgentEnded", "exception_message": f"{ending}: {detail}"}
    return {"task_name": "", "exception_info": None if ending is Ending.COMPLETED else raised}


def _kept(path: Path, keys: Sequence[str]) -> str:
    """A task can hand keys to its own scripts, and they can print them."""
    text = path.read_bytes().decode(errors="surrogateescape")
    if (clean := redact(text, keys)) != text:
        with suppress(ValueError, RecursionError):
            clean = json.dumps(redacted(json.loads(text), keys), indent=1)
        durable.write(path, clean.encode(errors="surrogateescape"))
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return file_hash(path)
