"""From the bytes of one call to a judgment. Pure: stored bytes read the same offline."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic_core import from_json

from actor.chat.metering import NOTHING_BILLED, ReportedUsage
from actor.chat.pricing import Prices
from actor.chat.replies import Exchange, parse
from actor.retry import CallError
from contracts.base import Frozen
from contracts.decisions import RUNTIME, Answer, Questions, Refusal, Tolerance, admit, admit_model
from contracts.endings import Blame, Ending
from contracts.usage import Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeCall:
    """One call, however it went. It holds no key."""

    request: bytes
    response: bytes = b""
    status: int | None = 200
    """None if no response came. `ending` and `detail` then say why."""
    seconds: float = 0.0
    retry_after: float | None = None
    ending: Ending | None = None
    detail: str = ""
    usage: Usage | None = None
    """What a call without a response is known to have used."""

    @classmethod
    def answered(cls, exchange: Exchange) -> Self:
        return cls(**{name: getattr(exchange, name) for name in Exchange.__slots__})

    @classmethod
    def unanswered(cls, request: bytes, error: CallError, seconds: float) -> Self:
        return cls(
            request=request,
            status=None,
            seconds=seconds,
            ending=error.ending,
            detail=error.detail,
            usage=error.usage,
        )

    def exchange(self) -> Exchange:
        if self.status is None:
            raise CallError(self.ending or Ending.TRANSPORT, self.detail, self.usage)
        return Exchange(response=self.response, status=self.status, retry_after=self.retry_after)


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgment:
    """An engine's reply: admitted, with an answer to every question, or refused, with none."""

    answers: dict[str, Answer]
    refusal: Refusal | None = None
    model: str | None = None
    """The name that the provider reported."""
    usage: Usage
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float = 0.0

    @property
    def admitted(self) -> bool:
        return self.refusal is None

    @property
    def confidence(self) -> float | None:
        """The highest probability of the least certain answer."""
        return min((a.confidence for a in self.answers.values() if a.confidence is not None), default=None)


class Reader(Frozen):
    """All that is needed to read a judge's stored calls again."""

    format: Literal["systemone", "chat"]
    model: str | None = None
    """The name that every reply must report."""
    prices: Prices | None = None

    def read(self, call: JudgeCall, questions: Questions, tolerance: Tolerance = RUNTIME) -> Judgment:
        """The judgment in a call. An infrastructure fault raises `CallError`."""
        try:
            answers, facts = self._chat(call, questions) if self.format == "chat" else self._systemone(call)
        except CallError as error:
            answers, facts = _refusal(error, call), _billed(error.usage, call)
        try:
            if isinstance(answers, Refusal):
                raise answers
            if self.model is not None:
                admit_model(self.model, facts["model"])
            admitted = admit(questions, answers, tolerance, bare=self.format == "chat")
        except Refusal as refusal:
            return Judgment(answers={}, refusal=refusal.with_traceback(None), seconds=call.seconds, **facts)
        return Judgment(answers=admitted, seconds=call.seconds, **facts)

    def _chat(self, call: JudgeCall, questions: Questions) -> tuple[object, dict[str, Any]]:
        reply = parse(call.exchange(), self.prices)
        facts = {name: getattr(reply, name) for name in ("model", "usage", "input_tokens", "output_tokens")}
        if not reply.finished:
            return Refusal("stopped", f"the reply was cut short ({reply.finish_reason})"), facts
        return _by_question(json_in(reply.text), questions), facts

    def _systemone(self, call: JudgeCall) -> tuple[object, dict[str, Any]]:
        exchange, body = call.exchange(), _json(call.response)
        if call.status == 400 and b"max_tokens_exceeded" in call.response:
            raise CallError(Ending.CONTEXT_OVERFLOW, "The state is too long for the model.", NOTHING_BILLED)
        empty = body == {} or not call.response.strip()
        if call.status != 200 or empty or (isinstance(body, dict) and body.get("error")):
            parse(exchange)  # Errors look the same on both APIs, so this raises the right one.
        if not isinstance(body, dict):
            raise CallError(Ending.BAD_ANSWER, "The response is not a JSON object.")
        meter = ReportedUsage.of(body)
        return body.get("answers"), {
            "model": body["model"] if isinstance(body.get("model"), str) else None,
            "usage": meter.usage(self.prices),
            "input_tokens": meter.input_tokens,
            "output_tokens": meter.output_tokens,
        }


def _refusal(error: CallError, call: JudgeCall) -> Refusal:
    """An input that is too long, a filter and a token limit are the engine's failures, not the network's."""
    if error.ending.blame is Blame.AGENT:
        return Refusal(error.ending.value, error.detail)
    cut = call.status != 200 or re.search(r"finish: (length|content_filter)|HTTP \d", error.detail)
    if error.ending is Ending.EMPTY_REPLY and cut:
        return Refusal("stopped", error.detail)
    raise error


def _billed(usage: Usage, call: JudgeCall) -> dict[str, Any]:
    """The tokens of a call that gave no text. Left unknown, they would make its engine's totals unknown."""
    if usage.tokens == 0:
        return {"usage": usage, "input_tokens": 0, "output_tokens": 0}
    meter = ReportedUsage.of(_json(call.response))
    return {"usage": usage, "input_tokens": meter.input_tokens, "output_tokens": meter.output_tokens}


def _json(text: str | bytes) -> object:
    try:
        return from_json(text)
    except ValueError:
        return None


def json_in(text: str) -> object:
    """The reply's one JSON object, which may stand in a code fence, among prose or after its thinking."""
    said = text.split("</think>", 1)[-1]  # Some servers put the opening tag in the prompt.
    parts = said.split("```")
    # Beside another object, a fenced one may be a draft, or a quotation from what is being judged.
    alone = len(parts) in (2, 3) and not re.search(r'\{\s*"', "".join(parts[::2]))
    for candidate in (
        text,
        said,
        *([parts[1].removeprefix("json")] if alone else ()),
        said[said.find("{") : said.rfind("}") + 1],
    ):
        if isinstance(found := _json(candidate), dict):
            return found
    return Refusal("not_json", f"the reply is not one JSON object: {text}")


def _by_question(said: object, questions: Questions) -> object:
    """Chat models nest their answers a level more or less than they were asked to, and add their reasons."""
    if not isinstance(said, dict):
        return said
    if said.keys() == {"answers"} and "answers" not in questions:
        return _by_question(said["answers"], questions)
    if len(questions) == 1:
        ((name, question),) = questions.items()
        if name not in said and question.type in said:
            return {name: said}
        if name in said and not isinstance(said[name], dict):
            return {name: {question.type: said[name], "probabilities": said.get("probabilities")}}
    return {name: said[name] for name in questions} if said.keys() >= questions.keys() else said
