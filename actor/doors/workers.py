"""The daemon's threads, what they share, and how they run the stored jobs."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakValueDictionary

from actor import terminal
from actor.agent import Agent
from actor.answering import write_trajectory
from actor.doors.jobs import Job, Jobs
from actor.home import Home
from actor.outcome import StopReason
from actor.redaction import redact
from contracts.errors import UserError


class ThreadGroup:
    """Threads that stop together. A failure that one did not expect stops them all."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.failure: Exception | None = None
        self._awaited: set[threading.Thread] = set()

    def start(self, work: Callable[[], object], awaited: bool = True) -> None:
        """Work that is not `awaited` can be cut off at any point with nothing lost."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                if not self.stopping.is_set():
                    self.failure = error
                    self.stopping.set()
            finally:
                self._awaited.discard(thread)

        thread = threading.Thread(target=guarded, daemon=True)
        if awaited:
            self._awaited.add(thread)
        thread.start()

    def stop(self, seconds: float) -> None:
        self.stopping.set()
        deadline = time.monotonic() + seconds
        while self._awaited and time.monotonic() < deadline:
            time.sleep(0.02)


def cause(error: Exception) -> str:
    return redact(str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}.")


def log(text: str) -> None:
    terminal.tell(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {redact(text)}")


MAX_AT_ONCE = 16
"""For each door."""


@dataclass(frozen=True)
class DaemonContext:
    """What the daemon's doors share."""

    agent: Agent
    """Headless, with a time budget."""
    home: Home
    jobs: Jobs
    threads: ThreadGroup
    _turns: WeakValueDictionary[str, threading.Lock] = field(default_factory=WeakValueDictionary)
    _guard: threading.Lock = field(default_factory=threading.Lock)

    def turn(self, conversation: str) -> threading.Lock:
        """With this, a request waits for the one before it in its conversation, from whichever door."""
        with self._guard:
            return self._turns.setdefault(conversation, threading.Lock())

    def answer(self, job: Job, replies: Callable[[str], Sequence[str]] = lambda _: ()) -> bool:
        """Store how the job ended, with the `replies` that are owed for it. False if it was interrupted."""
        try:
            with self.turn(job.conversation), self.home.conversation(job.conversation) as conversation:
                outcome = self.agent.run(job.prompt, conversation, key=job.key)
                write_trajectory(conversation)
        except Exception as error:  # Left open, this job would end the daemon at every start.
            ended, detail, answer = "failed", cause(error), None
        else:
            if outcome.stop_reason == StopReason.INTERRUPTED:
                return False
            ended, detail = outcome.stop_reason, outcome.detail
            answer = outcome.text if outcome.delivered else None
        notice = f"I have no verified answer ({ended}). The operator can see why in {job.conversation}."
        self.jobs.end(job, ended, detail, answer, replies(notice if answer is None else answer))
        log(f"{job.conversation}: {ended}. {detail}".strip())
        return True


class JobRunner:
    """Runs the jobs of one door: those of one thread in order, and the threads side by side.

    `handle` says whether it has finished with a job.
    """

    def __init__(self, context: DaemonContext, door: str, handle: Callable[[Job], bool]) -> None:
        self._context, self._door, self._handle = context, door, handle
        self._busy: set[tuple[str, str]] = set()
        self._turn = threading.Lock()

    def wake(self) -> None:
        with self._turn:
            if self._context.threads.stopping.is_set() or len(self._busy) >= MAX_AT_ONCE:
                return
            for job in self._context.jobs.oldest_open(self._door):
                if (job.source, job.thread) not in self._busy and len(self._busy) < MAX_AT_ONCE:
                    self._busy.add((job.source, job.thread))
                    self._context.threads.start(partial(self._work, job))

    def _work(self, job: Job) -> None:
        if self._handle(job):
            self._context.jobs.close(job)
        with self._turn:
            self._busy.remove((job.source, job.thread))
        self.wake()
