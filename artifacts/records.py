"""One campaign's records: a SQLite file under the git directory. Every write is one durable transaction.

Rows and ledger entries are kept as the very text that was hashed. `status` loads this module, so it
needs no library.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from artifacts.durable import connect
from contracts.errors import RecordError
from contracts.spend import Spend

if TYPE_CHECKING:
    from contracts.evidence import Row

FORMAT = 2
"""It adds the table `started`. Format 1 becomes format 2 with its next ledger entry."""
STAGES = ("train", "canary", "sealed")
STARTED = "CREATE TABLE IF NOT EXISTS started (series TEXT, task TEXT, trial INTEGER)"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS ledger (number INTEGER PRIMARY KEY, entry TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS documents (sha256 TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS episodes (
    id INTEGER PRIMARY KEY, stage TEXT NOT NULL, attempt INTEGER, arm TEXT NOT NULL,
    series TEXT NOT NULL, row TEXT NOT NULL, chain TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS episodes_by_series ON episodes (series);
CREATE TABLE IF NOT EXISTS trajectories (episode INTEGER PRIMARY KEY, zlib_json BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS spend (stage TEXT PRIMARY KEY, totals TEXT NOT NULL)
"""


class Stored(NamedTuple):
    """One playing of an episode."""

    id: int
    stage: str
    """`train`, `canary` or `sealed`."""
    attempt: int | None
    """The attempt that paid for it."""
    arm: str
    """`baseline`, `candidate` or `probe`."""
    series: str
    row: str
    chain: str
    """A hash of this episode and of all before it."""


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def series(contract: str, generation: int, commit: str) -> str:
    """Rows are reused only within a series."""
    return text_hash(f"{contract}:{generation}:{commit}")[:24]


def link(previous: str, stage: str, attempt: int | None, arm: str, row: str) -> str:
    return text_hash(f"{previous}:{stage}:{attempt}:{arm}:{row}")


def campaigns(git_dir: Path) -> list[str]:
    return sorted(path.parent.name for path in git_dir.glob("crucible/*/records.sqlite"))


def campaign_folder(git_dir: Path, campaign: str) -> Path:
    return git_dir / "crucible" / campaign


class Records:
    def __init__(self, git_dir: Path, campaign: str) -> None:
        self.campaign = campaign
        self.folder = campaign_folder(git_dir, campaign)
        self._db = connect(self.folder / "records.sqlite", _SCHEMA, FORMAT)

    def close(self) -> None:
        self._db.close()

    def snapshot(self) -> None:
        """From now on, read the records as they stand, whatever a running search adds."""
        self._db.execute("BEGIN")
        self.last_episode()

    def ledger(self) -> list[str]:
        return [entry for (entry,) in self._db.execute("SELECT entry FROM ledger ORDER BY number")]

    def append(self, entry: str, documents: list[str], spends: Mapping[str, Spend]) -> None:
        with self._db:
            self._db.execute("INSERT INTO ledger (entry) VALUES (?)", (entry,))
            self._db.execute(STARTED)
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
            for text in documents:
                self._db.execute("INSERT OR IGNORE INTO documents VALUES (?, ?)", (text_hash(text), text))
            for stage, spend in spends.items():
                self._save(stage, spend)

    def document(self, sha256: str) -> str:
        found = self._db.execute("SELECT text FROM documents WHERE sha256 = ?", (sha256,)).fetchone()
        if found is None:
            raise RecordError(f"The records of {self.campaign} lack the document {sha256}.")
        return str(found[0])

    def alpha(self, contract_sha256: str) -> float | None:
        """A stored contract's level, without reading its tasks into Python."""
        query = "SELECT json_extract(text, '$.rule.alpha') FROM documents WHERE sha256 = ?"
        return next((alpha for (alpha,) in self._db.execute(query, (contract_sha256,))), None)

    def add_episode(
        self, stage: str, attempt: int | None, arm: str, row: Row, trajectory: Any, spend: Spend
    ) -> None:
        steps = None if trajectory is None else json.dumps(trajectory)
        text = row.model_copy(update={"trajectory_sha256": steps and text_hash(steps)}).model_dump_json()
        with self._db:
            chain = link(self.last_episode()[1], stage, attempt, arm, text)
            values = stage, attempt, arm, series(row.contract, row.generation, row.commit), text, chain
            episode = self._db.execute(
                "INSERT INTO episodes VALUES (NULL, ?, ?, ?, ?, ?, ?)", values
            ).lastrowid
            if steps:
                packed = zlib.compress(steps.encode(), 1)
                self._db.execute("INSERT INTO trajectories VALUES (?, ?)", (episode, packed))
            self._save(stage, spend)

    def add_start(self, of_series: str, task: str, trial: int) -> None:
        """A sealed episode is about to start. If it never gets a row, it is lost."""
        with self._db:
            self._db.execute("INSERT INTO started VALUES (?, ?, ?)", (of_series, task, trial))

    def started(self, of_series: str) -> set[tuple[str, int]]:
        return set(self._db.execute("SELECT task, trial FROM started WHERE series = ?", (of_series,)))

    def last_episode(self) -> tuple[int, str]:
        """Its id and chain hash."""
        found = self._db.execute("SELECT id, chain FROM episodes ORDER BY id DESC LIMIT 1").fetchone()
        return (found[0], found[1]) if found else (0, "")

    def has_scored(self, contract: str, but_arm: str) -> bool:
        query = """SELECT 1 FROM episodes WHERE arm NOT IN (?, 'practice')
            AND json_extract(row, '$.reward') IS NOT NULL AND json_extract(row, '$.contract') = ?"""
        return self._db.execute(query, (but_arm, contract)).fetchone() is not None

    def episodes(self, of_series: str | None = None) -> Iterator[Stored]:
        """In the order in which they finished."""
        where, values = ("WHERE series = ?", [of_series]) if of_series else ("", [])
        return map(Stored._make, self._db.execute(f"SELECT * FROM episodes {where} ORDER BY id", values))

    def episodes_between(self, after: int, through: int) -> Iterator[Stored]:
        query = "SELECT * FROM episodes WHERE id > ? AND id <= ? ORDER BY id"
        return map(Stored._make, self._db.execute(query, (after, through)))

    def trajectory(self, episode: int) -> Any:
        """Raises unless it is the one that its row names. Rows of format 1 name none."""
        query = "SELECT row, zlib_json FROM episodes LEFT JOIN trajectories ON episode = id WHERE id = ?"
        row, packed = self._db.execute(query, (episode,)).fetchone()
        with suppress(zlib.error, ValueError, TypeError):
            steps = None if packed is None else zlib.decompress(packed).decode()
            found = steps and text_hash(steps)
            if json.loads(row).get("trajectory_sha256", found) == found:
                return None if steps is None else json.loads(steps)
        raise RecordError(
            f"The trajectory of episode {episode} was changed or deleted. Restore the records from a backup."
        )

    def spend(self, stage: str) -> Spend:
        found = self._db.execute("SELECT totals FROM spend WHERE stage = ?", (stage,)).fetchone()
        return Spend(**json.loads(found[0])) if found else Spend()

    def _save(self, stage: str, spend: Spend) -> None:
        self._db.execute("INSERT OR REPLACE INTO spend VALUES (?, ?)", (stage, json.dumps(vars(spend))))
