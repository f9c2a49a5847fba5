"""The entries of a run's journal."""

import json
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter

from actor.judges import JudgeCall, Judgment, Reader
from actor.user_judges import PlainReader
from contracts.base import Frozen
from contracts.decisions import Questions, Refusal, Tolerance
from contracts.endings import Ending
from contracts.usage import Usage
from jev_eval.analysis import Fits
from jev_eval.panel.config import StudyLimits
from jev_eval.panel.plan import FrozenEngine

Body = Annotated[
    bytes, BeforeValidator(lambda v: v.encode(errors="surrogateescape") if isinstance(v, str) else v)
]
"""Stored as text. A byte that is not UTF-8 is kept as an escape."""


class Started(Frozen):
    type: Literal["start"] = "start"
    limits: StudyLimits


class Froze(Frozen):
    type: Literal["freeze"] = "freeze"
    fits: Fits


class Mended(Frozen):
    """New settings for engines that have not answered yet, and on which nothing rests."""

    type: Literal["mend"] = "mend"
    engines: dict[str, FrozenEngine]


class Withheld(Frozen):
    """In a public package, what is known of a refused response that could not be published."""

    refusal: str
    model: str | None
    usage: Usage
    input_tokens: int | None
    output_tokens: int | None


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

    def read(
        self, reader: Reader | PlainReader, questions: Questions, tolerance: Tolerance, public: bool
    ) -> Judgment:
        if self.withheld and public:
            facts: dict[str, Any] = dict(self.withheld)
            facts["refusal"] = Refusal(self.withheld.refusal, "withheld")
            return Judgment(answers={}, seconds=self.seconds, **facts)
        if public and self.status is None:  # A published fault: a refusal without a response is `withheld`.
            self.call().exchange()
        return reader.read(self.call(), questions, tolerance)


type Entry = Started | Froze | Mended | Sent


def encode(entry: Frozen) -> bytes:
    text = json.dumps(
        entry.model_dump(include={"type"}) | entry.model_dump(exclude_defaults=isinstance(entry, Sent)),
        ensure_ascii=False,
        separators=(",", ":"),
        default=lambda body: body.decode(errors="surrogateescape"),
    )
    return text.encode(errors="backslashreplace")


def decode(line: bytes) -> Entry:
    return _adapter().validate_python(json.loads(line))


@cache
def _adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Started | Froze | Mended | Sent, Field(discriminator="type")])
