"""Sending the calls that a run lacks.

A request goes to all engines together, and the engine that goes first rotates. One thread decides; each call
has a thread that sends it and stores its bytes. An answered call is never sent again, whatever the answer.
"""

import heapq
import threading
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, groupby
from queue import Empty, SimpleQueue

from actor.judges import Judge
from actor.retry import CallError, Retry
from contracts.endings import Blame, Ending
from jev_eval.panel.config import StudyLimits
from jev_eval.panel.entries import Sent, encode
from jev_eval.panel.folder import PanelRun, RequestCell
from jev_eval.panel.logged import LoggedEngine
from jev_eval.panel.meter import CallBudget
from jev_eval.progress import StudyProgress

OUTAGE = 12
"""So many faults of one engine in a row stop the run."""
WRONG_MODELS = 3
RETRY = Retry()


class CallDispatcher:
    def __init__(
        self, run: PanelRun, engines: Mapping[str, Judge], limits: StudyLimits, progress: StudyProgress
    ) -> None:
        self.run, self.engines, self.progress = run, engines, progress
        logged = {name for name, engine in engines.items() if isinstance(engine, LoggedEngine)}
        self.meter = CallBudget(limits, run.every_cell(), free=logged)
        self.retry = replace(RETRY, retries=run.design.replacements)
        self.stopped: str | None = None
        self._missing = len(run.missing())
        self._fresh = _together(run.missing())
        self._replacements: list[tuple[float, int, RequestCell]] = []
        self._order = count()
        self._threads: dict[int, threading.Thread] = {}
        self._ended = SimpleQueue[tuple[RequestCell, Sent | Exception]]()
        self._tries, self._streak, self._wrong = Counter[int](), Counter[str](), Counter[str]()
        self._last_fault = ""

    def dispatch(self) -> str | None:
        """Returns why calls are still missing, if any are. Calls in flight are stored before it returns."""
        self._report()
        try:
            while not self.stopped and (self._fresh or self._replacements or self.meter.in_flight.total()):
                self._collect(self._launch())
        except KeyboardInterrupt:
            self.progress.note("Waiting for the calls in flight. Interrupt again to give them up.")
            raise
        finally:
            self._drain()
        while self._threads:
            self._collect(None)
        if self._missing and not self.stopped:
            return f"Calls without a response: {self._missing:,}. The last fault: {self._last_fault}"
        return self.stopped if self._missing else None

    def _launch(self) -> float | None:
        """Send what may be sent now. Returns the seconds to wait, or None to wait for a call to end."""
        while self._fresh or self._replacements:
            now, waiting = time.monotonic(), self._replacements
            # A failing engine gets no new work, so that an outage leaves few pairs broken.
            again = bool(waiting) and (waiting[0][0] <= now or not self._fresh or self._failing())
            due, cells = (waiting[0][0], [waiting[0][2]]) if again else (0.0, self._fresh[-1])
            names = [cell.engine for cell in cells]
            if self.meter.busy(names):
                return None
            if refusal := self.meter.refusal(names):
                self.stopped = None if self.meter.in_flight.total() else refusal
                return 0 if self.stopped else None
            if (wait := max(due, self.meter.free_at(names)) - now) > 0:
                return wait
            if again:
                heapq.heappop(waiting)
            else:
                self._fresh.pop()
            for cell in cells:
                self.meter.sent(cell.engine, now)
                thread = self._threads[id(cell)] = threading.Thread(
                    target=self._send, args=(cell,), daemon=True
                )
                thread.start()
        return None

    def _failing(self) -> bool:
        return len(self._replacements) >= max(3, self.meter.limits.jobs) and max(self._streak.values()) >= 3

    def _send(self, cell: RequestCell) -> None:
        try:
            (group, variant), at = cell.request.key, time.time()
            if isinstance(engine := self.engines[cell.engine], LoggedEngine):
                call = engine.replay(group, cell.request.state())
            else:
                call = engine.send(cell.request.state(), cell.request.questions())
            sent = Sent.of(call, group=group, variant=variant, engine=cell.engine, at=at)
            self.run.journal.append(encode(sent))
        except Exception as error:
            self._ended.put((cell, error))
        else:
            self._ended.put((cell, sent))

    def _collect(self, wait: float | None) -> None:
        try:
            cell, sent = self._ended.get(timeout=wait)
        except Empty:
            return
        del self._threads[id(cell)]
        if isinstance(sent, Exception):
            raise sent
        fault = self.run.take(sent)
        self.meter.ended(cell)
        if fault:
            self._failed(cell, fault)
        else:
            self._answered(cell)
        self._report()

    def _drain(self) -> None:
        for thread in self._threads.values():
            if thread.is_alive():
                thread.join()

    def _answered(self, cell: RequestCell) -> None:
        self._missing -= 1
        self._streak[cell.engine] = 0
        refusal = cell.judgment.refusal if cell.judgment else None
        wrong = refusal is not None and refusal.code == "wrong_model"
        self._wrong[cell.engine] = self._wrong[cell.engine] + 1 if wrong else 0
        if self._wrong[cell.engine] >= WRONG_MODELS:
            self._stop(f"{cell.engine} answers as another model ({refusal}). Pin that one in a new study.")

    def _failed(self, cell: RequestCell, fault: CallError) -> None:
        self._last_fault = cause = f"{cell.engine} ({fault.ending}): {fault.detail}"
        self._streak[cell.engine] += 1
        wait = self.retry.wait(fault, self._tries[id(cell)])
        self._tries[id(cell)] += 1
        if fault.ending.blame is Blame.OPERATOR:
            self._stop(cause)
        elif (fault.retry_after or 0) > self.retry.longest_wait:
            self._stop(f"The provider asks for a wait of {fault.retry_after:,.0f} s. {cause}")
        elif self._streak[cell.engine] >= OUTAGE and self._tries[id(cell)] >= min(3, self.retry.retries + 1):
            self._stop(f"{self._streak[cell.engine]} calls in a row failed. The last: {cause}")
        elif wait is not None:
            heapq.heappush(self._replacements, (time.monotonic() + wait, next(self._order), cell))
        if fault.retry_after is not None or fault.ending is Ending.RATE_LIMIT:
            self.meter.hold(
                cell.engine, time.monotonic() + self.retry.pause(fault.ending, 0, fault.retry_after)
            )

    def _stop(self, cause: str) -> None:
        self.stopped = self.stopped or cause

    def _report(self) -> None:
        planned, step = len(self.run.cells[self.run.split]), f"{self.run.design.name}, {self.run.split} split"
        self.progress.advance(step, planned - self._missing, planned, self.meter.spend())


def _together(cells: list[RequestCell]) -> list[list[RequestCell]]:
    """The cells of each request, as a stack. Those that failed in an earlier run wait until the end."""
    groups = [list(group) for _, group in groupby(cells, key=lambda cell: cell.request.key)]
    rotated = [group[at % len(group) :] + group[: at % len(group)] for at, group in enumerate(groups)]
    return sorted(rotated, key=lambda group: any(cell.faults for cell in group))[::-1]
