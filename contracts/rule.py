"""The `[rule]` table: what a candidate must show to be kept."""

import math
from typing import Annotated, Final, Literal, Self

from pydantic import Field, model_validator

from contracts.base import Frozen
from contracts.endings import Ending

Resource = Literal["tokens", "cost_usd", "seconds"]
_End = Annotated[float, Field(ge=-1e15, le=1e15)]

SEQUENTIAL: Final = "sequential_sign_flip.v1"
_LOOKS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
"""The shares of a pack after which that method may accept."""
_EARLY, _LAST = 0.09, 0.8
"""Its levels at each of those looks and at the end, as shares of alpha."""


class Rule(Frozen):
    method: Literal["sign_flip.v1", "paired_bootstrap.v2", "sequential_sign_flip.v1"] = "sign_flip.v1"
    """The exact sign-flip test, or GEODE's percentile bootstrap as a baseline. The third is compare's own."""
    alpha: float = Field(default=0.05, gt=0, le=0.5)
    """The largest chance of keeping a candidate that is no better."""
    margin: float | None = Field(default=None, gt=0)
    """Show that the candidate is at most this much worse, in place of showing that it is better."""
    minimize: Resource | None = None
    """Also show that the candidate uses less of this."""
    range: tuple[_End, _End] = (0.0, 1.0)
    """The lowest and the highest score that an episode can have. Margins and floors are in its units."""
    lower_is_better: bool = False
    """For a score such as a loss."""
    min_improvement: float = Field(default=0.0, ge=0)
    """The smallest measured gain worth keeping."""
    min_mean: float = Field(default=0.0, ge=0)
    """The lowest mean reward that a kept candidate may have."""
    absolute_checks: tuple[str, ...] = ()
    """Checks that must hold in every candidate episode. All others must only be no worse than the head's."""
    never_break: tuple[str, ...] = ()
    """The ids of train tasks on which a candidate may not do worse than the head."""
    early_stop: bool = True
    """Stop before the last episode once the answer is plain."""
    retries: int = Field(default=4, ge=0, le=20)
    """How often an episode is played again after an infrastructure fault."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        low, high = self.range
        if low >= high:
            raise ValueError("range must name the lowest score, then a higher one, such as [0, 10]")
        if self.margin and self.margin >= self.width:
            raise ValueError(
                f"margin must be less than {self.width:g}, as scores lie from {low:g} to {high:g}. "
                f"Three points in a hundred are {0.03 * self.width:g}. For other scores, give their range"
            )
        if self.min_improvement > self.width or self.min_mean > max(high, 0):
            raise ValueError(f"min_improvement and min_mean must fit scores from {low:g} to {high:g}")
        if self.min_mean and self.lower_is_better:
            raise ValueError("min_mean is a floor, so it cannot go with lower_is_better")
        if self.method == "paired_bootstrap.v2" and (self.margin or self.minimize):
            raise ValueError("paired_bootstrap.v2 has no test for margin or minimize. Leave the method out")
        return self

    @property
    def exact(self) -> bool:
        return self.method != "paired_bootstrap.v2"

    @property
    def stops_early(self) -> bool:
        return self.early_stop and self.exact

    @property
    def width(self) -> float:
        return self.range[1] - self.range[0]

    @property
    def scale(self) -> tuple[float, float] | None:
        """The worst and the best score. None where scores are rewards already."""
        ends = self.range[::-1] if self.lower_is_better else self.range
        return None if ends == (0, 1) else ends

    def reward(self, score: float, ending: Ending = Ending.COMPLETED) -> float:
        """A score's place between the worst, 0, and the best, 1. An agent's own failure is the worst."""
        if self.scale and ending is not Ending.COMPLETED:
            return 0.0
        worst, best = self.scale or (0, 1)
        return abs(score - worst) / abs(best - worst)

    def score(self, reward: float) -> float:
        worst, best = self.scale or (0, 1)
        return worst + reward * (best - worst)

    def in_rewards(self) -> Self:
        """The same rule, with its margin and floors on the scale of rewards."""
        return self.model_copy(
            update={
                "range": (0.0, 1.0),
                "lower_is_better": False,
                "margin": self.margin and self.margin / self.width,
                "min_improvement": self.min_improvement / self.width,
                "min_mean": self.min_mean and self.reward(max(self.min_mean, self.range[0])),
            }
        )

    def accepting_looks(self, pairs: int) -> tuple[int, ...]:
        """The counts of pairs, short of all, on which a KEEP may rest. Floors and hard vetoes need all."""
        needs_all = self.min_improvement or self.min_mean or self.absolute_checks or self.never_break
        if self.method != SEQUENTIAL or needs_all:
            return ()
        return tuple(sorted({math.ceil(round(share * pairs, 6)) for share in _LOOKS} - {pairs}))

    def level(self, played: int, pairs: int) -> float:
        """The p-value that a test must reach after so many of the pairs."""
        looks = self.accepting_looks(pairs)
        return self.alpha * (1 if not looks else _EARLY if played in looks else _LAST)
