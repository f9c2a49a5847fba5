"""What a task is worth before any model plays it. Like an episode, it takes a fork of its own."""

from typing import Any

from tau2.data_model.message import AssistantMessage, UserMessage
from tau2.data_model.simulation import SimulationRun
from tau2.evaluator.evaluator import EvaluationType, evaluate_simulation

from assays.tau2.domain import LoadedDomain


def survey(task: Any, name: str, domain: LoadedDomain) -> dict[str, Any]:
    """`idle` is the reward for doing nothing, or None where only a judge could say.

    `broken` is whether a gold action that should change something raises. tau2 then skips it in silence, and
    expects the end state without it. A look-up may be meant to fail.
    """
    criteria, start = task.evaluation_criteria, task.initial_state
    basis = set(criteria.reward_basis) if criteria else set()
    history = list(start.message_history or ()) if start else []
    environment = domain.environment()
    environment.set_state(
        initialization_data=start and start.initialization_data,
        initialization_actions=start and start.initialization_actions,
        message_history=history,
    )
    broken = wrote = False
    for action in (criteria and criteria.actions) or ():
        writes = action.name in domain.writes
        try:
            environment.make_tool_call(action.name, action.requestor, **action.arguments)
            wrote |= writes
        except Exception:
            broken |= writes
    # Hashing a database takes longer than all the rest, so it is left for the tasks that may pass.
    return {"idle": 0.0 if wrote and "DB" in basis else _idle_reward(task, name, history), "broken": broken}


def _idle_reward(task: Any, name: str, history: list[Any]) -> float | None:
    criteria, judged = task.evaluation_criteria, False
    if criteria and "NL_ASSERTION" in criteria.reward_basis:
        judged = bool(criteria.nl_assertions)
        criteria.reward_basis = [part for part in criteria.reward_basis if part != "NL_ASSERTION"]
    said = [AssistantMessage(role="assistant", content="?"), UserMessage(role="user", content="###STOP###")]
    times = {"start_time": "", "end_time": "", "duration": 0}
    run = SimulationRun(
        id="", task_id=task.id, termination_reason="user_stop", messages=history + said, **times
    )
    graded = evaluate_simulation(
        simulation=run, task=task, evaluation_type=EvaluationType.ALL, solo_mode=False, domain=name
    )
    return None if judged and graded.reward else float(graded.reward)
