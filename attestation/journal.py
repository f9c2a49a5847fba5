"""Writes the ledger, and keeps the refs equal to what it says.

An entry is durable before its refs move, so a crash leaves refs that lag and are caught up, never refs
that lead. `refs/crucible/ledger/<campaign>` names the last entry whose refs were applied: a ledger
that lacks that entry was cut.
"""

from collections.abc import Sequence
from contextlib import suppress

from artifacts.records import STAGES, Records
from artifacts.repository import RefConflict, Repository
from attestation.ledger import Entry
from attestation.state import State, eligible_ref, search_ref
from contracts.errors import RecordError


def anchor_ref(campaign: str) -> str:
    return f"refs/crucible/ledger/{campaign}"


class Journal:
    def __init__(self, repository: Repository, records: Records, reader: bool = False) -> None:
        """A `reader` holds no lock. It sees the records as they stood just after it read the refs."""
        self.repository, self.records = repository, records
        self.campaign = records.campaign
        names = anchor_ref(self.campaign), search_ref(self.campaign), eligible_ref(self.campaign)
        self._applied = {name: repository.ref(name) for name in names}
        if reader:
            records.snapshot()
        self.state = State.of(records.ledger())
        self.spends = {stage: records.spend(stage) for stage in STAGES}
        self.interrupted: Entry | None = None
        """The last entry, if the run that wrote it died before applying it."""

    def ref_problems(self) -> list[str]:
        """Each ref must be where the ledger puts it, or where it did at the anchor."""
        anchored = self._anchored()
        if anchored is None:
            return [
                f"the ledger was cut or rewritten: it lacks the entry that {anchor_ref(self.campaign)} names."
                " If that ref came from another clone, run `crucible push` there and `crucible pull` here"
            ]
        if not anchored and len(self.state.hashes) > 1:
            return [f"{anchor_ref(self.campaign)} is missing, so the ledger's end cannot be trusted"]
        lagging = anchored < len(self.state.hashes)
        before = State.of(self.records.ledger()[:anchored]) if lagging else self.state
        return [
            f"{name} was set by hand: it is {self._applied[name] or 'absent'}, "
            f"and the ledger says {self.state.refs.get(name, 'absent')}"
            for name in (search_ref(self.campaign), eligible_ref(self.campaign))
            if self._applied[name] not in (before.refs.get(name), self.state.refs.get(name))
        ]

    def recover(self) -> None:
        """Finish what a crash left undone. The caller holds the campaign's lock."""
        if problems := self.ref_problems():
            raise RecordError(
                f"The records of {self.campaign} do not hold: {'; '.join(problems)}. "
                "Put that back as it was, or start a campaign under another name."
            )
        if self._anchored() != len(self.state.hashes):
            self.interrupted = self.state.last
            self._apply()

    def adopt(self) -> None:
        """Set the refs of records that another clone wrote. The caller has verified them."""
        if self._anchored() is None:
            raise RecordError(f"The records of {self.campaign} do not hold: {self.ref_problems()[0]}.")
        self._apply()

    def record(self, entry: Entry, documents: Sequence[str] = ()) -> None:
        """Append an entry, with the documents that it names by hash, then move its refs."""
        text = entry.text(self.state.tip)
        self.records.append(text, list(documents), self.spends)
        self.state.apply(text)
        if entry.anchored:
            self._apply()

    def pin(self, commit: str) -> None:
        """Keep a candidate from `git gc`, whatever its verdict."""
        name = f"refs/crucible/candidates/{self.campaign}/{commit}"
        with suppress(RefConflict):  # Pinned already. Looking first would read every candidate's ref.
            self.repository.update_refs([(name, commit, None)])

    def _apply(self) -> None:
        anchor = self.repository.write_blob(f"{len(self.state.hashes)} {self.state.tip}\n".encode())
        moves = [(name, new, self._applied.get(name)) for name, new in self.state.refs.items()]
        moves = [(name, new, old) for name, new, old in moves if new != old]
        # Git moves a transaction's refs one by one, so the anchor goes last, in one of its own.
        for batch in moves, [(anchor_ref(self.campaign), anchor, self._applied[anchor_ref(self.campaign)])]:
            if batch:
                self.repository.update_refs(batch)
                self._applied |= {name: new for name, new, _ in batch}

    def _anchored(self) -> int | None:
        """How many entries the anchor covers, or None if it names one that the ledger lacks."""
        anchor = self._applied[anchor_ref(self.campaign)]
        if anchor is None:
            return 0
        count, _, tip = self.repository.read_object(anchor).decode(errors="replace").strip().partition(" ")
        return (
            int(count)
            if count.isdecimal() and self.state.hashes[int(count) - 1 : int(count)] == [tip]
            else None
        )
