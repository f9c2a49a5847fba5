"""The `[assay]` table for `kind = "inspect"`."""

from typing import ClassVar, Literal

from pydantic import Field, JsonValue

from assays.isolation.config import IsolatedConfig


class InspectConfig(IsolatedConfig):
    version: ClassVar[int] = 1

    kind: Literal["inspect"] = "inspect"
    task: str = Field(pattern=r"^[^/@][^@]*\.py(@\w+)?$")
    """The task's file from the repository's root, as evals/sums.py or evals/sums.py@sums."""
    model: str | None = None
    """As Inspect names it. By default, the task's own."""
    task_args: dict[str, JsonValue] = Field(default_factory=dict)
    """What Inspect's -T would pass."""
    metric: str | None = None
    """The scorer whose value is the reward, where the task has several."""
    python: str = "python3"
    """An interpreter that has inspect-ai, such as .venv/bin/python."""
