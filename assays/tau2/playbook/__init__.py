"""tau2 telecom with no model: an agent that follows a playbook, and a scripted customer.

They exercise the harness on real tasks and say nothing about how a language model takes a policy.
Importing this package does not import tau2.
"""

import inspect
from typing import Any

from assays.tau2.playbook.agent import PlaybookAgent
from assays.tau2.playbook.customer import call_support
from assays.tau2.playbook.participant import Participant
from assays.tau2.playbook.rules import parse


def players(
    *, policy: str, environment: Any, task: Any, seed: int, slip: float
) -> tuple[Participant, Participant]:
    """The agent and the user for tau2's orchestrator. Raises `ValueError` for a rule that cannot be read.

    The agent is given the policy and its tools' signatures. Of the task, the customer is given only
    who they are and why they call.
    """
    from tau2.domains.telecom.utils import get_today

    tools = {name: set(inspect.signature(tool).parameters) for name, tool in environment.tools.tools.items()}
    rules = [rule for rule in parse(policy) if not rule.overlooked(seed, slip)]
    scenario = task.user_scenario.instructions
    return (
        Participant("assistant", PlaybookAgent(rules, tools, get_today()).converse),
        Participant("user", lambda greeting: call_support(scenario.known_info, scenario.reason_for_call)),
    )
