"""What the supervisor asks of a search strategy.

A strategy decides what to try, in which order, when to give up and what the producer is told. It has no
authority: whatever it submits goes to the same confirmation. It keeps nothing that it cannot rebuild from
the records, so it may change in any release.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from assays.budget import BudgetGuard
from assays.scheduler import Watch
from attestation.confirmation import DecidedAttempt
from attestation.ledger import Proposal, ScreeningEntry
from contracts.evidence import Halt, Schedule


class Propose(NamedTuple):
    """Ask the producer to edit this commit."""

    base: str
    feedback: dict[str, Any] | None
    more: Mapping[str, Any] | None = None
    """Further keys of the producer's request."""


class Submit(NamedTuple):
    """Put a child of the head to confirmation, with its pairs in this order."""

    proposal: Proposal
    order: Sequence[int]
    edits: Sequence[int] | None = None


class Record(NamedTuple):
    """Put a step of the strategy's own on record."""

    entry: ScreeningEntry


class Measure(NamedTuple):
    """Play episodes outside a confirmation, within the budget."""

    play: Callable[[BudgetGuard], Halt | None]


class Finish(NamedTuple):
    """End the search."""

    reason: str
    detail: str = ""


Step = Propose | Submit | Record | Measure | Finish


class Strategy(Protocol):
    def ask(self, limit: Finish | None) -> Step:
        """The next step. `limit` says why the producer cannot be asked again, if it cannot."""

    def watch(self, schedule: Schedule) -> Watch | None:
        """When to give up on the candidate that is about to be measured."""

    def tell(self, decided: DecidedAttempt) -> None:
        """An attempt has its verdict, which is about to go on record."""
