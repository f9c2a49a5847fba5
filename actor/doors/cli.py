"""The commands of the doors. Each imports what it needs, so that `--help` starts at once."""

import sys
import time
from contextlib import redirect_stdout
from textwrap import indent
from typing import Annotated, Any

import typer

from actor import terminal
from actor.options import AgentOptions, Prompt, Resume, with_agent_options
from artifacts.console import Json, finish, printable, program
from contracts.errors import UserError

HEADLESS_SECONDS = 300

app = typer.Typer()
schedule = program("Prompts that the daemon runs by the clock.")
app.add_typer(schedule, name="schedule")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Letters, digits, and . _ -")]
Last = Annotated[int, typer.Option(min=1, max=10**6, help="How many of the latest to show.")]


@app.command()
@with_agent_options("computer", max_seconds=HEADLESS_SECONDS)
def mcp(options: AgentOptions) -> None:
    """Be an MCP server with one tool, run_agent. It has no shell, delegation or computer use."""
    from actor.doors.mcp import serve

    serve(options)


@app.command()
@with_agent_options(max_seconds=HEADLESS_SECONDS)
def serve(options: AgentOptions, as_json: Json = False) -> None:
    """Be the daemon for chat clients, Telegram, Slack and schedules."""
    from actor.doors import daemon

    finish(daemon.serve(options), as_json, lambda _: None)


@app.command()
def chat(prompt: Prompt = None, resume: Resume = None, as_json: Json = False) -> None:
    """Talk to the daemon, and approve its calls. With a PROMPT, ask only that."""
    from actor.doors.client import Chat
    from actor.home import Home
    from actor.outcome import StopReason

    client = Chat(Home(), resume)
    if prompt is not None:
        if not (prompt := sys.stdin.read() if prompt == "-" else prompt).strip():
            raise UserError("The PROMPT is empty. Give a request, or leave it out to type several.")
        outcomes = [client.ask(prompt)]
    else:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            outcomes = client.talk()
    code = max((StopReason(outcome["stop_reason"]).exit_code for outcome in outcomes), default=0)
    if prompt is not None:
        finish(outcomes[0], as_json, lambda outcome: terminal.show_outcome(outcome, "chat"), code)
    finish({"id": client.conversation, "outcomes": outcomes}, as_json, _show_resume, code)


@app.command()
def inbox(last: Last = 20, as_json: Json = False) -> None:
    """Show the messages from Telegram and Slack, their answers, and the receipts of the replies."""
    from actor.doors.jobs import Jobs
    from actor.home import Home

    with Jobs(Home()) as jobs:
        finish({"messages": jobs.latest(("telegram", "slack"), None, last)}, as_json, _show_inbox)


@schedule.command()
def add(
    name: Name,
    cron: Annotated[str, typer.Argument(metavar="CRON", help='Such as "30 9 * * mon-fri" or @daily.')],
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="Or - for standard input.")],
    zone: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as Europe/Paris. Default: this machine's.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add a schedule. A running daemon takes it up at once."""
    from actor.doors import schedules
    from actor.doors.jobs import Jobs
    from actor.home import Home, serving

    new = schedules.CronSchedule.new(
        name, cron, sys.stdin.read() if prompt == "-" else prompt, zone, time.time()
    )
    with Jobs(home := Home()) as jobs:
        schedules.add(jobs, new)
    finish({"schedules": [new.document()], "serving": serving(home)}, as_json, _show_schedules)


@schedule.command("list")
def listed(as_json: Json = False) -> None:
    """List the schedules, and when each is next due."""
    from actor.doors import schedules
    from actor.doors.jobs import Jobs
    from actor.home import Home, serving

    with Jobs(home := Home()) as jobs:
        found = [each.document() for each in schedules.listed(jobs)]
    finish({"schedules": found, "serving": serving(home)}, as_json, _show_schedules)


@schedule.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Remove a schedule. Its past runs stay."""
    from actor.doors import schedules
    from actor.doors.jobs import Jobs
    from actor.home import Home

    with Jobs(Home()) as jobs:
        schedules.remove(jobs, name)
    finish({"removed": name}, as_json, lambda _: print(f"Removed {name}."))


@schedule.command()
def runs(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: all.")] = None,
    last: Last = 20,
    as_json: Json = False,
) -> None:
    """Show past runs and their answers."""
    from actor.doors import schedules
    from actor.doors.jobs import Jobs
    from actor.home import Home

    with Jobs(Home()) as jobs:
        finish({"runs": schedules.runs(jobs, name, last)}, as_json, _show_runs)


def _show_schedules(document: dict[str, Any]) -> None:
    for each in document["schedules"]:
        print(printable(f"{each['name']}  {each['cron']}  {each['zone']}  next at {each['due']}"))
        print(printable(f"  {terminal.brief(each['prompt'], 100)}"))
    if not document["schedules"]:
        print("There are no schedules. To add one: crucible agent schedule add NAME CRON PROMPT")
    elif not document["serving"]:
        terminal.tell("Nothing runs until the daemon does: crucible agent serve --model provider/NAME")


def _show_runs(document: dict[str, Any]) -> None:
    _show_jobs(document["runs"], "There are no runs yet.")


def _show_inbox(document: dict[str, Any]) -> None:
    _show_jobs(document["messages"], "There are no messages yet.")


def _show_resume(document: dict[str, Any]) -> None:
    if document["id"]:
        terminal.tell(f"\nTo go on: crucible agent chat --resume {document['id']}")


def _show_jobs(jobs: list[dict[str, Any]], none: str) -> None:
    for job in jobs:
        print(f"{terminal.when(job['at'])}  {job['conversation']}  {job['ended'] or 'unfinished'}")
        lines = [
            f"> {terminal.brief(job['prompt'], 100)}",
            job["answer"] or job["detail"],
            *(f"[reply {reply['state']}: {reply['receipt'] or 'no receipt'}]" for reply in job["replies"]),
        ]
        print(indent(printable("\n".join(filter(None, lines))), "  "))
    if not jobs:
        print(none)
