"""What a message service must do, and the ways in which a call to one fails."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Protocol
from urllib.error import URLError

from actor.doors.jobs import Job
from actor.redaction import redact
from contracts.errors import UserError

BOUND = "bound"
"""The mark that says since when a source is bound, in seconds of Unix time."""
TIMEOUT = 30

type Wait = Callable[[float], bool]
"""Sleeps for some seconds, and says whether the daemon is stopping."""


class ServiceError(Exception):
    def __init__(self, text: str, retry_after: float | None = None) -> None:
        super().__init__(redact(text))
        self.retry_after = retry_after


class RetryLater(ServiceError):
    """Nothing happened, and the same call may work later."""


class BadToken(RetryLater):
    pass


class Rejected(ServiceError):
    """Nothing happened, and the same call would be rejected again."""


class Unconfirmed(ServiceError):
    """It may or may not have happened."""


class Service(Protocol):
    name: str
    sources: Collection[str]
    """The chats or channels that are bound."""
    longest: int
    """Of one message, in UTF-16 code units."""

    def check(self) -> None:
        """Try the token."""

    def poll(self) -> Iterator[Job]:
        """New messages. Each must be stored before the next is asked for, as the service then moves on."""

    def send(self, job: Job, text: str) -> str:
        """Reply in plain text, in one try. It gives the id of the new message."""


def token(variable: str, shape: str) -> str:
    if not re.fullmatch(shape, value := os.environ.get(variable, "").strip(), re.ASCII):
        raise UserError(f"{variable} is not set to a token of that kind. Export it, then start again.")
    return value


@contextmanager
def over_the_network(service: str) -> Iterator[None]:
    """urllib wraps a failure in `URLError` only if it comes before the whole request has left."""
    try:
        yield
    except URLError as error:
        raise RetryLater(f"{service} cannot be reached ({error.reason}).") from None
    except (OSError, HTTPException, ValueError) as error:
        raise Unconfirmed(f"{service} gave no readable answer ({type(error).__name__}).") from None


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
