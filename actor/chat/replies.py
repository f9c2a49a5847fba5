"""From the bytes of one call to a reply. Pure: stored bytes parse the same offline."""

import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from actor.chat import responses
from actor.chat.faults import OUTPUT_LIMIT, asked_wait, classify
from actor.chat.messages import History, Message, ToolCall
from actor.chat.metering import NOTHING_BILLED, ReportedUsage
from actor.chat.pricing import Prices
from actor.redaction import MARK, redact
from actor.retry import CallError
from contracts.endings import Ending
from contracts.usage import Usage

ERROR_BYTES = 20_000
"""How much of an error is read."""

_FIXES = {
    Ending.AUTHENTICATION: "Check the key, and that `api_key_env` names its variable. ",
    Ending.QUOTA: "Add credit, raise the account's limit, or wait until it is renewed. ",
    Ending.CONFIGURATION: "Check the model's name, base URL and parameters. ",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """The two bodies of one call. They hold no key."""

    request: bytes = b""
    response: bytes
    status: int = 200
    seconds: float = 0.0
    retry_after: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    message: Message
    finish_reason: str | None
    model: str | None
    """The name that the provider reported."""
    input_tokens: int | None
    output_tokens: int | None
    usage: Usage
    """What the call used, together with the calls in `retried`."""
    exchange: Exchange
    retried: tuple[Ending, ...] = ()
    """How the earlier tries of this call ended."""

    @property
    def text(self) -> str:
        return self.message.content or ""

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return self.message.tool_calls

    @property
    def seconds(self) -> float:
        return self.exchange.seconds

    @property
    def finished(self) -> bool:
        """False if a token limit or a filter cut the reply short."""
        return self.finish_reason not in ("length", "content_filter")


def encode(body: dict[str, Any]) -> bytes:
    if isinstance(history := body.get("messages"), History):
        rest = encode({name: value for name, value in body.items() if name != "messages"})
        return b"".join([rest[:-1], b',"messages":[', history.encoded, b"]}"])
    return json.dumps(body, separators=(",", ":")).encode()


def scrub(response: bytes, status: int, key: str | None) -> bytes:
    """Errors quote keys. A reply stays as the model wrote it, unless it holds the key that was sent."""
    if status != 200:
        return redact(response.decode(errors="replace"), also=[key or ""]).encode()
    return response.replace(key.encode(), MARK.encode()) if key and len(key) >= 16 else response


def parse(exchange: Exchange, prices: Prices | None = None, *, accept_empty: bool = False) -> Reply:
    """The reply in an exchange. Anything else raises `CallError`.

    `accept_empty` is for a turn that a model may end in silence, as some do after a tool's result.
    """
    body = _object(exchange.response)
    meter = ReportedUsage.of(body)
    usage = meter.usage(prices)
    choice = _choice(body)
    error = body.get("error") or choice.get("error") or (body.get("object") == "error" and body)
    if exchange.status != 200 or error or choice.get("finish_reason") in ("error", "abort"):
        raise _failure(exchange, error, usage)
    try:
        message = Message.from_wire({**(choice.get("message") or {}), "role": "assistant"})
    except (AttributeError, KeyError, TypeError, ValueError):
        message = None
    if message is None or (not body and exchange.response.strip() not in (b"", b"{}")):
        raise CallError(Ending.BAD_ANSWER, f"Not a chat completion: {_text(exchange.response)}", usage)
    finish_reason = _string(choice.get("finish_reason"))
    silent = not message.tool_calls and not (message.content or "").strip()
    if silent and classify(200, str(choice.get("provider_specific_fields"))) is Ending.BAD_CALL:
        raise CallError(Ending.BAD_CALL, "The provider could not parse the model's tool call.", usage)
    if silent and not (accept_empty and finish_reason == "stop"):
        fix = " Raise `max_tokens`." if finish_reason == "length" else ""
        raise CallError(Ending.EMPTY_REPLY, f"No text or tool call (finish: {finish_reason}).{fix}", usage)
    return Reply(
        message=message,
        finish_reason=finish_reason,
        model=_string(body.get("model")),
        input_tokens=meter.input_tokens,
        output_tokens=meter.output_tokens,
        usage=usage,
        exchange=exchange,
    )


def _choice(body: dict[str, Any]) -> dict[str, Any]:
    choices = body.get("choices")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        return choices[0]
    try:
        return responses.choice(body)
    except (AttributeError, KeyError, TypeError):
        return {}


def _failure(exchange: Exchange, error: Any, usage: Usage) -> CallError:
    status = exchange.status
    text = _text(to_json(error) if error and status == 200 else exchange.response)
    if status == 200 and isinstance(error, dict) and error.get("code") in range(400, 600):
        status = int(error["code"])
    ending = classify(status, text if error or status != 200 else "")
    cut_short = re.search(OUTPUT_LIMIT, text)
    generated = cut_short or ending is Ending.TIMEOUT
    if exchange.status != 200 and not generated and usage == Usage(calls=1):
        usage = NOTHING_BILLED
    fix = "Raise `max_tokens`. " if cut_short else _FIXES.get(ending, "")
    wait = asked_wait(text) if exchange.retry_after is None else exchange.retry_after
    return CallError(ending, f"{fix}HTTP {status}: {text}", usage, wait)


def _object(response: bytes) -> dict[str, Any]:
    try:
        body = from_json(response)
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _text(response: bytes) -> str:
    return response[:ERROR_BYTES].decode(errors="replace")


def _string(value: object) -> str | None:
    return value if isinstance(value, str) else None
