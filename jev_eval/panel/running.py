"""Running a panel: `run`, `freeze` and the calls that they send."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from itertools import groupby
from pathlib import Path

from actor.chat.catalogue import retirements
from actor.judges import Judge
from artifacts import durable
from artifacts.lock import exclusive
from artifacts.settings import read_settings
from contracts.errors import UserError
from jev_eval.execution.budget import StudyBudget
from jev_eval.execution.config import StudyLimits
from jev_eval.execution.dispatch import CellTry, Dispatcher
from jev_eval.execution.engines import check_engines
from jev_eval.execution.folder import opened
from jev_eval.execution.journal import Sent, Started, encode
from jev_eval.kinds import FROZEN, Document, StudyJob, run_folder
from jev_eval.panel.cascades import write_cascades
from jev_eval.panel.config import PanelStudy
from jev_eval.panel.folder import Froze, Mended, PanelRun, RequestCell
from jev_eval.panel.items import SPLITS, read_items
from jev_eval.panel.logged import LoggedEngine
from jev_eval.panel.plan import Splits, changes, make_plan, require_unchanged, write_plan
from jev_eval.panel.results import fitted, store
from jev_eval.progress import StudyProgress


def run(job: StudyJob) -> Document:
    study = read_study(job.file)
    splits = read_items(job.file.parent / study.items, study.design())
    study = _with_logs(study, job.file.parent, splits)
    with _opened(job.file, study, splits) as current:
        stopped = _dispatch(current, study, job)
        if job.freeze and current.status == "awaiting_freeze":
            current.add(Froze(fits=fitted(current)))
            stopped = _dispatch(current, study, job)
        cascades = write_cascades(current, document := store(current), study.engines)
        return document | {"folder": str(current.folder), "stopped": stopped, "cascades": cascades}


def read_study(file: Path) -> PanelStudy:
    study = read_settings(file, PanelStudy)
    placed = {name: each.beside(file.parent) for name, each in study.engines.items() if each.kind == "python"}
    return study.model_copy(update={"engines": study.engines | placed})


def _with_logs(study: PanelStudy, folder: Path, splits: Splits) -> PanelStudy:
    items, tolerance = [item.id for each in splits.values() for item in each], study.tolerance.with_rounding()
    logs = {
        name: each.read(folder, name, items, list(study.questions), tolerance)
        for name, each in study.engines.items()
        if each.kind == "log"
    }
    return study.model_copy(update={"engines": study.engines | logs})


def freeze(file: Path) -> Document:
    """Fit on the selection split. The test split's stored items are not opened until the fits are on disk."""
    study = read_study(file)
    folder = run_folder(file, name := study.name)
    if not (folder / FROZEN).exists():
        raise UserError(f"{name} has not been run. First run its selection split: jev-eval run")
    with exclusive(folder / ".lock", f"The study {name}"):
        current = PanelRun(folder)
        current.require_sound()
        if "selection" not in current.cells:
            raise UserError(f"{name} has no selection split, so nothing is fitted and there is no freeze.")
        if current.fits is None:
            current.add(Froze(fits=fitted(current)))
        cascades = write_cascades(current, store(current), study.engines)
    fits = current.fits and current.fits.model_dump(mode="json")
    return {
        "study": name,
        "kind": "panel",
        "status": current.status,
        "folder": str(folder),
        "frozen": fits,
        "cascades": cascades,
    }


def _opened(file: Path, study: PanelStudy, splits: Splits) -> AbstractContextManager[PanelRun]:
    plan, folder = make_plan(study.design(), study.engines, splits), run_folder(file, study.name)

    def carry_on(current: PanelRun) -> bool:
        if not changes(current.plan, plan) and current.plan.splits == plan.splits:
            return True
        if current.unanswered() == current.plan.engines.keys():
            return False
        mended = {name: plan.engines[name] for name in sorted(current.unanswered() & plan.engines.keys())}
        frozen = current.plan.model_copy(update={"engines": current.plan.engines | mended})
        require_unchanged(frozen, plan, {s: current.items(s) for s in SPLITS}, splits, folder)
        current.add(Mended(engines=mended))
        return True

    check = partial(check_engines, study.engines, plan.engines, study.limits)
    return opened(folder, PanelRun, check, partial(write_plan, folder, plan, splits), carry_on)


def _dispatch(current: PanelRun, study: PanelStudy, job: StudyJob) -> str | None:
    if not current.missing():
        return None
    check_engines(study.engines, current.plan.engines, study.limits)
    for note in retirements(study.model_dump(mode="json")):
        job.progress.note(note)
    durable.require_room(current.folder)
    limits = study.limits.model_copy(update={"jobs": job.jobs or study.limits.jobs})
    current.add(Started(limits=limits))
    calls = CallDispatcher(current, study.engines, limits, job.progress)
    calls.dispatch(f"{study.name}, {current.split} split", len(current.cells[current.split]))
    lost = f"Calls without a response: {calls.missing:,}. The last fault: {calls.last_fault}"
    return (calls.stopped or lost) if calls.missing else None


class CallDispatcher(Dispatcher[RequestCell]):
    """A request goes to all engines together, and the engine that goes first rotates."""

    noun, outage, repeats_first = "calls", 12, True

    def __init__(
        self, run: PanelRun, engines: Mapping[str, Judge], limits: StudyLimits, progress: StudyProgress
    ) -> None:
        self.run, self.engines = run, engines
        paid = [name for name, engine in engines.items() if not isinstance(engine, LoggedEngine)]
        budget = StudyBudget(limits, paid, single_calls=True)
        for reply in run.replies():
            budget.pay(reply.engine, reply.usage, reply.fault is None, earlier=True)
        super().__init__(_together(run.missing()), budget, run.design.replacements, progress)

    def name(self, cell: RequestCell) -> str:
        return cell.engine

    def begin(self, cell: RequestCell) -> Callable[[], Sent]:
        self.budget.turn(cell.engine)
        self.held[cell.engine] = self.budget.free_at[cell.engine]
        return partial(self._send, cell)

    def take(self, cell: RequestCell, result: Sent) -> CellTry:
        self.run.take(result)
        return CellTry(cell.tries[-1].usage, cell.tries[-1].fault, cell.tries[-1:])

    def _send(self, cell: RequestCell) -> Sent:
        (group, variant), at = cell.request.key, time.time()
        if isinstance(engine := self.engines[cell.engine], LoggedEngine):
            call = engine.replay(group, cell.request.state())
        else:
            call = engine.send(cell.request.state(), cell.request.questions())
        sent = Sent.of(call, group=group, variant=variant, engine=cell.engine, at=at)
        self.run.journal.append(encode(sent))
        return sent


def _together(cells: list[RequestCell]) -> list[list[RequestCell]]:
    """The cells of each request. Those that failed in an earlier run wait until the end."""
    groups = [list(group) for _, group in groupby(cells, key=lambda cell: cell.request.key)]
    rotated = [group[at % len(group) :] + group[: at % len(group)] for at, group in enumerate(groups)]
    return sorted(rotated, key=lambda group: any(cell.faults for cell in group))
