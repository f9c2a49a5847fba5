"""The one-shot test: the head against the campaign's start, on tasks that nothing has seen.

All that can be refused is refused before the claim. After it the tasks are spent, whatever happens.
"""

from collections.abc import Callable
from dataclasses import dataclass

from artifacts.durable import require_room
from artifacts.lock import exclusive
from artifacts.records import text_hash
from attestation import bundle, verify
from attestation.audit import Audit
from attestation.confirmation import DecidedAttempt, binding, stored_contract
from attestation.journal import Journal
from attestation.spent import count_spent, spend
from attestation.state import eligible_ref
from contracts.contract import Contract, Pack
from contracts.errors import RecordError, UserError
from contracts.schedule import Schedule


@dataclass(frozen=True)
class Examiner:
    """How the seal measures. It stores every row that it plays."""

    canary: Callable[[str], None]
    """Play one train task with this commit. Raises if that does not work."""
    measure: Callable[[Contract, Schedule, str], str | None]
    """Play the start and this commit on the sealed pack. Returns the cause if rows are missing."""


def close_interrupted(journal: Journal) -> bool:
    """Settle a seal whose process died after the claim. True if there was one."""
    seal = journal.state.seal
    if seal and seal.decided is None:
        contract = stored_contract(journal.records, seal.proposed)
        spend(journal.repository, contract.pack, _claim(contract))
        _decide(journal, contract, "seal_interrupted", "")
        return True
    return journal.interrupted == "seal_decided"


def require_unspent(journal: Journal, pack: Pack) -> None:
    advice = "A sealed task is used once. Start a campaign with sealed tasks that no seal has seen."
    if spent := count_spent(journal.repository, pack):
        raise UserError(f"{spent} of the {len(pack.tasks)} sealed tasks are already spent. {advice}")
    if journal.state.seal:
        raise UserError(f"{journal.campaign} has already spent its one seal. {advice}")


def run(journal: Journal, pack: Pack, offered: bundle.Files | None, examiner: Examiner) -> None:
    repository = journal.repository
    with exclusive(repository.git_dir / "crucible" / ".seal.lock", "A seal"):
        require_unspent(journal, pack)
        rebuilt = bundle.manifest(_rebuild(journal, offered))
        head = rebuilt["head"]
        contract = stored_contract(journal.records, journal.state.frozen).for_seal(pack)
        examiner.canary(head)
        require_room(journal.records.folder)

        schedule = Schedule(order=tuple(range(pack.pairs)))
        fields, text = binding(contract), schedule.model_dump_json()
        fields["documents"].append(text)
        journal.record(
            "seal_claimed",
            bundle=rebuilt["id"],
            baseline=contract.start,
            commit=head,
            generation=0,
            schedule=text_hash(text),
            release_authority="none",
            **fields,
        )
        spend(repository, pack, _claim(contract))
        cause = examiner.measure(contract, schedule, head)
        _decide(journal, contract, "infrastructure_fault" if cause else None, cause or "")


def _rebuild(journal: Journal, offered: bundle.Files | None) -> bundle.Files:
    """The bundle as the records give it now. One that the user offers must be that very bundle."""
    audit = Audit()
    with audit.about(journal.campaign):
        verify.check(journal, audit)
    if offered is not None:
        bundle.check(offered, audit)
    _require(audit)
    head = bundle.manifest(offered)["head"] if offered else journal.state.head
    files = bundle.build(journal.repository, journal.records, journal.state, head)
    if offered:
        with audit.about("bundle"):
            audit.expect("", bundle.manifest(offered), bundle.manifest(files))
        _require(audit)
    return files


def _require(audit: Audit) -> None:
    if audit.problems:
        raise RecordError(
            "\n  ".join(["Not sealed, and no task was spent. The evidence does not hold:", *audit.problems])
        )


def _decide(journal: Journal, contract: Contract, halted: str | None, detail: str) -> None:
    assert journal.state.seal
    claim = journal.state.seal.proposed
    judgment = DecidedAttempt.of(journal.records, contract, claim, halted)
    passed = judgment.verdict.verdict == "KEEP"
    journal.record(
        "seal_decided",
        refs={eligible_ref(journal.campaign): claim["commit"]} if passed else {},
        detail=detail,
        release_authority="none",
        **judgment.fields(journal.records),
    )


def _claim(contract: Contract) -> str:
    return f"spent by campaign {contract.campaign}, sealed contract {contract.id}"
