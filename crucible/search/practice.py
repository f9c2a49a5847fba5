"""The practice pack: tasks that the producer may read, with whole episodes. No verdict rests on one."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from assays.budget import BudgetGuard
from assays.protocol import Case
from attestation.confirmation import parse
from attestation.journal import Journal
from contracts.base import digest
from contracts.contract import Contract
from contracts.evidence import Halt, Row
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress

ARM = "practice"
FILE = "episodes.jsonl"
SHARE = 0.2
"""Of the episode budget, the most that practice may take."""
BATCHES = 5
"""That share pays for this many commits."""
BATCH = 24
"""Tasks for each commit where there is no episode budget."""


class Practice:
    def __init__(
        self,
        contract: Contract,
        journal: Journal,
        measurer: Measurer,
        cases: Sequence[Case],
        folder: Path,
        progress: Progress,
    ) -> None:
        self._contract, self._journal, self._measurer, self._progress = contract, journal, measurer, progress
        self._cases, self.folder = cases, folder
        self._latest: dict[str, tuple[int, Row]] = {}
        """By task, the id and row of its last scored episode."""
        self._read = self._spent = 0

    def play(self, commit: str, guard: BudgetGuard) -> Halt | None:
        """Play the commit that the producer is about to edit, first on tasks not known to pass."""
        self._catch_up()
        side, state = self._measurer.stored(self._contract, ARM, commit), self._journal.state
        wanted, kept = BATCH - len(side.rows), round(2.2 * self._contract.pack.pairs)  # For a confirmation.
        if limit := state.budget["episodes"] or state.screening.allowance:
            share = int(SHARE * limit)
            wanted = min(max(share // BATCHES, min(share, 8)) - len(side.rows), share - self._spent)
            wanted = min(wanted, limit - guard.spend.episodes - kept)
        waiting = [case for case in self._cases if (case.id, 0) not in side.rows]
        waiting.sort(key=lambda case: (self._passes(case), digest([commit, case.id])))
        cases = waiting[: max(wanted, 0)]
        if not cases or guard.cannot_afford(len(cases) + kept):
            return None
        self._progress.step("Playing practice tasks for the producer", len(cases))
        return self._measurer.play_all(self._contract, guard, [(side, case, 0) for case in cases])

    def write(self, commit: str) -> Path:
        """Set out every task with its last episode, the worst first."""
        self._catch_up()
        self.folder.mkdir(exist_ok=True)
        lines = [self._line(case, place, commit) for place, case in enumerate(self._cases, 1)]
        lines.sort(key=lambda line: (2 if line["reward"] is None else line["reward"], not line["current"]))
        with (self.folder / FILE).open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
        return self.folder / FILE

    def _line(self, case: Case, place: int, commit: str) -> dict[str, Any]:
        task, (episode, row) = dict(case.fields), self._latest.get(case.id, (0, None))
        if case.folder:
            task["folder"] = str(copy := self.folder / "tasks" / str(place))
            if not copy.exists():
                shutil.copytree(case.folder, copy, symlinks=True)
        return {
            "id": case.id,
            "task": task,
            "current": bool(row and row.commit == commit),
            **{key: row and getattr(row, key) for key in ("reward", "ending", "failure_code", "checks")},
            "trajectory": row and self._journal.records.trajectory(episode),
        }

    def _passes(self, case: Case) -> bool:
        return case.id in self._latest and self._latest[case.id][1].reward == 1

    def _catch_up(self) -> None:
        records = self._journal.records
        after, self._read = self._read, records.last_episode()[0]
        for stored in records.episodes_between(after, self._read):
            if stored.arm == ARM:
                self._spent += 1
                if (row := parse(Row, stored.row)).reward is not None:
                    self._latest[row.task] = stored.id, row
