"""What Claude needs of a request, on whichever platform it is served."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from actor.chat.messages import PREFIX, Wire

_CACHE = {"type": "ephemeral"}
THINKING = ("thinking_blocks", "reasoning_content", "reasoning_details")
STALE_THINKING = b"bound to a different conversation"


def is_claude(name: str) -> bool:
    return "claude" in name.lower()


def with_caching(body: dict[str, Any], provider: str) -> dict[str, Any]:
    """Claude caches only what is marked. Instructions are marked, and so is a conversation that will go on.

    A write costs a quarter more than plain input, so a lone question is not. The caller's own marks stand.
    """
    messages = list(body["messages"])
    if not messages or "cache_control" in body or any(map(_is_marked, messages)):
        return body
    if messages[0]["role"] == "system":
        messages[0] = _marked(messages[0])
    if "tools" in body or any(message["role"] == "assistant" for message in messages):
        if provider in ("anthropic", "openrouter"):
            return body | {"messages": messages, "cache_control": _CACHE}
        messages[-1] = _marked(messages[-1])
    return body | {"messages": messages}


def _is_marked(message: Wire) -> bool:
    parts = message["content"] if isinstance(message.get("content"), list) else ()
    return any("cache_control" in part for part in (message, *parts))


def _marked(message: Wire) -> Wire:
    if not (content := message.get("content")):
        return message
    *parts, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {**message, "content": [*parts, {**last, "cache_control": _CACHE}]}


def with_valid_thinking(messages: Sequence[Wire], tools: object) -> tuple[list[Wire], str]:
    """The messages to send, and their hash, which the reply to them keeps as its `PREFIX`.

    Claude refuses a thinking block if anything before it has changed since, as it has when a window shrinks.
    Such a turn goes without its thinking.
    """
    before, sent = hashlib.sha256(json.dumps(tools, sort_keys=True).encode()), list[Wire]()
    for message in messages:
        dropped = (PREFIX,) if message.get(PREFIX) == before.hexdigest() else (PREFIX, *THINKING)
        sent.append({name: value for name, value in message.items() if name not in dropped})
        before.update(json.dumps(sent[-1], sort_keys=True).encode())
    return sent, before.hexdigest()
