"""Answers one request, for `crucible agent run` and for the other doors, and writes its trajectory."""

import json
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from actor import atif, terminal
from actor.agent import Agent
from actor.assembly import agent_from_options
from actor.home import Home
from actor.memory.conversation import Conversation
from actor.options import AgentOptions
from actor.outcome import Outcome
from actor.redaction import redact
from artifacts import durable
from contracts.errors import UserError


def serve(options: AgentOptions, prompt: str | None, resume: str | None) -> dict[str, Any]:
    if not (prompt or "").strip() and (prompt is not None or not resume):
        raise UserError("Give a PROMPT, or --resume ID to carry a request on.")
    home, notes = Home(), list[str]()

    def tell(note: str) -> None:
        notes.append(note)
        terminal.tell(note)

    with ExitStack() as stack:
        resumed = stack.enter_context(home.existing(resume)) if resume else None
        agent = stack.enter_context(
            agent_from_options(options, home, tell, resumed.state.labels if resumed else None)
        )
        agent = replace(
            agent,
            approver=terminal.approve if terminal.has_human() else None,
            observers=[*agent.observers, terminal.watch],
        )
        conversation = resumed or stack.enter_context(home.conversation())
        terminal.tell(f"Conversation {conversation.id}")
        return answer(agent, prompt, conversation) | {"notes": notes}


def answer(agent: Agent, prompt: str | None, conversation: Conversation) -> dict[str, Any]:
    """Serve a request, and give the document to print."""
    outcome = agent.run(_new_request(prompt, conversation), conversation)
    return _document(outcome) | {"trajectory": write_trajectory(conversation)}


def _new_request(prompt: str | None, conversation: Conversation) -> str | None:
    """The prompt of an unfinished request, given again, carries that request on."""
    if prompt is None:
        return None
    request, prompt = conversation.state.request, prompt.encode(errors="replace").decode()
    unfinished = conversation.steps and not (request.stop_reason and request.stop_reason.is_final)
    return None if unfinished and conversation.steps[request.start].text == redact(prompt) else prompt


def _document(outcome: Outcome) -> dict[str, Any]:
    document = outcome.model_dump(mode="json", exclude={"reviews": {"__all__": {"responses"}}})
    command = f"crucible agent reconcile {outcome.id} --done (or --not-done)"
    return document | {"reconcile": command if outcome.uncertain else None}


def write_trajectory(conversation: Conversation) -> str | None:
    """It can be made again from the checkpoints, so a failure here costs no answer."""
    assert conversation.folder is not None
    with suppress(OSError):
        durable.write(
            file := conversation.folder / "trajectory.json", json.dumps(atif.trajectory(conversation))
        )
        return str(file)
    return None
