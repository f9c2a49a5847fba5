"""Playing the cells that a run lacks, in the frozen order. Harbor must have been imported."""

import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from artifacts import durable
from assays.harbor.runner import Runner
from contracts.endings import Blame, Ending
from jev_eval.end_to_end.budget import TrialBudget
from jev_eval.end_to_end.config import EndToEndStudy
from jev_eval.end_to_end.folder import Began, EndToEndRun
from jev_eval.end_to_end.keeping import close
from jev_eval.end_to_end.plan import PlannedTrial
from jev_eval.end_to_end.playing import TrialRunner
from jev_eval.end_to_end.tasks import StudyTask, hash_of
from jev_eval.end_to_end.trial import StudyTrial
from jev_eval.progress import StudyProgress

OUTAGE = 3
"""So many cells of one arm in a row, with a fault or from another model, stop the run."""


class TrialDispatcher:
    def __init__(
        self, run: EndToEndRun, study: EndToEndStudy, tasks: Mapping[str, StudyTask], progress: StudyProgress
    ) -> None:
        self.run, self.study, self.tasks, self.progress = run, study, tasks, progress
        self.budget = TrialBudget(study.limits, run.plan.arms, run.trials.values())
        self.stopped: str | None = None
        self._numbers = {place: number for number, place in enumerate(run.cells, 1)}
        open_cells = filter(run.is_open, run.cells)
        self._waiting = deque(sorted(open_cells, key=self._has_failed))
        self._flying: set[Future[StudyTrial]] = set()
        self._failing: dict[str, set[PlannedTrial]] = {arm: set() for arm in run.plan.arms}
        self._given_up = False

    def dispatch(self, runner: Runner) -> str | None:
        """Returns why cells are still open, if any are."""
        with ThreadPoolExecutor(self.study.limits.jobs) as threads:
            try:
                while self._launch(threads, runner):
                    done, self._flying = wait(self._flying, return_when=FIRST_COMPLETED)
                    for future in done:
                        self._ended(future.result())
            except KeyboardInterrupt:
                self.progress.note("Waiting for the trials under way. Interrupt again to give them up.")
                raise
            finally:
                try:
                    wait(self._flying)
                finally:
                    self._given_up = True
                    runner.close()
        return self.stopped if self._waiting else None

    def _launch(self, threads: ThreadPoolExecutor, runner: Runner) -> bool:
        """Start what may start. Returns whether any trial is under way."""
        while self._waiting and not self.stopped and len(self._flying) < self.budget.jobs:
            place, task = self._waiting[0], self.tasks[self._waiting[0].task]
            if refusal := self.budget.refusal(len(self._flying) + 1):
                self.stopped = None if self._flying else refusal
                break
            if not task.folder.joinpath("task.toml").exists() or hash_of(task.folder) != task.frozen.sha256:
                self.stopped = f"{task.folder} has changed since the freeze. Change it back."
                break
            durable.require_room(self.run.folder)
            name = f"{self._numbers[place]:04}-{place.arm}-{len(self.run.cells[place]) + 1}"
            self.run.add(Began(name=name, place=self._waiting.popleft(), at=time.time()))
            self._flying.add(threads.submit(self._play, runner, task, self.run.trials[name]))
        planned = len(self.run.cells)
        done = planned - len(self._waiting) - len(self._flying)
        self.progress.advance(f"{self.run.design.name}, Harbor trials", done, planned, self.budget.spend())
        return bool(self._flying)

    def _play(self, runner: Runner, task: StudyTask, trial: StudyTrial) -> StudyTrial:
        played = TrialRunner(self.run, self.study, task, trial, self.budget.turn).play(runner)
        given_up = self._given_up and played.ending is Ending.WORKER_LOST
        close(self.run, trial.name, self.study.secrets(), None if given_up else played)
        return trial

    def _ended(self, trial: StudyTrial) -> None:
        self.budget.pay(trial)
        if self.run.is_open(trial.place):
            self._waiting.append(trial.place)
        failing, cause = self._failing[trial.place.arm], _trouble(trial)
        if cause is None:
            return failing.clear()
        failing.add(trial.place)
        self.progress.note(cause := f"Trial {trial.name} ({trial.place.task}) {cause}")
        if trial.ending.blame is Blame.OPERATOR:
            self.stopped = self.stopped or cause
        elif len(failing) >= OUTAGE:
            self.stopped = self.stopped or f"{len(failing)} cells of one arm in a row went wrong. {cause}"
        return None

    def _has_failed(self, place: PlannedTrial) -> bool:
        """Such a cell waits until the end, so that it cannot hold up the rest."""
        return any(not trial.interrupted for trial in self.run.cells[place])


def _trouble(trial: StudyTrial) -> str | None:
    if not trial.ending.scored:
        return f"ended in a fault ({trial.ending}): {trial.detail}"
    for engine, reply in (pair for decision in trial.every_decision() for pair in decision.replies):
        if reply.refusal and reply.refusal.code == "wrong_model":
            return f"had {engine} answer as another model ({reply.refusal}). Pin that one in a new study."
    return None
