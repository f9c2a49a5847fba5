"""Judges that run in this process answer in SystemOne's form, so that one reader serves them too."""

import json
import time
from collections.abc import Callable, Mapping
from typing import Any

from actor.chat.pricing import Prices
from actor.judges.protocol import State, wire
from actor.judges.reading import JudgeCall, Reader
from contracts.decisions import Choice, Noul, Question, Questions

Weigh = Callable[[], tuple[Mapping[str, Mapping[str, float]], int]]
"""Gives each question's weights by label, and the tokens that were read."""


def local_reader(model: str) -> Reader:
    return Reader(format="systemone", model=model, prices=Prices(input=0, output=0))


def local_call(model: str, state: State, questions: Questions, weigh: Weigh) -> JudgeCall:
    """`weigh` raises `OverflowError` for a state that is too long."""
    request = _encode({"model": model, "state": state, "questions": wire(questions)})
    started = time.monotonic()
    try:
        weights, tokens = weigh()
    except OverflowError as error:
        response = _encode({"error": {"code": "max_tokens_exceeded", "message": str(error)}})
        return JudgeCall(request=request, response=response, status=400, seconds=time.monotonic() - started)
    answers = {name: _answer(question, weights[name]) for name, question in questions.items()}
    usage = {"input_tokens": tokens, "output_tokens": 0, "cost": 0.0}
    response = _encode({"model": model, "answers": answers, "usage": usage})
    return JudgeCall(request=request, response=response, seconds=time.monotonic() - started)


def _answer(question: Question, weights: Mapping[str, float]) -> dict[str, Any]:
    total = sum(weights.values())
    mass = {label: round(weights[label] / total, 9) for label in question.labels}
    if isinstance(question, Noul):
        return {"type": "noul", "noul": mass["true"]}
    if isinstance(question, Choice):
        return {"type": "choice", "choice": max(sorted(mass), key=mass.__getitem__), "probabilities": mass}
    score = min(sum(int(level) * p for level, p in mass.items()), len(mass) - 1)
    return {"type": "score", "score": score, "probabilities": mass}


def _encode(body: dict[str, Any]) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
