"""Answers one request, for `crucible agent run` and for the other doors, and writes its trajectory."""

import json
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from actor import atif, terminal
from actor.agent import Agent
from actor.assembly import agent_from_options
from actor.home import Home
from actor.memory.conversation import Conversation
from actor.options import AgentOptions
from actor.outcome import Outcome, StopReason
from actor.redaction import redact
from artifacts import durable
from artifacts.lock import is_held
from contracts.errors import UserError

_SAME_COMMAND_CARRIES_ON = (
    StopReason.INTERRUPTED,
    StopReason.PROVIDER_ERROR,
    StopReason.NEEDS_RECONCILIATION,
    StopReason.CHECKPOINT_FAILED,
)


def serve(options: AgentOptions, prompt: str | None, resume: str | None, new: bool = False) -> dict[str, Any]:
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
        marker = home.unfinished(agent.labels["workspace"], prompt or "")
        if not (resumed or new) and (resumed := _unfinished(home, marker, prompt, stack)):
            tell("This request was left unfinished, and carries on. To begin anew, give --new.")
        conversation = resumed or stack.enter_context(home.conversation())
        if not resume:
            durable.write(marker, conversation.id)
        terminal.tell(f"Conversation {conversation.id}")
        document = answer(agent, prompt, conversation) | {"notes": notes}
        if document["stop_reason"] not in _SAME_COMMAND_CARRIES_ON:
            marker.unlink(missing_ok=True)
        return document


def _unfinished(home: Home, marker: Path, prompt: str | None, stack: ExitStack) -> Conversation | None:
    """Beginning anew would repeat its effects. One that another process is serving is not ours."""
    try:
        conversation = stack.enter_context(home.existing(marker.read_text()))
    except (FileNotFoundError, UserError):
        return None
    assert conversation.folder
    ours = not is_held(conversation.folder / "lock") and _new_request(prompt, conversation) is None
    return conversation if ours else None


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
