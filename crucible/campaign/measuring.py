"""Joins the scheduler to the records: paid rows are loaded, and new ones stored as they finish."""

import resource
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from pydantic import JsonValue

from actor.redaction import redacted
from artifacts.durable import require_room
from artifacts.records import series
from assays.budget import BudgetGuard
from assays.protocol import Case, Episode, Packs, Played
from assays.runner import EpisodeRunner
from assays.scheduler import ArmRows, Scheduler, Slot, Watch
from attestation.confirmation import counts, parse, playings
from attestation.journal import Journal
from attestation.ledger import Arms
from contracts.base import digest
from contracts.contract import Budget, Contract
from contracts.errors import InfrastructureError
from contracts.evidence import Halt, Row, Schedule, Stop
from crucible.campaign.progress import Progress


class Measurer:
    def __init__(
        self,
        runner: EpisodeRunner,
        packs: Packs,
        journal: Journal,
        jobs: int,
        progress: Progress,
        secrets: Sequence[str] = (),
    ) -> None:
        """No record gets one of the `secrets`, or anything else that `redacted` knows for a key."""
        self._runner, self._packs, self._journal = runner, packs, journal
        self._jobs, self._progress, self._secrets = jobs, progress, secrets
        self._canary_guard = BudgetGuard(Budget(), journal.spends["canary"])
        _allow_open_files(512 + 64 * jobs)  # Each job may keep several workers, with their pipes.

    def rows(self, contract: Contract, arm: str, commit: str, attempt: int | None = None) -> ArmRows:
        state = self._journal.state
        side = ArmRows(arm, commit, state.generation)
        for stored, row in playings(self._journal.records, contract, state.generation, commit):
            if (row.reward is not None or stored.id > state.excused) and counts(contract, stored, attempt):
                side.add(row)
                if stored.attempt != attempt:
                    del side.faults[row.task, row.trial]
        return side

    def train(
        self,
        guard: BudgetGuard,
        attempt: int,
        watch: Callable[[Schedule], Watch | None] | None,
        contract: Contract,
        arms: Arms,
        schedule: Schedule,
    ) -> Stop | Halt | None:
        baseline = self.rows(contract, "baseline", arms.baseline, attempt)
        candidate = self.rows(contract, "candidate", str(arms.commit), attempt)
        missing = 2 * contract.pack.pairs - len(baseline.rows) - len(candidate.rows)
        verdicts = (each.decided.verdict for each in self._journal.state.attempts[-3:] if each.decided)
        troubled = [task for verdict in verdicts if verdict.get("lost") for task in verdict["lost"]["tasks"]]
        self._progress.step(f"Attempt {attempt}: measuring", missing)
        if contract.rule.margin and arms.generation and len(self._journal.state.contracts) > 1:
            # A margin holds against the start, whose rows an amended contract lacks.
            start, trials = (
                self.stored(contract, "baseline", str(contract.start)),
                range(contract.pack.trials),
            )
            jobs = [(start, case, trial) for case in self._packs.train for trial in trials]
            if (halt := self.play_all(contract, guard, jobs)) and halt.reason != "infrastructure_fault":
                return halt
        self._runner.prepare(baseline.commit, candidate.commit)
        with self._scheduler(contract, "train", guard, attempt) as scheduler:
            return scheduler.measure(schedule, baseline, candidate, watch and watch(schedule), troubled)

    def stored(self, contract: Contract, arm: str, commit: str, generation: int = 0) -> ArmRows:
        """The scored rows of a commit under one arm's name."""
        side = ArmRows(arm, commit, generation)
        for stored in self._journal.records.episodes(series(contract.id, generation, commit)):
            if stored.arm == arm and (row := parse(Row, stored.row)).reward is not None:
                side.add(row)
        return side

    def play_all(
        self, contract: Contract, guard: BudgetGuard, jobs: Sequence[tuple[ArmRows, Case, int]]
    ) -> Halt | None:
        """Play and store what these arms, from `stored`, still lack."""
        head = self.rows(contract, "baseline", self._journal.state.head)
        self._runner.prepare(head.commit, *(side.commit for side, _, _ in jobs))
        with self._scheduler(contract, "train", guard) as scheduler:
            return scheduler.play_all(jobs, head)

    def try_head(self, contract: Contract, guard: BudgetGuard) -> Halt | None:
        """Play one episode that a confirmation needs anyway, to find a wrong set-up and learn the cost."""
        head = self.rows(contract, "baseline", self._journal.state.head)
        self._progress.step("Playing one task on the head", 1)
        self._runner.prepare(head.commit)
        with self._scheduler(contract, "train", guard) as scheduler:
            return scheduler.try_head(head)

    def canary(self, train: Contract, head: str) -> None:
        """Raises unless a train task can be played now."""
        self._progress.step("Seal: playing one train task as a canary", 1)
        self._runner.prepare(str(train.origin or train.start), head)
        state, guard = self._journal.state, self._canary_guard
        kept = next(attempt.proposed for attempt in state.kept if attempt.proposed.commit == head)
        side = self.stored(train, "candidate", head, kept.generation)
        with self._scheduler(train, "canary", guard) as scheduler:
            if halt := scheduler.canary(side, guard.spend.episodes):
                said = "The seal is paused" if state.open_seal else "Not sealed, and no task was spent"
                raise InfrastructureError(
                    f"{said}: the canary failed. The {halt.detail}\n"
                    "Mend that, then run `crucible seal` again."
                )

    @property
    def canary_passed(self) -> bool:
        return self._canary_guard.proven

    def sealed(self, train: Contract, contract: Contract, arms: Arms, schedule: Schedule) -> Halt | None:
        """Play the episodes that never started. One that started and has no reward is lost."""
        records, head = self._journal.records, str(arms.commit)
        sides = self.stored(contract, "baseline", arms.baseline), self.stored(contract, "candidate", head)
        for side in sides:
            side.lost = records.started(series(contract.id, 0, side.commit)) - side.rows.keys()

        def start(side: ArmRows, slot: Slot) -> None:
            records.add_start(series(contract.id, 0, side.commit), *slot)

        def recover(proven: bool = False) -> None:
            if not proven:
                self.canary(train, head)
            left = 2 * contract.pack.pairs - sum(len(side.rows) + len(side.lost) for side in sides)
            self._progress.step("Seal: measuring", left)

        recover(self.canary_passed)
        with self._scheduler(contract, "sealed") as scheduler:
            return scheduler.measure_once(schedule, *sides, start, recover)

    @contextmanager
    def _scheduler(
        self, contract: Contract, stage: str, limits: BudgetGuard | None = None, attempt: int | None = None
    ) -> Iterator[Scheduler]:
        """The seal lies outside the campaign's budget: a limit that cut it short would waste its tasks."""
        guard = limits or BudgetGuard(Budget(), self._journal.spends[stage])

        def keep(side: ArmRows, row: Row, trajectory: JsonValue) -> None:
            if row.reward is None:
                require_room(self._journal.records.folder)
            self._journal.records.add_episode(stage, attempt, side.arm, row, trajectory, guard.spend)
            self._progress.played(guard.spend)

        cases = self._packs.train
        play: Callable[[Episode], Played] = self._redacted
        if stage == "sealed":
            rows = (
                parse(Row, each.row) for each in self._journal.records.episodes() if each.stage == "train"
            )
            known = {name for row in rows for name in row.checks} | set(contract.rule.absolute_checks)
            cases, play = self._packs.sealed, partial(_wordless, play, known)
        with closing(Scheduler(contract, cases, play, keep, guard, self._jobs)) as scheduler:
            yield scheduler

    def _redacted(self, episode: Episode) -> Played:
        outcome, trajectory = self._runner.play(episode)
        words = {name: getattr(outcome, name) for name in ("detail", "failure_code", "checks")}
        words, trajectory = redacted([words, trajectory], self._secrets)
        return Played(outcome.model_copy(update=words), trajectory)


def _wordless(play: Callable[[Episode], Played], known: Collection[str], episode: Episode) -> Played:
    """All that an assay says in words may quote a sealed task. A check still counts, under a hashed name."""
    outcome = play(episode).outcome
    checks = {
        name if name in known else f"sealed-{digest(name)[:12]}": held
        for name, held in outcome.checks.items()
    }
    return Played(outcome.model_copy(update={"detail": "", "failure_code": None, "checks": checks}))


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard))
