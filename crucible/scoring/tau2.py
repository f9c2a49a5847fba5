"""tau2's `results.json`, NVIDIA's or Sierra's, read without tau2: neither's models accept the other's."""

import json
from typing import Any

from pydantic import BaseModel, Field

from artifacts.inputs import read_json, validate
from assays.tau2.packs import WRITTEN_BY_HAND, case_of, scenario_families
from contracts.base import sha256
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.usage import Count, Usage
from crucible.scoring.results import MAX_PAIRS, EpisodeResult, Results, Source

ENDINGS = {
    "user_stop": Ending.COMPLETED,
    "agent_stop": Ending.COMPLETED,
    "max_steps": Ending.STEP_LIMIT,
    "judge_stop": Ending.STEP_LIMIT,
    "too_many_errors": Ending.BAD_CALL,
    "agent_error": Ending.AGENT_CRASH,
    "context_window_exceeded": Ending.CONTEXT_OVERFLOW,
    "infrastructure_error": Ending.SERVER_ERROR,
    "timeout": Ending.TIMEOUT,
}
"""Any other ending, such as `user_error` or `unexpected_error`, is a fault of the assay."""

MAX_SCENARIOS = 3000
"""Every two of them are compared."""


class _Environment(BaseModel):
    domain_name: str


class _User(BaseModel):
    llm: str | None = None
    implementation: str | None = None
    llm_args: dict[str, Any] | None = None


class _Info(BaseModel):
    num_trials: int = Field(ge=1, le=MAX_PAIRS)
    environment_info: _Environment
    user_info: _User = _User()
    max_steps: int | None = None
    max_errors: int | None = None


class _Action(BaseModel):
    name: str
    requestor: str = "assistant"
    arguments: Any = None


class _Criteria(BaseModel):
    actions: list[_Action] | None = None
    env_assertions: Any = None
    communicate_info: Any = None
    nl_assertions: Any = None
    reward_basis: Any = None


class _Task(BaseModel):
    id: str
    user_scenario: Any = None
    initial_state: Any = None
    evaluation_criteria: _Criteria | None = None


class _Graded(BaseModel):
    reward: Any = None


class _Simulation(BaseModel):
    task_id: str
    trial: int | None = Field(default=None, ge=0, le=MAX_PAIRS)
    termination_reason: str
    reward_info: _Graded | None = None
    skipped: bool = False
    messages: Any = None


class _Counted(BaseModel):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0


class _Message(BaseModel):
    role: str
    usage: _Counted | None = None


class _Bill(BaseModel):
    duration: float | None = Field(default=None, ge=0, le=1e9)
    agent_cost: float | None = Field(default=None, ge=0, le=1e9)
    user_cost: float | None = Field(default=None, ge=0, le=1e9)
    messages: list[_Message] | None = None

    def usage(self) -> dict[str, Usage]:
        """tau2 writes a cost of 0 for a model whose price it does not know."""
        found = {}
        for role, speaker, cost in ("agent", "assistant", self.agent_cost), ("user", "user", self.user_cost):
            calls = [turn.usage for turn in self.messages or () if turn.role == speaker and turn.usage]
            tokens = sum(call.prompt_tokens + call.completion_tokens for call in calls)
            found[role] = Usage(calls=len(calls) or None, tokens=tokens or None, cost_usd=cost or None)
        return found


class _File(BaseModel):
    info: _Info
    tasks: list[_Task] = Field(min_length=1)
    simulations: list[_Simulation]


def tau2_results(source: Source) -> Results | None:
    path, document = source.path, source.document
    if "simulations" not in document and not {"info", "tasks"} <= document.keys():
        return None
    if not document.get("simulations"):  # The folder format has a file for each.
        files = sorted(path.parent.glob("simulations/*.json"))
        document = document | {"simulations": [read_json(file) for file in files]}
    file = validate(document, _File, path)
    info = file.info
    results = Results(path, planned_trials=info.num_trials, domain=info.environment_info.domain_name)
    conditions = {"user simulator": info.user_info.llm, "step limit": info.max_steps}
    conditions |= {"kind of user": info.user_info.implementation, "error limit": info.max_errors}
    conditions["user's temperature"] = str((info.user_info.llm_args or {}).get("temperature", ""))
    results.conditions = {name: str(value) for name, value in conditions.items() if value}
    for task in file.tasks:
        results.episodes[task.id] = {}
        results.families[task.id] = case_of(
            task.model_dump(include={"id", "evaluation_criteria"}) | {"user_scenario": None}
        ).family
        content = task.model_dump(exclude={"id"})
        results.contents[task.id] = sha256(json.dumps(_stated(content), sort_keys=True).encode())
    if results.domain in WRITTEN_BY_HAND:
        if len(file.tasks) > MAX_SCENARIOS:
            raise UserError(
                f"{path} has over {MAX_SCENARIOS:,} {results.domain} tasks. Give them as a table."
            )
        results.families = scenario_families([dict(task) for task in file.tasks])
    for index, simulation in enumerate(file.simulations):
        place = f"{path}: simulations.{index} (task {simulation.task_id!r}, trial {simulation.trial})"
        if (trials := results.episodes.get(simulation.task_id)) is None:
            raise UserError(f"{place} is not in the file's list of tasks. Use the file as tau2 wrote it.")
        if (trial := simulation.trial or 0) in trials:
            raise UserError(f"{place} is a duplicate. Remove one of the two.")
        trials[trial] = _result(simulation, place)
        if source.wanted.priced:
            bill = validate(document["simulations"][index], _Bill, path)
            trials[trial] = trials[trial]._replace(usage=bill.usage(), seconds=bill.duration)
    return results


def _stated(value: Any) -> Any:
    """A task without its unset fields, which differ between releases of tau2."""
    if isinstance(value, dict):
        return {key: _stated(inner) for key, inner in value.items() if inner is not None and inner != []}
    return [_stated(inner) for inner in value] if isinstance(value, list) else value


def _result(simulation: _Simulation, place: str) -> EpisodeResult:
    reason = simulation.termination_reason
    # NVIDIA's --skip-failed-samples records any exception as an agent's error with no messages and reward 0.
    if simulation.skipped or (reason == "agent_error" and simulation.messages == []):
        return EpisodeResult(None, Ending.ASSAY_ERROR, "skipped after an error")
    ending = ENDINGS.get(reason, Ending.ASSAY_ERROR)
    if not ending.scored:
        return EpisodeResult(None, ending, reason)
    reward = simulation.reward_info.reward if simulation.reward_info else None
    if reward is None:
        return (
            EpisodeResult(None, cause="not graded")
            if ending == Ending.COMPLETED
            else EpisodeResult(0.0, ending)
        )
    if type(reward) not in (int, float) or not 0 <= reward <= 1:
        raise UserError(f"{place}: reward {json.dumps(reward):.40} is not a number from 0 to 1. Mend it.")
    return EpisodeResult(float(reward), ending)
