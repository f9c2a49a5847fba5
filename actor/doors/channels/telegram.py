"""Telegram's Bot API, by long polling. The token is in the URL, which urllib, unlike httpx, never logs."""

import json
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from actor.doors.channels import service
from actor.doors.channels.service import BOUND, TIMEOUT, units
from actor.doors.jobs import Job, Jobs
from actor.doors.workers import log
from actor.settings import TelegramSettings

POLL_SECONDS = 25
MAX_ENTITIES = 100
_KINDS = ("message", "channel_post")


class Telegram:
    name = "telegram"
    longest = 4096

    def __init__(self, settings: TelegramSettings, jobs: Jobs) -> None:
        self._settings, self._jobs = settings, jobs
        self._token = service.token("TELEGRAM_BOT_TOKEN", r"\d+:[\w-]+")
        self._offset: int | None = None
        self._report = lru_cache(1000)(log)
        self.sources: Collection[str] = [str(chat) for chat in settings.chats]

    def check(self) -> None:
        self._call("getMe")

    def poll(self) -> Iterator[Job]:
        """An offset confirms all updates below it. None is kept for long: after an idle week, ids restart."""
        updates = self._call(
            "getUpdates", offset=self._offset, limit=100, timeout=POLL_SECONDS, allowed_updates=_KINDS
        )
        for update in updates:
            yield from filter(None, (self._job(update[kind]) for kind in _KINDS if kind in update))
        self._offset = updates[-1]["update_id"] + 1 if updates else None

    def send(self, job: Job, text: str) -> str:
        sent = self._call(
            "sendMessage",
            chat_id=int(job.source),
            message_thread_id=int(job.thread) if job.thread else None,
            text=text,
            entities=_no_mentions(text),
            link_preview_options={"is_disabled": True},
            reply_parameters={"message_id": int(job.key.split("-")[1]), "allow_sending_without_reply": True},
        )
        return str(sent["message_id"])

    def _job(self, message: dict[str, Any]) -> Job | None:
        chat, sender = str(message["chat"]["id"]), message.get("from", {})
        if (since := self._jobs.mark(self.name, chat, BOUND)) is None:
            self._report(f"telegram: chat {chat} is not bound, so it is ignored.")
            return None
        text, users = message.get("text") or message.get("caption"), self._settings.users
        if not text or not _by_a_person(message) or message["date"] < int(float(since)):
            return None
        if users is not None and sender.get("id") not in users:
            self._report(f"telegram: user {sender.get('id')} is not among `users`, and is ignored.")
            return None
        # Outside a forum, `message_thread_id` names a chain of replies, to which nothing can be sent.
        topic = str(message["message_thread_id"]) if message.get("is_topic_message") else ""
        bot = self._token.partition(":")[0]  # each bot counts a private chat's messages for itself
        return Job(
            door=self.name,
            source=chat,
            thread=topic,
            key=f"{bot}-{message['message_id']}",
            conversation=f"telegram_{chat}_{topic}".rstrip("_"),
            prompt=text,
        )

    def _call(self, method: str, **fields: Any) -> Any:
        body = json.dumps({name: value for name, value in fields.items() if value is not None}).encode()
        url = f"{str(self._settings.url).rstrip('/')}/bot{self._token}/{method}"
        with service.over_the_network("Telegram"):
            try:
                response = urlopen(
                    Request(url, body, {"Content-Type": "application/json"}),
                    timeout=TIMEOUT + fields.get("timeout", 0),
                )
            except HTTPError as error:
                response = error
            with response:
                answer = json.load(response)
        if answer.get("ok"):
            return answer["result"]
        raise _trouble(response.status, answer)


def _by_a_person(message: dict[str, Any]) -> bool:
    """A channel names no author. An agent's answer there is a reply, and is copied to the channel's group."""
    if message["chat"]["type"] == "channel":
        return "reply_to_message" not in message
    if "sender_chat" in message:  # such as an anonymous administrator, for whom `from` is a stand-in
        return not message.get("is_automatic_forward")
    return not message.get("from", {}).get("is_bot")


def _trouble(status: int, answer: dict[str, Any]) -> service.ServiceError:
    said = f"Telegram answered {status}: {answer.get('description')}."
    if status in (401, 404):
        return service.BadToken(f"{said} Check TELEGRAM_BOT_TOKEN.")
    if status == 409:
        return service.RetryLater(
            f"{said} Stop the other program that polls this bot, or delete its webhook."
        )
    if status == 429:
        return service.RetryLater(said, answer.get("parameters", {}).get("retry_after"))
    return service.Rejected(said) if 400 <= status < 500 else service.Unconfirmed(said)


def _no_mentions(text: str) -> list[dict[str, Any]]:
    """Telegram finds @names even in plain text, but not within code."""
    spans = [found.span() for found in re.finditer(r"(?<!\w)@\w+", text, re.ASCII)]
    if len(spans) > MAX_ENTITIES:
        spans = [(spans[0][0], spans[-1][1])]
    return [{"type": "code", "offset": units(text[:a]), "length": units(text[a:b])} for a, b in spans]
