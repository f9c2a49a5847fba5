"""A failed call to a provider, and the one policy for when to try anything again."""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from actor.redaction import redact
from contracts.endings import Blame, Ending
from contracts.errors import InfrastructureError
from contracts.usage import Usage

DETAIL_CHARS = 1000
RATE_LIMIT_FACTOR = 16
"""Limits are counted by the minute. With this, the default four waits outlast one."""


class CallError(InfrastructureError):
    """A call gave no usable reply. `ending` says whose fault that is."""

    def __init__(
        self, ending: Ending, detail: str, usage: Usage | None = None, retry_after: float | None = None
    ) -> None:
        self.ending = ending
        self.detail = " ".join(redact(detail).split())[:DETAIL_CHARS]
        self.usage = usage or Usage(calls=1)
        """What the call used, together with the calls in `retried`."""
        self.retry_after = retry_after
        """Seconds that the provider asked us to wait."""
        self.retried: tuple[Ending, ...] = ()
        """How the earlier tries of this call ended."""
        super().__init__(ending, self.detail)

    def __str__(self) -> str:
        tries = f" after {len(self.retried) + 1} tries" if self.retried else ""
        return f"The model call failed{tries} ({self.ending}): {self.detail}"


@dataclass(frozen=True)
class Retry:
    retries: int = 4
    first_wait: float = 0.5
    """Seconds. It doubles with each try."""
    longest_wait: float = 120.0
    """A provider that asks for a longer wait is not called again."""
    sleep: Callable[[float], object] = time.sleep
    until: float = float("inf")
    """By `time.monotonic`. No try starts later."""

    def run[T](self, call: Callable[[], T]) -> tuple[T, list[CallError]]:
        """The first result of `call`, and the failures before it. The last failure is raised, billing all."""
        failures: list[CallError] = []
        while True:
            try:
                return call(), failures
            except CallError as error:
                wait = self.wait(error, len(failures))
                if wait is None or time.monotonic() + wait > self.until:
                    error.usage = sum((failure.usage for failure in failures), error.usage)
                    error.retried = tuple(failure.ending for failure in failures)
                    raise
                failures.append(error)
                self.sleep(wait)

    def wait(self, error: CallError, retried: int) -> float | None:
        """Seconds until the next try, or None if there is to be none."""
        passing = error.ending.blame in (Blame.INFRASTRUCTURE, Blame.UNPROVEN)
        if not passing or retried >= self.retries or (error.retry_after or 0) > self.longest_wait:
            return None
        return self.pause(error.ending, retried, error.retry_after)

    def pause(self, ending: Ending, retried: int, asked: float | None = None) -> float:
        """Seconds to wait after a failure that `retried` others came before, or those `asked` for."""
        # Episodes seed the global generator: using it would shift them, and give every fork the same jitter.
        jitter = random.SystemRandom().uniform
        if asked is not None:
            return asked * jitter(1, 1.25)
        first = self.first_wait * (RATE_LIMIT_FACTOR if ending is Ending.RATE_LIMIT else 1)
        return min(first * 2.0 ** min(retried, 64), self.longest_wait) * jitter(0.5, 1)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that `retry-after-ms` or `Retry-After` (seconds or a date) asks for."""
    lowered = {name.lower(): value for name, value in headers.items()}
    readers: tuple[Callable[[], float], ...] = (
        lambda: float(lowered["retry-after-ms"]) / 1000,
        lambda: float(lowered["retry-after"]),
        lambda: _seconds_until(parsedate_to_datetime(lowered["retry-after"])),
    )
    for read in readers:
        try:
            if 0 <= (seconds := read()) < float("inf"):
                return seconds
        except (KeyError, ValueError, OverflowError):
            continue
    return None


def _seconds_until(date: datetime) -> float:
    return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
