"""The `[producer]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from actor.chat.settings import ChatModel
from contracts.base import Frozen

_Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Name = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class ProducerConfig(Frozen):
    command: tuple[_Word, ...] | None = Field(default=None, min_length=1)
    """A program and its arguments. It edits a checkout of the head, and gets a JSON request on stdin."""
    agent: Literal["claude-code", "codex"] | None = None
    """A coding agent that is installed here. It runs as a command does, and its cost is counted."""
    model: ChatModel | None = None
    """A model that rewrites the surface from the objective and the feedback. Beside `agent`, its model."""
    replay: tuple[_Name, ...] | None = Field(default=None, min_length=1)
    """Commits whose changes are tried on the head, one for each attempt."""
    env: tuple[_Name, ...] = ()
    """Names of the environment variables that the command gets."""
    network: bool = True
    """Whether the command may use the network."""
    readable: tuple[_Name, ...] = ()
    """More files or folders that the command may read."""
    writable: tuple[_Name, ...] = ()
    """More files or folders that the command may write. What it leaves there outlasts the attempt."""
    hidden: tuple[_Name, ...] = ()
    """More files or folders that no producer may see, such as a grader's answers."""
    timeout_seconds: float = Field(default=1800, gt=0, le=604_800)
    """How long the command may take for one attempt."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.command, self.agent or self.model, self.replay)) != 1:
            raise ValueError("give exactly one of command, model and replay, or agent")
        return self
