"""Messages, tools and tool calls, and their form on OpenAI's wire."""

import json
from base64 import b64encode
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, JsonValue
from pydantic_core import from_json, to_json

from contracts.base import Frozen

Wire = Mapping[str, Any]

ITEMS = "response_items"
"""In a message's state: the outline of the items that the Responses API gave, with their reasoning."""
PREFIX = "thinking_prefix"
"""In a message's state: a hash of the request that Claude's thinking is bound to."""
_MESSAGE_STATE = ("reasoning_content", "reasoning_details", "thinking_blocks", ITEMS, PREFIX)
_CALL_STATE = ("extra_content", "provider_specific_fields")


class Tool(Frozen):
    name: str
    description: str = ""
    parameters: dict[str, JsonValue] = Field(default={"type": "object", "properties": {}})
    """A JSON Schema of the arguments."""

    def wire(self) -> dict[str, Any]:
        return {"type": "function", "function": dict(self)}


class ToolCall(Frozen):
    id: str
    name: str
    arguments: str
    """As the model wrote them, valid or not."""
    state: dict[str, JsonValue] = Field(default_factory=dict)
    """What the provider wants back with this call, such as a thought signature."""

    def parsed(self) -> dict[str, Any] | None:
        """The arguments, or None if they are not a JSON object. No text at all is no arguments."""
        try:
            value = from_json(self.arguments.strip() or "{}", allow_inf_nan=False)
        except ValueError:
            return None
        return value if isinstance(value, dict) else None

    def wire(self) -> dict[str, Any]:
        """Servers parse the calls in a history, and refuse every request that holds a malformed one."""
        function = {"name": self.name, "arguments": self.arguments if self.parsed() else "{}"}
        return {"id": self.id, "type": "function", "function": function, **self.state}

    @classmethod
    def from_wire(cls, call: Wire, default_id: str) -> Self:
        arguments = call["function"].get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else to_json(arguments).decode()
        return cls(
            id=call.get("id") or default_id,
            name=call["function"].get("name") or "",
            arguments=arguments,
            state={key: call[key] for key in _CALL_STATE if call.get(key)},
        )


class Image(Frozen):
    media_type: str = "image/png"
    base64: str

    @classmethod
    def of(cls, data: bytes, media_type: str = "image/png") -> Self:
        return cls(media_type=media_type, base64=b64encode(data).decode())

    def wire(self) -> dict[str, Any]:
        return {"type": "image_url", "image_url": {"url": f"data:{self.media_type};base64,{self.base64}"}}


class Message(Frozen):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    images: tuple[Image, ...] = ()
    """Providers take them only in a user's message."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    state: dict[str, JsonValue] = Field(default_factory=dict)
    """What the provider wants back with this message, such as signed reasoning."""

    def wire(self) -> dict[str, Any]:
        message: dict[str, Any] = {"role": self.role, "content": self.content, **self.state}
        if self.images:
            words = [{"type": "text", "text": self.content}] if self.content else []
            message["content"] = [*words, *(image.wire() for image in self.images)]
        if self.tool_calls:
            message["tool_calls"] = [call.wire() for call in self.tool_calls]
        if self.tool_call_id is not None:
            message["tool_call_id"] = self.tool_call_id
        return message

    @classmethod
    def from_wire(cls, message: Wire) -> Self:
        content = message.get("content") or message.get("refusal") or message.get("content")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        calls = enumerate(message.get("tool_calls") or ())
        return cls(
            role=message["role"],
            content=content,
            tool_calls=tuple(ToolCall.from_wire(call, f"call_{index}") for index, call in calls),
            tool_call_id=message.get("tool_call_id"),
            state={key: message[key] for key in _MESSAGE_STATE if message.get(key)},
        )


class History(list[Wire]):
    """Messages that are encoded once, however often they are sent. Change it only through `add`."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.encoded = bytearray()
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        self.encoded += b"," * bool(self) + json.dumps(wire := message.wire(), separators=(",", ":")).encode()
        self.append(wire)


def without(names: Collection[str], messages: Sequence[Wire]) -> Sequence[Wire]:
    """Less the state that another API left, as in a conversation that has changed its model."""
    if not any(name in message for message in messages for name in names):
        return messages
    return [{key: value for key, value in message.items() if key not in names} for message in messages]
