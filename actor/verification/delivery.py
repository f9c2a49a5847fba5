"""What becomes of a candidate. Hooks are given the verdict. They can hold an answer, never pass one."""

from collections.abc import Sequence
from typing import Any

from actor.hooks import Decision, Hook, HookEvent, listening
from actor.memory.conversation import Conversation
from actor.memory.steps import Step
from actor.outcome import Stop, StopReason
from actor.verification.questions import NEXT_CHECK
from actor.verification.verifier import Verifier


def conclude(
    conversation: Conversation, contract: str, verifier: Verifier | None, hooks: Sequence[Hook], repairs: int
) -> None:
    """Returns only if a repair has begun. Delivery, too, is a `Stop`."""
    request = conversation.state.request
    try:
        if verifier and request.verdict is None:
            request.verdict = verifier.verify(conversation, contract)
            conversation.save()
    except Stop as stop:
        if stop.reason == StopReason.VERIFICATION_ERROR:
            for event in ("PostVerify", "Stop"):
                _objection(hooks, conversation, event, stop.reason)
        raise
    may_repair = request.repairs < repairs
    next_check = NEXT_CHECK.get(request.verdict or "")
    objection = _objection(hooks, conversation, "PostVerify", request.verdict)
    if may_repair and _wants_repair(objection, next_check):
        return _repair(conversation, objection, next_check)
    last_word = _objection(hooks, conversation, "Stop", request.verdict)
    if objection is None and may_repair and _wants_repair(last_word, None):
        return _repair(conversation, last_word, None)
    if hook := objection or last_word:
        raise Stop(StopReason.HOOK_BLOCKED, hook.reason or "A hook held the answer.")
    if next_check:
        detail = f"The verdict is {request.verdict}, after {request.repairs} of {repairs} repairs."
        raise Stop(StopReason.NOT_SUPPORTED, detail)
    conversation.add(Step.told("delivery", request.candidate or ""))
    raise Stop(StopReason.DELIVERED)


def _objection(
    hooks: Sequence[Hook], conversation: Conversation, event: HookEvent, verdict: str | None
) -> Decision | None:
    """A block outranks a call for repair."""
    request = conversation.state.request
    payload: dict[str, Any] = {
        "conversation": conversation.id,
        "request": conversation.steps[request.start].text,
        "candidate": request.candidate,
        "verdict": verdict,
        **request.model_dump(include={"rounds", "repairs", "reflection"}),
    }
    decisions = [hook.ask(payload) for hook in listening(hooks, event)]
    objections = [decision for decision in decisions if decision.decision != "continue"]
    for decision in objections:
        conversation.note("hook", hook=event, decision=decision.decision, reason=decision.reason)
    return min(objections, key=lambda decision: decision.decision != "block", default=None)


def _wants_repair(objection: Decision | None, next_check: str | None) -> bool:
    return objection.decision == "repair" if objection else next_check is not None


def _repair(conversation: Conversation, objection: Decision | None, next_check: str | None) -> None:
    request = conversation.state.request
    asked = (objection.reason or "A hook held your answer. Check it, then answer again.") if objection else ""
    cause = request.verdict if next_check and request.verdict else "hook"
    conversation.add(Step.told("repair", "\n".join(filter(None, [next_check, asked])), cause))
    conversation.note("repair", cause=cause)
    request.repairs += 1
    request.candidate = None
    conversation.save()
