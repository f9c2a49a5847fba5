"""Which tasks can no longer be sealed: those that a seal has spent, and those that a search has used.

The records of each campaign say what it saw. A seal also leaves a note on its tasks where other clones can
find it: under one create-only ref per content hash, and beside the sealed file.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from pydantic import ValidationError

from artifacts.records import Records
from artifacts.remote import Remote
from artifacts.repository import Repository
from attestation.campaigns import gathered
from attestation.confirmation import parse, stored_contract
from attestation.ledger import Binding
from attestation.state import State
from contracts.base import Frozen
from contracts.contract import Pack


class Marks(NamedTuple):
    """Hashes by which a task is known again, also after a column was added, dropped or renamed."""

    content: str
    values: tuple[str, ...] = ()
    """Of its fields, without their names."""
    anchors: tuple[str, ...] = ()
    """Of its id, and of the texts that no other task of its pack has."""
    key: str = ""
    """Of its id with its longest such text, which stay when an answer is corrected."""


class Note(Frozen):
    format: Literal["crucible.seen.v1"] = "crucible.seen.v1"
    campaign: str
    spent: bool
    """By a seal. Otherwise a search used these tasks."""
    tasks: tuple[Marks, ...]


def spent_ref(content: str) -> str:
    return f"refs/crucible/spent/{content}"


def count_spent(repository: Repository, pack: Pack) -> int:
    """How many of the tasks have their ref."""
    spent = repository.refs(spent_ref(""))
    return sum(spent_ref(task.content) in spent for task in pack.tasks)


def spend(repository: Repository, note: Note) -> None:
    """Give each task its ref, unless it has one."""
    names = {spent_ref(task.content) for task in note.tasks} - repository.refs(spent_ref("")).keys()
    if names:
        blob = repository.write_blob(note.model_dump_json().encode())
        repository.update_refs((name, blob, None) for name in sorted(names))


def fetch(repository: Repository, remote: Remote, theirs: Mapping[str, str]) -> None:
    """Add the spent refs that the remote has and this clone lacks. None is moved or deleted."""
    ours = repository.refs(spent_ref(""))
    new = {name: blob for name, blob in theirs.items() if name.startswith(spent_ref("")) and name not in ours}
    if new:
        remote.fetch(list({blob: name for name, blob in new.items()}.values()))
        repository.update_refs((name, blob, None) for name, blob in new.items())


def notes_of(records: Records, state: State) -> Iterator[Note]:
    """Format 1 stored no notes, but its contracts name their tasks' contents."""

    def contents(entry: Binding, spent: bool) -> Note:
        tasks = tuple(Marks(task.content) for task in stored_contract(records, entry).pack.tasks)
        return Note(campaign=records.campaign, spent=spent, tasks=tasks)

    for claim in (seal.proposed for seal in state.seals):
        yield parse(Note, records.document(claim.note)) if claim.note else contents(claim, True)
    for note in state.continued.notes if state.continued else ():
        yield parse(Note, records.document(note))
    if state.frozen and any(records.has_scored(entry.contract, but_arm="") for entry in state.contracts):
        yield from (parse(Note, records.document(note)) for note in state.seen)
        yield from () if state.seen else [contents(state.frozen, False)]


def recorded_notes(repository: Repository) -> list[Note]:
    return gathered(repository.git_dir, notes_of)


def notes_in_refs(repository: Repository) -> Iterator[Note]:
    contents = defaultdict(list)
    for name, blob in repository.refs(spent_ref("")).items():
        contents[blob].append(Marks(name.removeprefix(spent_ref(""))))
    for blob, tasks in contents.items():
        text = repository.read_object(blob).decode(errors="replace")
        try:
            yield Note.model_validate_json(text)
        except ValidationError:  # Format 1 wrote "spent by campaign NAME, sealed contract ID".
            name = text.removeprefix("spent by campaign ").partition(",")[0]
            yield Note(campaign=name[:100], spent=True, tasks=tuple(tasks))


def seen_in(notes: Iterable[Note], tasks: Sequence[Marks]) -> list[Note | None]:
    """For each task, a note that has it. A seal's goes before a search's.

    Two tasks are one if their contents or keys are equal, or if they share an anchor and one has all the
    other's values.
    """
    index: dict[str, list[tuple[Marks, Note]]] = defaultdict(list)
    for note in sorted(notes, key=lambda note: not note.spent):
        for old in note.tasks:
            for mark in {old.content, old.key, *old.anchors, *old.values} - {""}:
                index[mark].append((old, note))

    def find(task: Marks) -> Note | None:
        values = set(task.values)
        if same := index.get(task.content) or index.get(task.key):
            return same[0][1]
        for old, note in (found for anchor in task.anchors for found in index.get(anchor, ())):
            if values.issubset(old.values) or values.issuperset(old.values):
                return note
        return None

    return list(map(find, tasks))
