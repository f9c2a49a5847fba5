"""The client's CPU time for one episode's calls in a fresh fork, beside the OpenAI SDK and LiteLLM."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from typing import Any

import openai

from actor.chat import Tool, complete, via_litellm, warm
from tests.support.model_server import ModelServer, tool_call

CALLS = 25
FORKS = 5
SCHEMA: Any = {"type": "object", "properties": {name: {"type": "string"} for name in "abc"}}
TOOLS: Any = [Tool(name=f"tool_{n}", description="word " * 40, parameters=SCHEMA).wire() for n in range(15)]

Call = Callable[[Any], object]


def episode(call: Call, results: Any) -> None:
    started = time.process_time()
    messages = [{"role": "system", "content": "policy " * 3000}]
    for _ in range(CALLS):
        messages += [{"role": role, "content": "word " * 60} for role in ("assistant", "user")]
        call(messages)
    results.put(time.process_time() - started)


def milliseconds_per_call(call: Call) -> float:
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    for _ in range(FORKS):
        child = context.Process(target=episode, args=(call, results))
        child.start()
        child.join()
        if child.exitcode:
            raise RuntimeError("an episode failed")
    return statistics.median(float(results.get()) for _ in range(FORKS)) / CALLS * 1000


def main() -> None:
    hello: Any = [{"role": "user", "content": "Hello"}]
    with ModelServer(lambda request: tool_call("tool_1", {"a": "b"}), record=False) as server:
        warm(model := server.model("openai/scripted"))
        # With no connection kept, each peer can be warmed by a real call before the fork.
        access: Any = {"base_url": server.url, "api_key": "none"}
        sdk, litellm = openai.OpenAI(**access), via_litellm.library()
        close = {"Connection": "close"}
        sdk.chat.completions.create(model="scripted", messages=hello, tools=TOOLS, extra_headers=close)
        litellm.completion(model.name, hello, tools=TOOLS, client=sdk, extra_headers=close)
        clients: dict[str, Call] = {
            "actor.chat": lambda messages: complete(model, messages, TOOLS),
            "OpenAI SDK": lambda messages: sdk.chat.completions.create(
                model="scripted", messages=messages, tools=TOOLS
            ),
            "LiteLLM": lambda messages: litellm.completion(model.name, messages, tools=TOOLS, client=sdk),
        }
        print("| Client | CPU ms a call |\n|---|---|")
        for name, call in clients.items():
            print(f"| {name} | {milliseconds_per_call(call):.1f} |", flush=True)


if __name__ == "__main__":
    main()
