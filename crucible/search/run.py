"""The commands that run or recheck a campaign."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from artifacts.lock import exclusive
from artifacts.records import Records
from attestation import bundle, sealed
from attestation.journal import Journal
from attestation.spent import count_spent
from contracts.contract import Contract
from contracts.errors import UserError
from crucible.campaign import status
from crucible.campaign.freezing import binding_contract, freeze, unused_edits
from crucible.campaign.home import Home
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.campaign.setup import Setup, check_design, open_setup
from crucible.search.producers.proposer import Proposer
from crucible.search.supervisor import Supervisor


def search(home: Home, jobs: int | None, progress: Progress) -> dict[str, Any]:
    with _writing(home) as (setup, journal):
        sealed.close_interrupted(journal)
        contract, proposer, notes = checked(setup, journal)
        if journal.state.frozen.get("contract") != contract.id:
            check_design(contract)
        for note in notes:
            progress.note(note)
        with closing(proposer):
            freeze(journal, contract, setup.config.budget.model_dump(mode="json"))
            measurer = Measurer(setup, journal, jobs or setup.config.jobs, progress)
            Supervisor(contract, setup.config.objective, journal, proposer, measurer, progress).run()
        return status.document(home, journal.state, journal.spends, running=False)


def seal(home: Home, folder: Path | None, jobs: int | None, progress: Progress) -> dict[str, Any]:
    offered = bundle.read_bundle(folder) if folder else None
    with _writing(home) as (setup, journal):
        if not sealed.close_interrupted(journal):
            if not setup.packs.sealed:
                raise UserError(
                    "This campaign has no sealed tasks. Name them as tasks.sealed in a new campaign."
                )
            pack = setup.pack(setup.packs.sealed)
            sealed.require_unspent(journal, pack)
            contract = binding_contract(setup, journal)
            setup.runner.check(str(contract.start))
            measurer = Measurer(setup, journal, jobs or setup.config.jobs, progress)
            sealed.run(journal, pack, offered, measurer.examiner(contract))
        return status.document(home, journal.state, journal.spends, running=False)


def checked(setup: Setup, journal: Journal | None) -> tuple[Contract, Proposer, list[str]]:
    """Every check of the set-up, at no cost. `check_design` asks whether the design can ever pass."""
    contract = binding_contract(setup, journal)
    proposer = setup.proposer(contract)
    proposer.check()
    setup.runner.check(journal.state.head if journal and journal.state.generation else str(contract.start))
    return contract, proposer, [] if journal and journal.state.seal else list(_notes(setup, contract))


def _notes(setup: Setup, contract: Contract) -> Iterator[str]:
    """What a user should hear before paying, though none of it forbids the search."""
    if edited := unused_edits(setup, contract):
        yield (
            f"Your working copy of {', '.join(edited[:5])} is not used: the campaign runs the files of "
            f"commit {str(contract.start)[:12]}."
        )
    for script in setup.config.producer.command or ():
        if script in edited:
            yield f"To edit {script} during a campaign, move it out of the repository and give its path."
    if setup.packs.sealed and (spent := count_spent(setup.repository, setup.pack(setup.packs.sealed))):
        yield f"{spent} of the sealed tasks are already spent, so this campaign cannot be sealed."
    pairs, limit = contract.pack.pairs, setup.config.budget.episodes
    if limit is not None and limit < 4 * pairs:
        yield f"budget.episodes covers only {limit // pairs - 1} fully measured candidate(s) beside the head."
    if (setup.config.scheduler or "").startswith("tcp:"):
        yield "A tcp:// scheduler runs code for whoever can reach it, producers included. Prefer tls://."
    if contract.sandbox == "none":
        yield 'sandbox = "none": producers and candidates can read the sealed tasks and write the records.'


@contextmanager
def _writing(home: Home) -> Iterator[tuple[Setup, Journal]]:
    with (
        exclusive(home.lock, f"The campaign {home.campaign}"),
        open_setup(home, home.folder) as setup,
        closing(Records(home.git_dir, home.campaign)) as records,
    ):
        journal = Journal(setup.repository, records)
        journal.recover()
        yield setup, journal
