"""A scripted server that refuses what OpenAI and Anthropic say they refuse, and caches as they say they do.

Each request is also checked against the types of the provider's own SDK. It is no model.
"""

import json
import types
import typing
from collections import abc
from dataclasses import replace
from functools import cache

import typing_extensions

from actor.chat.catalogue import SHUTDOWNS
from contracts.base import digest
from tests.support.model_server import ModelServer, Response, error

KEY = "loopback-key-0123456789"


class Refused(Exception):
    def __init__(self, message, status=400, code="invalid_request_error"):
        self.response = error(status, message, code)


@cache
def _fields(kind):
    return typing_extensions.get_type_hints(kind, include_extras=True)


def misfit(value, kind, place="body"):
    """Where a JSON value departs from a type of an SDK, unknown keys included. None if it fits."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return misfit(value, arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        found = []
        for option in arguments:
            if not (problem := misfit(value, option, place)):
                return None
            found.append(problem)
        return max(found, key=len)
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        fields = _fields(kind)
        needed = {name for name, field in fields.items() if typing.get_origin(field) is typing.Required}
        if odd := (value.keys() - fields.keys()) | (needed - value.keys()):
            return f"{place}: {min(odd)}"
        return next(filter(None, (misfit(v, fields[k], f"{place}.{k}") for k, v in value.items())), None)
    if origin in (list, abc.Iterable, abc.Sequence) and isinstance(value, list):
        return next(filter(None, (misfit(item, arguments[0], f"{place}[]") for item in value)), None)
    if origin is typing.Literal:
        return None if value in arguments else place
    plain = (int, float) if kind is float else origin or kind
    known = plain in (str, int, (int, float), bool, dict, object, types.NoneType)
    return None if known and isinstance(value, plain) else place


class Providers(ModelServer):
    """`refused` lists what it answered with an error. `window` is the most messages that Claude takes."""

    def __init__(self, answer, window=10**6):
        super().__init__(answer)
        self.window, self.refused, self.sent, self.cached = window, [], [], {}
        self.environment = {"OPENAI_BASE_URL": self.url, "ANTHROPIC_API_BASE": self.url.removesuffix("/v1")}
        self.environment |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}

    def respond(self, request):
        self.sent.append(request)
        route = request.path.partition("?")[0].rpartition("/")[2]
        try:
            if KEY not in request.headers.get("authorization", "") + request.headers.get("x-api-key", ""):
                raise Refused("Incorrect API key provided", 401, "invalid_api_key")
            model = request.body["model"]
            if {f"openai/{model}", f"anthropic/{model}"} & SHUTDOWNS.keys():
                raise Refused(f"The model {model} does not exist.", 404, "model_not_found")
            return getattr(self, route)(request)
        except Refused as refusal:
            self.refused.append(refusal.response.body["error"]["message"])
            return refusal.response

    def completions(self, request):
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

        _require(body := request.body, CompletionCreateParamsNonStreaming)
        if "tools" in body and body.get("reasoning_effort") != "none":
            raise Refused("Function tools with reasoning_effort are not supported. Use /v1/responses.")
        if "max_tokens" in body:
            raise Refused("Unsupported parameter: 'max_tokens'.")
        return super().respond(request)

    def responses(self, request):
        from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

        _require(body := request.body, ResponseCreateParamsNonStreaming)
        if "temperature" in body and body.get("reasoning", {}).get("effort") != "none":
            raise Refused("Unsupported parameter: 'temperature' is not supported with this model.")
        items, thought = body["input"], set()
        for item, after in zip(items, [*items[1:], {}], strict=True):
            turn = item.get("id", "").partition("_")[2]
            if item.get("type") == "reasoning":
                if item.get("encrypted_content") != f"secret {turn}" or not after.get("id", "").endswith(
                    turn
                ):
                    raise Refused(f"Item {item['id']} came without its content or its following item.")
                thought.add(turn)
            elif turn and turn not in thought:
                raise Refused(f"Item {item['id']} was provided without its required reasoning item.")
        asked, answered = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if sorted(asked) != sorted(answered):
            raise Refused("No tool output found for a function call.")
        return super().respond(request)

    def messages(self, request):
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

        _require(body := request.body, MessageCreateParamsNonStreaming)
        turns = body["messages"]
        if len(turns) > self.window:
            raise Refused("prompt is too long: 1000001 tokens > 1000000 maximum")
        if turns[-1]["role"] != "user":
            raise Refused("The conversation must end with a user message.")
        for place, turn in enumerate(turns):
            for block in _blocks(turn["content"]):
                if block["type"] == "thinking" and block["signature"] != _prefix(body, place):
                    raise Refused("Invalid `signature`. The block is bound to a different conversation.")
        tools = [{"function": tool} for tool in body.get("tools", ())]
        seen = body | {"messages": list(_chat_messages(body))} | ({"tools": tools} if tools else {})
        response = self.scripted(replace(request, body=seen))
        if response.status != 200:
            return response
        said = response.body["choices"][0]["message"]
        content = [{"type": "thinking", "thinking": "Hm.", "signature": _prefix(body, len(turns))}]
        content += [{"type": "text", "text": said["content"]}] if said.get("content") else []
        for call in said.get("tool_calls", ()):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            content.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
        reply = {"id": "msg_0", "type": "message", "role": "assistant", "model": body["model"]}
        reply |= {"content": content, "stop_reason": "tool_use" if said.get("tool_calls") else "end_turn"}
        return Response(reply | {"usage": self._claudes_usage(body)})

    def _claudes_usage(self, body):
        """A token is four characters. What was marked before is read, and what is marked now is written."""
        turns = body["messages"]
        ends = [0] * ("cache_control" in json.dumps(body.get("system")))
        ends += [len(turns)] * ("cache_control" in body)
        read = max(self.cached.get(_prefix(body, end), 0) for end in range(len(turns) + 1)) if ends else 0
        self.cached |= {_prefix(body, end): _tokens(body, end) for end in ends}
        written = max(_tokens(body, ends[-1]) - read, 0) if ends else 0
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return usage | {"input_tokens": _tokens(body, len(turns)) - read - written, "output_tokens": 50}


def _require(body, kind):
    if place := misfit(body, kind):
        raise Refused(f"Unknown, missing or invalid parameter at {place}.")


def _before(body, end):
    return [body.get("tools"), body.get("system"), body["messages"][:end]]


def _prefix(body, end):
    return digest(_before(body, end))


def _tokens(body, end):
    return len(json.dumps(_before(body, end))) // 4


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _words(content):
    return "".join(block.get("text", "") for block in _blocks(content))


def _chat_messages(body):
    if "system" in body:
        yield {"role": "system", "content": _words(body["system"])}
    for turn in body["messages"]:
        calls = []
        for block in _blocks(turn["content"]):
            if block["type"] == "tool_result":
                yield {
                    "role": "tool",
                    "tool_call_id": block["tool_use_id"],
                    "content": _words(block["content"]),
                }
            elif block["type"] == "tool_use":
                function = {"name": block["name"], "arguments": json.dumps(block["input"])}
                calls.append({"id": block["id"], "function": function})
        if (words := _words(turn["content"])) or calls:
            yield {"role": turn["role"], "content": words or None} | ({"tool_calls": calls} if calls else {})
