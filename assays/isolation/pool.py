"""The workers of one evaluator, agent or grader, for every checkout."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from assays.isolation.answers import Fault
from assays.isolation.worker import Worker
from contracts.endings import Ending


class Pool:
    def __init__(self, make: Callable[[Path], Worker], load: Callable[[Worker, float], None]) -> None:
        self._make, self._load = make, load
        self._lock = threading.Lock()
        self._idle: dict[Worker, Path] = {}
        """The one that has waited longest comes first."""
        self._busy: dict[Worker, Path] = {}
        self._most_busy, self._closed = 0, False

    @contextmanager
    def worker(self, checkout: Path, deadline: float) -> Iterator[Worker]:
        """A clean worker, for one episode. It is used again only if the episode has cleaned it."""
        with self._lock:
            idle = next((worker for worker in reversed(self._idle) if self._idle[worker] == checkout), None)
            if idle:
                self._busy[idle] = self._idle.pop(idle)
        worker, reusable = idle or self._new(checkout), False
        try:
            if not idle:
                self._load(worker, deadline)
            worker.reusable = False
            yield worker
            reusable = worker.reusable
        except TimeoutError:
            raise Fault(Ending.TIMEOUT, "It ran out of time.", worker.printed.text().strip()) from None
        except (Fault, OSError):
            if worker not in self._busy:
                raise Fault(Ending.WORKER_LOST, "The evaluator was stopped.") from None
            raise
        finally:
            self._take_back(worker, reusable)

    def release(self, checkout: Path | None) -> None:
        """Stop the workers of one checkout or, for good, those of all."""
        with self._lock:
            self._closed |= checkout is None
            idle = [worker for worker, place in self._idle.items() if checkout in (place, None)]
            for worker in [*idle, *(w for w, place in self._busy.items() if checkout in (place, None))]:
                self._idle.pop(worker, None)
                self._busy.pop(worker, None)  # Its own thread cleans up.
                worker.process.kill()
        for worker in idle:
            worker.stop()

    def _new(self, checkout: Path) -> Worker:
        worker = self._started(checkout)
        with self._lock:
            if self._closed:
                worker.process.kill()
            else:
                self._busy[worker] = checkout
        return worker

    def _started(self, checkout: Path) -> Worker:
        """Landlock grants a folder entry by entry, and fails if one vanishes meanwhile."""
        for _ in range(3):
            try:
                return self._make(checkout)
            except Fault as fault:
                if fault.ending is not Ending.SANDBOX:
                    raise
        return self._make(checkout)

    def _take_back(self, worker: Worker, reusable: bool) -> None:
        surplus: Worker | None = worker
        with self._lock:
            self._most_busy = max(self._most_busy, len(self._busy))
            if (checkout := self._busy.pop(worker, None)) and reusable:
                self._idle[worker], surplus = checkout, None
                if len(self._idle) > 2 * self._most_busy + 6:
                    del self._idle[surplus := next(iter(self._idle))]
        if surplus:
            surplus.stop()
