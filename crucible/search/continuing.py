"""`crucible next`: a new campaign on the branch and the campaign file as they are now, from the last head."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count

from artifacts import durable
from artifacts.lock import exclusive
from artifacts.records import Records, campaigns, text_hash
from artifacts.repository import Repository
from attestation import spent, verify
from attestation.audit import Audit
from attestation.confirmation import stored_contract
from attestation.journal import Journal
from attestation.ledger import Continued, Json
from attestation.state import State
from contracts.errors import UserError
from contracts.surface import in_surface
from contracts.usage import FREE
from crucible.campaign.carrying import Conflict, Files, applied, carried_start
from crucible.campaign.freezing import ContractChanged, binding_contract
from crucible.campaign.home import Home, checked_name
from crucible.campaign.progress import Progress
from crucible.campaign.setup import writing
from crucible.search.producers.changes import Changes
from crucible.search.producers.proposer import Proposer

_NAME_LINE = re.compile(r"""(?m)^(\ufeff?[ \t]*["']?name["']?[ \t]*=[ \t]*)("[^"\n]*"|'[^'\n]*')""")
_SIZES = ("too_many_lines", "too_many_bytes")


def begin(home: Home, name: str | None, previous: str | None, progress: Progress) -> Home:
    """Put on record what the next campaign takes over, and give the campaign file its name."""
    if not home.described_in:
        raise UserError(f"There is no campaign file {home.file}. Name the next campaign's file with -c.")
    if not name and not previous and _under_way(home):
        return home
    earlier = replace(home, campaign=previous or _last(home))
    earlier.require_started()
    if not name and earlier.campaign != home.campaign and not home.started:
        name = home.campaign
    following = replace(home, campaign=_checked(name) if name else next(_free_names(earlier)))
    if _state(following).frozen:
        raise UserError(f"The campaign {following.campaign} exists already. Choose another name.")
    text = _renamed(home, following.campaign)
    with closing(Repository(home.root)) as repository:
        entry, documents = _handover(earlier, repository)
        carried_start(repository, entry, str(repository.resolve("HEAD")))
        with (
            exclusive(following.lock, f"The campaign {following.campaign}"),
            closing(Records(home.git_dir, following.campaign)) as records,
        ):
            (journal := Journal(repository, records)).recover()
            journal.record(entry, documents)
    if following.campaign != home.campaign:
        mode = home.file.stat().st_mode
        durable.write(home.file.resolve(), text)
        home.file.chmod(mode)
    said = f"{following.campaign} goes on from {earlier.campaign}"
    progress.note(f"{said}. {home.file} now has that name: commit it if other clones need it.")
    return following


def propose_carried(
    journal: Journal, proposer: Proposer, surface: tuple[str, ...], progress: Progress
) -> None:
    """The earlier campaign's open edits become the first proposal. The producer is not asked."""
    state, repository = journal.state, journal.repository
    if not (state.continued and state.continued.edits) or state.proposals:
        return
    files: Files = {}
    carried = []
    for edit in state.continued.edits:
        with suppress(Conflict):
            changed = applied(
                repository, state.head, files, edit["base"], edit["commit"], both_additions=True
            )
            if all(file and in_surface(path, surface) for path, file in changed.items()):
                files |= changed
                carried.append(edit)
                continue
        progress.note(f"The edit {edit['commit'][:12]} no longer applies, and is left out: {edit['summary']}")

    def produce(changes: Changes) -> None:
        changes.summary = carried[0]["summary"] if len(carried) == 1 else f"Carry over {len(carried)} edits"
        changes.usage = FREE
        for path, file in files.items():
            assert file
            changes.put(path, *file)

    if carried and (proposal := proposer.proposal(1, state.head, produce, carried[0]["commit"])).commit:
        journal.spends["train"].bill("producer", FREE)
        # Each edit has passed preflight, so their total size is free.
        journal.record(replace(proposal, violations=[c for c in proposal.violations if c not in _SIZES]))


def _handover(earlier: Home, repository: Repository) -> tuple[Continued, list[str]]:
    with (
        exclusive(earlier.lock, f"The campaign {earlier.campaign}"),
        closing(Records(earlier.git_dir, earlier.campaign)) as records,
    ):
        (journal := Journal(repository, records)).recover()
        state, audit = journal.state, Audit()
        if not state.frozen:
            raise UserError(f"The campaign {earlier.campaign} has not started. Run: crucible search")
        verify.check(journal, audit)
        audit.require(f"Nothing was carried over. The records of {earlier.campaign} do not hold:")
        contract = stored_contract(records, state.frozen)
        notes = [note.model_dump_json() for note in spent.notes_of(records, state) if not note.spent]
    entry = Continued(
        earlier=earlier.campaign,
        origin=str(contract.origin or contract.start),
        head=state.head,
        edits=list(_open_edits(state)),
        notes=list(dict.fromkeys(map(text_hash, notes))),
    )
    return entry, notes


def _open_edits(state: State) -> Iterator[Json]:
    """Those of the draft that no KEEP holds, then the undecided ones, then a candidate that was cut short."""
    if state.continued and not state.proposals:
        yield from state.continued.edits
    edits = state.screening.edits.values()
    drafted = [edit for edit in edits if edit.state == "adopted" and edit.attempt is None]
    for edit in (*drafted, *(edit for edit in edits if edit.state == "open")):
        yield {"summary": edit.summary, "base": edit.base, "commit": edit.commit}
    for attempt in state.attempts[-1:]:
        if attempt.open and attempt.measured and (its := attempt.proposed).edits is None:
            yield {"summary": its.summary, "base": its.baseline, "commit": its.commit}


def _under_way(home: Home) -> bool:
    """Whether an earlier `next` began this campaign and was cut short, with nothing changed since."""
    state = _state(home)
    if not state.continued or (state.stopped and state.stopped.reason != "outage") or state.seals:
        return False
    with suppress(ContractChanged), writing(home) as (setup, journal):
        contract = binding_contract(setup, journal)
        return (contract.origin or contract.start) == setup.repository.resolve("HEAD")
    return False


def _last(home: Home) -> str:
    """The file's campaign or, if its name is new, the one that was last at work."""
    if _state(home).frozen:
        return home.campaign
    states = {name: _state(replace(home, campaign=name)) for name in campaigns(home.git_dir)}
    dated = [(state.last.at, name) for name, state in states.items() if state.frozen and state.last]
    if not dated:
        raise UserError("This repository has no campaign to go on from. Run: crucible search")
    return max(dated)[1]


def _state(home: Home) -> State:
    if not home.started:
        return State()
    with home.reading() as records:
        return State.of(records.ledger())


def _free_names(earlier: Home) -> Iterator[str]:
    stem = re.sub(r"-\d{1,3}$", "", earlier.campaign)[:90]
    first = (
        int(earlier.campaign[len(stem) + 1 :]) + 1
        if re.fullmatch(r"-\d+", earlier.campaign[len(stem) :])
        else 2
    )
    names = (f"{stem}-{number}" for number in count(first))
    return (name for name in names if not _state(replace(earlier, campaign=name)).frozen)


def _checked(name: str) -> str:
    try:
        return checked_name(name)
    except ValueError as error:
        raise UserError(f"{name!r} cannot name a campaign: {error}.") from None


def _renamed(home: Home, name: str) -> str:
    """The campaign file with nothing changed but its name."""
    with suppress(ValueError):
        text = _NAME_LINE.sub(rf'\g<1>"{name}"', home.file.read_bytes().decode(), count=1)
        if tomllib.loads(text.removeprefix("\ufeff"))["name"] == name:
            return text
    if name == home.campaign:
        return ""
    raise UserError(f'Set name = "{name}" in {home.file}, then run `crucible next` again.')
