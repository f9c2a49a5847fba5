"""What every judge offers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

from pydantic import JsonValue

from actor.judges.reading import JudgeCall, Judgment, Reader
from actor.retry import Retry
from contracts.decisions import RUNTIME, Questions, Tolerance

State = str | dict[str, Any] | list[Any]
"""What is judged."""


class Judge(Protocol):
    def check(self) -> None:
        """Get ready, so that no call's latency holds set-up. Raise `UserError` if none could be sent."""

    def identity(self) -> dict[str, JsonValue]:
        """All that can change an answer. It holds no credential and no loopback port."""

    def send(self, state: State, questions: Questions) -> JudgeCall:
        """Make exactly one call and return its bytes, also if it failed. Safe in threads."""

    def reader(self) -> Reader: ...


def ask(
    judge: Judge,
    state: State,
    questions: Questions,
    *,
    tolerance: Tolerance = RUNTIME,
    retry: Retry | None = None,
    keep: Callable[[JudgeCall], object] = lambda call: None,
) -> Judgment:
    """Send, hand the bytes to `keep`, then read them. Only `retry` repeats a fault; every try is billed."""

    def once() -> Judgment:
        call = judge.send(state, questions)
        keep(call)
        return judge.reader().read(call, questions, tolerance)

    judgment, failures = (retry or Retry(retries=0)).run(once)
    return replace(judgment, usage=sum((failure.usage for failure in failures), judgment.usage))


def wire(questions: Questions) -> dict[str, Any]:
    """The questions as every engine gets them."""
    return {name: question.model_dump(mode="json", exclude_none=True) for name, question in questions.items()}
