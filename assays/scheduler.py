"""Plays episodes under a budget, and decides what follows a fault.

The evidence that decides is a prefix of the schedule, so `jobs` changes the time taken and a few
episodes of overshoot, never the verdict. An episode that keeps failing is lost only once the head has shown
that it can still play. If it cannot, that is an outage, and nothing is lost.
"""

import heapq
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import NamedTuple, Protocol

from pydantic import JsonValue

from actor.chat.faults import recognise
from actor.retry import Retry
from assays.budget import BudgetGuard
from assays.protocol import Case, Episode, Played
from contracts.contract import Contract
from contracts.endings import Blame, Ending
from contracts.evidence import Halt, Outcome, Row, Schedule, Stop
from contracts.lost import most_lost, stand_in

Slot = tuple[str, int]
"""A task id and a trial."""
PATIENCE_SECONDS = 30
"""After waiting this long, a probe gets no more than its ordinary retries."""
BROKEN_AFTER = 3
"""An arm that loses this many tasks before it scores one is given up."""
_UNKNOWN_CHECK = "rule.absolute_checks names"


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
    last_faults: dict[Slot, Row] = field(default_factory=dict)
    lost: set[Slot] = field(default_factory=set)
    """Episodes that were given up."""

    def add(self, row: Row) -> None:
        slot = row.task, row.trial
        if row.reward is not None:
            self.rows[slot] = row
        else:
            self.faults[slot] += 1
            self.unproven[slot] += row.ending.blame is Blame.UNPROVEN
            self.last_faults[slot] = row

    def lacks(self, slot: Slot) -> bool:
        return slot not in self.rows and slot not in self.lost


class Watch(Protocol):
    """Decides when to give up on a candidate."""

    looks: Sequence[int]
    """Ascending counts of pairs at which it may. Episodes are dispatched little further than the next."""

    def add(self, baseline: Row, candidate: Row) -> str | None:
        """Take the next pair of the schedule. A reason stops the attempt."""


