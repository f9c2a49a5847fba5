"""`show` and `play`. Each imports what it needs, so that `--help` starts at once."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import indent
from threading import Lock
from typing import Annotated, Literal

import typer

import crucible
from artifacts.console import Json, finish, printable, table
from artifacts.page.figures import counted
from crucible.campaign.home import CAMPAIGN_FILE, Home, unchecked_settings
from crucible.cli.options import File
from crucible.cli.reports import Name
from crucible.reporting.heads import Document
from crucible.reporting.steps import steps
from crucible.reporting.words import facts, failing

app = typer.Typer()

SHOWN_TASKS = 30
LONGEST_LINE = 2**24
_TASK = "A train task's id, or a part that only its id has."


@app.command()
def show(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help=_TASK)] = None,
    attempt: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Both arms of this attempt.")
    ] = None,
    arm: Annotated[
        Literal["baseline", "candidate", "screen", "practice"] | None,
        typer.Option(help="One arm of that attempt or of the latest, or screening's episodes."),
    ] = None,
    edit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Mixes with this edit on.")] = None,
    trial: Annotated[int | None, typer.Option(metavar="N", min=0, help="Only this trial.")] = None,
    episode: Annotated[
        int | None,
        typer.Option("--id", metavar="N", min=1, help="One episode, by its id in `crucible query`."),
    ] = None,
    name: Name = None,
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Print the head's whole episodes on a train task. With no task, list what it fails."""
    found = crucible.Campaign(file, name).show(
        task, attempt=attempt, arm=arm, edit=edit, trial=trial, id=episode
    )
    finish(found, as_json, _show_episodes if "episodes" in found else _show_tasks)


@app.command()
def play(
    task: Annotated[str, typer.Argument(metavar="TASK", help=_TASK)],
    attempt: Annotated[int | None, typer.Option(metavar="N", min=1, help="Play that candidate.")] = None,
    commit: Annotated[str | None, typer.Option(metavar="REV", help="Play that commit.")] = None,
    working_tree: Annotated[
        bool, typer.Option("--working-tree", help="Play your uncommitted edits.")
    ] = False,
    trial: Annotated[int, typer.Option(metavar="N", min=0)] = 0,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: the campaign's, for that trial.")] = None,
    file: File = CAMPAIGN_FILE,
    as_json: Json = False,
) -> None:
    """Run one train episode of the head, off the record, with the evaluator's output in view."""
    from crucible.reporting.playing import play as played

    with _echoing(home := _home(file)) as echo:
        found = played(
            home,
            task,
            attempt=attempt,
            commit=commit,
            working_tree=working_tree,
            trial=trial,
            seed=seed,
            echo=echo,
        )

    def show_played(episode: Document) -> None:
        _show_episodes({"task": episode["task"], "episodes": [episode]})
        print("\nNothing of this was recorded.")

    finish(found, as_json, show_played, 3 if found["reward"] is None else 0)


def _home(file: Path) -> Home:
    """A file that is only for `compare` has no name."""
    from crucible.comparing.run import NAME

    nameless = Home.of(file, NAME)
    keys = unchecked_settings(nameless.file)
    return nameless if keys and "name" not in keys else Home.of(file)


@contextmanager
def _echoing(home: Home) -> Iterator[Callable[[bytes], None]]:
    """To standard error, by whole lines: a key that is cut in two could not be redacted."""
    from actor.redaction import redact
    from crucible.campaign.secrets import reachable_secrets

    pending, lock, secrets = bytearray(), Lock(), reachable_secrets(home)

    def write(lines: bytes) -> None:
        text = printable(redact(lines.decode(errors="replace").replace("\r\n", "\n"), secrets))
        print(indent(text, "│ ", lambda _: True), file=sys.stderr, flush=True)

    def echo(chunk: bytes) -> None:
        with lock:
            pending.extend(chunk)
            if b"\n" in chunk or len(pending) > LONGEST_LINE:
                end = pending.rfind(b"\n") if b"\n" in chunk else len(pending)
                write(bytes(pending[:end]))
                del pending[: end + 1]

    try:
        yield echo
    finally:
        if pending:
            write(bytes(pending))


def _show_episodes(found: Document) -> None:
    lines = [f"Task {found['task']}"]
    for episode in found["episodes"]:
        where = f"Trial {episode['trial']}, seed {episode['seed']}"
        where += f", episode {episode['id']}" if "id" in episode else ""
        lines += ["", f"── {episode['of']}", f"{where}: {', '.join(facts(episode))}"]
        lines += filter(None, [episode["detail"]])
        said = steps(episode["trajectory"])
        for who, what in said:
            lines += ["", *([f"{who}:"] if who else []), indent(what.replace("\r\n", "\n"), "  ")]
        if not said and episode["reward"] is not None:
            lines.append("The evaluator gave no trajectory.")
    if not found["episodes"]:
        lines.append("No such episode has been played. To play one by hand: crucible play TASK")
    print(printable("\n".join(lines)))


def _show_tasks(found: Document) -> None:
    lines = [found["of"], failing(found["failures"], found["played"], found["tasks"])]
    rows = [
        [
            f"{each['failed']} of {each['scored']}" if each["scored"] else "lost",
            ", ".join(each["codes"]),
            each["task"],
        ]
        for each in found["failures"]
    ]
    if rows:
        lines += [
            "",
            *table([["failed", "codes", "task"], *rows[:SHOWN_TASKS]], right={0}),
            *_more(len(rows)),
        ]
    lists = {f"The check {name} failed on": tasks for name, tasks in found.get("vetoes", {}).items()}
    lists |= {"Worse than the head on": found.get("broken"), "Better than the head on": found.get("fixed")}
    for title, tasks in lists.items():
        if tasks:
            lines += ["", f"{title} {counted(len(tasks), 'task')}:"]
            lines += [f"  {task}" for task in tasks[:SHOWN_TASKS]] + _more(len(tasks))
    if found["next"]:
        lines += ["", "To read the episodes of one:", f"  {found['next']}"]
    print(printable("\n".join(lines)))


def _more(count: int) -> list[str]:
    return [f"  and {count - SHOWN_TASKS:,} more: --json gives them all"] if count > SHOWN_TASKS else []
