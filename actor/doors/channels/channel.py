"""Between a service and the loop: stores what comes, answers it, and sends each reply at most once."""

import time
from collections.abc import Iterator
from itertools import count, islice

from actor.doors.channels.service import BOUND, BadToken, Rejected, RetryLater, Service, ServiceError, units
from actor.doors.jobs import Job, Jobs
from actor.doors.workers import DaemonContext, JobRunner, log
from actor.settings import Settings
from contracts.errors import UserError

MAX_PARTS = 10
FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0


class Channel:
    def __init__(self, service: Service, context: DaemonContext) -> None:
        self.service, self._context, self._jobs = service, context, context.jobs
        self._runner = JobRunner(context, service.name, self._handle)

    def check(self) -> None:
        """A service that is merely out of reach does not keep the daemon from starting."""
        try:
            self.service.check()
        except BadToken as trouble:
            raise UserError(str(trouble)) from None
        except ServiceError as trouble:
            log(f"{self.service.name}: {trouble}")

    def listen(self) -> None:
        self._runner.wake()
        failures = 0
        while not self._context.threads.stopping.is_set():
            try:
                for job in self.service.poll():
                    self._jobs.add(job)
                    self._runner.wake()
                failures = 0
            except ServiceError as trouble:
                self._back_off(trouble, failures)
                failures += 1

    def _handle(self, job: Job) -> bool:
        if job.ended is None and not self._context.answer(
            job, lambda text: parts(text, self.service.longest)
        ):
            return False
        for reply in self._jobs.replies(job.number):
            if reply["state"] == "sending":
                self._doubt(job, reply["part"], "The daemon ended while it was being sent.")
            elif reply["state"] == "unsent" and not self._send(job, reply["part"], reply["text"]):
                return False
        return True

    def _send(self, job: Job, part: int, text: str) -> bool:
        """It tries again only when it is sure that nothing was posted. False if the daemon stops first."""
        for failures in count():
            if self._context.threads.stopping.is_set():
                return False
            self._jobs.set_reply(job, part, "sending")
            try:
                self._jobs.set_reply(job, part, "sent", self.service.send(job, text))
            except RetryLater as trouble:
                self._jobs.set_reply(job, part, "unsent")
                self._back_off(trouble, failures)
                continue
            except Rejected as trouble:
                self._jobs.set_reply(job, part, "rejected", str(trouble))
                log(f"{job.conversation}: a reply was rejected. {trouble}")
            except ServiceError as trouble:
                self._doubt(job, part, str(trouble))
            break
        return True

    def _doubt(self, job: Job, part: int, why: str) -> None:
        self._jobs.set_reply(job, part, "uncertain", why)
        log(f"{job.conversation}: a reply is uncertain, and is not sent again. {why}")

    def _back_off(self, trouble: ServiceError, failures: int) -> None:
        seconds = trouble.retry_after or min(FIRST_WAIT * 2 ** min(failures, 10), LONGEST_WAIT)
        log(f"{self.service.name}: {trouble} The next try is in {seconds:g} s.")
        self._context.threads.stopping.wait(seconds)


def channels(settings: Settings, context: DaemonContext) -> list[Channel]:
    """Those of the settings, with their tokens tried and their sources bound."""
    services: list[Service] = []
    if settings.telegram:
        from actor.doors.channels.telegram import Telegram

        services.append(Telegram(settings.telegram, context.jobs))
    if settings.slack:
        from actor.doors.channels.slack import Slack

        services.append(Slack(settings.slack, context.jobs, context.threads.stopping.wait))
    found = [Channel(service, context) for service in services]
    for channel in found:
        channel.check()
    _bind(context.jobs, {(service.name, source) for service in services for source in service.sources})
    return found


def _bind(jobs: Jobs, wanted: set[tuple[str, str]]) -> None:
    """What was said before a binding is never answered, nor what was said while it was lifted."""
    bound = {(row["door"], row["source"]) for row in jobs.sql("SELECT * FROM marks WHERE name = ?", BOUND)}
    for door, source in bound - wanted:
        jobs.forget(door, source)
    for door, source in wanted - bound:
        jobs.set_mark(door, source, BOUND, f"{time.time():.6f}")


def parts(text: str, longest: int) -> list[str]:
    """A text as messages. No service takes a blank one."""
    found = list(islice((piece for piece in _pieces(text, longest) if piece.strip()), MAX_PARTS + 1))
    if len(found) > MAX_PARTS:
        found[MAX_PARTS:] = ["[The rest is too long to send. The operator has all of it.]"]
    return found or ["[The answer is empty.]"]


def _pieces(text: str, longest: int) -> Iterator[str]:
    """Cut after a line or a word where one ends in the second half."""
    start = 0
    while start < len(text):
        piece = text[start : start + longest]
        while (excess := units(piece) - longest) > 0:
            piece = piece[: -((excess + 1) // 2)]
        if start + len(piece) < len(text):
            half = len(piece) // 2
            piece = piece[: piece.rfind("\n", half) + 1 or piece.rfind(" ", half) + 1 or None]
        yield piece
        start += len(piece)
