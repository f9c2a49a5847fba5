"""The study file of an end-to-end study."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from actor.chat import ChatModel
from actor.judges import ChatJudge, JevJudge
from contracts.base import Frozen, Unit
from contracts.decisions import Question, Text
from jev_eval.end_to_end.stand_ins import ScriptedJudge
from jev_eval.execution.config import Name, StudyLimits, Tolerant, known

SCRIPTED = "scripted/stand-in"
"""The name of the actor that is no model."""

Engine = Annotated[JevJudge | ChatJudge | ScriptedJudge, Field(discriminator="kind")]


class Route(Frozen):
    """Who is asked."""

    engine: str
    fallback: str | None = None
    """Decides where the first engine's answer is refused, or is less sure than `threshold`."""
    threshold: Unit | None = None


class StudyArm(Frozen):
    engine: str
    fallback: str | None = None
    threshold: Unit | Text | None = None
    """A probability, a cascade file, or the run folder of a panel study whose freeze holds one."""

    @model_validator(mode="after")
    def _is_a_route(self) -> Self:
        if (self.fallback is None) != (self.threshold is None):
            raise ValueError("a cascade needs both a fallback and a threshold")
        if self.fallback == self.engine:
            raise ValueError("the fallback must be another engine")
        return self


class EndToEndDesign(Tolerant):
    """What every arm shares, and how arms are compared."""

    name: Name
    kind: Literal["end-to-end"] = "end-to-end"
    swap: Literal["judge", "helper"] = "judge"
    """What differs between arms: the final judge (E), or the helper that reads the request (I)."""
    form: Literal["choice", "noul"] = "choice"
    """How the final judge is asked."""
    judge: str | None = None
    """In a study of the helper: the engine that is the final judge of every arm."""
    questions: dict[Name, Question] = Field(default_factory=dict, max_length=64)
    """What the helper is asked about the instruction of a task that has no questions of its own."""
    contract: Text | None = None
    """The rules that the actor follows and the judge holds it to, for a task that has none of its own."""
    answer_file: Annotated[str, Field(pattern="^/")] | None = None
    """Where a task's tests look for the actor's last answer. By default they see only what its tools did."""
    reward: Text = "reward"
    """Which of the verifier's rewards counts. A candidate is correct if that is 1."""
    trials: int = Field(default=1, ge=1, le=100)
    """Of each task in each arm."""
    rounds: int = Field(default=100, ge=1, le=10_000)
    repairs: int = Field(default=2, ge=0, le=20)
    call_retries: int = Field(default=4, ge=0, le=20)
    replacements: int = Field(default=0, ge=0, le=10)
    """How often a cell is played again after an infrastructure fault."""
    baseline: str | None = None
    """The arm that the others are compared with. By default the first."""
    margin: float = Field(default=0.05, ge=0, lt=1)
    """The loss of success that you would accept."""
    seed: int = Field(default=0, ge=0, lt=2**53)
    follows: Name | None = None
    """An earlier run that this one mends. Their results are never pooled."""


class EndToEndStudy(EndToEndDesign):
    tasks: tuple[Text, ...] = Field(min_length=1)
    """Harbor tasks, or folders of them, relative to the study file."""
    actor: ChatModel
    """The model that generates, calls tools and repairs in every arm."""
    engines: dict[Name, Engine] = Field(min_length=1, max_length=16)
    arms: dict[Name, StudyArm] = Field(default_factory=dict, max_length=16)
    """By default, one for each engine."""
    environment: str = "auto"
    """`local`, or one of Harbor's. By default Docker if it is running, and else `local`."""
    environment_kwargs: dict[str, Any] = Field(default_factory=dict)
    limits: StudyLimits = StudyLimits()

    @field_validator("tasks", mode="before")
    @classmethod
    def _one_or_several(cls, tasks: object) -> object:
        return [tasks] if isinstance(tasks, str) else tasks

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        for name, arm in self.arms.items():
            known(f"arms.{name}", filter(None, (arm.engine, arm.fallback)), self.engines, "engine")
        known("baseline", filter(None, [self.baseline]), self.every_arm(), "arm")
        known("judge", filter(None, [self.judge]), self.engines, "engine")
        known("limits.requests_per_minute", self.limits.requests_per_minute, self.engines, "engine")
        if self.swap == "helper" and not self.judge:
            raise ValueError('swap = "helper" needs judge: the engine that is the final judge of every arm')
        if self.swap == "judge" and (self.judge or self.questions):
            raise ValueError('judge and questions belong to swap = "helper". Remove them, or set that')
        return self

    def every_arm(self) -> dict[str, StudyArm]:
        return self.arms or {name: StudyArm(engine=name) for name in self.engines}

    def secrets(self) -> list[str]:
        """The values of its key variables, whose names may not look secret."""
        callers = [self.actor, *(e.model if e.kind == "chat" else e for e in self.engines.values())]
        return [os.getenv(getattr(caller, "api_key_env", None) or "", "") for caller in callers]

    def design(self) -> EndToEndDesign:
        values = {name: getattr(self, name) for name in EndToEndDesign.model_fields}
        return EndToEndDesign(**values | {"baseline": self.baseline or next(iter(self.every_arm()))})
