"""Engines and calls without their private text.

Requests, prose and errors are withheld. A response keeps its numbers and the words that the study itself
offered, and it must read as its source does.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from actor.chat import Exchange, parse
from actor.judges import Judgment
from actor.judges.reading import json_in
from actor.redaction import redact
from actor.retry import CallError
from contracts.decisions import Questions, Score
from contracts.errors import RecordError
from jev_eval.execution.engines import FrozenEngine
from jev_eval.execution.journal import EngineReply, Sent, Withheld

WITHHELD = "[withheld]"
_FIELDS = ("answers", "model", "type", "choice", "noul", "score", "probabilities", "confidence", "legend")


def anonymous(engine: FrozenEngine) -> FrozenEngine:
    def without_endpoint(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: without_endpoint(inner) for key, inner in value.items() if key != "endpoint"}

    return engine.model_copy(update={"identity": keyless(without_endpoint(engine.identity))})


def public_call(
    read: Callable[[Sent], EngineReply], sent: Sent, questions: Questions, with_text: bool
) -> Sent:
    asked = redact(sent.request.decode(errors="replace")).encode() if with_text else b""
    bare = sent.model_copy(update={"request": asked, "response": b"", "detail": ""})
    reply = read(sent)
    if (judgment := reply.judgment) is None:
        ending = reply.fault and reply.fault.ending
        return bare.model_copy(update={"status": None, "ending": ending, "usage": reply.usage})
    whole = [redact(sent.response.decode(errors="replace")).encode()] if with_text else []
    reduced = (_reduced(sent.response, questions, judgment, restated) for restated in (False, True))
    for response in (*whole, *reduced) if sent.status == 200 else ():
        candidate = bare.model_copy(update={"response": response})
        if (again := read(candidate).judgment) and _facts(again) == _facts(judgment):
            return candidate
    if judgment.refusal is None:
        raise RecordError(f"A response of {sent.engine} to {sent.group} reads otherwise once it is redacted.")
    facts = {name: getattr(judgment, name) for name in Withheld.model_fields}
    return bare.model_copy(update={"withheld": Withheld(**facts | {"refusal": judgment.refusal.code})})


def _facts(judgment: Judgment) -> tuple[Judgment, str | None]:
    return replace(judgment, refusal=None), judgment.refusal.code if judgment.refusal else None


def _reduced(response: bytes, questions: Questions, judgment: Judgment, restated: bool) -> bytes:
    """A user's own engine answers in its own words, so its answers are `restated` in their place."""
    words = {*_FIELDS, judgment.model}
    for name, question in questions.items():
        words |= {name, *question.labels, *(question.criteria if isinstance(question, Score) else ())}
    plain = {
        name: {"answer": each.label, "confidence": each.stated, "probabilities": each.probabilities}
        | ({"answer": each.score} if each.score is not None and not each.confidence else {})
        for name, each in judgment.answers.items()
    }
    body = from_json(response)
    public = _only({key: value for key, value in body.items() if key not in ("choices", "usage")}, words)
    public |= {"answers": plain} if restated and "answers" in body else {}
    if isinstance(body.get("usage"), dict):
        public["usage"] = _numbers(body["usage"])
    with suppress(CallError):
        reply = parse(Exchange(response=response))
        said = json_in(reply.text)
        content = json.dumps(_only(said, words), ensure_ascii=False) if isinstance(said, dict) else WITHHELD
        content = json.dumps(next(iter(plain.values()), None)) if restated else content
        public["choices"] = [{"message": {"content": content}, "finish_reason": reply.finish_reason}]
    return json.dumps(public, ensure_ascii=False, separators=(",", ":")).encode()


def _only(value: Any, words: set[str | None]) -> Any:
    if isinstance(value, dict):
        return {key: _only(inner, words) for key, inner in value.items() if key in words}
    return WITHHELD if isinstance(value, list) or (isinstance(value, str) and value not in words) else value


def _numbers(usage: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in usage.items() if isinstance(value, int | float | dict)}
    return {key: _numbers(value) if isinstance(value, dict) else value for key, value in kept.items()}


def keyless(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: keyless(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(keyless, value))
    return redact(value) if isinstance(value, str) else value
