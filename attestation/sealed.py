"""The one-shot test: the head against the campaign's start, on tasks that nothing has seen.

All that can be refused is refused before the claim. After it the tasks are spent, whatever happens, and the
seal stays open until it is decided. The caller has made sure that the tasks are unseen.
"""

from collections.abc import Callable

from artifacts.durable import require_room
from artifacts.records import text_hash
from attestation import bundle, verify
from attestation.audit import Audit
from attestation.confirmation import Play, binding, confirm, stored_contract
from attestation.journal import Journal
from attestation.ledger import SealClaimed, SealDecided
from attestation.spent import Note, spend
from attestation.state import eligible_ref
from contracts.contract import Contract
from contracts.evidence import Halt, Schedule

_REFUSAL = "Not sealed, and no task was spent. The evidence does not hold:"
SPARE_BYTES, EPISODE_BYTES = 8 * 2**20, 16 * 2**10
"""Free space that a seal needs: for the database's log, and for each episode's row and ref."""


def claim(
    journal: Journal,
    contract: Contract,
    note: Note,
    offered: bundle.Files | None,
    canary: Callable[[str], None],
) -> None:
    """`canary` plays one train task with a commit, and raises if that does not work."""
    rebuilt = bundle.manifest(_rebuild(journal, offered))
    canary(rebuilt["head"])
    require_room(journal.records.folder, SPARE_BYTES + 2 * contract.pack.pairs * EPISODE_BYTES)
    schedule, noted = (
        Schedule(order=tuple(range(contract.pack.pairs))).model_dump_json(),
        note.model_dump_json(),
    )
    entry = SealClaimed(
        bundle=rebuilt["id"],
        baseline=str(contract.origin or contract.start),
        commit=rebuilt["head"],
        generation=0,
        schedule=text_hash(schedule),
        note=text_hash(noted),
        played_before=journal.spends["sealed"].episodes,
        **binding(contract),
    )
    journal.record(entry, [contract.text, schedule, noted])
    spend(journal.repository, note)


def decide(journal: Journal, play: Play) -> None:
    """Settle the open seal. If `play` raises, it stays open."""
    assert journal.state.seal
    entry = journal.state.seal.proposed
    decided = confirm(stored_contract(journal.records, entry), entry, journal.records, play)
    refs = {eligible_ref(journal.campaign): entry.commit} if decided.verdict.verdict == "KEEP" else {}
    journal.record(SealDecided(refs=refs, **decided.ruling(journal.records)))


def abandon(journal: Journal) -> None:
    """Settle an open seal that this release cannot carry on."""
    decide(journal, lambda *_: Halt("seal_interrupted", ""))


def _rebuild(journal: Journal, offered: bundle.Files | None) -> bundle.Files:
    """The bundle as the records give it now. One that the user offers must be that very bundle."""
    audit = Audit()
    with audit.about(journal.campaign):
        verify.check(journal, audit)
    if offered is not None:
        bundle.check(offered, audit)
    audit.require(_REFUSAL)
    head = bundle.manifest(offered)["head"] if offered else journal.state.head
    files = bundle.build(journal.repository, journal.records, journal.state, head)
    if offered:
        with audit.about("bundle"):
            audit.expect("", bundle.manifest(offered), bundle.manifest(files))
        audit.require(_REFUSAL)
    return files
