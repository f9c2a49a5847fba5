"""What an analysis is given."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from contracts.base import Frozen

type Document = dict[str, Any]
type Floats = NDArray[np.float64]
type Integers = NDArray[np.intp]
type Booleans = NDArray[np.bool_]

type Status = Literal["admitted", "refused", "fault"]
"""A refused answer is wrong. A fault is a planned answer that never came, and is unknown."""

type Variant = Literal["base", "repeat", "reordered", "paraphrase"]

type Method = Literal[1, 2]
"""The rules of an analysis. A study keeps those that it was frozen under.

Method 1 fits a cascade on its estimate and looks at no class, as GEODE's study and runs of format 1 do.
"""

DECIMALS = 12
"""Numbers that agree to this many decimals are equal, so float noise decides no tie, bin or bound."""


@dataclass(slots=True, kw_only=True)
class Response:
    """What became of one planned request."""

    engine: str
    status: Status = "admitted"
    cluster: str | None = None
    """Items of one cluster are resampled together. By default an item is its own cluster."""
    latency_s: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    timed: bool = True
    """False for a call that was replaced, or was not dispatched together with its pair."""


@dataclass(slots=True, kw_only=True)
class ItemJudgment(Response):
    """One engine's answer to one question about one item."""

    item: str
    gold: str
    answer: str | None = None
    question: str = ""
    probabilities: Mapping[str, float] | None = None
    """A Choice's probability of each label."""
    noul: float | None = None
    """A Noul's probability of yes. Its gold and its answer are "true" or "false"."""
    confidence: float | None = None
    """What an engine without probabilities says of its answer."""
    weight: float = 1.0
    """How much traffic the item stands for."""
    slices: Mapping[str, str] = field(default_factory=dict)
    call: str | None = None
    """The request, by default the item's own. Its usage counts once, and it fails as a whole."""
    variant: Variant = "base"


class AnalysisOptions(Frozen):
    baseline: str | None = None
    """The engine that the others are compared with: by default `llm`, or else the first."""
    margin: float = Field(default=0.05, ge=0, lt=1)
    """The loss of accuracy that is acceptable, as a fraction."""
    cascade_tolerance: float = Field(default=0.02, ge=0, lt=1)
    """The loss of accuracy that is acceptable in a cascade."""
    seed: int = Field(default=0, ge=0)
    """Seeds each interval."""
    replicates: int = Field(default=2000, ge=100, le=1_000_000)
    """Bootstrap replicates behind each interval."""
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """The two-sided level of each interval."""
    method: Method = Field(default=2, exclude=True)


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def known(value: Any) -> float | None:
    """A numpy number as JSON: NaN is null."""
    return None if np.isnan(value) else float(value)


def total(values: Sequence[Any]) -> float | None:
    """A sum with an unknown part is unknown."""
    if None in values:
        return None
    return sum(values) if all(isinstance(value, int) for value in values) else math.fsum(values)
