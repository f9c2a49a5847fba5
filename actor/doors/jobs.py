"""What the daemon owes and what it has done: messages, scheduled runs, and the receipts of replies.

A job is stored before its source is told that it came, under a key that no other job can have. A reply is
marked `sending` before it leaves. So one that is still `sending` after a restart may or may not have arrived.
"""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self

from actor.home import Home, daemon_folder
from actor.redaction import redact
from artifacts.durable import connect

FORMAT = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (
    number INTEGER PRIMARY KEY, door TEXT NOT NULL, source TEXT NOT NULL, thread TEXT NOT NULL,
    key TEXT NOT NULL, conversation TEXT NOT NULL, prompt TEXT NOT NULL, at REAL NOT NULL,
    ended TEXT, detail TEXT, answer TEXT, open INTEGER NOT NULL DEFAULT 1, UNIQUE (door, source, key));
CREATE INDEX IF NOT EXISTS open_jobs ON jobs (door, number) WHERE open;
CREATE TABLE IF NOT EXISTS replies (
    job INTEGER NOT NULL, part INTEGER NOT NULL, text TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'unsent',
    receipt TEXT, PRIMARY KEY (job, part));
CREATE TABLE IF NOT EXISTS marks (
    door TEXT NOT NULL, source TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (door, source, name));
CREATE TABLE IF NOT EXISTS schedules (
    name TEXT PRIMARY KEY, cron TEXT NOT NULL, zone TEXT NOT NULL, prompt TEXT NOT NULL, due REAL NOT NULL)
"""

type ReplyState = Literal["unsent", "sending", "sent", "rejected", "uncertain"]


@dataclass(frozen=True, kw_only=True)
class Job:
    door: str
    source: str
    """A chat, a channel or a schedule."""
    thread: str = ""
    """The jobs of one thread of a source run one at a time, in order."""
    key: str
    conversation: str
    prompt: str
    number: int = 0
    ended: str | None = None
    """The stop reason, or `skipped`, `dropped` or `failed`."""


class Jobs:
    def __init__(self, home: Home) -> None:
        self._db = connect(daemon_folder(home) / "jobs.sqlite", _SCHEMA, FORMAT)
        self._db.row_factory = sqlite3.Row
        self._turn = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One within another is part of the outer."""
        with self._turn:
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield

    def sql(self, statement: str, *values: Any) -> list[dict[str, Any]]:
        with self._turn:
            if statement.startswith("SELECT"):
                return [dict(row) for row in self._db.execute(statement, values)]
            with self.transaction():
                return [dict(row) for row in self._db.execute(statement, values)]

    def add(self, job: Job) -> None:
        """Unless it is known already."""
        prompt = redact(job.prompt).encode(errors="replace").decode()
        self.sql(
            "INSERT OR IGNORE INTO jobs (door, source, thread, key, conversation, prompt, at, ended, open) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(job.door, job.source, job.thread, job.key, job.conversation, prompt),
            *(time.time(), job.ended, job.ended is None),
        )

    def oldest_open(self, door: str) -> list[Job]:
        """The oldest open job of each thread."""
        rows = self.sql(
            "SELECT min(number) AS number, door, source, thread, key, conversation, prompt, ended "
            "FROM jobs INDEXED BY open_jobs WHERE door = ? AND open GROUP BY source, thread ORDER BY 1",
            door,
        )
        return [Job(**row) for row in rows]

    def end(self, job: Job, ended: str, detail: str, answer: str | None, replies: Sequence[str]) -> None:
        with self.transaction():
            update = "UPDATE jobs SET ended = ?, detail = ?, answer = ? WHERE number = ?"
            self.sql(update, ended, detail, answer, job.number)
            for part, text in enumerate(replies):
                self.sql("INSERT INTO replies (job, part, text) VALUES (?, ?, ?)", job.number, part, text)

    def close(self, job: Job) -> None:
        self.sql("UPDATE jobs SET open = 0 WHERE number = ?", job.number)

    def forget(self, door: str, source: str) -> None:
        """Give up what a source is still owed, and how far it has been read."""
        with self.transaction():
            where = "WHERE door = ? AND source = ?"
            self.sql(
                f"UPDATE jobs SET open = 0, ended = coalesce(ended, 'dropped') {where} AND open", door, source
            )
            self.sql(f"DELETE FROM marks {where}", door, source)

    def replies(self, number: int) -> list[dict[str, Any]]:
        return self.sql("SELECT part, text, state, receipt FROM replies WHERE job = ? ORDER BY part", number)

    def set_reply(self, job: Job, part: int, state: ReplyState, receipt: str | None = None) -> None:
        update = "UPDATE replies SET state = ?, receipt = ? WHERE job = ? AND part = ?"
        self.sql(update, state, receipt, job.number, part)

    def mark(self, door: str, source: str, name: str) -> str | None:
        query = "SELECT value FROM marks WHERE door = ? AND source = ? AND name = ?"
        return next((row["value"] for row in self.sql(query, door, source, name)), None)

    def set_mark(self, door: str, source: str, name: str, value: str) -> None:
        self.sql("REPLACE INTO marks VALUES (?, ?, ?, ?)", door, source, name, value)

    def latest(self, doors: Collection[str], source: str | None, limit: int) -> list[dict[str, Any]]:
        """The oldest of them first."""
        rows = self.sql(
            "SELECT number, door, source, thread, conversation, prompt, at, ended, detail, answer FROM jobs "
            f"WHERE door IN ({', '.join('?' * len(doors))}) AND source = coalesce(?, source) "
            "ORDER BY number DESC LIMIT ?",
            *(*doors, source, limit),
        )
        return [row | {"replies": self.replies(row["number"])} for row in reversed(rows)]
