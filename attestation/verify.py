"""Recheck one campaign in a repository: ledger, refs, episodes, verdicts, lineage, spend and seal."""

from artifacts.records import link
from attestation.audit import Audit
from attestation.confirmation import StoredEvidence, contract_problems, parse, stored_contract
from attestation.journal import Journal
from attestation.spent import count_spent, spent_ref
from attestation.state import Attempt, eligible_ref
from contracts.base import digest
from contracts.contract import Contract
from contracts.evidence import Row
from contracts.spend import Spend
from contracts.surface import in_surface
from contracts.usage import Usage


def check(journal: Journal, audit: Audit) -> None:
    state, records, repository = journal.state, journal.records, journal.repository
    audit.fail(*journal.ref_problems())
    if not state.frozen:
        return
    audit.fail(*contract_problems(state.frozen, records.document(state.frozen["contract_sha256"])))
    contract = stored_contract(records, state.frozen)
    audit.attempts(
        contract,
        state,
        lambda attempt: StoredEvidence.of(records, contract, attempt),
        lambda attempt: repository.read_object(attempt.proposed["commit"]),
    )
    if state.generation and contract.start:
        changed = repository.changed_paths(contract.start, state.head)
        audit.fail(
            *(
                f"the head changes {p!r}, outside the surface"
                for p in changed
                if not in_surface(p, contract.surface)
            )
        )
    with audit.about("episodes"):
        _episodes(journal, audit)
    eligible = None
    if state.seal:
        with audit.about("seal"):
            _seal(journal, contract, state.seal, audit)
        eligible = state.seal.proposed["commit"] if state.seal.verdict == "KEEP" else None
    audit.expect(eligible_ref(journal.campaign), state.refs.get(eligible_ref(journal.campaign)), eligible)


def _episodes(journal: Journal, audit: Audit) -> None:
    """Every playing is chained, those that no verdict rests on too, and the totals are their sum."""
    state = journal.state
    decided = [a.decided for a in (*state.attempts, state.seal) if a and a.decided]
    marks = {entry["episodes"]: entry["chain"] for entry in decided if entry["episodes"]}
    spends = {stage: Spend() for stage in journal.spends}
    chain = ""
    for stored in journal.records.episodes():
        chain = link(chain, stored.stage, stored.attempt, stored.arm, stored.row)
        if chain != stored.chain or chain != marks.pop(stored.id, chain):
            return audit.fail(
                f"episode {stored.id} (attempt {stored.attempt}, {stored.arm}) was changed or moved"
            )
        spends[stored.stage].add_episode(parse(Row, stored.row))
    if marks:
        audit.fail(f"episode {min(marks)} is missing")
    for usage in state.producer_usage:
        spends["train"].bill("producer", Usage(**usage) if usage else None)
    for stage, spend in spends.items():
        spend.wall_seconds = journal.spends[stage].wall_seconds
        audit.expect(f"spend.{stage}", journal.spends[stage].summary(), spend.summary())
    return None


def _seal(journal: Journal, train: Contract, seal: Attempt, audit: Audit) -> None:
    claim, records = seal.proposed, journal.records
    audit.fail(*contract_problems(claim, records.document(claim["contract_sha256"])))
    contract = stored_contract(records, claim)
    audit.expect(
        "contract", contract.model_dump(mode="json"), train.for_seal(contract.pack).model_dump(mode="json")
    )
    audit.expect("pack", train.sealed and train.sealed.digest, digest(contract.pack))
    audit.expect("baseline", claim["baseline"], train.start)
    if claim["commit"] not in (a.proposed["commit"] for a in journal.state.attempts if a.verdict == "KEEP"):
        audit.fail(f"commit {claim['commit']} was never kept")
    if seal.decided:
        if unspent := len(contract.pack.tasks) - count_spent(journal.repository, contract.pack):
            audit.fail(f"{unspent} of its tasks are no longer marked under {spent_ref('')}")
        audit.verdict(contract, seal, StoredEvidence.of(records, contract, seal))
