"""The three kinds of question that a judge is asked, and the one rule that admits an answer.

Numbers are compared as whole multiples of 1e-12, with inclusive bounds, so float noise decides neither an
admission nor a tie. Probabilities are never renormalised. Confidence is always a probability: never a
Score's expected level, and never the `confidence` that a provider sends.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from contracts.base import Frozen

ONE = 10**12
Text = Annotated[str, Field(min_length=1)]


class Choice(Frozen):
    """Which one of these labels?"""

    type: Literal["choice"] = "choice"
    instructions: Text
    criteria: dict[Text, Annotated[str | None, AfterValidator(lambda text: text or None)]] = Field(
        min_length=2, max_length=255
    )
    """Each label, and when it applies."""

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.criteria)


class Noul(Frozen):
    """Is this so?"""

    type: Literal["noul"] = "noul"
    instructions: Text
    criteria: dict[Literal["true", "false"], str] | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return ("true", "false")


class Score(Frozen):
    """Which level, counted from 0?"""

    type: Literal["score"] = "score"
    instructions: Text
    criteria: tuple[Text, ...] = Field(min_length=2, max_length=10)
    """What each level means, from the lowest."""

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, range(len(self.criteria))))


Question = Annotated[Choice | Noul | Score, Field(discriminator="type")]
Questions = Mapping[str, Question]


class Tolerance(Frozen):
    sum: float = Field(default=1e-5, ge=0, le=0.05)
    """How far from 1 the probabilities of one answer may sum."""
    score: float = Field(default=1e-5, ge=0, le=0.05)
    """How far a Score may lie from the mean of its own distribution."""

    def with_rounding(self) -> "Tolerance":
        """Also admit what rounding explains, unless this was made stricter than a study's default."""
        return RoundingTolerance(**dict(self)) if self.sum >= ROUNDED.sum else self

    def rounding(self, mass: Collection[int]) -> int:
        """How far each of these probabilities may lie from the one that was meant, in units of 1e-12."""
        return 0


