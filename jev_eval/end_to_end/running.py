"""Running an end-to-end study: `run`, `freeze` and the trials that they start. Only these import Harbor."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from actor import chat
from actor.chat.catalogue import retirements
from actor.retry import CallError
from actor.verification.questions import FINAL
from artifacts import durable
from artifacts.settings import read_settings
from assays.harbor.environments import choose, vet
from assays.harbor.runner import Runner
from contracts.base import differences
from contracts.endings import Ending
from jev_eval.end_to_end.config import EndToEndStudy
from jev_eval.end_to_end.folder import Began, EndToEndRun, close
from jev_eval.end_to_end.freezing import make_plan
from jev_eval.end_to_end.plan import EndToEndPlan, PlannedTrial
from jev_eval.end_to_end.playing import TrialRunner
from jev_eval.end_to_end.results import store
from jev_eval.end_to_end.tasks import StudyTask, hash_of, read_tasks
from jev_eval.end_to_end.trial import StudyTrial
from jev_eval.execution.budget import StudyBudget
from jev_eval.execution.dispatch import CellTry, Dispatcher
from jev_eval.execution.engines import check_engines, require_price
from jev_eval.execution.folder import opened, refuse_changes
from jev_eval.execution.journal import Started
from jev_eval.kinds import FROZEN, Document, StudyJob, run_folder
from jev_eval.progress import StudyProgress


def run(job: StudyJob) -> Document:
    study, stopped = read_settings(job.file, EndToEndStudy), None
    limits = study.limits.model_copy(update={"jobs": job.jobs or study.limits.jobs})
    study = study.model_copy(update={"limits": limits})
    with _opened(job.file, study) as (current, tasks, environment):
        try:
            if current.status == "incomplete":
                _check(study, current.plan)
                for note in retirements(study.model_dump(mode="json")):
                    job.progress.note(note)
                current.add(Started(limits=limits))
                with Runner(environment) as runner:
                    trials = TrialDispatcher(current, study, tasks, runner, job.progress)
                    trials.dispatch(f"{study.name}, Harbor trials", len(current.cells))
                stopped = trials.stopped if current.status == "incomplete" else None
        finally:
            document = store(current)
        return document | {"folder": str(current.folder), "stopped": stopped}


def freeze(file: Path) -> Document:
    """Check the study and put it on record, without a trial. `run` does the same before its first."""
    with _opened(file, read_settings(file, EndToEndStudy)) as (current, _, _):
        return store(current) | {"folder": str(current.folder)}


@contextmanager
def _opened(
    file: Path, study: EndToEndStudy
) -> Iterator[tuple[EndToEndRun, dict[str, StudyTask], dict[str, Any]]]:
    """The run, its tasks and Harbor's environment."""
    folder, tasks = run_folder(file, study.name), read_tasks(study, file.parent)
    hidden = [folder.resolve(), *{task.folder.parent for task in tasks.values()}]
    name, environment = choose(study.environment, study.environment_kwargs, hidden)
    plan = make_plan(study, file, tasks, name)

    def check() -> None:
        _check(study, plan)
        if name == "local":
            _vet(tasks, environment, study.reward)

    def write() -> None:
        durable.write(folder / FROZEN, plan.model_dump_json(indent=2) + "\n")

    with opened(folder, EndToEndRun, check, write, partial(_carry_on, study, plan)) as current:
        yield current, tasks, environment


def _carry_on(study: EndToEndStudy, plan: EndToEndPlan, current: EndToEndRun) -> bool:
    for trial in list(current.trials.values()):
        if trial.files is None:
            close(current, trial.name, study.secrets())
    if current.plan.format == 1:  # It asks the final check in our words, whatever its threshold's source.
        plan = plan.model_copy(update={"questions": dict(FINAL[study.form])})
    changed = [path for path, _, _ in differences(current.plan.identity(), plan.identity())]
    if changed and current.trials and not any(trial.ending.scored for trial in current.trials.values()):
        return False
    refuse_changes(changed, current.folder)
    return True


def _check(study: EndToEndStudy, plan: EndToEndPlan) -> None:
    check_engines(study.engines, plan.engines, study.limits)
    if plan.real_actor:
        study.actor.check()
        chat.warm(study.actor)
        require_price("the actor", chat.prices(study.actor), study.limits)


def _vet(tasks: dict[str, StudyTask], environment: dict[str, Any], reward: str) -> None:
    """Generated inboxes all need the same tools, so one speaks for the rest."""
    inboxes = [task for task in tasks.values() if task.notes.tools == "inbox"]
    others = [task for task in tasks.values() if task.notes.tools != "inbox"]
    with Runner(environment) as runner, tempfile.TemporaryDirectory() as scratch:
        vet({task.folder: str(task.folder) for task in inboxes[:1] + others}, runner, Path(scratch), reward)


class TrialDispatcher(Dispatcher[PlannedTrial]):
    noun, outage, repeats_first = "trials", 3, False

    def __init__(
        self,
        run: EndToEndRun,
        study: EndToEndStudy,
        tasks: Mapping[str, StudyTask],
        runner: Runner,
        progress: StudyProgress,
    ) -> None:
        self.run, self.study, self.tasks, self.runner = run, study, tasks, runner
        self._numbers = {place: number for number, place in enumerate(run.cells, 1)}
        self._given_up = False
        budget = StudyBudget(study.limits, run.plan.arms)
        for trial in run.trials.values():
            budget.pay(trial.place.arm, trial.usage(), trial.ending.scored, earlier=True)
        waiting = sorted(filter(run.is_open, run.cells), key=self._has_failed)
        super().__init__([[place] for place in waiting], budget, run.design.replacements, progress)

    def name(self, cell: PlannedTrial) -> str:
        return cell.arm

    def full(self, name: str) -> bool:
        return self.budget.in_flight.total() >= self.study.limits.jobs

    def is_open(self, cell: PlannedTrial) -> bool:
        return self.run.is_open(cell)

    def begin(self, cell: PlannedTrial) -> Callable[[], StudyTrial] | None:
        task = self.tasks[cell.task]
        if not task.folder.joinpath("task.toml").exists() or hash_of(task.folder) != task.frozen.sha256:
            self.stop(f"{task.folder} has changed since the freeze. Change it back.")
            return None
        durable.require_room(self.run.folder)
        name = f"{self._numbers[cell]:04}-{cell.arm}-{len(self.run.cells[cell]) + 1}"
        self.run.add(Began(name=name, place=cell, at=time.time()))
        return partial(self._play, task, self.run.trials[name])

    def take(self, cell: PlannedTrial, result: StudyTrial) -> CellTry:
        fault = None if result.ending.scored else CallError(result.ending, result.detail)
        if fault:
            self.progress.note(f"Trial {result.name} ({cell.task}) failed ({fault.ending}): {fault.detail}")
        return CellTry(result.usage(), fault, result.replies())

    def drain(self) -> None:
        """After a second interrupt, the trials that are cut off are still put on record."""
        try:
            super().drain()
        finally:
            self._given_up = True
            self.runner.close()
            super().drain()

    def _play(self, task: StudyTask, trial: StudyTrial) -> StudyTrial:
        played = TrialRunner(self.run, self.study, task, trial, self.budget.turn).play(self.runner)
        given_up = self._given_up and played.ending is Ending.WORKER_LOST
        close(self.run, trial.name, self.study.secrets(), None if given_up else played)
        return trial

    def _has_failed(self, place: PlannedTrial) -> bool:
        """Such a cell waits until the end, so that it cannot hold up the rest."""
        return any(not trial.interrupted for trial in self.run.cells[place])
