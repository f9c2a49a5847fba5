"""Slack's Web API, by polling.

History leaves out replies, but gives each thread's `latest_reply`. So a channel's turn reads its newest page
whole, and one more page of a sweep through all that is older, and opens only the threads that have moved.
"""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import cycle
from typing import Any
from xml.sax.saxutils import escape, unescape

from actor.doors.channels import service
from actor.doors.channels.service import BOUND, TIMEOUT
from actor.doors.jobs import Job, Jobs
from actor.doors.workers import log
from actor.retry import retry_after
from actor.settings import SlackSettings
from contracts.errors import needs_extra

with needs_extra("slack"):
    from slack_sdk import WebClient
    from slack_sdk.errors import SlackApiError
    from slack_sdk.web import SlackResponse

PAGE = 200
_READ = "read"
_SPOKEN = (None, "thread_broadcast", "file_share", "me_message")
_BAD_TOKEN = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive")
_MAYBE_DONE = ("internal_error", "fatal_error", "request_timeout", "service_unavailable")

type Message = dict[str, Any]
type Method = Callable[..., SlackResponse]


class Slack:
    name = "slack"
    longest = 4000

    def __init__(self, settings: SlackSettings, jobs: Jobs, wait: service.Wait) -> None:
        self._settings, self._jobs, self._wait = settings, jobs, wait
        self._bot = self._thread_reader = self._client("SLACK_BOT_TOKEN", "xoxb")
        if os.environ.get("SLACK_USER_TOKEN"):
            self._thread_reader = self._client("SLACK_USER_TOKEN", "xoxp")
        self.sources: Collection[str] = settings.channels
        self._turns = cycle(self.sources)
        self._swept: dict[str, str | None] = {}
        self._report = lru_cache(1000)(log)

    def check(self) -> None:
        _call(self._bot.auth_test)
        if self._thread_reader is not self._bot:
            _call(self._thread_reader.auth_test)

    def poll(self) -> Iterator[Job]:
        channel = next(self._turns)
        try:
            yield from self._poll(channel)
        except service.Rejected as trouble:
            self._report(f"slack: {channel}: {trouble} Check the id, the scopes, and that the bot is in it.")
        self._wait(self._settings.poll_seconds)

    def send(self, job: Job, text: str) -> str:
        plain = dict.fromkeys(("mrkdwn", "link_names", "unfurl_links", "unfurl_media"), False)
        where = {"channel": job.source, "thread_ts": job.thread}
        return str(_call(self._bot.chat_postMessage, text=escape(text), parse="none", **where, **plain)["ts"])

    def _poll(self, channel: str) -> Iterator[Job]:
        read, more = self._mark(channel, _READ), False
        newest: list[Message] = []
        for page, more in self._pages(self._bot.conversations_history, channel=channel):  # noqa: B007
            newest += page
            if page and _time(page[-1]) <= read:
                break
        fresh = [message for message in newest if _time(message) > read]
        # A reply that was also sent to the channel takes its turn within its thread.
        yield from self._spoken(channel, [m for m in fresh if m.get("thread_ts", m["ts"]) == m["ts"]])
        if fresh:
            self._jobs.set_mark(self.name, channel, _READ, str(max(map(_time, fresh))))
        yield from self._moved_threads(channel, newest)
        if more:
            latest = self._swept.get(channel) or newest[-1]["ts"]
            older, more = next(self._pages(self._bot.conversations_history, channel=channel, latest=latest))
            self._swept[channel] = older[-1]["ts"] if older and more else None
            yield from self._moved_threads(channel, older)

    def _moved_threads(self, channel: str, messages: list[Message]) -> Iterator[Job]:
        for parent in (message for message in reversed(messages) if "latest_reply" in message):
            thread, latest = parent["ts"], Decimal(parent["latest_reply"])
            if latest > (read := self._mark(channel, thread)):
                new = self._replies(channel, thread, read)
                yield from self._spoken(channel, new)
                self._jobs.set_mark(self.name, channel, thread, str(max([latest, *map(_time, new)])))

    def _replies(self, channel: str, thread: str, after: Decimal) -> list[Message]:
        reader = self._bot if channel.startswith("D") else self._thread_reader
        pages = self._pages(reader.conversations_replies, channel=channel, ts=thread, oldest=str(after))
        try:
            return [m for page, _ in pages for m in page if m["ts"] != thread and _time(m) > after]
        except service.Rejected as trouble:
            if "thread_not_found" in str(trouble):
                return []
            raise

    def _spoken(self, channel: str, messages: list[Message]) -> Iterator[Job]:
        for message in sorted(messages, key=_time):
            if message.get("bot_id") or message.get("subtype") not in _SPOKEN or not message.get("text"):
                continue
            if self._settings.users is not None and message.get("user") not in self._settings.users:
                self._report(f"slack: user {message.get('user')} is not among `users`, and is ignored.")
                continue
            thread = message.get("thread_ts") or message["ts"]
            yield Job(
                door=self.name,
                source=channel,
                thread=thread,
                key=message["ts"],
                conversation=f"slack_{channel}_{thread}",
                prompt=unescape(message["text"]),
            )

    def _mark(self, channel: str, name: str) -> Decimal:
        mark = self._jobs.mark(self.name, channel, name) or self._jobs.mark(self.name, channel, BOUND)
        assert mark is not None
        return Decimal(mark)

    def _pages(self, method: Method, **fields: Any) -> Iterator[tuple[list[Message], bool]]:
        """Each page, and whether there are more. After a rate limit it goes on where it was."""
        cursor = None
        while True:
            try:
                page = _call(method, limit=PAGE, cursor=cursor, **fields)
            except service.RetryLater as trouble:
                if trouble.retry_after is None or self._wait(trouble.retry_after):
                    raise
                continue
            cursor = (page.get("response_metadata") or {}).get("next_cursor")
            yield page["messages"], bool(cursor)
            if not cursor:
                return

    def _client(self, variable: str, kind: str) -> WebClient:
        """By default the SDK sends a request again when a connection drops, which could post twice."""
        return WebClient(
            service.token(variable, rf"(xoxe\.)?{kind}-[\w-]+"),
            base_url=f"{str(self._settings.url).rstrip('/')}/",
            timeout=TIMEOUT,
            retry_handlers=[],
            logger=logging.Logger("slack", logging.CRITICAL),
        )


def _call(method: Method, **fields: Any) -> SlackResponse:
    try:
        with service.over_the_network("Slack"):
            return method(**fields)
    except SlackApiError as failure:
        if not isinstance(response := failure.response, SlackResponse):
            raise service.Unconfirmed("Slack gave no readable answer.") from None
    code = response.get("error") or ""
    said = f"Slack answered {code[:100] if response.status_code == 200 else response.status_code}."
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        raise service.RetryLater(said, retry_after(response.headers))
    if code in _BAD_TOKEN:
        raise service.BadToken(f"{said} Check SLACK_BOT_TOKEN, and SLACK_USER_TOKEN if it is set.")
    if response.status_code >= 500 or code in _MAYBE_DONE:
        raise service.Unconfirmed(said)
    raise service.Rejected(said)


def _time(message: Message) -> Decimal:
    return Decimal(message["ts"])
