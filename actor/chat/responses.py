"""OpenAI's Responses API, from and to the Chat Completions form that the rest of the client speaks.

The provider is asked to store nothing, so each turn carries the encrypted reasoning of those before it.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from actor.chat.messages import ITEMS, Wire
from contracts.base import sha256

_NEEDED = r"gpt-(5\.[4-9]|[6-9])(?!.*-(search|audio))|(gpt-5|o\d).*-(pro|codex|deep-research)"
_BREAKPOINTS = r"gpt-(5\.[6-9]|[6-9])"
_BETWEEN_MESSAGES = "\n\n"


def is_needed(name: str) -> bool:
    """Whether Chat Completions refuses this model, or refuses it tools while it reasons."""
    return re.match(_NEEDED, name) is not None


def request(chat: dict[str, Any]) -> dict[str, Any]:
    """The same request for `/responses`, which takes no seed."""
    body = {name: value for name, value in chat.items() if name not in ("messages", "seed")}
    body["input"] = [item for message in chat["messages"] for item in _items(message)]
    if "tools" in body:
        # Left out, `strict` is on, and makes every optional argument a required one.
        body["tools"] = [{"strict": False, **_flat(tool)} for tool in body["tools"]]
    if isinstance(body.get("tool_choice"), dict):
        body["tool_choice"] = _flat(body["tool_choice"])
    for limit in ("max_tokens", "max_completion_tokens"):
        if limit in body:
            body["max_output_tokens"] = body.pop(limit)
    if "response_format" in body:
        body["response_format"] = _flat(body["response_format"])
    for old, table, new in (
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ):
        if old in body:
            body[table] = {new: body.pop(old), **body.get(table, {})}
    return {"store": False, "include": ["reasoning.encrypted_content"]} | _cached(body)


def _flat(typed: Wire) -> dict[str, Any]:
    """Chat Completions nests a thing's fields under the name of its type."""
    kind = typed.get("type", "")
    return {"type": kind, **typed[kind]} if kind in typed else dict(typed)


def _cached(body: dict[str, Any]) -> dict[str, Any]:
    """OpenAI caches a conversation by itself, but shares its instructions with others only if asked."""
    first = body["input"][0] if body["input"] else {}
    if first.get("role") not in ("system", "developer") or not isinstance(first["content"], str):
        return body
    key = sha256(json.dumps([first, body.get("tools")]).encode())[:32]
    if re.match(_BREAKPOINTS, body["model"]) and first["content"]:
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        first["content"] = [{"type": "input_text", "text": first["content"], **mark}]
    return {"prompt_cache_key": key} | body


def _items(message: Wire) -> Iterator[dict[str, Any]]:
    role, content = message["role"], message.get("content") or ""
    if role == "assistant":
        yield from _turn(message)
        return
    if isinstance(content, list):
        content = [_part(part) for part in content]
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
    else:
        yield {"role": role, "content": content}


def _part(part: Wire) -> Wire:
    if part["type"] == "image_url":
        image = part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    return {**part, "type": "input_text"} if part["type"] == "text" else part


def _turn(message: Wire) -> Iterator[dict[str, Any]]:
    """The model's own items in their order, with the message's words and calls put back into them."""
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    calls = {
        call["id"]: {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls") or ()
    }
    items = message.get(ITEMS) or ()
    last = max((place for place, item in enumerate(items) if item["type"] == "message"), default=None)
    for place, item in enumerate(items):
        if item["type"] == "message":
            size = len(text) if place == last else item["size"]
            said, text = text[:size], text[size + len(_BETWEEN_MESSAGES) :]
            labels = {name: value for name, value in item.items() if name != "size"}
            content: list[Wire] = [{"type": "output_text", "text": said, "annotations": []}]
            yield {**labels, "role": "assistant", "status": "completed", "content": content}
        elif item["type"] == "reasoning":
            yield item
        elif item["call_id"] in calls:
            yield item | calls.pop(item["call_id"])
    if text:
        yield {"role": "assistant", "content": text}
    yield from calls.values()


def choice(response: dict[str, Any]) -> dict[str, Any]:
    """A response as a chat completion's choice. Its state repeats no text, as state is never redacted."""
    texts, calls, items = list[str](), list[Wire](), list[Wire]()
    for item in response["output"]:
        labels = {name: item[name] for name in ("type", "id", "phase", "call_id") if item.get(name)}
        if item["type"] == "message":
            texts.append("".join(part.get("text") or part.get("refusal") or "" for part in item["content"]))
            items.append(labels | {"size": len(texts[-1])})
        elif item["type"] == "function_call":
            calls.append({"id": item["call_id"], "function": item})
            items.append(labels)
        elif item["type"] == "reasoning" and item.get("encrypted_content"):
            items.append(labels | {"summary": [], "encrypted_content": item["encrypted_content"]})
    while items and items[-1]["type"] == "reasoning":  # It is refused without the item that it led to.
        items.pop()
    message = {"content": _BETWEEN_MESSAGES.join(texts) or None, "tool_calls": calls, ITEMS: items}
    return {"message": message, "finish_reason": _finish_reason(response, bool(calls))}


def _finish_reason(response: dict[str, Any], called: bool) -> str:
    if response.get("status") == "incomplete":
        filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
        return "content_filter" if filtered else "length"
    if response.get("status") not in (None, "completed"):
        return "error"
    return "tool_calls" if called else "stop"
