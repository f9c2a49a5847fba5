"""Recheck one campaign in a repository: ledger, refs, episodes, verdicts, lineage, spend and seal."""

from functools import partial

from artifacts.records import link
from attestation.audit import Audit
from attestation.confirmation import StoredEvidence, parse, stored_contract
from attestation.journal import Journal
from attestation.spent import count_spent, spent_ref
from attestation.state import Seal, eligible_ref
from contracts.contract import Contract
from contracts.evidence import Row
from contracts.spend import Spend
from contracts.surface import in_surface
from contracts.usage import Usage


def check(journal: Journal, audit: Audit) -> None:
    audit.fail(*journal.ref_problems())
    check_records(journal, audit)


def check_records(journal: Journal, audit: Audit) -> None:
    """All but the campaign's own refs."""
    state, records, repository = journal.state, journal.records, journal.repository
    if not state.frozen:
        return
    contracts = audit.attempts(
        state,
        partial(stored_contract, records),
        partial(StoredEvidence.of, records),
        lambda attempt: repository.read_object(str(attempt.proposed.commit)),
    )
    for path in repository.changed_paths(state.frozen.start, state.head) if state.generation else ():
        if not in_surface(path, contracts[state.frozen.contract].surface):
            audit.fail(f"the head changes {path!r}, outside the surface")
    with audit.about("episodes"):
        _episodes(journal, audit)
    eligible = None
    for seal in state.seals:
        with audit.about("seal"):
            _seal(journal, contracts, seal, audit)
        eligible = seal.proposed.commit if seal.verdict == "KEEP" else eligible
    audit.expect(eligible_ref(journal.campaign), state.refs.get(eligible_ref(journal.campaign)), eligible)


def _episodes(journal: Journal, audit: Audit) -> None:
    """Every playing is chained, those that no verdict rests on too, and the totals are their sum."""
    state = journal.state
    decided = [*(each.decided for each in state.attempts), *(each.decided for each in state.seals)]
    marks = {entry.episodes: entry.chain for entry in decided if entry and entry.episodes}
    spends = {stage: Spend() for stage in journal.spends}
    chain = ""
    for stored in journal.records.episodes():
        chain = link(chain, stored.stage, stored.attempt, stored.arm, stored.row)
        if chain != stored.chain or chain != marks.pop(stored.id, chain):
            return audit.fail(
                f"episode {stored.id} (attempt {stored.attempt}, {stored.arm}) was changed or moved"
            )
        spends[stored.stage].add_episode(parse(Row, stored.row))
        journal.records.trajectory(stored.id)
    if marks:
        audit.fail(f"episode {min(marks)} is missing")
    for usage in state.producer_usage:
        spends["train"].bill("producer", Usage(**usage) if usage else None)
    for stage, spend in spends.items():
        spend.wall_seconds = journal.spends[stage].wall_seconds
        audit.expect(f"spend.{stage}", journal.spends[stage].summary(), spend.summary())
    return None


def _seal(journal: Journal, contracts: dict[str, Contract], seal: Seal, audit: Audit) -> None:
    claim, records = seal.proposed, journal.records
    contract = stored_contract(records, claim)
    train = contracts[str(contract.parent)]
    expected = train.for_seal(contract.pack).model_dump(mode="json")
    if contract.format == "crucible.contract.v1":  # Its seal had the search's level.
        expected["format"], expected["rule"]["alpha"] = contract.format, train.rule.alpha
    audit.expect("contract", contract.model_dump(mode="json"), expected)
    earlier = journal.state.seals[: journal.state.seals.index(seal)]
    if not (earlier or journal.state.sealed_seen):
        audit.expect("pack", train.sealed and train.sealed.digest, contract.pack.digest)
    spent = {task.content for each in earlier for task in stored_contract(records, each.proposed).pack.tasks}
    if again := sum(task.content in spent for task in contract.pack.tasks):
        audit.fail(f"{again} of its tasks were spent by an earlier seal")
    audit.expect("baseline", claim.baseline, train.origin or train.start)
    if claim.commit not in (attempt.proposed.commit for attempt in journal.state.kept):
        audit.fail(f"commit {claim.commit} was never kept")
    if seal.decided:
        if unspent := len(contract.pack.tasks) - count_spent(journal.repository, contract.pack):
            audit.fail(
                f"{unspent} of its tasks are no longer marked under {spent_ref('')}. "
                "`crucible seal` marks them again"
            )
        audit.verdict(contract, seal, StoredEvidence.of(records, contract, seal))
