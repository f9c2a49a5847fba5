"""Doing the work that a run lacks: a panel's calls, or the trials of an end-to-end study.

One thread decides. Each cell has a thread that does its work and stores it. An answered cell is never tried
again, whatever the answer.
"""

import heapq
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from actor.retry import CallError, Retry
from contracts.endings import Blame, Ending
from contracts.usage import Usage
from jev_eval.execution.budget import StudyBudget
from jev_eval.execution.journal import EngineReply
from jev_eval.progress import StudyProgress

RETRY = Retry()
IN_A_ROW = 3
"""So many cells that fail, or that another model answers, are no longer chance."""


class CellTry(NamedTuple):
    usage: Usage
    fault: CallError | None
    replies: Sequence[EngineReply]


class Dispatcher[Cell](ABC):
    noun: str
    outage: int
    """So many faults of one name in a row stop the run."""
    repeats_first: bool
    """Whether a failed cell is tried again before new ones. If its tries are used up for good, it is not."""

    def __init__(
        self, batches: list[list[Cell]], budget: StudyBudget, replacements: int, progress: StudyProgress
    ) -> None:
        """The cells of a batch start together."""
        self.budget, self.progress, self.retry = budget, progress, replace(RETRY, retries=replacements)
        self.missing = sum(map(len, batches))
        self.stopped: str | None = None
        self.last_fault = ""
        self.held = defaultdict[str, float](float)
        """By name and `time.monotonic`: when it may get more work."""
        self._fresh, self._order = batches[::-1], count()
        self._repeats: list[tuple[float, int, Cell]] = []
        self._threads: dict[Cell, threading.Thread] = {}
        self._ended = SimpleQueue[tuple[Cell, Any]]()
        self._tries, self._wrong = Counter[Cell](), Counter[str]()
        self._streak = defaultdict[str, list[Cell]](list)

    @abstractmethod
    def name(self, cell: Cell) -> str:
        """The engine or arm that it is booked under."""

    @abstractmethod
    def begin(self, cell: Cell) -> Callable[[], Any] | None:
        """The work for its thread, or None after a `stop`."""

    @abstractmethod
    def take(self, cell: Cell, result: Any) -> CellTry:
        """Count what that work returned."""

    def full(self, name: str) -> bool:
        """Whether `limits.jobs` leaves no room for more of its work."""
        return self.budget.in_flight[name] >= self.budget.limits.jobs

    def is_open(self, cell: Cell) -> bool:
        """Whether a cell that has just failed may be tried again."""
        return True

    def dispatch(self, step: str, planned: int) -> None:
        """Work under way is stored before this returns, also after an interrupt."""

        def report() -> None:
            self.progress.advance(step, planned - self.missing, planned, self.budget.spend())

        try:
            while not self.stopped and (self._fresh or self._repeats or self._threads):
                report()
                self._collect(self._launch())
        except KeyboardInterrupt:
            self.progress.note(f"Waiting for the {self.noun} under way. Interrupt again to give them up.")
            raise
        finally:
            self.drain()
        while self._threads:
            self._collect(None)
        report()

    def drain(self) -> None:
        for thread in self._threads.values():
            if thread.is_alive():
                thread.join()

    def stop(self, cause: str) -> None:
        self.stopped = self.stopped or cause

    def _launch(self) -> float | None:
        """Start what may start now. Returns the seconds to wait, or None to wait for work to end."""
        while (self._fresh or self._repeats) and not self.stopped:
            now = time.monotonic()
            again = self._repeat_is_next(now)
            due, cells = (self._repeats[0][0], [self._repeats[0][2]]) if again else (0.0, self._fresh[-1])
            names = list(map(self.name, cells))
            if any(map(self.full, names)) or self.budget.busy(names):
                return None
            if refusal := self.budget.refusal(names):
                self.stopped = None if self._threads else refusal
                break
            if (wait := max(due, *(self.held[name] for name in names)) - now) > 0:
                return wait
            if again:
                heapq.heappop(self._repeats)
            else:
                self._fresh.pop()
            for cell in cells:
                if work := self.begin(cell):
                    self.budget.in_flight[self.name(cell)] += 1
                    self._threads[cell] = threading.Thread(target=self._do, args=(cell, work), daemon=True)
                    self._threads[cell].start()
        return 0 if self.stopped else None

    def _repeat_is_next(self, now: float) -> bool:
        """A failing engine gets no new work, so that an outage leaves few pairs broken."""
        if not (self._repeats and self._fresh and self.repeats_first):
            return not self._fresh
        many = len(self._repeats) >= max(IN_A_ROW, self.budget.limits.jobs)
        return self._repeats[0][0] <= now or (many and max(map(len, self._streak.values())) >= IN_A_ROW)

    def _do(self, cell: Cell, work: Callable[[], Any]) -> None:
        try:
            self._ended.put((cell, work()))
        except BaseException as error:
            self._ended.put((cell, error))

    def _collect(self, wait: float | None) -> None:
        try:
            cell, result = self._ended.get(timeout=wait)
        except Empty:
            return
        del self._threads[cell]
        if isinstance(result, BaseException):
            raise result
        name, (usage, fault, replies) = self.name(cell), self.take(cell, result)
        self.budget.in_flight[name] -= 1
        self.budget.pay(name, usage, answered=fault is None)
        if fault:
            self._failed(cell, name, fault)
        else:
            self._answered(name, replies)

    def _answered(self, name: str, replies: Sequence[EngineReply]) -> None:
        self.missing -= 1
        self._streak[name].clear()
        wrong = [each for each in replies if each.refusal and each.refusal.code == "wrong_model"]
        self._wrong[name] = self._wrong[name] + 1 if wrong else 0
        if self._wrong[name] >= IN_A_ROW:
            cause = f"{wrong[0].engine} answers as another model ({wrong[0].refusal})"
            self.stop(f"{cause}. Pin that one in a new study.")

    def _failed(self, cell: Cell, name: str, fault: CallError) -> None:
        self.last_fault = cause = f"{name} ({fault.ending}): {fault.detail}"
        (streak := self._streak[name]).append(cell)
        now, wait = time.monotonic(), self.retry.wait(fault, self._tries[cell])
        self._tries[cell] += 1
        lasting = not self.repeats_first or self._tries[cell] >= min(IN_A_ROW, self.retry.retries + 1)
        if fault.ending.blame is Blame.OPERATOR:
            self.stop(cause)
        elif (fault.retry_after or 0) > self.retry.longest_wait:
            self.stop(f"The provider asks for a wait of {fault.retry_after:,.0f} s. {cause}")
        elif lasting and len(streak) >= self.outage and len(set(streak)) >= IN_A_ROW:
            self.stop(f"{len(streak)} {self.noun} in a row failed. The last: {cause}")
        elif wait is not None and self.is_open(cell):
            heapq.heappush(self._repeats, (now + wait, next(self._order), cell))
        if fault.retry_after is not None or fault.ending is Ending.RATE_LIMIT:
            self.held[name] = max(self.held[name], now + self.retry.pause(fault.ending, 0, fault.retry_after))
