"""Plays both arms of an attempt side by side, in the schedule's order, to the end or to a stop.

The evidence that decides is a prefix of the schedule, so `jobs` changes the time taken and a few
episodes of overshoot, never the verdict.
"""

import heapq
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import NamedTuple, Protocol

from pydantic import JsonValue

from assays.budget import BudgetGuard
from assays.protocol import Case, Episode, Played
from contracts.contract import Contract
from contracts.endings import Blame, Ending
from contracts.evidence import Halt, Outcome, Row, Schedule, Stop

Slot = tuple[str, int]
"""A task id and a trial."""
_RATE_LIMIT = re.compile(r"rate.?limit|\b429\b", re.IGNORECASE)


@dataclass
class ArmRows:
    """What one arm has played so far."""

    arm: str
    commit: str
    generation: int = 0
    rows: dict[Slot, Row] = field(default_factory=dict)
    faults: Counter[Slot] = field(default_factory=Counter)
    """Faults within the present attempt, which count against `rule.retries`."""
    unproven: Counter[Slot] = field(default_factory=Counter)
    lost: set[Slot] = field(default_factory=set)
    """Episodes that were given up."""

    def add(self, row: Row) -> None:
        slot = row.task, row.trial
        if row.reward is not None:
            self.rows[slot] = row
        else:
            self.faults[slot] += 1
            self.unproven[slot] += row.ending.blame is Blame.UNPROVEN


class Watch(Protocol):
    """Decides when to give up on a candidate."""

    looks: Sequence[int]
    """Ascending counts of pairs at which it may. Episodes are dispatched little further than the next."""

    def add(self, baseline: Row, candidate: Row) -> str | None:
        """Take the next pair of the schedule. A reason stops the attempt."""


class _Job(NamedTuple):
    position: int
    rank: int
    """Breaks ties: the head's episode goes outcome."""
    side: ArmRows
    case: Case
    trial: int

    @property
    def slot(self) -> Slot:
        return self.case.id, self.trial


def backoff(faults: int) -> float:
    """Seconds to wait before playing again: none at first, then 0.25, 1, 4, 16 and 20."""
    return 0.0 if faults < 2 else min(0.25 * 4.0 ** (faults - 2), 20.0)


