"""`run` and `freeze`. Only these import Harbor."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actor import chat
from actor.chat.catalogue import retirements
from actor.verification.questions import FINAL
from artifacts import durable
from artifacts.settings import read_settings
from assays.harbor.environments import choose, vet
from assays.harbor.runner import Runner
from contracts.base import differences
from contracts.errors import UserError
from jev_eval.end_to_end.config import EndToEndStudy
from jev_eval.end_to_end.dispatch import TrialDispatcher
from jev_eval.end_to_end.folder import EndToEndRun
from jev_eval.end_to_end.freezing import make_plan
from jev_eval.end_to_end.keeping import close
from jev_eval.end_to_end.plan import EndToEndPlan
from jev_eval.end_to_end.results import store
from jev_eval.end_to_end.tasks import StudyTask, read_tasks
from jev_eval.kinds import FROZEN, Document, StudyJob, run_folder
from jev_eval.panel.entries import Started
from jev_eval.panel.running import check_engines, require_price
from jev_eval.records import held, refuse_changes, set_aside


@dataclass(frozen=True)
class _Opened:
    run: EndToEndRun
    tasks: dict[str, StudyTask]
    environment: dict[str, Any]


def run(job: StudyJob) -> Document:
    study, stopped = read_settings(job.file, EndToEndStudy), None
    limits = study.limits.model_copy(update={"jobs": job.jobs or study.limits.jobs})
    study = study.model_copy(update={"limits": limits})
    with _opened(job.file, study) as opened:
        current = opened.run
        try:
            if current.status == "incomplete":
                _check(study, current.plan)
                for note in retirements(study.model_dump(mode="json")):
                    job.progress.note(note)
                current.add(Started(limits=limits))
                with Runner(opened.environment) as runner:
                    stopped = TrialDispatcher(current, study, opened.tasks, job.progress).dispatch(runner)
        finally:
            document = store(current)
        return document | {"folder": str(current.folder), "stopped": stopped}


def freeze(file: Path) -> Document:
    """Check the study and put it on record, without a trial. `run` does the same before its first."""
    with _opened(file, read_settings(file, EndToEndStudy)) as opened:
        return store(opened.run) | {"folder": str(opened.run.folder)}


@contextmanager
def _opened(file: Path, study: EndToEndStudy) -> Iterator[_Opened]:
    folder, tasks = run_folder(file, study.name), read_tasks(study, file.parent)
    hidden = [folder.resolve(), *{task.folder.parent for task in tasks.values()}]
    name, environment = choose(study.environment, study.environment_kwargs, hidden)
    plan = make_plan(study, file, tasks, name)
    if not (folder / FROZEN).exists():
        _check(study, plan)
        if name == "local":
            _vet(tasks, environment, study.reward)
    with held(
        folder, study.name, lambda: durable.write(folder / FROZEN, plan.model_dump_json(indent=2) + "\n")
    ):
        current = EndToEndRun(folder)
        current.require_sound()
        if current.plan.public:
            raise UserError(
                f"{folder} is a public package, which only recomputes. Give the study another name."
            )
        for trial in list(current.trials.values()):
            if trial.files is None:
                close(current, trial.name, study.secrets())
        if current.plan.format == 1:  # It asks the final check in our words, whatever its threshold's source.
            plan = plan.model_copy(update={"questions": dict(FINAL[study.form])})
        changed = [path for path, _, _ in differences(current.plan.identity(), plan.identity())]
        if changed and current.trials and not any(trial.ending.scored for trial in current.trials.values()):
            set_aside(folder)
            with _opened(file, study) as afresh:
                yield afresh
            return
        refuse_changes(changed, folder)
        yield _Opened(current, tasks, environment)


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
