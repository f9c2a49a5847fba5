"""A campaign's state, which is nothing but its ledger read from the start. Needs no library."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from artifacts.records import text_hash
from attestation import ledger
from attestation.ledger import Json
from attestation.screening import ScreeningState
from contracts.errors import RecordError


def search_ref(campaign: str) -> str:
    return f"refs/crucible/search/{campaign}"


def eligible_ref(campaign: str) -> str:
    return f"refs/crucible/eligible/{campaign}"


@dataclass
class Confirmation[Opened: ledger.Arms, Closed: ledger.Ruling]:
    """An attempt or a seal."""

    proposed: Opened
    binding: ledger.Binding
    """The contract that it was decided under."""
    decided: Closed | None = None

    @property
    def verdict(self) -> str | None:
        return self.decided.verdict["verdict"] if self.decided else None


Seal = Confirmation[ledger.SealClaimed, ledger.SealDecided]


@dataclass
class Attempt(Confirmation[ledger.Submitted, ledger.Decided]):
    decided_at: int = 0
    """The length of the ledger up to the decision."""

    @property
    def number(self) -> int:
        return self.proposed.attempt

    @property
    def open(self) -> bool:
        """Not decided yet, or paused by an outage or a limit. The next search carries on with it."""
        return self.decided is None or self.decided.paused

    @property
    def measured(self) -> bool:
        return self.proposed.schedule is not None


@dataclass
class State:
    hashes: list[str] = field(default_factory=list)
    last: ledger.Entry | None = None
    contracts: list[ledger.ContractFrozen] = field(default_factory=list)
    """The frozen one, then its amendments."""
    budget: Json = field(default_factory=dict)
    refs: dict[str, str] = field(default_factory=dict)
    head: str = ""
    generation: int = 0
    proposals: list[ledger.Proposal] = field(default_factory=list)
    unsubmitted: ledger.Proposal | None = None
    """The last proposal, unless an attempt has followed it."""
    attempts: list[Attempt] = field(default_factory=list)
    tried: dict[str | None, Attempt] = field(default_factory=dict)
    """By tree, the latest measured attempt on the present head."""
    producer_usage: list[Json | None] = field(default_factory=list)
    invalid_streak: int = 0
    excused: int = 0
    """Faults up to this episode fell in an outage that the head suffered too."""
    stopped: ledger.SearchStopped | None = None
    seals: list[Seal] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    """The notes on the tasks that the search has used."""
    sealed_seen: bool = False
    continued: ledger.Continued | None = None
    screening: ScreeningState = field(default_factory=ScreeningState)

    @classmethod
    def of(cls, texts: Iterable[str]) -> "State":
        state = cls()
        for text in texts:
            try:
                state.apply(text)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise RecordError(f"ledger entry {len(state.hashes) + 1} is damaged: {error!r}") from error
        return state

    @property
    def tip(self) -> str | None:
        return self.hashes[-1] if self.hashes else None

    @property
    def frozen(self) -> ledger.ContractFrozen | None:
        """The contract in force."""
        return self.contracts[-1] if self.contracts else None

    @property
    def seal(self) -> Seal | None:
        return self.seals[-1] if self.seals else None

    @property
    def open_seal(self) -> ledger.SealClaimed | None:
        return self.seal.proposed if self.seal and not self.seal.decided else None

    @property
    def kept(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.verdict == "KEEP"]

    def apply(self, text: str) -> None:
        previous, entries = ledger.read_entry(text)
        if previous != self.tip:
            raise RecordError(
                f"ledger entry {len(self.hashes) + 1} does not follow the one before it: "
                "the ledger was edited, cut or reordered"
            )
        self.hashes.append(text_hash(text))
        for entry in entries:
            self.refs |= entry.refs
            self.last = entry
            self._apply(entry)

    def _apply(self, entry: ledger.Entry) -> None:
        match entry:
            case ledger.ContractAmended():
                self.contracts.append(entry)
                self.budget, self.tried = entry.budget, {}
            case ledger.ContractFrozen():
                self.contracts, self.budget, self.head = [entry], entry.budget, entry.start
                self.proposals, self.attempts, self.tried = [], [], {}
                self.invalid_streak, self.stopped, self.unsubmitted = 0, None, None
                self.screening = ScreeningState(entry.start)
                self.seen, self.sealed_seen = [], False
            case ledger.BudgetRaised():
                self.budget, self.screening.allowance = entry.budget, None
            case ledger.EditsMade():
                self.screening.apply(entry)
                refused = all(edit.get("reasons") for edit in entry.edits)
                self.unsubmitted, self.invalid_streak = None, self.invalid_streak + 1 if refused else 0
            case ledger.ScreeningEntry():
                self.screening.apply(entry)
                self.stopped = None
            case ledger.Proposal():
                self.proposals.append(entry)
                self.producer_usage.append(entry.usage)
                self.stopped, self.unsubmitted = None, entry
            case ledger.ProducerBilled():
                self.producer_usage.append(entry.usage)
            case ledger.Submitted():
                self.attempts.append(Attempt(entry, self.contracts[-1]))
                self.stopped, self.unsubmitted = None, self.unsubmitted if entry.finishes else None
            case ledger.Decided():
                self._decide(self.attempts[-1], entry)
            case ledger.SearchStopped():
                self.stopped, self.invalid_streak = entry, 0
            case ledger.SealClaimed():
                self.seals.append(Confirmation(entry, entry))
            case ledger.Continued():
                self.continued = entry
            case ledger.TasksUsed():
                self.seen.append(entry.note)
            case ledger.SealedTasksSeen():
                self.sealed_seen = True
            case ledger.SealDecided() if self.seal:
                self.seal.decided = entry
            case _:
                raise ValueError(f"unexpected kind {entry.kind}")

    def _decide(self, attempt: Attempt, entry: ledger.Decided) -> None:
        attempt.decided, attempt.decided_at, attempt.binding = entry, len(self.hashes), self.contracts[-1]
        self.stopped = None
        if entry.halted == "outage":
            self.excused = entry.episodes
        if attempt.open:
            return
        self.screening.judge(attempt.proposed, attempt.verdict)
        self.invalid_streak = self.invalid_streak + 1 if attempt.verdict == "INVALID" else 0
        if attempt.verdict == "KEEP":
            self.head, self.generation, self.tried = str(attempt.proposed.commit), self.generation + 1, {}
        elif attempt.measured:
            self.tried[attempt.proposed.tree] = attempt
