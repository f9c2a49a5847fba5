import os
import threading
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, stdio_client

from actor.doors import mcp
from actor.options import AgentOptions
from contracts.errors import UserError
from tests.support.agents import Probe, Stage
from tests.support.doors import AGENT, MODEL
from tests.support.model_server import tool_call, tool_calls
from tests.support.waiting import until


def test_a_real_client_calls_run_agent():
    Path("note").write_text("Tuesday")
    calls = tool_calls(
        ("read_file", {"path": "note"}),
        ("shell", {"command": "touch made"}),
        ("delegate", {"task": "Go."}),
        ("screenshot", {}),
        ("write_file", {"path": "made", "content": ""}),
    )

    async def session(stage):
        words = [*AGENT[1:], "mcp", *MODEL, "--max-repairs", "0"]
        start = StdioServerParameters(
            command=AGENT[0], args=words, env=os.environ | {"OPENAI_BASE_URL": stage.url}
        )
        async with Client(stdio_client(start)) as client:
            (tool,) = (await client.list_tools()).tools
            assert (tool.name, list(tool.input_schema["properties"])) == ("run_agent", ["prompt"])
            return [
                await client.call_tool("run_agent", {"prompt": each}) for each in ("When?", "Where?", " ")
            ]

    with Stage(calls, "On Tuesday.", "A guess.", verdicts=["supported", "contradicted"]) as stage:
        delivered, held, blank = anyio.run(session, stage)
    assert (delivered.is_error, delivered.content[0].text) == (False, "On Tuesday.")
    assert held.is_error and held.structured_content["stop_reason"] == "not_supported"
    assert "guess" not in held.model_dump_json() and blank.is_error
    read, *removed, written = [m["content"] for m in stage.turns[1].messages if m["role"] == "tool"]
    assert "Tuesday" in read and "nobody is here" in written and not Path("made").exists()
    assert ["not among this conversation's tools" in result for result in removed] == [True] * 3
    assert len(stage.turns[2].messages) == 2


@pytest.mark.parametrize("name", mcp.REMOVED)
def test_no_grant_brings_a_removed_tool_back(name):
    with pytest.raises(UserError, match=f"never has {name}"):
        mcp.serve(AgentOptions(model="openai/scripted", allow=[f"write,{name}"]))


def test_calls_run_side_by_side_and_a_cancelled_one_stops(home):
    release = threading.Event()
    probe = Probe(then=lambda _: str(release.wait(60)))

    async def session(stage):
        async with (
            Client(mcp.server(stage.agent(probe.tool), home)) as client,
            anyio.create_task_group() as group,
        ):
            group.start_soon(client.call_tool, "run_agent", {"prompt": "Slow."})
            await anyio.to_thread.run_sync(until, lambda: probe.calls)
            assert (await client.call_tool("run_agent", {"prompt": "Quick."})).content[0].text == "Done."
            group.cancel_scope.cancel()

    with Stage(tool_call("probe", {}), "Done.") as stage:
        anyio.run(session, stage)
        release.set()
        until(lambda: all(each["stop_reason"] for each in home.summaries()))
    assert {each["request"]: each["stop_reason"] for each in home.summaries()}["Slow."] == "interrupted"
