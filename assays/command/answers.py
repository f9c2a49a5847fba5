"""Which lines of an evaluator's output are answers, and what they mean."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import JsonValue, StrictBool, StringConstraints, ValidationError

from actor.sandbox import Tail
from assays.protocol import Played
from contracts.base import Frozen, Unit
from contracts.endings import Ending
from contracts.evidence import Outcome
from contracts.usage import Usage

MAX_LINE = 8 * 2**20
_CANDIDATE = re.compile(rb'^[ \t\r]*+\{(?=.*"(?:reward|error)").*', re.MULTILINE)
_EXPECTED = {
    "reward": "Give a JSON number from 0 to 1",
    "failure_code": "Give up to 64 letters, digits and _ . : - with no spaces, since the producer sees it",
    "usage": "Give only calls and tokens, as whole numbers, and cost_usd, none of them negative",
    "checks": "Give true or false for each name of up to 64 letters, digits, spaces and _ . : -",
}


class EvaluatorAnswer(Frozen):
    reward: Unit
    checks: dict[Annotated[str, StringConstraints(pattern=r"^[\w .:-]{1,64}$")], StrictBool] | None = None
    usage: Usage | None = None
    failure_code: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.:-]{0,64}$")] | None = None
    trajectory: JsonValue = None
    error: None = None


class Fault(Exception):
    """An episode that cannot be scored. `quoted` is the evaluator's own text, which may hold secrets."""

    def __init__(self, ending: Ending, cause: str, quoted: str = "", answer: dict[str, Any] | None = None):
        self.ending, self.cause, self.quoted = ending, cause, quoted
        self.usage: dict[str, Usage] = {}
        with suppress(ValidationError):
            self.usage = {"assay": Usage.model_validate((answer or {}).get("usage"))}


class Listener:
    """Picks the answers out of a stream, in bounded memory."""

    def __init__(self) -> None:
        self.answers: list[dict[str, Any]] = []
        """The first two that differ."""
        self.tail = Tail(2**14)
        self._line = bytearray()

    def add(self, chunk: bytes) -> None:
        self.tail.add(chunk)
        ended, newline, rest = chunk.rpartition(b"\n")
        if newline:
            lines, self._line = self._line + ended, bytearray()
            for match in _CANDIDATE.finditer(lines):
                self._consider(match[0])
        if len(self._line) <= MAX_LINE:
            self._line += rest
        else:
            self._line[:1] = b"#"  # Its middle is lost, so it is no answer.

    def _consider(self, line: bytes) -> None:
        try:
            found = json.loads(line.decode(errors="replace"), parse_float=_number)
        except (ValueError, RecursionError):
            return
        # A structured log line may well have an "error" among other keys.
        is_answer = "reward" in found or (
            "error" in found and found.keys() <= EvaluatorAnswer.model_fields.keys()
        )
        if is_answer and len(self.answers) < 2 and found not in self.answers:
            self.answers.append(found)


def _number(text: str) -> float:
    """JSON has one kind of number, so 12.0 tokens are 12."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def interpret(found: dict[str, Any], seconds: float) -> Played:
    """The scored outcome that an answer reports. Raises `Fault` for any other."""
    if found.get("error") is not None:
        raise Fault(Ending.ASSAY_ERROR, "The evaluator reported an error.", str(found["error"]), found)
    try:
        answer = EvaluatorAnswer.model_validate(found)
    except ValidationError as error:
        raise _refusal(error, found) from None
    outcome = Outcome(
        reward=answer.reward,
        checks=answer.checks or {},
        failure_code=answer.failure_code or None,
        usage={"assay": answer.usage} if answer.usage else {},
        seconds=seconds,
    )
    return Played(outcome, answer.trajectory)


def _refusal(error: ValidationError, found: dict[str, Any]) -> Fault:
    problem = error.errors()[0]
    key = str(problem["loc"][0]) if problem["loc"] else ""
    if key in EvaluatorAnswer.model_fields:
        cause = f"The evaluator's {key} is refused. {_EXPECTED.get(key, problem['msg'])}."
    else:
        cause = (
            f"The evaluator's answer has an unknown key. Use only {', '.join(EvaluatorAnswer.model_fields)}."
        )
    return Fault(Ending.BAD_ANSWER, cause, f"{key} = {json.dumps(found.get(key))}", found)
