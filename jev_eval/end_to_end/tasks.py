"""A study's Harbor tasks. Harbor must have been imported."""

from dataclasses import dataclass
from pathlib import Path

from harbor.models.task.task import Task as HarborTask

from artifacts.inputs import read_json, validate
from assays.harbor.tasks import content_of, find_tasks
from contracts.base import digest, sha256
from contracts.errors import UserError
from jev_eval.end_to_end.config import SCRIPTED, EndToEndStudy
from jev_eval.end_to_end.notes import NOTES, Helper, Notes
from jev_eval.end_to_end.plan import FrozenTask

MAX_CELLS = 100_000


@dataclass(frozen=True)
class StudyTask:
    folder: Path
    notes: Notes
    """With the study's settings where the task has none."""
    frozen: FrozenTask


def read_tasks(study: EndToEndStudy, beside: Path) -> dict[str, StudyTask]:
    folders = [
        task for name in study.tasks for task in find_tasks((beside / Path(name).expanduser()).resolve())
    ]
    if (cells := len(folders) * study.trials * len(study.every_arm())) > MAX_CELLS:
        raise UserError(f"That is {cells:,} trials, and the limit is {MAX_CELLS:,}. Split the study.")
    tasks: dict[str, StudyTask] = {}
    for folder in folders:
        if folder.name in tasks:
            raise UserError(f"Two tasks are named {folder.name}. Rename one, or list it once.")
        tasks[folder.name] = _read(folder, study)
    return tasks


def hash_of(folder: Path) -> str:
    notes = folder / NOTES
    return digest([content_of(folder), sha256(notes.read_bytes()) if notes.exists() else None])


def _read(folder: Path, study: EndToEndStudy) -> StudyTask:
    try:
        task = HarborTask(folder)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"{folder} is not a valid Harbor task ({error}). Mend it.") from None
    if task.config.steps:
        raise UserError(f"{folder} has several steps, and a study judges one delivery. Leave it out.")
    file = folder / NOTES
    own = validate(read_json(file), Notes, file) if file.exists() else Notes()
    scripted = study.actor.name == SCRIPTED or any(e.kind == "scripted" for e in study.engines.values())
    if scripted and own.tools != "inbox":
        raise UserError(f"The scripted stand-ins know only the generated inboxes, not {folder}. Use models.")
    helper = _helper(own, study, task.instruction, folder) if study.swap == "helper" else None
    shared = {name: getattr(own, name) or getattr(study, name) for name in ("contract", "answer_file")}
    frozen = FrozenTask(
        sha256=hash_of(folder),
        cluster=own.cluster or str(task.config.metadata.get("family") or folder.name),
        condition=own.condition,
        questions=helper.questions if helper else {},
        gold=helper.gold if helper else {},
    )
    return StudyTask(folder, own.model_copy(update=shared | {"helper": helper}), frozen)


def _helper(notes: Notes, study: EndToEndStudy, instruction: str, folder: Path) -> Helper:
    if notes.helper is None and not study.questions:
        raise UserError(f"The helper has nothing to ask about {folder}. Add [questions] to the study.")
    return notes.helper or Helper(state={"request": instruction}, questions=study.questions)
