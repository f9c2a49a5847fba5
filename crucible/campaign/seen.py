"""Whether a campaign's sealed tasks are still unseen, by all that this clone can find out."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from artifacts import durable
from artifacts.records import text_hash
from artifacts.tables.table import fold
from assays.protocol import Case
from attestation.confirmation import parse
from attestation.journal import Journal
from attestation.ledger import SealedTasksSeen, TasksUsed
from attestation.spent import Marks, Note, notes_in_refs, recorded_notes, seen_in
from contracts.errors import RecordError, UserError
from crucible.campaign.setup import Setup


def asked(case: Case) -> list[Any]:
    """A task's values, without its id and family."""
    fields = {fold(key): value for key, value in case.fields.items()}
    return [value for key, value in fields.items() if key not in ("id", "family") and value not in ("", None)]


def marks(cases: Sequence[Case]) -> tuple[Marks, ...]:
    texts = [{_text(value) for value in asked(case)} for case in cases]
    counts = Counter(text for own in texts for text in own)

    def of(case: Case, own: set[str]) -> Marks:
        unique = sorted(text for text in own if counts[text] == 1 and any(map(str.isalpha, text)))
        ids = [f"id:{value}" for key, value in case.fields.items() if fold(key) == "id"][:1]
        key = _hashes([f"{ids[0]} {max(unique, key=len)}"])[0] if ids and unique else ""
        return Marks(case.content, _hashes(own), _hashes([*unique, *ids]), key)

    return tuple(map(of, cases, texts))


def _hashes(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(text_hash(ascii(text))[:16] for text in texts))


def _text(value: Any) -> str:
    """One form for a JSON value and for the cell that it becomes."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
    return " ".join(unicodedata.normalize("NFC", text).split())


def record_use(setup: Setup, journal: Journal) -> None:
    """Put on record what a search is about to use, so that no later campaign seals with it."""
    used = marks(setup.packs.train) + marks(setup.packs.practice)
    text = Note(campaign=journal.campaign, spent=False, tasks=used).model_dump_json()
    if text_hash(text) not in journal.state.seen:
        journal.record(TasksUsed(note=text_hash(text)), [text])


def record_seen(journal: Journal) -> None:
    """The sealed tasks can never be used, so others may take their place."""
    if journal.state.frozen and not (journal.state.sealed_seen or journal.state.seals):
        journal.record(SealedTasksSeen())


def sightings(setup: Setup) -> list[Note]:
    """For each sealed task that was seen before, the note that says so."""
    if not setup.packs.sealed:
        return []
    notes = *recorded_notes(setup.repository), *notes_in_refs(setup.repository), *_notes_beside(setup)
    return list(filter(None, seen_in(notes, marks(setup.packs.sealed))))


def described(found: Sequence[Note], total: int) -> str:
    sentences = []
    for spent, words in (True, "are already spent, by the seal of"), (False, "were used in the search of"):
        if names := [note.campaign for note in found if note.spent == spent]:
            sentences.append(
                f"{len(names)} of the {total} sealed tasks {words} {', '.join(sorted(set(names)))}."
            )
    return " ".join(sentences)


def note_folder(setup: Setup) -> Path | None:
    """Beside the sealed file or folder. A benchmark's own tasks have none."""
    named = setup.config.tasks.sealed
    path = (setup.site.folder / Path(named).expanduser()).resolve() if isinstance(named, str) else None
    return path.with_name(f"{path.name}.spent") if path and path in setup.packs.sealed_paths else None


def leave_beside(folder: Path, note: Note) -> None:
    """One file for each seal, so that a committed one never changes."""
    text = note.model_dump_json()
    if not (path := folder / f"{text_hash(text)[:16]}.json").exists():
        durable.write(path, text)


def _notes_beside(setup: Setup) -> Iterator[Note]:
    folder = note_folder(setup)
    for path in sorted(folder.glob("[!.]*.json")) if folder else ():
        try:
            yield parse(Note, path.read_text("utf-8-sig", errors="replace"))
        except RecordError as error:
            raise UserError(f"{path} should say which tasks are spent, but {error}. Restore it.") from error
