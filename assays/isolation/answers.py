"""What an evaluator's answer means."""

import json
from contextlib import suppress
from typing import Annotated, Any

from pydantic import JsonValue, StrictBool, StrictFloat, StringConstraints, ValidationError

from assays.protocol import Played
from contracts.base import Frozen
from contracts.endings import Ending
from contracts.evidence import Outcome
from contracts.usage import Usage

MAX_ANSWER = 8 * 2**20
TOO_LONG = "The answer is over the limit of 8 MiB. Shorten its trajectory."
_EXPECTED = {
    "reward": "Give a JSON number",
    "failure_code": "Give up to 64 letters, digits and _ . : - with no spaces, since the producer sees it",
    "usage": "Give only calls and tokens, as whole numbers, and cost_usd, none of them negative",
    "checks": "Give true or false for each name of up to 64 letters, digits, spaces and _ . : -",
}


class EvaluatorAnswer(Frozen):
    reward: StrictFloat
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
            self.usage = {"assay": Usage.model_validate(_whole((answer or {}).get("usage")))}


def _whole(usage: Any) -> Any:
    """JSON has one kind of number, so 12.0 tokens are 12."""
    if not isinstance(usage, dict):
        return usage
    return {key: int(n) if isinstance(n, float) and n.is_integer() else n for key, n in usage.items()}


def interpret(found: dict[str, Any], seconds: float) -> Played:
    """The scored outcome that an answer reports. Raises `Fault` for any other."""
    if found.get("error") is not None:
        raise Fault(Ending.ASSAY_ERROR, "The evaluator reported an error.", str(found["error"]), found)
    try:
        answer = EvaluatorAnswer.model_validate(found | {"usage": _whole(found.get("usage"))})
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
