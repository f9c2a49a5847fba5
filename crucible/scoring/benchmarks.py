"""The results of Terminal-Bench's own harness and of SWE-bench."""

import re
from typing import Any

from pydantic import BaseModel, Field, RootModel

from artifacts.inputs import read_json, validate
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.usage import Count
from crucible.scoring.results import MAX_PAIRS, EpisodeResult, Results, Source, used

_AGENTS_OWN = {
    "agent_timeout": Ending.AGENT_TIMEOUT,
    "context_length_exceeded": Ending.CONTEXT_OVERFLOW,
    "output_length_exceeded": Ending.CONTEXT_OVERFLOW,
    "fatal_llm_parse_error": Ending.BAD_CALL,
}
"""Terminal-Bench's failure modes that are a failure of the agent's, whether or not the tests ran."""


class _TerminalTrial(BaseModel):
    task_id: str
    trial_name: str = ""
    is_resolved: bool | None = None
    failure_mode: str = "unset"
    total_input_tokens: Count | None = None
    total_output_tokens: Count | None = None


class _TerminalRun(BaseModel):
    dataset_name: str | None = None
    dataset_version: str | None = None
    agent_name: str | None = None
    model_name: str | None = None
    n_attempts: int = Field(default=0, ge=0, le=MAX_PAIRS)


def terminal_bench_results(source: Source) -> Results | None:
    path, listed = source.path, source.document.get("results")
    if not (
        isinstance(listed, list) and listed and isinstance(listed[0], dict) and "is_resolved" in listed[0]
    ):
        return None
    results, trials = Results(path), [validate(trial, _TerminalTrial, path) for trial in listed]
    for trial in trials:
        mode, numbered = trial.failure_mode, re.search(r"\.(\d{1,6})-of-\d+", trial.trial_name)
        result = EpisodeResult(None, Ending.ASSAY_ERROR, mode)
        if (
            trial.is_resolved
            or mode in _AGENTS_OWN
            or (trial.is_resolved is False and mode != "agent_installation_failed")
        ):
            tokens = (trial.total_input_tokens or 0) + (trial.total_output_tokens or 0)
            ending = Ending.COMPLETED if trial.is_resolved else _AGENTS_OWN.get(mode, Ending.COMPLETED)
            result = EpisodeResult(float(bool(trial.is_resolved)), ending, usage=used(tokens))
        results.add(trial.task_id, int(numbered[1]) - 1 if numbered else None, result)
    if late := sum(bool(trial.is_resolved) and trial.failure_mode == "agent_timeout" for trial in trials):
        results.notes.append(
            f"{late} trial(s) passed although the agent timed out. They count, as in Terminal-Bench."
        )
    if (file := path.with_name("run_metadata.json")).is_file():
        run = validate(read_json(file), _TerminalRun, file)
        results.planned_trials = run.n_attempts
        stated = run.model_dump(exclude={"n_attempts"}, exclude_none=True)
        results.conditions = {name.replace("_", " "): value for name, value in stated.items()}
    return results


class _SweLists(BaseModel):
    """The harness's report, with names that end in `_ids`, or a leaderboard's lists."""

    resolved_ids: list[str] = []
    submitted_ids: list[str] = []
    completed_ids: list[str] = []
    unresolved_ids: list[str] = []
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    infra_failure_ids: list[str] | None = None
    resolved: list[str] = []
    generated: list[str] | None = None
    no_generation: list[str] = []
    no_logs: list[str] = []
    install_fail: list[str] = []
    reset_failed: list[str] = []


class _SweInstance(BaseModel):
    resolved: bool
    cost: float | None = Field(default=None, ge=0, le=1e9)


class _SweRepository(BaseModel):
    total: int = Field(ge=0, le=MAX_PAIRS)


def swe_bench_results(source: Source) -> Results | None:
    path, document, results = source.path, source.document, Results(source.path)
    if document and all(isinstance(each, dict) and "resolved" in each for each in document.values()):
        for task, instance in validate(document, RootModel[dict[str, _SweInstance]], path).root.items():
            results.add(task, 0, EpisodeResult(float(instance.resolved), usage=used(None, instance.cost)))
        return results
    if not any(isinstance(document.get(key), list) for key in ("resolved", "resolved_ids")):
        return None
    lists = validate(document, _SweLists, path)
    passed = {*lists.resolved_ids, *lists.resolved}
    # An error may be a patch that does not apply. Only newer reports say which were the machine's.
    errors = lists.error_ids if lists.infra_failure_ids is None else lists.infra_failure_ids
    lost = {*errors, *lists.no_logs, *lists.install_fail, *lists.reset_failed} - passed
    for task in sorted({task for _, tasks in lists for task in tasks or ()}):
        unscored = EpisodeResult(None, Ending.ASSAY_ERROR, "its tests did not run")
        results.add(task, 0, unscored if task in lost else EpisodeResult(float(task in passed)))
    if "resolved" in document:
        results.total = source.wanted.total or (None if lists.generated else _swe_total(source))
    return results


def _swe_total(source: Source) -> int:
    if not (file := source.path.with_name("resolved_by_repo.json")).is_file():
        raise UserError(
            f"{source.path} lists only the SWE-bench tasks that passed. Say how many there are, such as "
            "--total 500 for Verified."
        )
    counts: Any = validate(read_json(file), RootModel[dict[str, _SweRepository]], file)
    return sum(repository.total for repository in counts.root.values())
