"""How a request ended."""

from enum import StrEnum
from typing import Any, Literal

from contracts.base import Frozen
from contracts.endings import Ending
from contracts.errors import InfrastructureError
from contracts.usage import Usage


class StopReason(StrEnum):
    DELIVERED = "delivered"
    NOT_SUPPORTED = "not_supported"
    HOOK_BLOCKED = "hook_blocked"
    VERIFICATION_ERROR = "verification_error"
    PROVIDER_ERROR = "provider_error"
    CONTEXT_OVERFLOW = "context_overflow"
    ROUND_LIMIT = "round_limit"
    TIME_LIMIT = "time_limit"
    COST_LIMIT = "cost_limit"
    INTERRUPTED = "interrupted"
    NO_PROGRESS = "no_progress"
    NEEDS_RECONCILIATION = "needs_reconciliation"
    CHECKPOINT_FAILED = "checkpoint_failed"

    @property
    def is_final(self) -> bool:
        """After any other reason, a resume carries the request on."""
        return self in (self.DELIVERED, self.NOT_SUPPORTED, self.HOOK_BLOCKED, self.NO_PROGRESS)

    @property
    def exit_code(self) -> int:
        if self in (self.VERIFICATION_ERROR, self.PROVIDER_ERROR, self.CHECKPOINT_FAILED):
            return InfrastructureError.exit_code
        return int(self != self.DELIVERED)


class Stop(Exception):
    """Ends the loop."""

    def __init__(self, reason: StopReason, detail: str = "", fault: Ending | None = None) -> None:
        super().__init__(detail)
        self.reason, self.detail, self.fault = reason, detail, fault


class Review(Frozen):
    """One question put to the judge."""

    purpose: Literal["final", "reflection"]
    round: int
    verdict: str | None
    """None unless the answer was admitted."""
    problem: str | None = None
    """Why there is no verdict."""
    fault: Ending | None = None
    """Set if the call itself failed."""
    seconds: float
    usage: Usage
    model: str | None = None
    confidence: float | None = None
    """The highest probability of the least certain answer."""
    fallback: bool = False
    """Whether it was asked because the judge before it was not sure enough."""
    responses: tuple[str, ...] = ()
    """The body of each try, as it came."""


class Candidate(Frozen):
    """An answer and what it took to reach it, judgments aside. Each one after the first is a repair."""

    text: str | None
    """None if the run stopped before it."""
    repairs: str | None
    """The verdict or hook that asked for it."""
    rounds: int
    """A repair with no round never consumed its feedback."""
    seconds: float
    usage: Usage


class Effect(Frozen):
    conversation: str
    step: int
    tool: str
    arguments: dict[str, Any]


class Outcome(Frozen):
    id: str
    delivered: bool
    text: str
    """Empty unless delivered."""
    pending_text: str | None
    """An answer that was held."""
    stop_reason: StopReason
    detail: str
    fault: Ending | None
    """How the call to a model or judge failed, if one did."""
    verdict: str | None
    reflection: str | None
    rounds: int
    seconds: float
    usage: Usage
    """Of the whole request: the model, the judge and sub-agents."""
    candidates: tuple[Candidate, ...]
    reviews: tuple[Review, ...]
    uncertain: Effect | None
