"""Runs a campaign whose producer is the real `claude` or `codex`, against a scripted loopback server.

python -m tests.support.coding_agents REPOSITORY SCRIPT prints the status and what the server was sent. The
caller gives it a network namespace of its own, so the programs can reach nothing else.
"""

import json
import os
import re
import socket
import subprocess
import sys

from tests.support.model_server import ModelServer, Response, error

KEY = "loopback-key-0123456789"
OLD, NEW = '"rate": 0.0', '"rate": 1.0'
SAID = {"edit": "Raised the rate.", "idle": "I see nothing to improve."}


def events(*parts):
    text = "".join(f"event: {part['type']}\ndata: {json.dumps(part)}\n\n" for part in parts)
    return Response(text.encode(), headers={"Content-Type": "text/event-stream"})


def claude(body, script):
    text = json.dumps(body)
    file = {"file_path": re.search(r"orking directory: ([^\\\s]+)", text)[1] + "/policy.md"}
    steps = [("Read", file), ("Edit", file | {"old_string": OLD, "new_string": NEW})] * (script == "edit")
    if steps := steps[text.count('"type": "tool_result"') :]:
        block = {"type": "tool_use", "id": f"toolu_{len(steps)}", "name": steps[0][0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(steps[0][1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": SAID[script]}
    message = {"id": f"msg_{len(steps)}", "type": "message", "role": "assistant", "model": body["model"]}
    stop = {"stop_reason": "tool_use" if steps else "end_turn"}
    return events(
        {"type": "message_start", "message": message | {"content": [], "usage": {"input_tokens": 20_000}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 500}},
        {"type": "message_stop"},
    )


def codex(body, script):
    item = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": SAID[script]}],
    }
    if script == "edit" and not any(each.get("type", "").endswith("_call_output") for each in body["input"]):
        patch = f"*** Begin Patch\n*** Update File: policy.md\n@@\n-{{{OLD}}}\n+{{{NEW}}}\n*** End Patch"
        run = (
            f"await tools.apply_patch({json.dumps(patch)}); text(await tools.exec_command({{cmd: 'id -u'}}))"
        )
        item = {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": run}
    usage = {"input_tokens": 20_000, "output_tokens": 500, "total_tokens": 20_500}
    return events(
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    )


def main(repository, script):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "the programs must reach nothing else"

    def answer(request):
        if "model" not in request.body:
            return error(404)
        if script == "spent":
            return error(400, "Your credit balance is too low to access the API.", "invalid_request_error")
        return (codex if "input" in request.body else claude)(request.body, script)

    class Server(ModelServer):
        respond = ModelServer.scripted

    with Server(answer) as server:
        access = {"OPENAI_BASE_URL": server.url, "ANTHROPIC_BASE_URL": server.url.removesuffix("/v1")}
        access |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
        line = [sys.executable, "-P", "-m", "crucible", "search", "--json"]
        done = subprocess.run(line, cwd=repository, env=os.environ | access, stdout=subprocess.PIPE)
    sent = [request.body for request in server.requests if "model" in request.body]
    print(json.dumps({"status": json.loads(done.stdout), "sent": sent, "user": os.getuid()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
