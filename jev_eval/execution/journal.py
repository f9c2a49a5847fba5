"""The entries that every journal has, and how a stored call is read."""

import json
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from actor.judges import JudgeCall, Judgment, Reader
from actor.retry import CallError
from contracts.base import Frozen
from contracts.decisions import Questions, Refusal, Tolerance
from contracts.endings import Ending
from contracts.usage import Usage
from jev_eval.execution.config import StudyLimits

Body = Annotated[
    bytes, BeforeValidator(lambda v: v.encode(errors="surrogateescape") if isinstance(v, str) else v)
]
"""Stored as text. A byte that is not UTF-8 is kept as an escape."""


class Started(Frozen):
    type: Literal["start"] = "start"
    limits: StudyLimits


class Withheld(Frozen):
    """In a public package, what is known of a refused response that could not be published."""

    refusal: str
    model: str | None
    usage: Usage
    input_tokens: int | None
    output_tokens: int | None


@dataclass(frozen=True, slots=True)
class EngineReply:
    """One stored call as it is read, in a study of any kind. It has a judgment or else a fault."""

    engine: str
    at: float
    seconds: float
    usage: Usage
    judgment: Judgment | None = None
    fault: CallError | None = None

    @property
    def refusal(self) -> Refusal | None:
        return self.judgment.refusal if self.judgment else None


class Sent(Frozen):
    """One try of one request to one engine, with the fields of its `JudgeCall`."""

    type: Literal["call"] = "call"
    group: str
    variant: str
    engine: str
    at: float
    """When it was sent, in seconds since 1970."""
    seconds: float
    status: int | None
    retry_after: float | None = None
    ending: Ending | None = None
    detail: str = ""
    usage: Usage | None = None
    withheld: Withheld | None = None
    request: Body
    response: Body

    @classmethod
    def of(cls, call: JudgeCall, **more: Any) -> "Sent":
        return cls(**{field.name: getattr(call, field.name) for field in fields(JudgeCall)}, **more)

    def call(self) -> JudgeCall:
        return JudgeCall(**{field.name: getattr(self, field.name) for field in fields(JudgeCall)})

    def read(self, reader: Reader, questions: Questions, tolerance: Tolerance, public: bool) -> EngineReply:
        try:
            judgment = self._judgment(reader, questions, tolerance, public)
        except CallError as fault:
            return EngineReply(self.engine, self.at, self.seconds, fault.usage, fault=fault)
        return EngineReply(self.engine, self.at, self.seconds, judgment.usage, judgment)

    def _judgment(self, reader: Reader, questions: Questions, tolerance: Tolerance, public: bool) -> Judgment:
        if self.withheld and public:
            facts: dict[str, Any] = dict(self.withheld)
            facts["refusal"] = Refusal(self.withheld.refusal, "withheld")
            return Judgment(answers={}, seconds=self.seconds, **facts)
        if public and self.status is None:  # A published fault: a refusal without a response is `withheld`.
            self.call().exchange()
        return reader.read(self.call(), questions, tolerance)


def encode(entry: Frozen) -> bytes:
    text = json.dumps(
        entry.model_dump(include={"type"}) | entry.model_dump(exclude_defaults=isinstance(entry, Sent)),
        ensure_ascii=False,
        separators=(",", ":"),
        default=lambda body: body.decode(errors="surrogateescape"),
    )
    return text.encode(errors="backslashreplace")
