"""What was measured, and what was decided on it."""

from typing import Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from contracts.base import Frozen, Unit
from contracts.endings import Ending
from contracts.usage import Usage


class Outcome(Frozen):
    """How one playing of an episode ended. It has a reward exactly when its ending is scored."""

    ending: Ending = Ending.COMPLETED
    reward: Unit | None = None
    checks: dict[str, bool] = Field(default_factory=dict)
    failure_code: str | None = None
    detail: str = ""
    """The cause of a fault, for the operator. No producer sees it."""
    usage: dict[str, Usage] = Field(default_factory=dict)
    """By role, such as `agent` or `user`. Empty when the assay reported none."""
    retried_calls: tuple[Ending, ...] = ()
    """Model calls that failed and were made again within the episode."""
    seconds: float | None = None

    @model_validator(mode="after")
    def _faults_are_not_scored(self) -> Self:
        if self.ending.scored == (self.reward is None):
            raise ValueError(f"an episode that ends in {self.ending} cannot have the reward {self.reward}")
        return self


class Row(Outcome):
    """An outcome on record, bound to the contract and commit that it belongs to."""

    contract: str
    commit: str
    generation: int = 0
    task: str
    trial: int
    seed: int
    unproven_faults: int = 0
    """Earlier playings of this episode that ended in a fault which the commit could have caused."""
    trajectory_sha256: str | None = None


class Arm(Frozen):
    commit: str
    rows: tuple[Row, ...]
    """Scored rows only, in any order. A pair with no row is missing."""


class Schedule(Frozen):
    """Stored before an attempt's first episode. The search's guesses in format 1 are ignored."""

    model_config = ConfigDict(extra="ignore")

    order: tuple[int, ...]
    """Every pair of the pack once, by its index (`Pack.pair`)."""


class Stop(Frozen):
    """The search gave up on a candidate after this many pairs of the schedule."""

    reason: str
    pairs: int = Field(ge=1)


class Halt(NamedTuple):
    """Why an attempt lacks rows."""

    reason: str
    """`infrastructure_fault`, `outage`, `budget_exhausted` or `seal_interrupted`."""
    detail: str
    """The fault's cause, or the name of the limit."""


class Evidence(Frozen):
    format: Literal["crucible.evidence.v1"] = "crucible.evidence.v1"
    generation: int = 0
    schedule: Schedule
    baseline: Arm
    candidate: Arm
    stop: Stop | None = None
    halted: str | None = None
    """The reason of a `Halt`."""


class Verdict(Frozen):
    """The numbers are null unless they were measured: an INVALID verdict has none."""

    contract: str
    verdict: Literal["KEEP", "REJECT", "INVALID"]
    reasons: tuple[str, ...] = ()
    baseline_mean: float | None = None
    candidate_mean: float | None = None
    improvement: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    pairs: int = 0
    """The verdict rests on this many pairs from the start of the schedule."""
    planned_pairs: int
    vetoes: dict[str, bool] = Field(default_factory=dict)
    """True where the veto was passed."""
    sandbox: str | None = None
    promotion_authority: Literal["none"] = "none"
