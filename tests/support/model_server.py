"""A loopback OpenAI-compatible server whose answers come from a function of the request. It is no model.

with ModelServer(lambda request: text("Hello")) as server:
    complete(server.model(), [{"role": "user", "content": "Hi"}])
"""

import json
import socket
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import parse_qsl

from actor.chat import ChatModel


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict

    @property
    def messages(self):
        return self.body["messages"]


@dataclass(frozen=True)
class Response:
    body: dict | bytes | list | None
    """JSON, raw bytes, a list of byte pieces with `delay` before each, or None to hang up."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0

    def after(self, seconds):
        return replace(self, delay=seconds)


HANG_UP = Response(None)
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


def completion(message, finish_reason, usage=USAGE, **fields):
    """The server fills in the requested `model` unless `fields` names one. `usage=None` reports none."""
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    body = {"id": "chatcmpl-0", "object": "chat.completion", "created": 1, "choices": [choice], **fields}
    return Response(body | ({"usage": usage} if usage else {}))


def text(content, finish_reason="stop", **fields):
    return completion({"content": content}, finish_reason, **fields)


def tool_calls(*calls, content=None, **fields):
    """Each call is (name, arguments). Arguments given as a string are sent as they are."""
    wire = [
        {
            "id": f"call_{uuid.uuid4().hex[:12]}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for name, given in calls
    ]
    return completion({"content": content, "tool_calls": wire}, "tool_calls", **fields)


def tool_call(name, arguments, **fields):
    return tool_calls((name, arguments), **fields)


def error(status, message="It failed.", code=None, headers=None):
    return Response({"error": {"message": message, "type": code, "code": code}}, status, headers or {})


def in_turn(*responses):
    """Answers with each response once, and then with the last for ever."""
    remaining = iter(responses)
    return lambda request: next(remaining, responses[-1])


def chat_messages(items):
    messages = []
    for item in items:
        content = item.get("content", item.get("output"))
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        if item.get("type") == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            function = {"name": item["name"], "arguments": item["arguments"]}
            messages[-1].setdefault("tool_calls", []).append({"id": item["call_id"], "function": function})
        elif item.get("type") == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": content})
        elif "role" in item:
            messages.append({"role": item["role"], "content": content})
    return messages


def as_response(chat):
    """Each reply opens with reasoning, and the item that it leads to has the same id after its prefix."""
    (choice,), turn = chat["choices"], uuid.uuid4().hex[:12]
    output = [{"type": "reasoning", "id": f"rs_{turn}", "summary": [], "encrypted_content": f"secret {turn}"}]
    if said := choice["message"].get("content"):
        content = [{"type": "output_text", "text": said, "annotations": []}]
        output += [{"type": "message", "id": f"msg_{turn}", "role": "assistant", "status": "completed"}]
        output[-1] |= {"content": content, "phase": "final_answer"}
    for call in choice["message"].get("tool_calls") or ():
        output += [{"type": "function_call", "id": f"fc_{turn}", "call_id": call["id"], **call["function"]}]
    body = {
        "id": f"resp_{turn}",
        "object": "response",
        "created_at": 1,
        "model": chat["model"],
        "error": None,
    }
    body |= {"output": output, "status": "completed", "tools": [], "tool_choice": "auto"}
    if choice["finish_reason"] == "length":
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if used := chat.get("usage"):
        given, made = used["prompt_tokens"], used["completion_tokens"]
        body["usage"] = {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}
        body["usage"]["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
        body["usage"]["output_tokens_details"] = {"reasoning_tokens": 0}
    return body | {"parallel_tool_calls": True}


class ModelServer(ThreadingTCPServer):
    """`answer(request)` returns a `Response` or a string. What it raises is a 500, and is raised on exit."""

    request_queue_size = 256

    def __init__(self, answer, record=True, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.record = answer, record
        self.requests, self.errors, self.connections = [], [], []
        self.closing = threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}/v1"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def model(self, name="openai/scripted", **settings):
        return ChatModel(name=name, base_url=self.url, **settings)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()
        if self.errors:
            raise self.errors[0]

    def process_request(self, request, address):
        self.connections.append(request)
        super().process_request(request, address)

    def respond(self, request):
        """A script answers the Responses API too. It sees `messages` beside the request's `input`."""
        if not request.path.endswith("/responses"):
            return self.scripted(request)
        messages = chat_messages(request.body["input"])
        tools = (
            {"tools": [{"function": tool} for tool in request.body["tools"]]}
            if "tools" in request.body
            else {}
        )
        response = self.scripted(replace(request, body=request.body | {"messages": messages} | tools))
        if isinstance(response.body, dict) and "choices" in response.body:
            return replace(response, body=as_response(response.body))
        return response

    def scripted(self, request):
        if self.record:
            self.requests.append(request)
        try:
            response = self.answer(request)
        except Exception as failure:
            self.errors.append(failure)
            return error(500, repr(failure))
        response = text(response) if isinstance(response, str) else response
        if isinstance(response.body, dict) and "choices" in response.body:
            return replace(response, body={"model": request.body.get("model"), **response.body})
        return response


class _Handler(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            while request := self.read():
                response = self.server.respond(request)
                if response.body is None:
                    return
                self.write(response)

    def read(self):
        start, headers = self.rfile.readline().split(), {}
        while line := self.rfile.readline().strip():
            name, _, value = line.decode("latin-1").partition(":")
            headers[name.lower()] = value.strip()
        body = self.rfile.read(size := int(headers.get("content-length", 0)))
        if start and len(body) == size:
            is_form = "urlencoded" in headers.get("content-type", "")
            fields = dict(parse_qsl(body.decode())) if is_form else json.loads(body or b"{}")
            return Request(start[1].decode(), headers, fields)
        return None

    def write(self, response):
        body = json.dumps(response.body).encode() if isinstance(response.body, dict) else response.body
        first, *rest = body if isinstance(body, list) else [body]
        size = len(first) + sum(map(len, rest))
        headers = {"Content-Type": "application/json", "Content-Length": size, **response.headers}
        phrase = HTTPStatus(response.status).phrase if response.status in HTTPStatus else "Error"
        lines = [f"HTTP/1.1 {response.status} {phrase}", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        for piece in ["\r\n".join(lines).encode() + first, *rest]:
            if response.delay:
                self.server.closing.wait(response.delay)
            self.wfile.write(piece)
