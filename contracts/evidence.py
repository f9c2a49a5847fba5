"""What was measured, and what was decided on it."""

from typing import Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, StrictFloat, model_validator

from contracts.base import Frozen, Unit
from contracts.endings import Ending
from contracts.rule import Resource, Rule
from contracts.usage import Usage


class Outcome(Frozen):
    """How one playing of an episode ended. It has a reward exactly when its ending is scored."""

    ending: Ending = Ending.COMPLETED
    reward: StrictFloat | None = None
    """From an assay, the score in its own units. `rewarded` turns that into a reward from 0 to 1."""
    score: StrictFloat | None = None
    """What the assay gave, where the rule has a `range` or `lower_is_better`."""
    checks: dict[str, bool] = Field(default_factory=dict)
    failure_code: str | None = None
    detail: str = ""
    """The cause of a fault, for the operator. No producer sees it."""
    usage: dict[str, Usage] = Field(default_factory=dict)
    """By role, such as `agent` or `user`. Empty when the assay reported none."""
    carried: dict[str, Usage] = Field(default_factory=dict, exclude_if=lambda usage: not usage)
    """The use of work that it took over from a playing that ended in a fault, and was billed for it."""
    retried_calls: tuple[Ending, ...] = ()
    """Model calls that failed and were made again within the episode."""
    seconds: float | None = None

    @model_validator(mode="after")
    def _faults_are_not_scored(self) -> Self:
        if self.ending.scored == (self.reward is None):
            raise ValueError(f"an episode that ends in {self.ending} cannot have the reward {self.reward}")
        return self

    def rewarded(self, rule: Rule) -> Self:
        """With a reward from 0 to 1, where 1 is best. An agent's own failure has the worst score."""
        if self.reward is None:
            return self
        if rule.scale and self.ending is not Ending.COMPLETED:
            return self.model_copy(update={"reward": 0.0})
        low, high = rule.range
        if not low <= self.reward <= high:
            detail = (
                f"The reward is not from {low:g} to {high:g}. "
                "If scores may lie elsewhere, give their lowest and highest under [rule], as range = [0, 10]."
            )
            return self.model_copy(update={"ending": Ending.BAD_ANSWER, "reward": None, "detail": detail})
        scaled = {"reward": rule.reward(self.reward), "score": self.reward}
        return self.model_copy(update=scaled) if rule.scale else self

    def used(self, resource: Resource | Literal["calls"]) -> float | None:
        """Over all roles. None if any part is unknown."""
        if resource == "seconds":
            return self.seconds
        parts = [getattr(usage, resource) for usage in (*self.usage.values(), *self.carried.values())]
        return sum(parts) if parts and None not in parts else None


class Row(Outcome):
    """An outcome on record, bound to the contract and commit that it belongs to."""

    reward: Unit | None = None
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
    """`infrastructure_fault`, `outage`, `budget_exhausted`, `too_many_lost` or `seal_interrupted`."""
    detail: str
    """The fault's cause, or the name of the limit."""


class Evidence(Frozen):
    format: Literal["crucible.evidence.v1"] = "crucible.evidence.v1"
    generation: int = 0
    schedule: Schedule
    baseline: Arm
    candidate: Arm
    start: Arm | None = None
    """Under a margin, once the head has moved: the rows of the campaign's start."""
    stop: Stop | None = None
    halted: str | None = None
    """The reason of a `Halt`."""
    lost: dict[Literal["baseline", "candidate"], tuple[int, ...]] | None = None
    """The pairs in which an arm's episode was given up. A row that is missing otherwise is no loss."""


class ArmFigures(Frozen):
    """Means by episode. Use is of the answered ones, and null if any did not report it."""

    plain_mean: float
    """Every episode weighs the same, whatever its family. For pass-or-fail rewards, the pass rate."""
    tokens: float | None
    cost_usd: float | None
    seconds: float | None


class Goal(Frozen):
    """What the rule asked for, where that is not simply a higher reward from 0 to 1."""

    margin: float | None = None
    minimize: Resource | None = None
    scale: tuple[float, float] | None = None
    """The worst and the best score."""


class Lost(Frozen):
    """Episodes that stayed unanswered, and the least and the most that each figure can be because of them."""

    baseline: int
    candidate: int
    tasks: tuple[str, ...]
    """Empty in a seal."""
    baseline_mean: tuple[float, float]
    candidate_mean: tuple[float, float]
    improvement: tuple[float, float]


class Verdict(Frozen):
    """The numbers are null unless they were measured: an INVALID verdict has none.

    They are in the score's own units, and a positive improvement is always for the better.
    """

    contract: str
    verdict: Literal["KEEP", "REJECT", "INVALID"]
    reasons: tuple[str, ...] = ()
    baseline_mean: float | None = None
    candidate_mean: float | None = None
    improvement: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    """Of the test that the candidate is better or, under a margin, that it is within it."""
    arms: dict[Literal["baseline", "candidate"], ArmFigures] | None = None
    """Verdicts that earlier releases stored have none."""
    goal: Goal | None = None
    saving: float | None = None
    """Under `minimize`, the share of the baseline's use that the candidate saves."""
    saving_p_value: float | None = None
    lost: Lost | None = None
    """With lost episodes, `upper` is that of the best case for the candidate, and all else of the worst."""
    pairs: int = 0
    """The verdict rests on this many pairs from the start of the schedule."""
    planned_pairs: int
    vetoes: dict[str, bool] = Field(default_factory=dict)
    """True where the veto was passed."""
    sandbox: str | None = None
    promotion_authority: Literal["none"] = "none"
