"""One episode through tau2's own orchestrator and grader, in a fork of the warm parent."""

import random
import traceback
from pathlib import Path
from typing import Any

from tau2.data_model.simulation import SimulationRun
from tau2.data_model.tasks import Task
from tau2.evaluator.evaluator import EvaluationType, evaluate_simulation
from tau2.orchestrator.orchestrator import Orchestrator

from actor import chat
from assays.tau2.calls import Calls, Report
from assays.tau2.config import Tau2Config
from assays.tau2.domain import LoadedDomain
from assays.tau2.participants import UnreadablePolicy, participants
from assays.tau2.safety import is_safe
from assays.tau2.survey import survey
from assays.tau2.transcript import transcript
from contracts.endings import Ending

FAILURE_CODES = {
    "DB": "wrong_end_state",
    "ENV_ASSERTION": "wrong_end_state",
    "ACTION": "missing_action",
    "COMMUNICATE": "missing_information",
    "NL_ASSERTION": "unmet_expectation",
}
"""By the first of tau2's criteria that was missed. An agent's own ending is its own code."""


class EpisodePlayer:
    """Built in the warm parent. Each fork plays once."""

    def __init__(self, config: Tau2Config) -> None:
        self.config = config
        self._domain = LoadedDomain(config.domain)
        for model in config.models.values():
            model.check()
            chat.warm(model)
        if judge := config.verifier():
            judge.check()

    def survey(self, fields: dict[str, Any], report: Report) -> None:
        report(survey(Task.model_validate(fields), self.config.domain, self._domain))

    def play(self, policy: str, fields: dict[str, Any], seed: int, played: Any, report: Report) -> None:
        """With `played`, the conversation of an earlier try, only the grading is left to do."""
        random.seed(seed)
        criteria = fields.get("evaluation_criteria") or {}
        calls = Calls(self.config, seed, len(criteria.get("nl_assertions") or ()), report)
        calls.take_over()
        orchestrator = simulation = None
        try:
            task = Task.model_validate(fields)
            if played:
                simulation = SimulationRun.model_validate(played)
            else:
                orchestrator = self._arrange(policy, task, seed, calls)
                simulation = orchestrator.run()
            result = self._grade(simulation, task, report)
        except chat.CallError as error:
            result = _cut_short(error.ending, error.detail)
        except UnreadablePolicy as error:
            result = _cut_short(Ending.AGENT_CRASH, str(error))
        except Exception as error:
            # Its text can quote the task or its gold answer, and faults are shown to the operator.
            result = _cut_short(Ending.ASSAY_ERROR, f"tau2 raised {_origin(error)}")
        messages = orchestrator.trajectory if orchestrator else simulation.messages if simulation else []
        trajectory = transcript(messages)
        if result["ending"].scored:
            made = [call for turn in messages if turn.role == "assistant" for call in turn.tool_calls or ()]
            result["checks"] = {
                "safety": is_safe(self.config.domain, self._domain.writes, trajectory),
                "tool_contract": result["ending"] != Ending.BAD_CALL and all(map(self._domain.fits, made)),
            }
        report(result | calls.bill() | {"trajectory": trajectory})

    def _arrange(self, policy: str, task: Any, seed: int, calls: Calls) -> Any:
        config, environment = self.config, self._domain.environment()
        agent, user = participants(
            config, self._domain, calls, policy=policy, environment=environment, task=task, seed=seed
        )
        return Orchestrator(
            domain=config.domain,
            agent=agent,
            user=user,
            environment=environment,
            task=task,
            max_steps=config.max_steps,
            max_errors=config.max_errors,
            seed=seed,
        )

    def _grade(self, simulation: Any, task: Any, report: Report) -> dict[str, Any]:
        reason = simulation.termination_reason.value
        if reason not in ("user_stop", "agent_stop"):
            return _cut_short(*_blame(reason, simulation.messages))
        judged = task.evaluation_criteria and "NL_ASSERTION" in task.evaluation_criteria.reward_basis
        if judged:
            report({"played": simulation.model_dump(mode="json")})
        kind = EvaluationType.ALL_WITH_NL_ASSERTIONS if judged else EvaluationType.ALL
        graded = evaluate_simulation(
            simulation=simulation, task=task, evaluation_type=kind, solo_mode=False, domain=self.config.domain
        )
        parts = {part.value: reward for part, reward in (graded.reward_breakdown or {}).items()}
        code = next((code for part, code in FAILURE_CODES.items() if parts.get(part, 1) < 1), None)
        return {"ending": Ending.COMPLETED, "reward": float(graded.reward), "failure_code": code}


def _blame(reason: str, messages: list[Any]) -> tuple[Ending, str]:
    """tau2 counts the user's steps and failed calls against the agent. Here they are the user's own."""
    if reason == "max_steps":
        late = messages[len(messages) // 2 :]
        if len(late) > 2 and all(turn.role != "assistant" for turn in late):
            return Ending.ASSAY_ERROR, "the user simulator used up the steps without letting the agent speak"
        return Ending.STEP_LIMIT, ""
    if reason == "too_many_errors":
        failed = [turn.requestor for turn in messages if turn.role == "tool" and turn.error]
        if failed.count("user") > failed.count("assistant"):
            return Ending.ASSAY_ERROR, "the user simulator made most of the failed tool calls"
        return Ending.BAD_CALL, ""
    return Ending.AGENT_CRASH if reason == "agent_error" else Ending.ASSAY_ERROR, f"tau2 ended with {reason}"


def _cut_short(ending: Ending, detail: str) -> dict[str, Any]:
    scored = {"reward": 0.0, "failure_code": ending.value} if ending.scored else {}
    return {"ending": ending, "detail": detail, **scored}


def _origin(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name} ({Path(place.filename).name}, line {place.lineno})"
