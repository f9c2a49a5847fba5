"""The `[assay]` table for `kind = "python"`."""

import re
from typing import ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from assays.isolation.config import IsolatedConfig


class PythonConfig(IsolatedConfig):
    version: ClassVar[int] = 1

    kind: Literal["python"] = "python"
    function: str | None = None
    """In place of agent and grader: one function, such as evaluate.py:play, that scores a whole task."""
    agent: str | None = None
    """A function that gets a task's `inputs` and returns its output."""
    grader: str | None = None
    """A function that gets the task and that output, and returns the reward."""
    inputs: tuple[str, ...] = ()
    """The fields of a task that the agent gets."""
    python: str = "python3"
    """The interpreter, from 3.9, such as .venv/bin/python."""

    @field_validator("function", "agent", "grader")
    @classmethod
    def _names_a_function(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"(?!/|.*\.\.)([^:]+\.py|\w+(\.\w+)*):\w+", name):
            raise ValueError("write it as file.py:function or module:function, from the repository's root")
        return name

    @model_validator(mode="after")
    def _whole_or_apart(self) -> Self:
        apart = self.agent, self.grader, self.inputs
        if any(apart) if self.function else not all(apart):
            raise ValueError("give agent, grader and inputs, or else only function")
        return self
