"""What every command shares: `--json`, tables, progress, exit codes, and errors without a traceback.

This module is imported for `--help`, so it loads nothing heavy.
"""

import atexit
import gc
import io
import json
import os
import signal
import sqlite3
import sys
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Annotated, Any, NoReturn

import typer

from contracts.errors import InfrastructureError, UserError

DASH = "–"
"""Shown to people in place of null."""
LINE_SECONDS = 10

Advance = Callable[[str, int, int | None, str], None]
"""Takes a step's name, how much of it is done, how much is planned if that is known, and the spend."""

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def program(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def finish[Document](
    document: Document, as_json: bool, show: Callable[[Document], object], exit_code: int = 0
) -> NoReturn:
    """End a command with its result, as JSON or through `show` for people."""
    if as_json:
        print(json.dumps(document, allow_nan=False))
    else:
        show(document)
    raise typer.Exit(exit_code)


def figure(value: Any, spec: str = "") -> str:
    return DASH if value is None else format(value, spec)


def printable(text: str) -> str:
    """Untrusted text with nothing left in it that a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def table(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """A line for each row, in columns. Those whose index is in `right` stand to the right."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return [
        "  ".join(
            cell.rjust(widths[at]) if at in right else cell.ljust(widths[at]) for at, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]


def say(text: str) -> None:
    """A line on standard error, above the progress bar if there is one."""
    print(printable(text), file=sys.stderr)


@contextmanager
def progress_display(logged: bool) -> Iterator[Advance]:
    """A live bar if standard error is a terminal. Elsewhere a line now and then, if `logged`."""
    current, said = "", 0.0

    def line(step: str, done: int, planned: int | None, spend: str) -> None:
        nonlocal current, said
        if logged and (step != current or time.monotonic() - said > LINE_SECONDS):
            current, said = step, time.monotonic()
            say(f"{step}: {done:,} of {figure(planned, ',')}, {spend}")

    if not sys.stderr.isatty():
        yield line
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.TaskProgressColumn("{task.completed:,}/{task.total:,}"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[spend]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    def draw(step: str, done: int, planned: int | None, spend: str) -> None:
        (task,) = bar.tasks
        if (task.description, task.total) == (step, planned):
            bar.update(task.id, completed=done, spend=spend)
        else:
            bar.remove_task(task.id)
            bar.add_task(step, total=planned, completed=done, spend=spend)

    bar.add_task("Checking the set-up", total=None, spend="")
    with bar:
        yield draw


def run(app: typer.Typer, name: str) -> NoReturn:
    gc.set_threshold(100_000)  # Imports and rows make many objects, and few cycles.
    atexit.register(gc.freeze)  # Python's last collections would walk them all, for nothing.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = app(prog_name=name, standalone_mode=False)
        sys.stdout.flush()
    except (BrokenPipeError, SystemExit) as error:
        # After `| head`, typer and rich exit with 1, which here means a negative finding.
        if not isinstance(error.__context__ if isinstance(error, SystemExit) else error, BrokenPipeError):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes again as it exits.
        sys.exit(128 + signal.SIGPIPE)
    except UserError as error:
        _fail(str(error), error.exit_code)
    except typer.TyperException as error:
        _fail(f"{error.format_message()}\nSee: {name} --help", UserError.exit_code)
    except (OSError, sqlite3.DatabaseError) as error:
        _fail(f"{error}. Mend that, then run the same command again.", InfrastructureError.exit_code)
    if code == 130:
        _fail("Interrupted. Finished work is stored; the same command carries on.", code)
    sys.exit(code)


def _fail(message: str, code: int) -> NoReturn:
    say(message)
    if "--json" in sys.argv:
        print(json.dumps({"error": message}))
    sys.exit(code)
