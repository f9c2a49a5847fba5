"""What is frozen before the first trial, and the order of trials that follows from it."""

from typing import Any, Literal, NamedTuple

from pydantic import JsonValue

from contracts.base import Frozen
from contracts.decisions import Question, Questions, Tolerance
from jev_eval.end_to_end.config import SCRIPTED, EndToEndDesign, Route
from jev_eval.execution.config import shuffled
from jev_eval.execution.engines import FrozenEngine

type Purpose = Literal["judge", "helper"]


class FrozenTask(Frozen):
    sha256: str
    cluster: str
    condition: str
    """`natural`, or the fault that is injected."""
    questions: dict[str, Question]
    """The helper's."""
    gold: dict[str, str]


class PlannedTrial(NamedTuple):
    """One planned cell."""

    task: str
    trial: int
    arm: str


class EndToEndPlan(Frozen):
    format: Literal[1, 2] = 2
    """From 2 on, admission allows for rounding."""
    kind: Literal["end-to-end"] = "end-to-end"
    design: EndToEndDesign
    actor: dict[str, JsonValue]
    engines: dict[str, FrozenEngine]
    arms: dict[str, Route]
    questions: dict[str, Question]
    """The final judge's."""
    tasks: dict[str, FrozenTask]
    environment: str
    sources: dict[str, str]
    """The journal's last hash, of each run that this one follows or took a threshold from."""
    public: bool = False

    @property
    def real_actor(self) -> bool:
        return self.actor["name"] != SCRIPTED

    @property
    def tolerance(self) -> Tolerance:
        return self.design.tolerance.with_rounding() if self.format > 1 else self.design.tolerance

    def route(self, arm: str, purpose: Purpose) -> Route:
        return self.arms[arm] if purpose == self.design.swap else Route(engine=str(self.design.judge))

    def asked(self, task: str, purpose: Purpose) -> Questions:
        return self.questions if purpose == "judge" else self.tasks[task].questions

    def schedule(self) -> list[PlannedTrial]:
        """The arms of a slot are neighbours. Over any run of slots, each takes each position in turn."""
        tasks = sorted(self.tasks, key=lambda task: shuffled(self.design.seed, task))
        tasks.sort(key=lambda task: self.tasks[task].condition)
        slots = [(task, trial) for trial in range(self.design.trials) for task in tasks]
        arms, places = list(self.arms), []
        for at, (task, trial) in enumerate(slots):
            lap, turn = divmod(at, len(arms))
            order = arms[turn:] + arms[:turn]
            places += [PlannedTrial(task, trial, arm) for arm in (reversed(order) if lap % 2 else order)]
        return places

    def identity(self) -> dict[str, Any]:
        """Under the study file's own names. A source may go on after it was read."""
        fields = self.model_dump(mode="json", include={"actor", "arms", "tasks", "environment"})
        return self.design.model_dump(mode="json") | {
            **fields,
            "engines": {name: engine.fixed() for name, engine in self.engines.items()},
            "order_of_arms": "\0".join(self.arms),
            "order_of_criteria": ["\0".join(each.labels) for each in self.design.questions.values()],
            "final_questions": self.model_dump(mode="json", include={"questions"}),
        }
