"""What the ledger says of edits and the draft. None of it has authority. Needs no library."""

from dataclasses import dataclass, field

from attestation import ledger


def draft_ref(campaign: str) -> str:
    return f"refs/crucible/draft/{campaign}"


@dataclass
class StoredEdit:
    number: int
    proposal: int
    summary: str
    base: str
    commit: str | None
    """A child of the base that holds this edit alone."""
    state: str
    reasons: list[str]
    effect: list[float] | None = None
    """The last estimate while it was open, with the ends of its 90% credible interval."""
    episodes: int = 0
    """Those that had it switched on while it was open."""
    attempt: int | None = None
    """The attempt that kept it or, for an edit that was confirmed alone, that judged it."""


@dataclass
class ScreeningState:
    root: str = ""
    """The head on which the edits in `history` build."""
    history: list[ledger.Entry | tuple[frozenset[int], bool]] = field(default_factory=list)
    """Its entries in order, and for each verdict the edits and whether they were kept."""
    edits: dict[int, StoredEdit] = field(default_factory=dict)
    draft: str | None = None
    """A child of the head. None while every adopted edit is in the head."""
    confirmed: frozenset[int] = frozenset()
    failed: set[int] = field(default_factory=set)
    """Open edits whose confirmation was INVALID."""
    allowance: int | None = None
    episodes: int = 0
    seconds: float = 0.0
    _round: ledger.RoundPlanned | None = None
    _changes: dict[str | None, int] = field(default_factory=dict)
    """The edit that last made each change. One that was dropped may come again once the draft has moved."""

    def has_tried(self, change: str | None) -> bool:
        return change is not None and change in self._changes

    def apply(self, entry: ledger.ScreeningEntry) -> None:
        self.history.append(entry)
        match entry:
            case ledger.AllowanceSet():
                self.allowance = entry.episodes
            case ledger.EditsMade():
                for made in entry.edits:
                    number, reasons = made["number"], list(made.get("reasons", ()))
                    about = made["summary"], entry.base, made["commit"], "invalid" if reasons else "open"
                    self.edits[number] = StoredEdit(number, entry.proposal, *about, reasons)
                    self._changes |= {} if reasons else {made.get("change"): number}
            case ledger.RoundPlanned():
                self._round = entry
            case ledger.RoundPlayed() if self._round:
                self.episodes += entry.through - self._round.after
                self.seconds += entry.seconds
                for mix in self._round.mixes:
                    for edit in map(self.edits.__getitem__, mix["edits"]):
                        edit.episodes += len(mix["episodes"]) * (edit.state == "open")
                for name, effect in entry.effects.items():
                    # An adopted edit is on in every later episode, so those say nothing of its effect.
                    if (edit := self.edits[int(name)]).state == "open":
                        edit.effect = effect
            case ledger.EditSettled():
                edit = self.edits[entry.number]
                edit.state, edit.reasons, self.draft = entry.state, [entry.reason], entry.draft
                self.failed.discard(entry.number)
                if entry.state == "adopted":
                    self._changes = {c: n for c, n in self._changes.items() if self.edits[n].state == "open"}

    def judge(self, submitted: ledger.Submitted, verdict: str | None) -> None:
        """An attempt was closed. An INVALID draft may be submitted again."""
        if submitted.edits is None:
            if verdict == "KEEP":
                self._restart(str(submitted.commit))
            return
        edits = frozenset(submitted.edits)
        lone = {number for number in edits if self.edits[number].state == "open"}
        for number in edits - self.confirmed if verdict == "KEEP" else lone:
            self.edits[number].attempt = submitted.attempt
        if verdict == "INVALID" and lone:
            self.failed = lone
        elif verdict != "INVALID" or submitted.violations:
            self.history.append((edits, verdict == "KEEP"))
        if verdict == "KEEP":
            self.confirmed, self.draft = edits, None

    def _restart(self, head: str) -> None:
        """Another strategy moved the head, and what was not confirmed no longer builds on it."""
        for edit in self.edits.values():
            if edit.state == "open" or (edit.state == "adopted" and edit.attempt is None):
                edit.state, edit.reasons = "dropped", ["head_moved"]
        self.root, self.draft, self.confirmed = head, None, frozenset()
        self.history, self.failed, self._changes = [], set(), {}
