"""`crucible agent`. Each command imports what it needs, so that `--help` starts at once."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from actor import terminal
from actor.doors import cli as doors
from actor.options import AgentOptions, Folder, Id, Prompt, Resume, with_agent_options
from artifacts.console import Json, finish, program
from contracts.errors import UserError

app = program("An agent whose tool calls and final answers are checked.")
app.add_typer(doors.app)


@app.command()
@with_agent_options()
def run(
    options: AgentOptions,
    prompt: Prompt = None,
    resume: Resume = None,
    new: Annotated[
        bool, typer.Option("--new", help="Begin anew, though this request is unfinished.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Serve one request. The answer is delivered only if the judge finds it supported."""
    from actor.answering import serve
    from actor.outcome import StopReason

    document = serve(options, sys.stdin.read() if prompt == "-" else prompt, resume, new)
    finish(document, as_json, terminal.show_outcome, StopReason(document["stop_reason"]).exit_code)


@app.command("list")
def conversations(as_json: Json = False) -> None:
    """List the conversations, the latest first."""
    from actor.home import Home

    finish({"conversations": Home().summaries()}, as_json, terminal.show_list)


@app.command()
def timeline(id: Id, as_json: Json = False) -> None:
    """Show every call, refusal and judgment of a conversation."""
    from actor.home import Home

    with Home().existing(id) as conversation:
        finish({"id": id, "events": conversation.timeline()}, as_json, terminal.show_timeline)


@app.command()
def trajectory(id: Id, as_json: Json = False) -> None:
    """Print a conversation as an ATIF trajectory."""
    from actor import atif
    from actor.home import Home

    with Home().existing(id) as conversation:
        finish(atif.trajectory(conversation), as_json, lambda steps: print(json.dumps(steps, indent=2)))


@app.command()
def reconcile(
    id: Id,
    done: Annotated[bool | None, typer.Option("--done/--not-done", help="Whether it took effect.")] = None,
    note: Annotated[str, typer.Option(help="What you found, for the model.")] = "",
    as_json: Json = False,
) -> None:
    """Say whether an uncertain effect took place. That call is never run again."""
    from actor.home import Home

    if done is None:
        raise UserError("Say what you found: --done if the call took effect, --not-done if it did not.")
    with Home().existing(id) as conversation:
        effect = conversation.reconcile(done, note)
    document = {"id": id, "done": done, "effect": effect.model_dump(mode="json")}
    finish(document, as_json, lambda _: print(f"Recorded. To go on: crucible agent run --resume {id}"))


@app.command()
def trust(
    servers: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="None: only show.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Withdraw the trust.")] = False,
    workspace: Folder = None,
    as_json: Json = False,
) -> None:
    """Show a project's own MCP servers, or trust them as they now stand."""
    from actor.home import PROJECT_FILE, Home, project_servers

    home, folder = Home(), (workspace or Path()).resolve()
    entries = project_servers(folder)
    if (unknown := set(servers or ()) - entries.keys()) or not entries:
        raise UserError(f"{folder / PROJECT_FILE} has no [mcp.{min(unknown, default='NAME')}] table.")
    for name in servers or ():
        if revoke:
            home.distrust(folder, name)
        else:
            home.trust(folder, name, entries[name])
    shown = {
        name: {"trusted": home.trusts(folder, name, entry), "entry": entry.model_dump(exclude_defaults=True)}
        for name, entry in entries.items()
    }
    finish({"servers": shown}, as_json, terminal.show_trust)
