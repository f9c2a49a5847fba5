"""What the commands do, for every kind of study."""

import os
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from artifacts.inputs import read_json
from artifacts.public import MANIFEST, building, manifest_problems, write_manifest
from artifacts.settings import read_settings, validated
from contracts.base import Frozen
from contracts.errors import RecordError, UserError
from jev_eval.kinds import FROZEN, Document, StudyJob, StudyKind, kind_named

PUBLIC = "A public package: it recomputes from its own files, and does not validate their source."


class _Named(Frozen):
    model_config = ConfigDict(extra="ignore")

    kind: str = "panel"


def run(job: StudyJob) -> Document:
    return _kind_of_file(job.file).run(job)


def freeze(file: Path) -> Document:
    return _kind_of_file(file).freeze(file)


def recompute(path: Path, changes: dict[str, Any]) -> Document:
    """One run gives its own document, and several give a list of `runs`: their denominators never mix."""
    if "labels" in changes and path.is_dir():
        raise UserError("--labels belongs to a log. Leave it out, or name the log's file.")
    folders = find_runs(path)
    if not folders:
        return _recompute_foreign(path, changes)
    documents = [_recompute_run(folder, changes) for folder in folders]
    if len(documents) == 1:
        return documents[0]
    problems = [f"{found['folder']}: {problem}" for found in documents for problem in found["problems"]]
    return {"model_calls": 0, "runs": documents, "problems": problems}


def export(path: Path, target: Path, with_text: bool = False) -> Document:
    """Write a public package of every run under `path`. Each must recompute, before and after."""
    folders = [folder for folder in find_runs(path) if not (folder / MANIFEST).exists()]
    if not folders:
        raise UserError(f"{path} holds no run to export. Name the folder of a study that has been run.")
    packages = []
    with building(target) as draft:
        for folder in folders:
            place = folder.relative_to(path) if len(folders) > 1 else Path()
            _require_sound(folder)
            changes = _kind_of_run(folder).publish(folder, draft / place, with_text)
            manifest = write_manifest(folder, draft / place, changes)
            _require_sound(draft / place)
            packages.append({"source": str(folder), "folder": str(target / place)} | manifest.model_dump())
    return {"folder": str(target), "with_text": with_text, "runs": packages}


def find_runs(path: Path) -> list[Path]:
    """Every run folder at or under `path`. Hidden folders, and what lies inside a run, are passed over."""
    found = []
    for folder, children, files in os.walk(path):
        is_run = FROZEN in files or MANIFEST in files or {"journal.jsonl", "results.json"} <= set(files)
        found += [Path(folder)] * is_run
        children[:] = [] if is_run else sorted(name for name in children if not name.startswith("."))
    return found


def _recompute_run(folder: Path, changes: dict[str, Any]) -> Document:
    public = (folder / MANIFEST).exists()
    try:
        document = _kind_of_run(folder).recompute(folder, changes)
    except RecordError as error:
        document = {"model_calls": 0, "problems": [str(error)]}
    if public:
        document["problems"] += manifest_problems(folder)
    return (
        document | {"folder": str(folder)} | ({"public": PUBLIC, "validates_source": False} if public else {})
    )


def _recompute_foreign(path: Path, changes: dict[str, Any]) -> Document:
    from jev_eval import recomputation
    from jev_eval.analysis import AnalysisOptions

    options = validated(
        AnalysisOptions,
        {key: value for key, value in changes.items() if key not in ("sum_tolerance", "labels")},
    )
    return recomputation.recompute(path, options, changes.get("sum_tolerance", 0.025), changes.get("labels"))


def _require_sound(folder: Path) -> None:
    if problems := _recompute_run(folder, {})["problems"]:
        raise RecordError(f"Nothing was exported, as {folder} does not recompute. {problems[0]}")


def _kind_of_file(file: Path) -> StudyKind:
    if not file.exists():
        raise UserError(f"There is no {file}. Write one with `jev-eval init`, or name another study file.")
    return kind_named(read_settings(file, _Named).kind, file)


def kind_of_run(folder: Path) -> object:
    frozen = read_json(folder / FROZEN)
    return frozen.get("kind") if isinstance(frozen, dict) else None


def _kind_of_run(folder: Path) -> StudyKind:
    try:
        return kind_named(kind_of_run(folder), folder / FROZEN)
    except UserError as error:
        raise RecordError(str(error)) from None
