"""The agent and the user for tau2's orchestrator. A new kind of agent is one more branch here."""

from typing import Any

from tau2.agent.llm_agent import LLMAgent
from tau2.user.user_simulator import UserSimulator

from assays.tau2 import playbook
from assays.tau2.actor_script import ActorScript
from assays.tau2.calls import Calls
from assays.tau2.config import Tau2Config
from assays.tau2.domain import LoadedDomain
from assays.tau2.playbook.participant import Participant


class UnreadablePolicy(Exception):
    """The agent cannot start with this policy, which is the candidate's own failure."""


def participants(
    config: Tau2Config,
    domain: LoadedDomain,
    calls: Calls,
    *,
    policy: str,
    environment: Any,
    task: Any,
    seed: int,
) -> tuple[Any, Any]:
    """The agent and the user of one episode."""
    if config.agent == "playbook":
        try:
            return playbook.players(
                policy=policy, environment=environment, task=task, seed=seed, slip=config.slip
            )
        except ValueError as error:
            raise UnreadablePolicy(str(error)) from error
    agent = LLMAgent(tools=list(domain.tools.values()), domain_policy=policy, llm="agent", llm_args={})
    if config.actor:
        agent = Participant("assistant", ActorScript(config, domain, calls, agent.system_prompt).converse)
    return agent, _simulated_user(domain, task)


def _simulated_user(domain: LoadedDomain, task: Any) -> Any:
    allowed = getattr(task, "user_tools", None)  # only Sierra's tasks can narrow them
    tools = [tool for tool in domain.user_tools if allowed is None or tool.name in allowed]
    return UserSimulator(tools=tools or None, instructions=str(task.user_scenario), llm="user", llm_args={})
