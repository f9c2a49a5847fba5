"""`crucible search`: the checks before anything is spent, then the loop."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

from actor.chat.catalogue import retirements
from attestation import sealed
from attestation.journal import Journal
from contracts.contract import Contract
from contracts.errors import UserError
from contracts.margin import fewest_ties
from crucible.campaign import seen, status
from crucible.campaign.freezing import binding_contract, check_design, freeze, is_new, unused_edits
from crucible.campaign.holders import holders
from crucible.campaign.home import Home
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.campaign.secrets import reachable_secrets
from crucible.campaign.setup import Setup, writing
from crucible.search.continuing import propose_carried
from crucible.search.feedback import objective
from crucible.search.practice import Practice
from crucible.search.producers.proposer import Proposer
from crucible.search.screen.mixer import Mixer
from crucible.search.screen.strategy import Screen
from crucible.search.single.strategy import Single
from crucible.search.strategy import Strategy
from crucible.search.supervisor import Supervisor


def search(home: Home, jobs: int | None, progress: Progress, finish: int | None = None) -> dict[str, Any]:
    with writing(home) as (setup, journal):
        if (claim := journal.state.open_seal) and claim.note:
            raise UserError(f"The seal of {home.campaign} is not finished. Run `crucible seal` first.")
        if claim:
            sealed.abandon(journal)
        contract, proposer, notes = checked(setup, journal)
        if is_new(contract, journal):
            check_design(contract)
        for note in notes:
            progress.note(note)
        with closing(proposer):
            freeze(journal, contract, setup.config.budget.model_dump(mode="json"), setup.idle)
            if len(journal.state.contracts) > 1 and journal.state.last is journal.state.frozen:
                progress.note(
                    "This release scores or groups these tasks anew, so the head is measured again."
                )
            seen.record_use(setup, journal)
            if seen.sightings(setup):
                seen.record_seen(journal)
            propose_carried(journal, proposer, contract.surface, progress)
            jobs = jobs or setup.config.jobs
            measurer = Measurer(setup.runner, setup.packs, journal, jobs, progress, reachable_secrets(home))
            mixer = partial(Mixer, setup.repository, contract)
            strategy: Strategy = (
                Screen(contract, journal, mixer, measurer, setup.packs.train, jobs, progress)
                if setup.config.screens(journal.state) and not finish
                else Single(contract, journal)
            )
            practice = None
            if setup.packs.practice and not setup.config.producer.replay:
                practice = Practice(
                    contract, journal, measurer, setup.packs.practice, proposer.shown, progress
                )
            supervisor = Supervisor(contract, journal, strategy, proposer, measurer, progress, practice)
            if finish:
                supervisor.finish(finish)
            else:
                supervisor.run()
        return status.document(home, journal.records, journal.state, journal.spends)


def checked(setup: Setup, journal: Journal | None) -> tuple[Contract, Proposer, list[str]]:
    """Every check of the set-up, at no cost. `check_design` asks whether the design can ever pass."""
    contract = binding_contract(setup, journal)
    held = holders(setup, str(contract.start))
    if held.surface and is_new(contract, journal) and not (journal and journal.state.proposals):
        raise UserError(
            f"{held.surface[0]} is in the surface and holds sealed tasks, which the producer must not see. "
            "Take them out of that file and commit it, or seal with other tasks."
        )
    proposer = Proposer(
        setup.repository,
        setup.config.producer,
        contract,
        objective=objective(setup.config.objective, contract.rule),
        folder=setup.site.folder,
        scratch=setup.site.scratch,
        hidden=(
            *setup.site.hidden,
            setup.home.root,
            *setup.packs.train_paths,
            *setup.packs.sealed_paths,
            *(setup.home.root / path for path in held.sealed + held.train),
        ),
        sandbox=setup.site.sandbox,
    )
    proposer.check()
    setup.runner.check(journal.state.head if journal and journal.state.generation else str(contract.start))
    notes = [
        f"Hidden from the producer, for holding {pack} tasks: {', '.join(paths[:5])}{' …' * bool(paths[5:])}"
        for pack, paths in (("sealed", held.sealed), ("train", sorted({*held.train} - {*held.sealed})))
        if paths
    ]
    return contract, proposer, [*notes, *_notes(setup, contract)]


def _notes(setup: Setup, contract: Contract) -> Iterator[str]:
    """What a user should hear before paying, though none of it forbids the search."""
    yield from retirements(setup.config.model_dump(mode="json"))
    yield from setup.survey.notes(contract.pack) if setup.survey else ()
    if edited := unused_edits(setup, contract):
        yield (
            f"Your working copy of {', '.join(edited[:5])} is not used: the campaign runs the files of "
            f"commit {str(contract.start)[:12]}."
        )
    for script in setup.config.producer.command or ():
        if script in edited:
            yield f"To edit {script} during a campaign, move it out of the repository and give its path."
    if found := seen.sightings(setup):
        yield f"{seen.described(found, len(setup.packs.sealed))} Replace them before the seal."
    if joined := setup.listed(setup.packs.train).families - contract.pack.families:
        yield f"Train tasks with equal content count as one family, which leaves {joined} fewer families."
    if margin := contract.rule.in_rewards().margin:
        needed = fewest_ties(margin, min(contract.rule.alpha, contract.alpha_of_seal))
        for name, pack in ("train", contract.pack), ("sealed", contract.sealed):
            if pack and pack.families < needed:
                yield (
                    f"Even a tie on every task needs {needed} families to meet this margin, and the "
                    f"{name} tasks form {pack.families}. Add tasks, or widen rule.margin."
                )
    pairs, limit = contract.pack.pairs, setup.config.budget.episodes
    if limit is not None and limit < 4 * pairs and setup.config.search.strategy == "single":
        yield f"budget.episodes covers only {limit // pairs - 1} fully measured candidate(s) beside the head."
    if (setup.config.scheduler or "").startswith("tcp:"):
        yield "A tcp:// scheduler runs code for whoever can reach it, producers included. Prefer tls://."
    if contract.sandbox == "none":
        yield 'sandbox = "none": producers and candidates can read the sealed tasks and write the records.'
