"""The episodes of all comparisons in a repository, each bought once.

A row is stored under what can change it: its arm's files and assay, its task's content, and its seed. So it
serves again under another margin, on a larger pack, or once a candidate has become the base.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from artifacts.records import Records, Stored, series, text_hash
from contracts.contract import Contract
from contracts.evidence import Row, Schedule
from contracts.spend import Spend

STORE = ".comparisons/rows"
"""One folder deeper than a campaign, so that it is never taken for one."""
ATTEMPT = 1


class PaidRows(Records):
    """The store as one comparison sees it: its two arms' rows, bound to its contract and commits."""

    def __init__(
        self, git_dir: Path, contract: Contract, keys: Mapping[str, str], schedule: Schedule
    ) -> None:
        """`keys` gives, by commit, a hash of all that its episodes depend on."""
        super().__init__(git_dir, STORE)
        self._contract, self._keys, self._schedule = contract, keys, schedule.model_dump_json()
        self._commits = {series(contract.id, 0, commit): commit for commit in keys}
        self._names = {task.id: f"{task.id}@{task.content[:16]}" for task in contract.pack.tasks}
        self._ids = {name: task for task, name in self._names.items()}
        self._opened_at = self.last_episode()[0]
        self.schedule = text_hash(self._schedule)

    def document(self, sha256: str) -> str:
        return self._schedule if sha256 == self.schedule else super().document(sha256)

    def add_episode(
        self, stage: str, attempt: int | None, arm: str, row: Row, trajectory: Any, spend: Spend
    ) -> None:
        own = {"contract": self._keys[row.commit], "commit": "", "task": self._names[row.task]}
        super().add_episode(stage, attempt, arm, row.model_copy(update=own), trajectory, spend)

    def episodes(self, of_series: str | None = None) -> Iterator[Stored]:
        """Faults of earlier runs are left out, so each run has its retries."""
        for name in [of_series] if of_series else self._commits:
            commit = self._commits[name]
            for stored in super().episodes(series(self._keys[commit], 0, "")):
                row = json.loads(stored.row)
                planned = row["task"] in self._ids and row["trial"] < self._contract.pack.trials
                if planned and (row["reward"] is not None or stored.id > self._opened_at):
                    row |= {"contract": self._contract.id, "commit": commit, "task": self._ids[row["task"]]}
                    yield stored._replace(series=name, row=json.dumps(row))
