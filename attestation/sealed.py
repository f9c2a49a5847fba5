"""The one-shot test: the head against the campaign's start, on tasks that nothing has seen.

All that can be refused is refused before the claim. After it the tasks are spent, whatever happens.
"""

from collections.abc import Callable

from artifacts.durable import require_room
from artifacts.lock import exclusive
from artifacts.records import text_hash
from attestation import bundle, verify
from attestation.audit import Audit
from attestation.confirmation import Play, binding, confirm, stored_contract
from attestation.journal import Journal
from attestation.ledger import SealClaimed, SealDecided
from attestation.spent import count_spent, spend
from attestation.state import eligible_ref
from contracts.contract import Contract, Pack
from contracts.errors import UserError
from contracts.evidence import Halt, Schedule

_REFUSAL = "Not sealed, and no task was spent. The evidence does not hold:"


def close_interrupted(journal: Journal) -> bool:
    """Settle a seal whose process died after the claim. True if there was one."""
    seal = journal.state.seal
    if seal and seal.decided is None:
        contract = stored_contract(journal.records, seal.proposed)
        spend(journal.repository, contract.pack, _claim(contract))
        _decide(journal, contract, seal.proposed, lambda *_: Halt("seal_interrupted", ""))
        return True
    return isinstance(journal.interrupted, SealDecided)


def require_unspent(journal: Journal, pack: Pack) -> None:
    advice = "A sealed task is used once. Start a campaign with sealed tasks that no seal has seen."
    if spent := count_spent(journal.repository, pack):
        raise UserError(f"{spent} of the {len(pack.tasks)} sealed tasks are already spent. {advice}")
    if journal.state.seal:
        raise UserError(f"{journal.campaign} has already spent its one seal. {advice}")


def run(
    journal: Journal,
    contract: Contract,
    offered: bundle.Files | None,
    canary: Callable[[str], None],
    play: Play,
) -> None:
    """`canary` plays one train task with a commit, and raises if that does not work."""
    repository = journal.repository
    with exclusive(repository.git_dir / "crucible" / ".seal.lock", "A seal"):
        require_unspent(journal, contract.pack)
        rebuilt = bundle.manifest(_rebuild(journal, offered))
        canary(rebuilt["head"])
        require_room(journal.records.folder)

        schedule = Schedule(order=tuple(range(contract.pack.pairs))).model_dump_json()
        claim = SealClaimed(
            bundle=rebuilt["id"],
            baseline=str(contract.start),
            commit=rebuilt["head"],
            generation=0,
            schedule=text_hash(schedule),
            **binding(contract),
        )
        journal.record(claim, [contract.text, schedule])
        spend(repository, contract.pack, _claim(contract))
        _decide(journal, contract, claim, play)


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


def _decide(journal: Journal, contract: Contract, claim: SealClaimed, play: Play) -> None:
    decided = confirm(contract, claim, journal.records, play)
    refs = {eligible_ref(journal.campaign): claim.commit} if decided.verdict.verdict == "KEEP" else {}
    journal.record(SealDecided(refs=refs, **decided.ruling(journal.records)))


def _claim(contract: Contract) -> str:
    return f"spent by campaign {contract.campaign}, sealed contract {contract.id}"
