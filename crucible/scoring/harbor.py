"""A Harbor job folder: each trial's own result, against the grid that the job planned."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from pydantic import Field

from artifacts.inputs import read_json, validate
from assays.harbor.results import MAX_RESULT, Stored, TrialRecord, outcome_of, read_record
from contracts.endings import Ending
from contracts.errors import UserError
from crucible.scoring.results import EpisodeResult, Results, Source


class _NamedTask(Stored):
    name: str | None = None
    path: str | None = None

    @property
    def label(self) -> str:
        return self.name or PurePath(self.path or "").name


class _Locked(_NamedTask):
    digest: str


class _Planned(Stored):
    task: _Locked
    agent: dict[str, Any] = Field(default_factory=dict)
    environment: dict[str, Any] = Field(default_factory=dict)
    timeout_multiplier: float = 1.0


class _Lock(Stored):
    trials: list[_Planned] = Field(min_length=1)


def harbor_results(source: Source) -> Results | None:
    path = source.path
    job = path.parent if path.name == "result.json" and (path.parent / "lock.json").is_file() else path
    if not job.is_dir():
        return None
    plan, results = _plan(job), Results(job)
    counts = Counter(planned.task.label for planned in plan)
    for planned in plan:
        if results.contents.setdefault(planned.task.label, planned.task.digest) != planned.task.digest:
            raise UserError(f"{job} has two tasks called {planned.task.label!r}. Run one dataset per job.")
    found: dict[str, list[EpisodeResult]] = {task: [] for task in counts}
    records, zeroed = {}, 0
    for folder in sorted(file.parent for file in job.glob("*/result.json")):
        with suppress(UserError):  # Harbor does not write it atomically. Its place in the grid stays empty.
            records[folder] = read_record(folder)
    names = [name for record in records.values() for name in _rewards(record)]
    metric = source.metric(names, default="reward") if names else "reward"
    for folder, record in records.items():
        task = validate(record.config.get("task") or {"name": record.task_name}, _NamedTask, folder).label
        if len(found.get(task, ())) >= counts[task]:
            raise UserError(f"{folder} is a trial that {job} did not plan. Move it out of the job's folder.")
        found[task].append(result := _result(record, metric))
        zeroed += result.ending is Ending.AGENT_TIMEOUT and _rewards(record).get(metric, 0) > 0
    if zeroed:
        results.notes.append(f"{zeroed} trial(s) that the verifier rewarded score 0, as the agent timed out.")
    absent = EpisodeResult(None, Ending.WORKER_LOST, "no readable result.json")
    for task, trials in found.items():
        results.episodes[task] = dict(enumerate(trials + [absent] * (counts[task] - len(trials))))
    first = plan[0]
    results.conditions = {
        "environment": str(first.environment.get("import_path") or first.environment.get("type")),
        "agent": str(first.agent.get("import_path") or first.agent.get("name")),
        "model": str(first.agent.get("model_name")),
        "agent's timeout": str(first.agent.get("override_timeout_sec")),
        "timeout multiplier": f"{first.timeout_multiplier:g}",
    }
    return results


def _plan(job: Path) -> list[_Planned]:
    file = job / "lock.json"
    if (job / "trial.log").exists():
        raise UserError(f"{job} is one trial. Name the folder of its job.")
    if not file.is_file():
        raise UserError(
            f"{job} is a folder with no results.json, no Inspect or lm-eval log, and no lock.json to say "
            "what a Harbor job planned. Name a results file, one whole job folder, or a table."
        )
    plan = validate(read_json(file, MAX_RESULT), _Lock, file).trials
    if (agents := len({json.dumps(planned.agent, sort_keys=True) for planned in plan})) > 1:
        raise UserError(f"{job} ran {agents} agents or models, and an arm is one. Run a job for each.")
    return plan


def _rewards(record: TrialRecord) -> dict[str, float]:
    return (record.verifier_result and record.verifier_result.rewards) or {}


def _result(record: TrialRecord, metric: str) -> EpisodeResult:
    outcome = outcome_of(record, metric)
    cause = "" if outcome.ending.scored else f"{outcome.ending}: {outcome.detail[:200]}"
    return EpisodeResult(outcome.reward, outcome.ending, cause, outcome.usage, outcome.seconds)
