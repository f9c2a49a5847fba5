"""From a study file to its plan."""

from pathlib import Path
from typing import Any

from actor.agent import INSTRUCTIONS
from actor.cascade import CascadeFile, load_cascade
from actor.verification.questions import FINAL
from contracts.base import sha256
from contracts.decisions import Questions
from contracts.errors import UserError
from jev_eval.end_to_end.config import SCRIPTED, EndToEndStudy, Route
from jev_eval.end_to_end.folder import EndToEndRun
from jev_eval.end_to_end.plan import EndToEndPlan
from jev_eval.end_to_end.tasks import StudyTask
from jev_eval.execution.engines import FrozenEngine, freeze_engines
from jev_eval.kinds import FROZEN, run_folder
from jev_eval.panel.folder import PanelRun
from jev_eval.panel.results import frozen_fits
from jev_eval.studies import kind_of_run


def make_plan(
    study: EndToEndStudy, file: Path, tasks: dict[str, StudyTask], environment: str
) -> EndToEndPlan:
    engines = freeze_engines(study.engines)
    arms, sources, wordings = {}, {}, []
    for name, arm in study.every_arm().items():
        threshold = arm.threshold
        if isinstance(threshold, str):
            key, pair = f"arms.{name}.threshold", (engines[arm.engine], engines[str(arm.fallback)])
            if (path := file.parent / threshold).is_file():
                given: dict[str, Any] = {
                    "engine": study.engines[arm.engine],
                    "baseline": study.engines[str(arm.fallback)],
                }
                fitted = CascadeFile.read(path)
                load_cascade(path, questions=fitted.questions or FINAL[study.form], **given)
                threshold, asked = fitted.threshold, fitted.questions or FINAL[study.form]
            else:
                panel = _panel(path, key)
                threshold, asked = _fitted(panel, *pair), panel.design.questions
                sources[panel.design.name] = panel.journal.head
            _require_same_question(key, asked, study, tasks)
            wordings += [dict(asked)] * (study.swap == "judge" and asked not in wordings)
        arms[name] = Route(engine=arm.engine, fallback=arm.fallback, threshold=threshold)
    if len(wordings) > 1:
        raise UserError("The arms' thresholds were fitted on different wordings of the question. Use one.")
    if study.follows:
        earlier = run_folder(file, study.follows)
        if study.follows == study.name or _kind(earlier) != study.kind:
            raise UserError(f"follows must name an earlier end-to-end run in {earlier.parent}.")
        sources[study.follows] = EndToEndRun(earlier).journal.head
    actor = {"name": SCRIPTED} if study.actor.name == SCRIPTED else study.actor.identity()
    return EndToEndPlan(
        design=study.design(),
        actor={**actor, "instructions": sha256(INSTRUCTIONS.encode())},
        engines=engines,
        arms=arms,
        questions=wordings[0] if wordings else dict(FINAL[study.form]),
        tasks={name: task.frozen for name, task in tasks.items()},
        environment=environment,
        sources=sources,
    )


def _require_same_question(
    key: str, asked: Questions, study: EndToEndStudy, tasks: dict[str, StudyTask]
) -> None:
    """The final check takes over the wording that a threshold was fitted on. A helper must match it."""
    if study.swap == "helper":
        same, ours = all(task.frozen.questions == asked for task in tasks.values()), "the helper's questions"
    else:
        theirs, final = (
            {name: set(each.labels) for name, each in of.items()} for of in (asked, FINAL[study.form])
        )
        same, ours = (
            theirs == final,
            "; ".join(f"{name} with {', '.join(sorted(of))}" for name, of in final.items()),
        )
    if not same:
        raise UserError(f"{key} was fitted for another question ({', '.join(asked)}). Fit one for {ours}.")


def _kind(folder: Path) -> object:
    return kind_of_run(folder) if (folder / FROZEN).exists() else None


def _panel(folder: Path, key: str) -> PanelRun:
    if _kind(folder) != "panel":
        raise UserError(
            f"{key}: {folder} is not a cascade file, and not the run folder of a panel study. "
            'Name one, as "runs/NAME", or give a number from 0 to 1 without quotes.'
        )
    panel = PanelRun(folder)
    panel.require_sound()
    return panel


def _fitted(panel: PanelRun, engine: FrozenEngine, fallback: FrozenEngine) -> float:
    """A threshold holds only for the two engines that it was fitted on, whatever they are named here."""
    name, theirs = panel.design.name, panel.plan.engines
    if (fits := frozen_fits(panel)) is None:
        raise UserError(f"{name} has no freeze. Run its selection split, then `jev-eval freeze`.")
    taus = [tau for other, tau in fits.taus.items() if theirs[other].identity == engine.identity]
    if not taus or theirs[str(panel.design.baseline)].identity != fallback.identity:
        raise UserError(
            f"{name} fitted no cascade from this engine to this fallback. "
            "Configure both as they are there, with its baseline as the fallback, or give a number."
        )
    if taus[0] is None:
        raise UserError(
            f"In {name}, no threshold kept the cascade accurate enough. Drop the arm, or give one."
        )
    return taus[0]
