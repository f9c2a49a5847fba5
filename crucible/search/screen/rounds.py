"""A round of screening: put on record before it is played, and read back as observations afterwards."""

from collections.abc import Sequence

from artifacts.records import Records
from assays.budget import BudgetGuard
from assays.protocol import Case
from attestation.confirmation import parse
from attestation.ledger import RoundPlanned
from contracts.contract import Contract
from contracts.endings import Blame, Ending
from contracts.evidence import Halt, Row
from crucible.campaign.measuring import Measurer
from crucible.search.screen.mixer import Mixer
from crucible.search.screen.model import Observation
from crucible.search.screen.policy import Episode
from crucible.search.screen.saving import Use

ARM = "screen"
"""No verdict reads the rows of this arm."""


class Rounds:
    def __init__(
        self, contract: Contract, records: Records, mixer: Mixer, measurer: Measurer, cases: Sequence[Case]
    ) -> None:
        self._contract, self._records, self._mixer, self._measurer = contract, records, mixer, measurer
        self._cases = {case.id: case for case in cases}
        self._positions = {task.id: at for at, task in enumerate(contract.pack.tasks)}
        self._first_trial = contract.pack.trials + 1
        """A trial fixes the seed. Earlier ones belong to the confirmation and its probe."""
        self.latest: dict[str, Row] = {}
        """The newest scored row of each task."""
        self.uses: list[Use] = []
        """What the episodes of the round that was read last used, if the rule minimizes something."""

    def plan(self, episodes: Sequence[Episode]) -> RoundPlanned:
        slots: dict[frozenset[int], list[tuple[str, int]]] = {}
        for edits, task, trial in episodes:
            slots.setdefault(edits, []).append(
                (self._contract.pack.tasks[task].id, self._first_trial + trial)
            )
        mixes = [
            {"edits": sorted(edits), "commit": commit, "episodes": slots[edits]}
            for edits, commit in zip(slots, self._mixer.commits(list(slots)), strict=True)
        ]
        return RoundPlanned(contract=self._contract.id, after=self._records.last_episode()[0], mixes=mixes)

    def play(self, planned: RoundPlanned, guard: BudgetGuard) -> Halt | None:
        """Play what the round still lacks. Its commits are made again, as no ref keeps them from `git gc`."""
        commits = self._mixer.commits([frozenset(mix["edits"]) for mix in planned.mixes])
        sides = [self._measurer.stored(self._contract, ARM, commit) for commit in commits]
        jobs = [
            (side, self._cases[task], trial)
            for side, mix in zip(sides, planned.mixes, strict=True)
            for task, trial in mix["episodes"]
        ]
        return self._measurer.play_all(self._contract, guard, jobs)

    def observations(self, planned: RoundPlanned, through: int) -> list[Observation]:
        """An episode that was lost to the infrastructure says nothing, and is left out."""
        rows: dict[str, dict[tuple[str, int], Row]] = {mix["commit"]: {} for mix in planned.mixes}
        for stored in self._records.episodes_between(planned.after, through):
            if stored.arm == ARM and (row := parse(Row, stored.row)).commit in rows:
                rows[row.commit][row.task, row.trial] = row
        found, self.uses, resource = [], [], self._contract.rule.minimize
        for mix in planned.mixes:
            edits, played = frozenset(mix["edits"]), rows[mix["commit"]]
            abandoned = bool(played) and all(row.reward is None and _broke(row) for row in played.values())
            for task, trial in mix["episodes"]:
                place = edits, self._positions[task], trial - self._first_trial
                if (last := played.get((task, trial))) and last.reward is not None:
                    failed = frozenset(name for name, held in last.checks.items() if not held)
                    found.append(Observation(*place, last.reward, failed, _broke(last)))
                    self.latest[task] = last
                    if resource and (amount := last.used(resource)) is not None:
                        self.uses.append(Use(edits, task, amount))
                elif _broke(last) if last else abandoned:
                    found.append(Observation(*place, None, broke=True))
        return found


def _broke(row: Row) -> bool:
    return row.ending.blame is Blame.UNPROVEN or row.ending in (Ending.AGENT_CRASH, Ending.CONFIGURATION)
