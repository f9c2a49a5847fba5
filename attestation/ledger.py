"""The kinds of ledger entry, and their stored text. `status` loads this, so it needs no library.

Each is stored as a JSON object with its `kind` and the hash of the `previous` entry. A field that is added
later needs a default, which is what older entries mean.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar, dataclass_transform

Json = dict[str, Any]
_KINDS: dict[str, type["Entry"]] = {}


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class _Fields:
    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)
        if kind := vars(cls).get("kind"):
            _KINDS[kind] = cls  # type: ignore[assignment]


class Entry(_Fields):
    kind: ClassVar[str]
    anchored: ClassVar[bool] = True
    """False where a later entry is sure to anchor this one, which saves two git commands."""
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    refs: dict[str, str] = field(default_factory=dict)
    """The refs that it moves."""

    def text(self, previous: str | None) -> str:
        return json.dumps({"kind": self.kind, "previous": previous, **vars(self)}, allow_nan=False)


class Binding(Entry):
    """Names a stored contract."""

    contract: str
    contract_sha256: str
    fingerprints: dict[str, str]


class Arms(Entry):
    """Names what a confirmation compares."""

    baseline: str
    commit: str | None
    generation: int
    schedule: str | None
    """The hash of the stored order of pairs. None for a candidate that is refused unmeasured."""


class Ruling(Entry):
    """A verdict, and the evidence that it rests on."""

    verdict: Json
    evidence: dict[str, str] | None
    halted: str | None
    stop: Json | None
    """Where and why the search gave up early."""
    lost: Json | None = None
    """By arm, the pairs whose episode was given up."""
    episodes: int
    """The id of the last episode that was stored by then."""
    chain: str
    detail: str


class ContractFrozen(Binding):
    kind = "frozen"
    format: str = "crucible.ledger.v2"
    start: str
    budget: Json
    sandbox: str | None
    sealed_tasks: int
    idle: Json | None = None
    """What an agent that does nothing scores on the train tasks, where the assay can say."""


class ContractAmended(ContractFrozen):
    """An upgrade changed what rewards or families mean. Verdicts stand, and rows are measured anew."""

    kind = "amended"


class BudgetRaised(Entry):
    kind = "budget_raised"
    budget: Json


class Proposal(Entry):
    """What the producer gave when it was asked once."""

    kind = "asked"
    anchored = False
    number: int
    """From 1. Zero for a commit that the search made itself, which is stored only as an attempt."""
    base: str
    commit: str | None
    """A child of the base, also with violations wherever one can safely be made."""
    tree: str | None
    violations: Sequence[str] = ()
    """Keys of `contracts.reasons.REASONS`. With any, the commit must not be played."""
    detail: str = ""
    """For the operator: the paths at fault, and the end of the producer's output."""
    summary: str = ""
    usage: Json | None = None
    """None where it is unknown."""
    replayed: str | None = None
    """The commit whose change this is, under `producer.replay`."""


class ProducerBilled(Entry):
    kind = "producer_billed"
    usage: Json | None


class Submitted(Arms):
    """A candidate goes to confirmation."""

    kind = "proposed"
    anchored = False
    attempt: int
    tree: str | None
    violations: Sequence[str]
    detail: str
    summary: str
    proposal: int | None
    """The number of the proposal, where the candidate is just that."""
    finishes: int | None = None
    """An attempt that was stopped early, and is now measured to the end."""
    edits: Sequence[int] | None = None
    """Under `screen`, every edit that the candidate holds, those of earlier KEEPs included."""


class Decided(Ruling):
    kind = "decided"
    attempt: int
    spent: int
    paused: bool


class ScreeningEntry(Entry):
    """A step of the `screen` strategy. No verdict rests on one."""

    anchored = False


class AllowanceSet(ScreeningEntry):
    """Stands in for a missing `budget.episodes`, until the budget is raised."""

    kind = "allowance"
    episodes: int


class EditsMade(ScreeningEntry):
    kind = "edits"
    proposal: int
    base: str
    on: Sequence[int]
    """The edits that the base holds."""
    edits: Sequence[Json]
    """Each has a `number`, `summary` and `commit`, and either `hunks` or the `reasons` why it is invalid."""


class RoundPlanned(ScreeningEntry):
    kind = "round_planned"
    contract: str
    after: int
    """The id of the last episode before the round."""
    mixes: Sequence[Json]
    """Each has its `edits`, its `commit`, and `episodes` as pairs of task id and trial."""


class RoundPlayed(ScreeningEntry):
    kind = "round_played"
    through: int
    """The id of its last episode."""
    seconds: float
    effects: dict[str, list[float]]
    """By edit, the estimate and the ends of its interval."""


class EditSettled(ScreeningEntry):
    kind = "edit_settled"
    number: int
    state: str
    reason: str
    draft: str | None
    """The draft from now on. None if it would equal the head."""


class SearchStopped(Entry):
    kind = "stopped"
    reason: str
    detail: str


class Continued(Entry):
    """What a campaign takes over from an earlier one. It comes before the contract."""

    kind = "continued"
    earlier: str
    origin: str
    """The commit of the user's branch on which the earlier campaign began."""
    head: str
    edits: Sequence[Json]
    """Each has a `summary`, a `base`, and a `commit` that holds it alone."""
    notes: Sequence[str]
    """The hashes of the stored notes on the tasks that earlier searches used."""


class TasksUsed(Entry):
    kind = "tasks_used"
    anchored = False
    note: str
    """The hash of the stored note on the tasks that the search uses."""


class SealedTasksSeen(Entry):
    """Another campaign has spent or used the contract's sealed tasks, so others may replace them."""

    kind = "sealed_seen"


class SealClaimed(Binding, Arms):
    kind = "seal_claimed"
    commit: str
    bundle: str
    note: str | None = None
    """The hash of the stored note on its tasks. A seal of format 1 has none, and cannot be carried on."""
    played_before: int = 0
    """The episodes of the campaign's earlier seals."""
    release_authority: str = "none"


class SealDecided(Ruling):
    kind = "seal_decided"
    release_authority: str = "none"


def read_entry(text: str) -> tuple[str | None, list[Entry]]:
    """The hash of the entry before, and what this one says."""
    fields = json.loads(text)
    previous, kind = fields.pop("previous"), _KINDS[fields.pop("kind")]
    return previous, list(_with_format_1(kind, fields))


def _with_format_1(kind: type[Entry], fields: Json) -> Iterator[Entry]:
    """Format 1 has one entry for a proposal and its attempt, and shows a stop only in the verdict."""
    if kind is Submitted and "usage" in fields:
        same = {name: fields[name] for name in ("at", "commit", "tree", "violations", "detail", "summary")}
        fields["proposal"] = fields["attempt"]
        yield Proposal(number=fields["attempt"], base=fields["baseline"], usage=fields.pop("usage"), **same)
    if issubclass(kind, Ruling) and "stop" not in fields:
        verdict = fields["verdict"]
        early = verdict["verdict"] == "REJECT" and 0 < verdict["pairs"] < verdict["planned_pairs"]
        fields["stop"] = {"reason": verdict["reasons"][0], "pairs": verdict["pairs"]} if early else None
    yield kind(**fields)
