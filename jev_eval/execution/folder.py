"""The files that a run of any kind keeps: its frozen plan, its journal and its results."""

import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from artifacts import durable
from artifacts.chained import Chain
from artifacts.inputs import read_bytes
from artifacts.lock import exclusive
from contracts.base import Frozen, sha256
from contracts.errors import RecordError, UserError
from jev_eval.analysis.agreement import disagreements
from jev_eval.execution.journal import encode
from jev_eval.kinds import FROZEN, Document

JOURNAL = "journal.jsonl"
RESULTS = "results.json"
MAX_NAMED = 5


class RunFolder[Plan: BaseModel, Entry: Frozen](ABC):
    """A run in memory. An entry is read the same way when it is new and when it is recomputed."""

    def __init__(self, folder: Path, model: type[Plan], entry: TypeAdapter[Entry]) -> None:
        frozen = read_bytes(folder / FROZEN)
        try:
            self.plan = model.model_validate_json(frozen)
        except ValidationError:
            raise RecordError(
                f"{folder / FROZEN} is damaged, or is from a newer release or another kind of study."
            ) from None
        self.folder, self.sha256, self._entry = folder, sha256(frozen), entry
        self.journal = Chain(folder / JOURNAL, self.sha256)
        self.problems: list[str] = []

    @abstractmethod
    def take(self, entry: Entry) -> None:
        """Count a stored entry. Raises `ValueError` for one that the plan does not allow."""

    def add(self, entry: Entry) -> None:
        self.journal.append(encode(entry))
        self.take(entry)

    def replay(self) -> None:
        for line in self.journal.entries():
            try:
                self.take(self._entry.validate_python(json.loads(line)))
            except ValueError as error:
                cause = error if type(error) is ValueError else "not an entry"
                self.problems.append(f"{JOURNAL}, line {self.journal.count}: {cause}")
        self.problems += [
            f"{JOURNAL}, line {line}: its sha256 differs"
            + (f", or {FROZEN} was changed" if line == 1 else ": it was changed, or a line before it removed")
            for line in self.journal.broken
        ]

    def entries(self) -> Iterator[Entry]:
        """Of a sound run, read again from disk."""
        lines = Chain(self.folder / JOURNAL, self.sha256).entries()
        return (self._entry.validate_python(json.loads(line)) for line in lines)

    def require_sound(self) -> None:
        if self.problems:
            raise RecordError(f"The run in {self.folder} does not hold together. {self.problems[0]}.")

    def stamp(self) -> Document:
        """What ties a document to the record that it was computed from."""
        return {
            "journal_entries": self.journal.count,
            "sha256": {FROZEN: self.sha256, JOURNAL: self.journal.head},
        }


@contextmanager
def opened[Run: RunFolder[Any, Any]](
    folder: Path,
    load: Callable[[Path], Run],
    check: Callable[[], object],
    freeze: Callable[[], object],
    carry_on: Callable[[Run], bool],
) -> Iterator[Run]:
    """Be the run's only writer. A new study is checked before it leaves a file, and `freeze` writes its plan.

    `carry_on` refuses a changed study, or returns False if nothing rests on the run. That run's failed tries
    then move to a hidden folder beside it, and the study starts afresh.
    """
    while True:
        if not (folder / FROZEN).exists():
            check()
        with exclusive(folder / ".lock", f"The study {folder.name}"):
            if (folder / JOURNAL).exists() and not (folder / FROZEN).exists():
                raise RecordError(
                    f"{folder} has lost its {FROZEN}. Restore it, or give the study another name."
                )
            if not (folder / FROZEN).exists():
                freeze()
            run = load(folder)
            run.require_sound()
            if run.plan.public:
                raise UserError(
                    f"{folder} is a public package, which only recomputes. Give the study another name."
                )
            if carry_on(run):
                yield run
                return
            folder.replace(tempfile.mkdtemp(prefix=f".{folder.name}-unanswered-", dir=folder.parent))


def refuse_changes(changed: list[str], folder: Path) -> None:
    if changed:
        more = f" and {len(changed) - MAX_NAMED:,} more" if len(changed) > MAX_NAMED else ""
        raise UserError(
            f"The study in {folder} is frozen, but this has changed: {', '.join(changed[:MAX_NAMED])}{more}. "
            "Change it back, or give the study another name to start a new run."
        )


def write_results(folder: Path, document: Document) -> Document:
    durable.write(folder / RESULTS, json.dumps(document, indent=1, allow_nan=False) + "\n")
    return document


def against_stored(folder: Path, document: Document) -> list[str]:
    try:
        stored = json.loads((folder / RESULTS).read_bytes(), object_hook=_unworded)
    except (OSError, ValueError):
        return [f"{RESULTS} is missing or damaged. If the run was interrupted, run it again to carry it on."]
    found = disagreements(stored, json.loads(json.dumps(document), object_hook=_unworded))
    if any(problem.startswith("journal_entries:") for problem in found):
        found.insert(
            0, f"it was written for another {JOURNAL}. If the run was interrupted, carry it on first"
        )
    return [f"{RESULTS}: {problem}" for problem in found]


def _unworded(fields: Document) -> Document:
    """A flag is compared by its code, as a later release may word it otherwise."""
    return {key: value for key, value in fields.items() if not (key == "message" and "code" in fields)}
