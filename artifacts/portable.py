"""A campaign's records as files of JSON lines, which git can carry to another clone and store once."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import batched
from typing import Any

from artifacts.records import FORMAT, STARTED, Records

_TABLES = ("ledger", "documents", "episodes", "trajectories", "started", "spend")
FILE_BYTES = 4 * 2**20
"""Files are cut here, so that those which are full never change, and none is too large for a host."""


class PortableRecords(Records):
    def files(self, change: Callable[[str, list[Any]], list[Any]]) -> dict[str, bytes]:
        """`change` is given each row with its table's name. A trajectory is text."""
        files: dict[str, bytearray] = {}
        for table in _TABLES:
            number = 0
            for row in self._rows(table):
                part = files.setdefault(f"{table}/{number:05}.jsonl", bytearray())
                part += f"{json.dumps(change(table, row))}\n".encode()
                number += len(part) >= FILE_BYTES
        return {name: bytes(part) for name, part in files.items()}

    def fill(self, files: Mapping[str, bytes]) -> None:
        """Add what these files hold beyond the records, which must be their beginning. All or nothing."""
        with self._db:
            self._db.execute("BEGIN")
            self._db.execute(STARTED)
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
            for table in "started", "spend":
                self._db.execute(f"DELETE FROM {table}")
            for name, data in sorted(files.items()):
                if (table := name.partition("/")[0]) in _TABLES:
                    self._insert(table, map(json.loads, data.splitlines()))

    def history(self) -> list[list[Any]]:
        """Lists that only ever grow. Two copies agree if each of one's lists begins the other's."""
        return [self.ledger(), [stored.chain for stored in self.episodes()], list(self._rows("started"))]

    def _rows(self, table: str) -> Iterator[list[Any]]:
        if self._db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone():
            for row in self._db.execute(f"SELECT * FROM {table} ORDER BY rowid"):
                yield [row[0], zlib.decompress(row[1]).decode()] if table == "trajectories" else list(row)

    def _insert(self, table: str, rows: Iterable[list[Any]]) -> None:
        if table == "trajectories":
            rows = ([episode, zlib.compress(text.encode(), 1)] for episode, text in rows)
        for some in batched(rows, 1000):
            places = ", ".join("?" * len(some[0]))
            self._db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", some)
