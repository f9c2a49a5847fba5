"""`crucible agent mcp`: the agent as one tool, on standard input and output."""

import threading
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from actor import terminal
from actor.agent import Agent
from actor.answering import answer
from actor.assembly import PromptText, agent_from_options
from actor.home import Home
from actor.options import AgentOptions, names
from contracts.errors import UserError, needs_extra

with needs_extra("mcp"):
    import anyio.to_thread
    from mcp.server import MCPServer
    from mcp.types import CallToolResult, TextContent

REMOVED = ("shell", "delegate", "computer")
_SHOWN = ("id", "delivered", "text", "stop_reason", "detail", "verdict", "usage")
"""Never the held answer: a caller could take it for a delivered one."""


def serve(options: AgentOptions) -> None:
    if asked := sorted(set(names(options.allow)) & set(REMOVED)):
        raise UserError(f"The MCP server never has {', '.join(asked)}. Take that out of --allow.")
    home = Home()
    with agent_from_options(options, home, terminal.tell) as agent:
        server(agent, home).run()


def server(agent: Agent, home: Home) -> MCPServer:
    agent = agent.without(*REMOVED)
    served = MCPServer("crucible-agent", version=version("crucible-jev"), log_level="WARNING")

    def run(prompt: str, cancelled: threading.Event) -> dict[str, Any]:
        with home.conversation() as conversation:
            return answer(replace(agent, interrupted=cancelled.is_set), prompt, conversation)

    @served.tool()
    async def run_agent(prompt: PromptText) -> CallToolResult:
        """Give a self-contained research or file task to an agent, and get its answer once a judge has
        verified it. Each call starts afresh."""
        cancelled = threading.Event()
        try:
            outcome = await anyio.to_thread.run_sync(run, prompt, cancelled, abandon_on_cancel=True)
        finally:
            cancelled.set()
        held = "No answer was delivered ({stop_reason}). {detail} Conversation: {id}".format_map(outcome)
        return CallToolResult(
            content=[TextContent(type="text", text=outcome["text"] if outcome["delivered"] else held)],
            structured_content={name: outcome[name] for name in _SHOWN},
            is_error=not outcome["delivered"],
        )

    return served
