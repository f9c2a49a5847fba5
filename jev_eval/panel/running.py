"""`run` and `freeze`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from actor.chat import Prices
from actor.chat.catalogue import retirements
from actor.judges import Judge
from artifacts import durable
from artifacts.lock import exclusive
from artifacts.settings import read_settings
from contracts.errors import UserError
from jev_eval.kinds import FROZEN, Document, StudyJob, run_folder
from jev_eval.panel.cascades import write_cascades
from jev_eval.panel.config import PanelStudy, StudyLimits
from jev_eval.panel.dispatch import CallDispatcher
from jev_eval.panel.entries import Froze, Mended, Started
from jev_eval.panel.folder import PanelRun
from jev_eval.panel.items import SPLITS, read_items
from jev_eval.panel.plan import FrozenEngine, Splits, changes, make_plan, require_unchanged, write_plan
from jev_eval.panel.results import fitted, store
from jev_eval.records import held, set_aside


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


@contextmanager
def _opened(file: Path, study: PanelStudy, splits: Splits) -> Iterator[PanelRun]:
    design, folder = study.design(), run_folder(file, study.name)
    plan = make_plan(design, study.engines, splits)
    if not (folder / FROZEN).exists():
        check_engines(study.engines, plan.engines, study.limits)
    with held(folder, study.name, lambda: write_plan(folder, plan, splits)):
        current = PanelRun(folder)
        current.require_sound()
        changed = bool(changes(current.plan, plan)) or current.plan.splits != plan.splits
        if changed and current.unanswered() == current.plan.engines.keys():
            set_aside(folder)
            with _opened(file, study, splits) as afresh:
                yield afresh
            return
        if changed:
            mended = {name: plan.engines[name] for name in sorted(current.unanswered() & plan.engines.keys())}
            frozen = current.plan.model_copy(update={"engines": current.plan.engines | mended})
            require_unchanged(frozen, plan, {s: current.items(s) for s in SPLITS}, splits, folder)
            current.add(Mended(engines=mended))
        yield current


def _dispatch(current: PanelRun, study: PanelStudy, job: StudyJob) -> str | None:
    if not current.missing():
        return None
    check_engines(study.engines, current.plan.engines, study.limits)
    for note in retirements(study.model_dump(mode="json")):
        job.progress.note(note)
    durable.require_room(current.folder)
    limits = study.limits.model_copy(update={"jobs": job.jobs or study.limits.jobs})
    current.add(Started(limits=limits))
    return CallDispatcher(current, study.engines, limits, job.progress).dispatch()


def check_engines(
    engines: Mapping[str, Judge], frozen: Mapping[str, FrozenEngine], limits: StudyLimits
) -> None:
    for name, engine in engines.items():
        engine.check()
        if frozen[name].reader.format != "plain":
            require_price(name, frozen[name].reader.prices, limits)


def require_price(name: str, prices: Prices | None, limits: StudyLimits) -> None:
    if limits.cost_usd is not None and prices is None:
        raise UserError(
            f"limits.cost_usd cannot be kept, as the price of {name} is unknown. Give its model "
            "prices = {input = ..., output = ...} in dollars per million tokens, or use limits.calls."
        )
