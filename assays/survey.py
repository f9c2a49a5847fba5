"""What an assay can say of its tasks before any is played."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple, Protocol, runtime_checkable

from assays.protocol import Case
from contracts.contract import Pack

MOST_NAMED = 20


class Survey(NamedTuple):
    idle: dict[str, float | None]
    """By task, the reward of an agent that does nothing. None where it is not known."""
    broken: list[str]
    """The tasks whose gold actions fail."""

    def floor(self, pack: Pack) -> dict[str, Any]:
        """`mean` weighs each family alike, as a score does. It is a lower bound if a task is `unknown`."""
        rewards, families = list(self.idle.values()), defaultdict[str, list[float]](list)
        for task in pack.tasks:
            families[task.family].append(self.idle[task.id] or 0)
        return {
            "mean": fmean(map(fmean, families.values())),
            "passed": rewards.count(1),
            "unknown": rewards.count(None),
            "tasks": len(rewards),
            "broken_tasks": self.broken,
        }

    def notes(self, pack: Pack) -> Iterator[str]:
        floor = self.floor(pack)
        if floor["passed"] or floor["unknown"]:
            more = f", and perhaps {floor['unknown']} more that a judge grades" if floor["unknown"] else ""
            yield (
                f"An agent that does nothing passes {floor['passed']} of the {floor['tasks']} train tasks "
                f"(a score of {floor['mean']:.2f} by family){more}. Read every score against that floor."
            )
        if self.broken:
            named = ", ".join(f"task {task}" for task in self.broken[:MOST_NAMED])
            yield (
                f"A gold action fails in {named}{' and others' * (len(self.broken) > MOST_NAMED)}. "
                "The grader expects the end state without it, so the reward may mislead. To leave a task "
                "out, list the others in tasks.train."
            )


@runtime_checkable
class Surveyor(Protocol):
    def survey(self, cases: list[Case]) -> Survey | None:
        """It calls no model."""
