"""What a checkpoint holds. Steps only ever grow; `ConversationState` is small, and replaced at each save."""

import time
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from actor.chat import Message, Reply
from actor.outcome import Stop, StopReason
from actor.redaction import redact, redacted
from contracts.base import Frozen
from contracts.endings import Ending
from contracts.usage import FREE, Usage


class Step(Frozen):
    kind: Literal["request", "reply", "result", "repair", "note", "delivery"]
    """A `delivery` marks the reply before it as delivered, and is not sent to the model."""
    message: Message
    at: float = Field(default_factory=time.time)
    seconds: float = 0.0
    usage: Usage = FREE
    input_tokens: int | None = None
    output_tokens: int | None = None
    source: str = ""
    """The model of a reply, the tool of a result, or the cause of a repair."""
    arguments: str = ""
    """Of a result: those that the tool really got."""
    error: bool = False

    @property
    def text(self) -> str:
        return self.message.content or ""

    @classmethod
    def told(
        cls, kind: Literal["request", "repair", "note", "delivery"], text: str, source: str = ""
    ) -> Self:
        return cls(kind=kind, message=Message(role="user", content=text), source=source)

    @classmethod
    def replied(cls, reply: Reply, model: str, seconds: float) -> Self:
        return cls(
            kind="reply",
            message=reply.message,
            seconds=seconds,
            usage=reply.usage,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            source=model,
        )

    def stored(self) -> dict[str, Any]:
        """With no key in it. What a provider signed stays as it is."""
        step = self.model_dump(mode="json", exclude_defaults=True)
        calls = step["message"].get("tool_calls", [])
        step["message"]["content"], step["arguments"], written = redacted(
            [self.message.content, self.arguments, [call["arguments"] for call in calls]]
        )
        for call, arguments in zip(calls, written, strict=True):
            call["arguments"] = arguments
        return step


class RequestState(BaseModel):
    """The request in hand, with its guard counters."""

    key: str | None = None
    start: int = 0
    """The number of its first step."""
    rounds: int = 0
    repairs: int = 0
    repeats: int = 0
    """Rounds in a row with the same calls and the same results."""
    last_round: str = ""
    closed_round: int = 0
    """The last round that was counted in `repeats` and reflected on."""
    reflection: str | None = None
    """The last admitted classification of the evidence."""
    candidate: str | None = None
    cut_short: bool = False
    """Whether a token limit or a filter ended the candidate."""
    verdict: str | None = None
    seconds: float = 0.0
    usage: Usage = FREE
    stop_reason: StopReason | None = None
    detail: str = ""
    fault: Ending | None = None

    def end(self, stop: Stop) -> None:
        self.stop_reason, self.detail, self.fault = stop.reason, redact(stop.detail), stop.fault


class ConversationState(BaseModel):
    plan: dict[str, str] | None = None
    """The identity of each tool that the conversation began with."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Such as the workspace and the model."""
    request: RequestState = Field(default_factory=RequestState)
    window: int = 0
    """The first step that the model still sees."""
    result_bytes: int | None = None
    """How much it sees of each result, once even the last round has overflowed."""
