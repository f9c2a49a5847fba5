"""Delegation. A sub-agent has its parent's checks and at most its tools, and cannot delegate in turn.

The call itself is no effect: each of the sub-agent's calls is checked and receipted in its own conversation,
and a resume carries that conversation on. So a sub-agent that is cut off stops its parent too: told that it
had failed, the model would start another, which would repeat its effects.
"""

from collections.abc import Callable

from pydantic import Field

from actor.calls.plan import Plan, Result, Safety, ToolError, ToolSpec
from actor.memory.conversation import Conversation
from actor.outcome import Outcome, Stop, StopReason
from contracts.base import Frozen

DEADLINE = 86_400.0
"""The sub-agent's own limits end it before this."""
_ITS_OWN_ENDS = (StopReason.ROUND_LIMIT, StopReason.CONTEXT_OVERFLOW)


class _Delegate(Frozen):
    task: str = Field(min_length=1)
    """All that the sub-agent needs to know. It sees nothing of this conversation."""
    tools: list[str] | None = None
    """Which of your tools it gets. By default, all."""


def delegate_tool(
    plan: Plan, run: Callable[[Plan, str, Conversation], Outcome], parent: Conversation
) -> ToolSpec:
    """`run` gives a task to a sub-agent that has these tools of `plan`."""

    def delegate(given: _Delegate) -> Result:
        wanted = set(plan if given.tools is None else given.tools)
        if wider := sorted(wanted - set(plan)):
            raise ToolError(f"a sub-agent can have only tools of yours, and not {', '.join(wider)}.")
        outcome = run(plan.without(*(set(plan) - wanted)), given.task, parent.child(len(parent.steps)))
        reason = outcome.stop_reason
        if not reason.is_final and reason not in _ITS_OWN_ENDS:
            raise Stop(reason, f"In a sub-agent: {outcome.detail}", outcome.fault)
        failed = f"No answer ({reason}). {outcome.detail} Whatever it had done stays done."
        return Result(
            outcome.text if outcome.delivered else failed, not outcome.delivered, usage=outcome.usage
        )

    return ToolSpec(
        name="delegate",
        description="Hand a self-contained task to a sub-agent, and get its verified answer.",
        schema=_Delegate,
        handler=delegate,
        safety=Safety.READ,
        deadline=DEADLINE,
    )
