"""`crucible seal`: claim unseen tasks and play them, or carry on with a seal that is open."""

from functools import partial
from pathlib import Path
from typing import Any

from artifacts.lock import exclusive
from artifacts.remote import Remote
from artifacts.repository import OURS
from attestation import bundle, sealed, spent
from attestation.campaigns import may_replace_sealed
from attestation.confirmation import parse, stored_contract
from attestation.journal import Journal
from attestation.ledger import SealClaimed, SealDecided
from contracts.errors import InfrastructureError, RecordError, UserError
from contracts.reasons import explain
from crucible.campaign import seen, status
from crucible.campaign.freezing import binding_contract, check_design, freeze
from crucible.campaign.holders import holders
from crucible.campaign.home import Home
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.campaign.secrets import reachable_secrets
from crucible.campaign.setup import Setup, writing
from crucible.sealing import sharing

REMOTE_SECONDS = 20


def seal(home: Home, folder: Path | None, jobs: int | None, progress: Progress) -> dict[str, Any]:
    offered = bundle.read_bundle(folder) if folder else None
    with writing(home) as (setup, journal):
        jobs = jobs or setup.config.jobs
        measurer = Measurer(setup.runner, setup.packs, journal, jobs, progress, reachable_secrets(home))
        _ask_remote(setup, progress)
        lock = home.git_dir / "crucible" / ".seal.lock"
        with exclusive(lock, "A seal"):
            for note in spent.recorded_notes(setup.repository):  # A crash or `git fetch --prune` loses refs.
                if note.spent:
                    spent.spend(setup.repository, note)
            if not (journal.state.open_seal or isinstance(journal.interrupted, SealDecided)):
                _claim(setup, journal, offered, measurer, progress)
        if claim := journal.state.open_seal:
            _play(setup, journal, claim, measurer, progress)
        return status.document(home, journal.records, journal.state, journal.spends)


def _claim(
    setup: Setup, journal: Journal, offered: bundle.Files | None, measurer: Measurer, progress: Progress
) -> None:
    if not setup.packs.sealed:
        raise UserError("This campaign has no sealed tasks. Name some as tasks.sealed, then run this again.")
    pack, state = setup.pack(setup.packs.sealed), journal.state
    frozen = stored_contract(journal.records, state.frozen).sealed if state.frozen else None
    replaces = not frozen or frozen.digest not in (pack.digest, setup.listed(setup.packs.sealed).digest)
    if found := seen.sightings(setup):
        if not replaces:
            seen.record_seen(journal)
        advice = "Put tasks that nothing has seen in their place. Then `crucible seal` needs no new search."
        said = seen.described(found, len(pack.tasks)), *_findings(setup.home, found), advice
        raise UserError("\n".join(said))
    train = binding_contract(setup, journal)
    if state.generation:
        check_design(train.for_seal(pack))
        if replaces and may_replace_sealed(setup.home.git_dir, state):
            _require_never_shown(setup, journal, str(train.start))
            seen.record_seen(journal)
        freeze(journal, train, state.budget)
    setup.runner.check(str(train.start))
    note = spent.Note(campaign=journal.campaign, spent=True, tasks=seen.marks(setup.packs.sealed))
    sealed.claim(journal, train.for_seal(pack), note, offered, partial(measurer.canary, train))


def _play(setup: Setup, journal: Journal, claim: SealClaimed, measurer: Measurer, progress: Progress) -> None:
    if claim.note is None:
        return sealed.abandon(journal)
    contract = stored_contract(journal.records, claim)
    if setup.pack(setup.packs.sealed or setup.packs.train).digest != contract.pack.digest:
        raise UserError("A seal is open, and tasks.sealed has changed since it began. Put those tasks back.")
    if (train := binding_contract(setup, journal)).id != contract.parent:
        return sealed.abandon(journal)
    if folder := seen.note_folder(setup):
        _leave_note(setup, folder, parse(spent.Note, journal.records.document(claim.note)), progress)
    if not measurer.canary_passed:
        setup.runner.check(str(train.start))
    return sealed.decide(journal, partial(measurer.sealed, train))


def _leave_note(setup: Setup, folder: Path, note: spent.Note, progress: Progress) -> None:
    try:
        seen.leave_beside(folder, note)
    except OSError as error:
        progress.note(
            f"{folder} cannot be written ({error.strerror}). Tell other clones with `crucible push`."
        )
        return
    tracked = (
        setup.home.root / path for path in setup.repository.entries(str(setup.repository.resolve("HEAD")))
    )
    if any(path.is_relative_to(folder.with_suffix("")) for path in tracked):
        progress.note(f"Commit {folder}, so that every clone knows that these tasks are spent.")


def _ask_remote(setup: Setup, progress: Progress) -> None:
    """Learn what other clones have spent, and never play again what one of them has played of this seal."""
    home, repository = setup.home, setup.repository
    try:
        if not (remote := Remote.usual(home.root, REMOTE_SECONDS)):
            return
        spent.fetch(repository, remote, theirs := remote.refs(OURS))
        if sharing.is_behind(home, repository, remote, theirs):
            raise UserError(f"Another clone has gone on with {home.campaign}. Run `crucible pull` first.")
    except (InfrastructureError, RecordError) as error:
        progress.note(f"The remote could not say what other clones have sealed. {error}")


def _require_never_shown(setup: Setup, journal: Journal, start: str) -> None:
    """These tasks were not hidden while the search ran."""
    found = holders(setup, start, task_files=True)
    hidden = found.train if journal.state.seen else []  # Format 1 hid no such file.
    if paths := [path for path in found.sealed + found.surface if path not in hidden]:
        raise UserError(
            f"The new sealed tasks stood in {paths[0]} while the search ran, so the producer may have seen "
            "them. Use tasks that were not committed then."
        )


def _findings(home: Home, found: list[spent.Note]) -> list[str]:
    """What the seals that spent the tasks decided, where their records are here."""
    lines = []
    for name in sorted({note.campaign for note in found if note.spent}):
        other = Home(home.file, home.root, home.git_dir, name)
        if other.started and (last := status.status(other)["seal"]) and last["decision"]:
            figures = "" if last["improvement"] is None else ", {baseline_mean:g} to {candidate_mean:g}"
            result = f"{last['decision']} for {last['commit'][:12]}{figures.format(**last)}"
            result += " at worst." if figures and last.get("lost") else "."
            lines.append(
                " ".join([f"The last seal of {name} found {result}", *map(explain, last["reasons"])])
            )
    return lines
