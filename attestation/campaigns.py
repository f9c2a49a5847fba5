"""Reads every campaign of a repository. `status` loads this, so it needs no library."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from artifacts.records import Records, campaigns
from attestation.state import State
from contracts.errors import RecordError


def gathered[Found](git_dir: Path, read: Callable[[Records, State], Iterable[Found]]) -> list[Found]:
    """A damaged campaign must not stop the others. `verify` reports it."""
    found: list[Found] = []
    for name in campaigns(git_dir):
        with suppress(RecordError, sqlite3.DatabaseError), closing(Records(git_dir, name)) as records:
            found += read(records, State.of(records.ledger()))
    return found


def may_replace_sealed(git_dir: Path, state: State) -> bool:
    """The contract names no sealed tasks, or they are known to be spent or seen."""
    if not state.frozen or not state.frozen.sealed_tasks or state.seals or state.sealed_seen:
        return True
    sealed = gathered(
        git_dir, lambda _, other: [_pack(other)] if other.seals and not other.sealed_seen else []
    )
    return _pack(state) in sealed


def _pack(state: State) -> str | None:
    return state.contracts[-1].fingerprints.get("sealed.digest")