class RoundingTolerance(Tolerance):
    """Among 77 labels, most probabilities round to 0.00, and their sum falls well short of 1."""

    def rounding(self, mass: Collection[int]) -> int:
        steps = (ONE // 10**decimals for decimals in range(2, 7))
        return next((step // 2 for step in steps if all(p % step == 0 for p in mass)), 0)


RUNTIME = Tolerance()
ROUNDED = Tolerance(sum=0.025, score=0.03)
"""Wide enough for probabilities that were rounded to two decimals, as Jev's are."""


@dataclass(frozen=True, slots=True)
class Answer:
    label: str
    """A Choice's label, `true` or `false` at one half, or a Score's most probable level."""
    probabilities: dict[str, float] | None
    """By label. None where a chat model gave a bare label or level."""
    score: float | None = None
    """A Score's expected level."""
    stated: float | None = None
    """The confidence that a user's own engine gave in place of probabilities."""

    @property
    def confidence(self) -> float | None:
        return max(self.probabilities.values()) if self.probabilities else self.stated


class Refusal(ValueError):
    """The engine answered, but not as it was asked. That counts against it; it is no infrastructure fault."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code, self.detail = code, detail[:300]

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


def exact(number: float) -> int:
    """A number in units of 1e-12: `exact(0.93) == exact(1 - 0.07)`."""
    return round(number * ONE)


@lru_cache(maxsize=4096)
def plain_label(text: str) -> str:
    """`Not supported.`, `not-supported` and `NOT_SUPPORTED` are one label; `A-` and `-1` keep their sign.

    So are `1` and `1.0`, as a spreadsheet writes it once its column has a gap.
    """
    words = unicodedata.normalize("NFKC", text).strip().removesuffix(".").casefold().split()
    return re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", "_", re.sub(r"^(-?\d+)\.0$", r"\1", "_".join(words)))


def admit(
    questions: Questions, answers: object, tolerance: Tolerance = RUNTIME, *, bare: bool = False
) -> dict[str, Answer]:
    """Every answer in SystemOne's form, or `Refusal`. With `bare`, a distribution may be left out."""
    given = _keyed(answers, questions, "questions")
    return {name: _admit(question, given[name], tolerance, bare) for name, question in questions.items()}


def admit_model(pinned: str, reported: object) -> None:
    """The reply must name the pinned model, to which a router may add a date."""
    name, _, date = str(reported).rpartition("-")
    if reported != pinned and not (name == pinned and len(date) == 8 and date.isdecimal()):
        raise Refusal("wrong_model", f"expected {pinned}, got {reported!r}")


def admit_choice(
    labels: Collection[str], choice: object, probabilities: object, tolerance: Tolerance = RUNTIME
) -> Answer:
    """A label with its distribution, or with None. The label must be among the most probable."""
    if not isinstance(choice, str) or choice not in labels:
        raise Refusal("labels", f"{choice!r} was not offered")
    if probabilities is None:
        return Answer(choice, None)
    mass = _distribution(labels, probabilities, tolerance)
    if mass[choice] < max(mass.values()):
        raise Refusal("not_maximal", f"{choice!r} is not the most probable label")
    return Answer(choice, _floats(mass))


def _admit(question: Question, answer: Any, tolerance: Tolerance, bare: bool) -> Answer:
    if not isinstance(answer, dict) or answer.get("type", question.type if bare else None) != question.type:
        raise Refusal("type", f"expected a {question.type} answer")
    if isinstance(question, Noul):
        yes = _number(answer.get("noul"), 1)
        return Answer("true" if 2 * yes >= ONE else "false", _floats({"true": yes, "false": ONE - yes}))
    if answer.get("probabilities") is None and not bare:
        raise Refusal("type", "the answer has no probabilities")
    if isinstance(question, Choice):
        return admit_choice(question.criteria, answer.get("choice"), answer.get("probabilities"), tolerance)
    return _admit_score(question, answer, tolerance)


def _admit_score(question: Score, answer: dict[str, Any], tolerance: Tolerance) -> Answer:
    score = _number(answer.get("score"), len(question.criteria) - 1)
    if answer.get("legend") not in (None, dict(zip(question.labels, question.criteria, strict=True))):
        raise Refusal("labels", "the legend is not the one that was sent")
    if answer.get("probabilities") is None:
        return Answer(str((score + ONE // 2) // ONE), None, score / ONE)
    mass = _distribution(question.labels, answer["probabilities"], tolerance)
    mean = sum(int(level) * p for level, p in mass.items())
    rounded = tolerance.rounding(mass.values()) * (1 + sum(range(len(mass))))
    if abs(mean - score) > max(exact(tolerance.score), rounded):
        raise Refusal("expectation", f"the score is {score / ONE}, its distribution's mean {mean / ONE}")
    return Answer(max(mass, key=mass.__getitem__), _floats(mass), score / ONE)


def _distribution(labels: Collection[str], probabilities: object, tolerance: Tolerance) -> dict[str, int]:
    given = _keyed(probabilities, labels, "labels")
    mass = {label: _number(given[label], 1) for label in labels}
    total = sum(mass.values())
    # Each term was rounded to a unit, and three thirds must still make one.
    if abs(total - ONE) > exact(tolerance.sum) + len(mass) // 2 and not _explained(mass.values(), tolerance):
        raise Refusal("sum", f"the probabilities sum to {total / ONE}")
    return mass


def _explained(mass: Collection[int], tolerance: Tolerance) -> bool:
    """Whether some distribution rounds to these numbers."""
    half = tolerance.rounding(mass)
    return any(mass) and sum(max(p - half, 0) for p in mass) <= ONE <= sum(mass) + half * len(mass)


def _keyed(value: object, keys: Collection[str], code: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Refusal("type", f"expected an object with the keys {list(keys)}")
    if value.keys() != set(keys):
        raise Refusal(code, f"expected {list(keys)}, got {list(value)}")
    return value


def _number(value: object, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Refusal("type", f"{value!r} is not a number")
    if not -1 < value < highest + 1 or not 0 <= exact(value) <= highest * ONE:
        raise Refusal("range", f"{value!r} is not between 0 and {highest}")
    return exact(value)


def _floats(mass: dict[str, int]) -> dict[str, float]:
    return {label: p / ONE for label, p in mass.items()}
