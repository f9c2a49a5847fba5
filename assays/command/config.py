"""The `[assay]` table for `kind = "command"`."""

from typing import ClassVar, Literal

from pydantic import Field

from assays.isolation.config import IsolatedConfig


class CommandConfig(IsolatedConfig):
    version: ClassVar[int] = 2

    kind: Literal["command"] = "command"
    command: tuple[str, ...] = Field(min_length=1)
    """The evaluator and its arguments. It starts at the top of the repository."""
    warm: bool = False
    """For a slow starter: one process plays many episodes. It must keep no state, and repeat `episode`."""