class Scheduler:
    def __init__(
        self,
        contract: Contract,
        cases: Sequence[Case],
        play: Callable[[Episode], Played],
        keep: Callable[[ArmRows, Row, JsonValue], None],
        guard: BudgetGuard,
        jobs: int = 1,
    ) -> None:
        """`cases` are in the order of the contract's pack. `keep` makes a row durable before it is used."""
        self._contract, self._cases, self._play, self._keep = contract, cases, play, keep
        self._guard, self._jobs = guard, jobs
        self._threads = ThreadPoolExecutor(jobs, "episode")
        self._finished: SimpleQueue[tuple[_Job, Episode, Played | Exception]] = SimpleQueue()
        self._closing = threading.Event()
        self._in_flight = 0
        self._recoveries = 0
        """Episodes of the head that were scored after two or more faults in a row."""

    def measure(
        self, schedule: Schedule, baseline: ArmRows, candidate: ArmRows, watch: Watch | None = None
    ) -> Stop | Halt | None:
        """Fill both arms until the watch gives up. None means that every pair was played."""
        trials = self._contract.pack.trials
        pairs = [(self._cases[index // trials], index % trials) for index in schedule.order]
        front = _Front(watch, pairs, baseline, candidate, slack=2 * (self._jobs - 1))
        forgiven: set[Slot] = set()
        while True:
            recoveries, waiting = self._recoveries, _missing(pairs, baseline, candidate)
            halt, lost = self._drain(waiting, front.horizon, self._contract.rule.retries)
            if front.decided:
                return front.stop
            if lost is None or self._contract.stage != "train":
                return halt
            if outage := self._probe(baseline, pairs, lost.case):
                return outage
            if self._recoveries == recoveries or lost.slot in forgiven:
                return halt
            # The head too failed for a while, so the retries were spent on an outage, which is now over.
            forgiven.add(lost.slot)
            baseline.faults.clear()
            candidate.faults.clear()

    def play_all(self, jobs: Iterable[tuple[ArmRows, Case, int]], head: ArmRows) -> Halt | None:
        """Play episodes that no verdict rests on. Their commits may simply be broken, so try each only twice.

        One that is given up goes into its arm's `lost`. An arm that has lost two and scored none plays no
        more. When nothing has been scored for a while, the `head` plays a task to tell if it is an outage.
        """
        unique = {(id(side), case.id, trial): (side, case, trial) for side, case, trial in jobs}.values()
        waiting = [_Job(0, 1 + rank, *job) for rank, job in enumerate(unique)]
        waiting = [job for job in waiting if job.slot not in job.side.rows and job.slot not in job.side.lost]
        doubted: list[_Job] = []
        halt = None
        while waiting or self._in_flight or doubted:
            while waiting and not halt and len(doubted) < 3 and self._in_flight < self._jobs:
                if limit := self._guard.refusal(self._in_flight):
                    halt = None if self._in_flight else Halt("budget_exhausted", limit)
                    break
                job = heapq.heappop(waiting)
                if job.side.rows or len(job.side.lost) < 2:
                    self._dispatch(job)
                else:
                    job.side.lost.add(job.slot)
                    doubted += [job] if doubted else []
            if not self._in_flight:
                if doubted and not halt:
                    known = [case for case in self._cases if any((case.id, n) in head.rows for n in (0, 1))]
                    pairs = [(case, 0) for case in known or self._cases]
                    spare = ArmRows("probe", head.commit, head.generation)
                    halt = self._probe(spare, pairs, doubted[-1].case)
                if halt:
                    for job in doubted:
                        job.side.lost.remove(job.slot)
                    return halt
                doubted.clear()
                continue
            job, row = self._collect()
            tries = self._contract.rule.retries if row.ending.blame is Blame.INFRASTRUCTURE else 1
            if row.reward is not None:
                doubted.clear()
            elif row.ending in (Ending.AUTHENTICATION, Ending.QUOTA):
                halt = Halt("outage", f"{job.side.arm} episode ended in {row.ending}: {row.detail}")
            elif job.side.faults[job.slot] <= tries and row.ending is not Ending.CONFIGURATION:
                heapq.heappush(waiting, job)
            else:
                job.side.lost.add(job.slot)
                doubted.append(job)
        return halt

    def play_one(self, side: ArmRows, case: Case, trial: int) -> Halt | None:
        """Play one episode. Once this run has scored any, try longer: for a rate limit, its whole minute."""
        job, retries = _Job(0, 0, side, case, trial), self._contract.rule.retries
        more = max(retries - 1, 0) if self._guard.proven else 0
        halt, lost = self._drain([job], lambda: 1, retries + min(more, 1))
        if halt and lost and more > 1 and _RATE_LIMIT.search(halt.detail):
            halt, _ = self._drain([job], lambda: 1, retries + more)
        return halt

    def close(self) -> None:
        """Dispatch nothing more. Close the assay next, which ends the episodes in flight."""
        self._closing.set()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _probe(self, head: ArmRows, pairs: list[tuple[Case, int]], lost: Case) -> Halt | None:
        """Tell an outage from one bad task or candidate: can the head still play another task?"""
        others = [(case, trial) for case, trial in pairs if case is not lost] or pairs
        tried = {*head.rows, *head.faults}
        fresh = ((case, trial) for case, trial in reversed(others) if (case.id, trial) not in tried)
        if pair := next(fresh, None):
            halt = self.play_one(head, *pair)
        else:
            spare = ArmRows("probe", head.commit, head.generation)
            halt = self.play_one(spare, others[0][0], self._contract.pack.trials)
        return Halt("outage", halt.detail) if halt and halt.reason == "infrastructure_fault" else halt

    def _drain(
        self, waiting: list[_Job], horizon: Callable[[], int], retries: int
    ) -> tuple[Halt | None, _Job | None]:
        """Play the waiting jobs that lie before the horizon. Nothing after a lost episode can count."""
        halt, lost, end = None, None, float("inf")
        while True:
            reach = min(horizon(), end)
            while waiting and waiting[0].position < reach and self._in_flight < self._jobs:
                if limit := self._guard.refusal(self._in_flight):
                    if not self._in_flight:
                        return Halt("budget_exhausted", limit), None
                    break
                self._dispatch(heapq.heappop(waiting))
            if not self._in_flight:
                return halt, lost
            job, row = self._collect()
            if row.reward is not None:
                self._recoveries += job.rank == 0 and job.side.faults[job.slot] >= 2
                continue
            cause = f"{job.side.arm} episode ended in {row.ending}: {row.detail}".rstrip(": ")
            # A request that is refused as malformed may be the candidate's doing. The probe will tell.
            suspect = row.ending is Ending.CONFIGURATION and job.rank == 1
            if row.ending.blame is Blame.OPERATOR and not suspect:
                halt, lost, end = Halt("outage", cause), None, 0
            elif job.side.faults[job.slot] <= retries and not suspect:
                heapq.heappush(waiting, job)
            elif job.position < end:
                halt, lost, end = Halt("infrastructure_fault", cause), job, job.position

    def _dispatch(self, job: _Job) -> None:
        seed = self._contract.episode_seed(job.side.generation, *job.slot)
        episode = Episode(job.side.commit, self._contract.stage, job.case, job.trial, seed)
        self._in_flight += 1
        if self._jobs == 1:
            self._run(job, episode)
        else:
            self._threads.submit(self._run, job, episode)

    def _run(self, job: _Job, episode: Episode) -> None:
        delay = backoff(job.side.faults[job.slot])
        if delay and self._closing.wait(delay):
            return
        try:
            self._finished.put((job, episode, self._play(episode)))
        except Exception as error:  # Raised again by `_collect`, in the supervisor's thread.
            self._finished.put((job, episode, error))

    def _collect(self) -> tuple[_Job, Row]:
        job, episode, played = self._finished.get()
        self._in_flight -= 1
        if isinstance(played, Exception):
            raise played
        outcome, trajectory = played
        side, contract = job.side, self._contract
        if side.arm == "baseline" and contract.stage == "train" and not side.generation:
            outcome = _with_absolute_checks(outcome, contract.rule.absolute_checks, side)
        row = Row(
            **vars(outcome),
            contract=contract.id,
            commit=side.commit,
            generation=side.generation,
            task=job.case.id,
            trial=job.trial,
            seed=episode.seed,
            unproven_faults=side.unproven[job.slot] + outcome.retried_calls.count(Ending.ASSAY_ERROR),
        )
        self._guard.pay(row)
        self._keep(side, row, trajectory)
        side.add(row)
        return job, row


def _with_absolute_checks(outcome: Outcome, names: Sequence[str], head: ArmRows) -> Outcome:
    """A check that the assay does not report would veto every candidate, so nothing is scored without it."""
    unknown = [name for name in names if name not in outcome.checks]
    if (
        not unknown
        or outcome.ending is not Ending.COMPLETED
        or any(unknown[0] in row.checks for row in head.rows.values())
    ):
        return outcome
    detail = (
        f"rule.absolute_checks names {unknown[0]!r}, which the assay did not report. It reported: "
        f"{', '.join(outcome.checks) or 'no check'}. Mend the name, or report that check in every episode."
    )
    return outcome.model_copy(update={"ending": Ending.CONFIGURATION, "reward": None, "detail": detail})


def _missing(pairs: list[tuple[Case, int]], *sides: ArmRows) -> list[_Job]:
    return [
        _Job(position, rank, side, case, trial)
        for position, (case, trial) in enumerate(pairs)
        for rank, side in enumerate(sides)
        if (case.id, trial) not in side.rows
    ]


class _Front:
    """Feeds finished pairs to the watch in order, and says how far ahead episodes may be dispatched."""

    def __init__(
        self,
        watch: Watch | None,
        pairs: list[tuple[Case, int]],
        baseline: ArmRows,
        candidate: ArmRows,
        slack: int,
    ) -> None:
        self._watch = watch
        self._slots = [(case.id, trial) for case, trial in pairs]
        self._looks = [len(pairs), *reversed(watch.looks if watch else ())]
        self._baseline, self._candidate, self._slack = baseline.rows, candidate.rows, slack
        self._seen = 0
        self.decided = False
        self.stop: Stop | None = None

    def horizon(self) -> int:
        while not self.decided:
            slot = self._slots[self._seen]
            if slot not in self._baseline or slot not in self._candidate:
                while self._looks[-1] <= self._seen:
                    self._looks.pop()
                return self._looks[-1] + self._slack
            self._seen += 1
            self.decided = self._seen == len(self._slots)
            reason = self._watch and self._watch.add(self._baseline[slot], self._candidate[slot])
            if reason and not self.decided:
                self.decided, self.stop = True, Stop(reason=reason, pairs=self._seen)
        return 0
