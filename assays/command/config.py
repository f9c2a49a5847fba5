"""The `[assay]` table for `kind = "command"`."""

from typing import ClassVar, Literal

from pydantic import Field

from assays.protocol import AssayConfig


class CommandConfig(AssayConfig):
    version: ClassVar[int] = 1

    kind: Literal["command"] = "command"
    command: tuple[str, ...] = Field(min_length=1)
    """The evaluator and its arguments. It starts at the top of a checkout."""
    env: tuple[str, ...] = ()
    """Names of the environment variables that it gets, such as API keys."""
    network: bool = True
    """Whether it may use the network."""
    writable: tuple[str, ...] = ()
    """Paths that it may write to, besides its checkout and the temp folder."""
    timeout_seconds: float = Field(default=600, gt=0)
    """The time for one episode, with the evaluator's start-up."""
