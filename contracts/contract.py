"""The contract: all that is frozen before the first episode."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, JsonValue

from contracts.base import Frozen, digest, sha256
from contracts.errors import UserError
from contracts.rule import Rule

Stage = Literal["train", "sealed"]
SEAL_ALPHA = 0.05


class Task(Frozen):
    """A task as the records know it. Its text is never stored, only its hash."""

    id: str
    family: str
    content: str


def join_copies(tasks: Sequence[Task]) -> tuple[Task, ...]:
    """Copies of a task are no separate evidence: families that share any content become one."""
    parents: dict[str, str] = {}

    def root(family: str) -> str:
        while family in parents:
            parents[family] = parents.get(parents[family], parents[family])
            family = parents[family]
        return family

    first: dict[str, str] = {}
    for task in tasks:
        mine, theirs = root(task.family), root(first.setdefault(task.content, task.family))
        if task.content and mine != theirs:
            parents[max(mine, theirs)] = min(mine, theirs)
    return tuple(
        task.model_copy(update={"family": root(task.family)}) if task.family in parents else task
        for task in tasks
    )


class Pack(Frozen):
    tasks: tuple[Task, ...] = Field(min_length=1)
    trials: int = Field(ge=1)

    @property
    def pairs(self) -> int:
        return len(self.tasks) * self.trials

    @property
    def families(self) -> int:
        return len({task.family for task in self.tasks})

    @property
    def digest(self) -> str:
        """Defaults are left out, so that a new field changes no old digest."""
        return digest(self.model_dump(mode="json", exclude_defaults=True))

    def pair(self, index: int) -> tuple[Task, int]:
        """The task and trial of a pair. Pairs are numbered task by task."""
        position, trial = divmod(index, self.trials)
        return self.tasks[position], trial


class SealedPack(Frozen):
    """All that a train contract says of the sealed pack."""

    digest: str
    tasks: int
    families: int
    trials: int


class Budget(Frozen):
    """The `[budget]` table. All but the two `changed_` limits may be raised later."""

    attempts: int = Field(default=20, ge=1)
    """Times that the producer is asked."""
    episodes: int | None = Field(default=None, ge=1)
    """Train episodes of both arms, retries included."""
    calls: int | None = Field(default=None, ge=1)
    """Model calls."""
    tokens: int | None = Field(default=None, ge=1)
    """Model tokens, in and out."""
    cost_usd: float | None = Field(default=None, gt=0)
    """Money, in US dollars."""
    wall_seconds: float | None = Field(default=None, gt=0)
    """Time spent searching, over all runs."""
    consecutive_invalid: int = Field(default=3, ge=1)
    """INVALID attempts in a row that stop the search."""
    changed_lines: int = Field(default=400, ge=1)
    """Lines that one candidate may add and remove."""
    changed_bytes: int = Field(default=100_000, ge=1)
    """Bytes that one candidate may add and remove."""


class Contract(Frozen):
    format: Literal["crucible.contract.v1", "crucible.contract.v2"] = "crucible.contract.v2"
    campaign: str
    stage: Stage = "train"
    parent: str | None = None
    """For a sealed contract, the id of the train contract."""
    start: str | None = None
    """The campaign's first head. Its files outside the surface are the evaluator."""
    origin: str | None = Field(default=None, exclude_if=lambda commit: commit is None)
    """Where the start carries an earlier campaign's change: the user's commit. A seal compares with this."""
    surface: tuple[str, ...] = ()
    seed: int = 0
    rule: Rule = Field(default_factory=Rule)
    pack: Pack
    sealed: SealedPack | None = None
    assay: dict[str, JsonValue] = Field(default_factory=dict)
    """Everything about the assay that can change a reward."""
    assay_version: int = 1
    """Raised by a release that could change this kind of assay's rewards."""
    seal_alpha: float | None = None
    """None for the smaller of `SEAL_ALPHA` and the rule's."""
    harness: str | None = None
    """Format 1 named the code that played its episodes."""
    sandbox: str | None = None
    """The confinement in force, or `none` where the campaign opted out."""
    budget: Budget = Field(default_factory=Budget)

    @cached_property
    def text(self) -> str:
        """What is stored."""
        return self.model_dump_json()

    @cached_property
    def id(self) -> str:
        """Of the stored text, so that a new field changes no id. Format 1 hashed its RFC 8785 form."""
        if self.format == "crucible.contract.v1":
            return digest(json.loads(self.text))
        return sha256(self.text.encode())

    def stored_as(self, text: str) -> Self:
        vars(self)["text"] = text
        return self

    def require_guarded_tasks(self) -> None:
        if unknown := sorted(set(self.rule.never_break) - {task.id for task in self.pack.tasks}):
            raise UserError(
                f"never_break names {unknown[0]!r}, which is no train task's id. Mend or remove it."
            )

    @property
    def alpha_of_seal(self) -> float:
        return self.seal_alpha or min(SEAL_ALPHA, self.rule.alpha)

    def for_seal(self, pack: Pack) -> "Contract":
        """The same terms on the sealed pack, at the seal's own level, with no retry and no early stop."""
        rule = self.rule.model_copy(update={"alpha": self.alpha_of_seal, "retries": 0, "early_stop": False})
        terms = {name: getattr(self, name) for name in Contract.model_fields if name != "format"}
        return Contract(**terms | {"stage": "sealed", "parent": self.id, "pack": pack, "rule": rule})

    def episode_seed(self, generation: int, task: str, trial: int) -> int:
        """The seed of both arms. Each KEEP starts a new generation, and so draws new seeds."""
        key = f"{self.campaign}:{self.seed}:{self.stage}:{generation}:{trial}:{task}"
        return int(sha256(key.encode())[:8], 16) >> 1
