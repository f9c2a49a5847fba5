"""What work cost. A figure that nobody reported is null, never zero."""

from typing import Annotated, Any

from pydantic import Field

from contracts.base import Frozen

Count = Annotated[int, Field(ge=0, lt=2**53, strict=True)]
Dollars = Annotated[float, Field(ge=0, le=1e9, strict=True)]


class Usage(Frozen):
    calls: Count | None = None
    tokens: Count | None = None
    cost_usd: Dollars | None = None
    at_least: dict[str, Count | Dollars] = Field(default_factory=dict, exclude_if=lambda known: not known)
    """The known part of each figure that is null."""

    def known(self, unit: str) -> float:
        """As much of a figure as is known, which is what a limit counts."""
        figure: float | None = getattr(self, unit)
        return self.at_least.get(unit, 0) if figure is None else figure

    def __add__(self, other: "Usage") -> "Usage":
        """A sum with an unknown part is unknown, and keeps the part that is known."""
        whole: dict[str, Any] = {}
        partial: dict[str, float] = {}
        for unit in "calls", "tokens", "cost_usd":
            total = self.known(unit) + other.known(unit)
            if getattr(self, unit) is not None and getattr(other, unit) is not None:
                whole[unit] = total
            elif total:
                partial[unit] = total
        return Usage(**whole, at_least=partial)


FREE = Usage(calls=0, tokens=0, cost_usd=0.0)
"""No model was called. Also the start of a sum."""
