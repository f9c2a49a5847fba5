"""What the study files of every kind have in common."""

import re
from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from contracts.base import Frozen, sha256
from contracts.decisions import ROUNDED, Tolerance


def _plain(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError("use up to 64 letters, digits, dots, dashes and underscores, such as tickets-2")
    return name


Name = Annotated[str, AfterValidator(_plain)]


class StudyLimits(Frozen):
    """Not part of the study's identity. Each run records its own."""

    jobs: int = Field(default=4, ge=1, le=256)
    """Calls to each engine at once."""
    cost_usd: float | None = Field(default=None, gt=0)
    calls: int | None = Field(default=None, ge=1)
    requests_per_minute: dict[str, Annotated[float, Field(ge=0.01)]] = Field(default_factory=dict)
    """By engine."""


class Tolerant(Frozen):
    tolerance: Tolerance = ROUNDED

    @model_validator(mode="before")
    @classmethod
    def _partial_tolerance(cls, values: object) -> object:
        if isinstance(values, dict) and isinstance(values.get("tolerance"), dict):
            return values | {"tolerance": dict(ROUNDED) | values["tolerance"]}
        return values


def known(key: str, names: Iterable[str], valid: Collection[str], what: str) -> None:
    for name in names:
        if name not in valid:
            raise ValueError(f"{key} names {name}, which is no {what}. Use one of: {', '.join(valid)}")


def shuffled(seed: int, name: str) -> str:
    """A sort key that owes nothing to the order of the file."""
    return sha256(f"{seed}:{name}".encode())