class _Job(NamedTuple):
    position: int
    rank: int
    """Breaks ties."""
    side: ArmRows
    case: Case
    trial: int

    @property
    def slot(self) -> Slot:
        return self.case.id, self.trial

    @property
    def fault(self) -> Row:
        return self.side.last_faults[self.slot]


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
        self._waited = 0.0
        self._recoveries = 0
        """Episodes of the head that were scored after two or more faults in a row."""

    def measure(
        self,
        schedule: Schedule,
        baseline: ArmRows,
        candidate: ArmRows,
        watch: Watch | None = None,
        troubled: Iterable[str] = (),
    ) -> Stop | Halt | None:
        """Fill both arms until the watch gives up. None means that every episode was scored or lost.

        A `troubled` task has lost an episode before, so it gets one retry only.
        """
        pairs, troubled = self._pairs(schedule), set(troubled)
        waiting = self._missing(pairs, baseline, candidate)
        front = _Front(self._contract, watch, pairs, baseline, candidate, slack=2 * (self._jobs - 1))
        forgiven: set[Slot] = set()

        def expected(job: _Job) -> bool:
            return job.case.id in troubled or bool(job.side.lost and not job.side.rows)

        def retries(job: _Job) -> int:
            return min(self._contract.rule.retries, 1) if expected(job) else self._contract.rule.retries

        while True:
            recoveries = self._recoveries
            halt, failed = self._drain(waiting, front.horizon, retries)
            if front.decided or halt:
                return front.ended if front.decided else halt
            if not all(map(expected, failed)) and (outage := self._probe(baseline, pairs, failed[0].case)):
                return outage
            for job in failed:
                if self._recoveries > recoveries and job.slot not in forgiven:
                    # The head too failed for a while, so the retries were spent on an outage that is over.
                    del job.side.faults[job.slot]
                    heapq.heappush(waiting, job)
                else:
                    job.side.lost.add(job.slot)
                    troubled.add(job.case.id)
            forgiven.update(job.slot for job in failed)

    def measure_once(
        self,
        schedule: Schedule,
        baseline: ArmRows,
        candidate: ArmRows,
        start: Callable[[ArmRows, Slot], None],
        recover: Callable[[], None],
    ) -> Halt | None:
        """For the seal: no episode is played twice. `start` puts each on record before it begins.

        After a fault nothing starts until `recover` returns. An outage or a crash loses all that is in
        flight, so that is at most half of what the rule can still bear to lose.
        """
        waiting = self._missing(self._pairs(schedule), baseline, candidate)
        limit, paused = most_lost(self._contract.pack.pairs), False
        while True:
            room = limit - len(baseline.lost) - len(candidate.lost)
            if waiting and room >= 0 and not paused and self._in_flight < min(max(room // 2, 1), self._jobs):
                job = heapq.heappop(waiting)
                start(job.side, job.slot)
                self._dispatch(job)
            elif self._in_flight:
                job, row = self._collect()
                if row.reward is None:
                    job.side.lost.add(job.slot)
                    paused = True
            elif not waiting:
                return None
            elif room < 0:
                return Halt("too_many_lost", "")
            else:
                recover()
                paused = False

    def play_all(self, jobs: Iterable[tuple[ArmRows, Case, int]], head: ArmRows) -> Halt | None:
        """Play episodes that no verdict rests on. Their commits may simply be broken, so try each only twice.

        One that is given up goes into its arm's `lost`. An arm that has lost two and scored none plays no
        more. When nothing has been scored for a while, the `head` plays a task to tell if it is an outage.
        """
        unique = {(id(side), case.id, trial): (side, case, trial) for side, case, trial in jobs}.values()
        waiting = [_Job(0, rank, *job) for rank, job in enumerate(unique)]
        waiting = [job for job in waiting if job.side.lacks(job.slot)]
        doubted: list[_Job] = []  # Given up since the last scored episode.
        halt = None
        while waiting or self._in_flight or doubted:
            may_start = waiting and not halt and len(doubted) < BROKEN_AFTER and self._in_flight < self._jobs
            limit = self._guard.refusal(self._in_flight) if may_start else None
            if may_start and not limit:
                job = heapq.heappop(waiting)
                if job.side.rows or len(job.side.lost) < 2:
                    self._dispatch(job)
                else:
                    job.side.lost.add(job.slot)
                    doubted += [job] if doubted else []
            elif self._in_flight:
                job, row = self._collect()
                retries = self._contract.rule.retries if row.ending.blame is Blame.INFRASTRUCTURE else 1
                if row.reward is not None:
                    doubted.clear()
                elif _stops_everything(row):
                    halt = Halt("outage", _cause(job))
                elif _may_retry(job, retries):
                    heapq.heappush(waiting, job)
                else:
                    job.side.lost.add(job.slot)
                    doubted.append(job)
            else:
                halt = halt or (Halt("budget_exhausted", limit) if limit else None)
                if halt := halt or self.canary(head, 0):
                    for job in doubted:
                        job.side.lost.remove(job.slot)
                    return halt
                doubted.clear()
        return halt

    def try_head(self, head: ArmRows) -> Halt | None:
        """Play one episode that a confirmation needs anyway. One bad task is no outage."""
        return self._probe(head, [(case, 0) for case in reversed(self._cases)], None)

    def canary(self, head: ArmRows, trial: int) -> Halt | None:
        """Play a task that the head has scored, under a trial number that no verdict uses."""
        return self.play_one(_spare(head), self._sound(head), self._contract.pack.trials + trial)

    def play_one(self, side: ArmRows, case: Case, trial: int) -> Halt | None:
        """Play one episode that should work, so a failure is an outage. Once any was scored, try longer."""
        job, retries, since = _Job(0, 0, side, case, trial), self._contract.rule.retries, self._waited
        most = retries + min(max(retries - 1, 0), retries if self._guard.proven else 1)
        halt, failed = self._drain(
            [job], lambda: 1, lambda _: most if self._waited - since < PATIENCE_SECONDS else retries
        )
        return Halt("outage", _cause(job)) if failed else halt

    def close(self) -> None:
        """Dispatch nothing more. Close the assay next, which ends the episodes in flight."""
        self._closing.set()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _pairs(self, schedule: Schedule) -> list[tuple[Case, int]]:
        trials = self._contract.pack.trials
        return [(self._cases[index // trials], index % trials) for index in schedule.order]

    def _missing(self, pairs: list[tuple[Case, int]], baseline: ArmRows, candidate: ArmRows) -> list[_Job]:
        """The head goes first. Where time is compared a coin decides, as the second finds warm caches."""
        contract, jobs = self._contract, []
        for position, (case, trial) in enumerate(pairs):
            timed = contract.rule.minimize == "seconds"
            swapped = timed and contract.episode_seed(baseline.generation, case.id, trial) & 1
            for rank, side in enumerate((candidate, baseline) if swapped else (baseline, candidate)):
                if side.lacks((case.id, trial)):
                    jobs.append(_Job(position, rank, side, case, trial))
        return jobs

    def _sound(self, head: ArmRows) -> Case:
        """A task that the head has scored, or else one on which it has not failed."""
        scored, failed = ({task for task, _ in slots} for slots in (head.rows, head.last_faults))
        return min(self._cases, key=lambda case: (case.id not in scored, case.id in failed))

    def _probe(self, head: ArmRows, pairs: list[tuple[Case, int]], suspect: Case | None) -> Halt | None:
        """Tell an outage from one bad task or candidate: can the head still play another task?"""
        tried, trials = {*head.rows, *head.faults}, self._contract.pack.trials
        fresh = (
            (case, trial)
            for case, trial in reversed(pairs)
            if case is not suspect and (case.id, trial) not in tried
        )
        if not (pair := next(fresh, None)):
            return self.canary(head, 0)
        halt = self.play_one(head, *pair)
        fault = head.last_faults.get((pair[0].id, pair[1]))
        if not (halt and halt.reason == "outage" and fault) or _stops_everything(fault):
            return halt
        if fault.detail.startswith(_UNKNOWN_CHECK):
            return halt
        # That task may be a bad one too.
        second = _Job(0, 0, _spare(head), self._sound(head), trials)
        limit, failed = self._drain([second], lambda: 1, lambda _: 0)
        return halt if failed else limit

    def _drain(
        self, waiting: list[_Job], horizon: Callable[[], int], retries: Callable[[_Job], int]
    ) -> tuple[Halt | None, list[_Job]]:
        """Play the waiting jobs before the horizon, but none after one that is out of retries."""
        halt, end = None, float("inf")
        failed: list[_Job] = []
        while True:
            reach = min(horizon(), end)
            while waiting and waiting[0].position < reach and self._in_flight < self._jobs:
                job = waiting[0]
                if not job.side.lacks(job.slot):  # A probe has played it.
                    heapq.heappop(waiting)
                elif not (limit := self._guard.refusal(self._in_flight)):
                    self._dispatch(heapq.heappop(waiting))
                elif self._in_flight:
                    break
                else:
                    return Halt("budget_exhausted", limit), []
            if not self._in_flight:
                return halt, [] if halt else sorted(failed)
            job, row = self._collect()
            if row.reward is not None:
                self._recoveries += job.side.arm != "candidate" and job.side.faults[job.slot] >= 2
            elif _stops_everything(row):
                halt, end = Halt("outage", _cause(job)), 0
            elif _may_retry(job, retries(job)):
                heapq.heappush(waiting, job)
            else:
                failed.append(job)
                end = min(end, job.position)

    def _dispatch(self, job: _Job) -> None:
        seed = self._contract.episode_seed(job.side.generation, *job.slot)
        episode = Episode(job.side.commit, self._contract.stage, job.case, job.trial, seed)
        delay = self._delay(job)
        self._in_flight, self._waited = self._in_flight + 1, self._waited + delay
        if self._jobs == 1:
            self._run(job, episode, delay)
        else:
            self._threads.submit(self._run, job, episode, delay)

    def _delay(self, job: _Job) -> float:
        """None before the first retry. A set-up that has never worked gets no rate limit's minute."""
        if (faults := job.side.faults[job.slot]) < 2:
            return 0.0
        cause = recognise(job.fault.detail) or job.fault.ending
        return Retry().pause(cause if self._guard.proven else Ending.ASSAY_ERROR, faults - 2)

    def _run(self, job: _Job, episode: Episode, delay: float) -> None:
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
        side, contract = job.side, self._contract
        outcome = played.outcome.rewarded(contract.rule)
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
        self._keep(side, row, played.trajectory)
        side.add(row)
        return job, row


def _stops_everything(row: Row) -> bool:
    """A request that is refused as malformed may be one task's or one commit's doing. A probe will tell."""
    return row.ending.blame is Blame.OPERATOR and row.ending is not Ending.CONFIGURATION


def _may_retry(job: _Job, retries: int) -> bool:
    return job.side.faults[job.slot] <= retries and job.fault.ending is not Ending.CONFIGURATION


def _cause(job: _Job) -> str:
    return f"{job.side.arm} episode of {job.case.id} ended in {job.fault.ending}: {job.fault.detail}".rstrip(
        ": "
    )


def _spare(head: ArmRows) -> ArmRows:
    return ArmRows("probe", head.commit, head.generation)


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
        f"{_UNKNOWN_CHECK} {unknown[0]!r}, which the assay did not report. It reported: "
        f"{', '.join(outcome.checks) or 'no check'}. Mend the name, or report that check in every episode."
    )
    return outcome.model_copy(update={"ending": Ending.CONFIGURATION, "reward": None, "detail": detail})


class _Front:
    """Feeds finished pairs to the watch in order, and says how far ahead episodes may be dispatched.

    The watch sees a lost episode at its best for the candidate, so it never gives up because of one.
    """

    def __init__(
        self,
        contract: Contract,
        watch: Watch | None,
        pairs: list[tuple[Case, int]],
        baseline: ArmRows,
        candidate: ArmRows,
        slack: int,
    ) -> None:
        self._rule, self._watch, self._pairs = contract.rule, watch, pairs
        self._looks = [len(pairs), *reversed(watch.looks if watch else ())]
        self._baseline, self._candidate, self._slack = baseline, candidate, slack
        self._seen = 0
        self._lost: list[_Job] = []
        self._candidate_scored = False
        self.decided = False
        self.ended: Stop | Halt | None = None

    def horizon(self) -> int:
        while not self.decided:
            case, trial = self._pairs[self._seen]
            if self._baseline.lacks((case.id, trial)) or self._candidate.lacks((case.id, trial)):
                while self._looks[-1] <= self._seen:
                    self._looks.pop()
                return self._looks[-1] + self._slack
            self._seen += 1
            self.ended = self._take(case, trial)
            self.decided = self.ended is not None or self._seen == len(self._pairs)
        return 0

    def _take(self, case: Case, trial: int) -> Stop | Halt | None:
        slot, sides = (case.id, trial), (self._baseline, self._candidate)
        before, after = (side.rows.get(slot) for side in sides)
        self._candidate_scored |= after is not None
        if not (before and after):
            self._lost += [_Job(self._seen, 0, side, case, trial) for side in sides if slot not in side.rows]
            if halt := self._too_many_lost():
                return halt
            checks = dict.fromkeys(self._rule.absolute_checks, True)
            before = before or stand_in(case.id, passed=False)
            after = after or stand_in(case.id, passed=True).model_copy(update={"checks": checks})
        reason = self._watch and self._watch.add(before, after)
        # No candidate is accepted early on the strength of its best case.
        accepts = self._lost and self._seen in self._rule.accepting_looks(len(self._pairs))
        stops = not accepts and self._seen < len(self._pairs)
        return Stop(reason=reason, pairs=self._seen) if reason and stops else None

    def _too_many_lost(self) -> Halt | None:
        hopeless = (
            not self._candidate_scored
            and len({job.case.id for job in self._lost if job.slot in self._baseline.rows}) >= BROKEN_AFTER
        )
        if not hopeless and len(self._lost) <= most_lost(len(self._pairs)):
            return None
        tasks = list(dict.fromkeys(job.case.id for job in self._lost))
        named = ", ".join(tasks[:20]) + (f" and {len(tasks) - 20} more" if len(tasks) > 20 else "")
        return Halt("infrastructure_fault", f"{_cause(self._lost[0])}\nTasks with lost episodes: {named}.")
