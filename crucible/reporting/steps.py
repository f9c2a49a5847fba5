"""A trajectory as steps that people read. Nothing of it is cut."""

import json
from typing import Any

Step = tuple[str, str]
"""Who, and what they said or did."""

_SHOWN_APART = ("role", "content", "tool_calls", "tool_call_id")


def steps(trajectory: Any) -> list[Step]:
    """A trajectory is any JSON. Chat messages are shown as a conversation, and a mapping key by key."""
    match trajectory:
        case None:
            return []
        case list():
            return list(map(_message, trajectory))
        case dict():
            return [
                step
                for key, value in trajectory.items()
                for step in (steps(value) if key == "messages" else [(key, _text(value))])
            ]
    return [("", _text(trajectory))]


def as_json(trajectory: Any) -> Any:
    """JSON has no NaN or infinity, so those become text."""
    return json.loads(json.dumps(trajectory), parse_constant=str)


def _message(message: Any) -> Step:
    if not (isinstance(message, dict) and isinstance(message.get("role"), str)):
        return "", _text(message)
    lines = [*map(_part, _listed(message.get("content"))), *map(_call, _listed(message.get("tool_calls")))]
    more = {key: value for key, value in message.items() if key not in _SHOWN_APART}
    lines += [
        f"({key}: {_text(value)})" for key, value in more.items() if value or type(value) in (int, float)
    ]
    return message["role"], "\n".join(filter(None, lines))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _part(part: Any) -> str:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
    return _text(part)


def _call(call: Any) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"→ {name}({_text(arguments)})"
    return f"→ {_text(call)}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
