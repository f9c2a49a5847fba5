"""A producer that is any program, run in the sandbox."""

import json
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from actor.chat import CallError
from actor.chat.faults import recognise
from actor.redaction import redact
from actor.sandbox import Confinement, Finished, find_program, named_variables, run
from actor.sandbox.toolchain import SCRIPT_SUFFIXES
from artifacts.objects import FILE, Entry
from contracts.errors import UserError
from contracts.usage import Usage
from crucible.campaign.producer_config import ProducerConfig
from crucible.search.preflight import Violation
from crucible.search.producers.changes import Changes

OUTPUT_CHARS = 2_000
READ_BYTES = 2**20
_CLAUDES_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Account(NamedTuple):
    """What a program says of its own run."""

    usage: Usage | None
    said: str = ""
    failed: bool = False


def command_line(
    command: tuple[str, ...], root: Path, folder: Path, entries: Mapping[str, Entry], secrets: Collection[str]
) -> list[str]:
    """The command as it runs at the root of a checkout. Raises `UserError` where it could not.

    Its files may be named from the campaign's folder or from the root.
    """
    line: list[str] = []
    for word in command:
        is_program = not line
        names = [os.path.relpath(base / word, root) for base in (folder, root)]
        tracked = next((name for name in names if name in entries), None)
        if is_program and ("/" not in word or not tracked):
            line.append(_installed(word, folder))
        elif tracked in secrets:
            raise UserError(f"producer.command names {word}, which is hidden from producers. Remove it.")
        elif tracked and is_program and entries[tracked].mode == FILE:
            raise UserError(f"{word} is not executable as committed. Name its interpreter, or chmod +x it.")
        elif tracked:
            line.append(f"./{tracked}" if is_program else tracked)
        else:
            line.append(_argument(word, folder, follows_program=len(line) == 1))
    return line


def run_command(
    line: list[str],
    config: ProducerConfig,
    checkout: Path,
    confinement: Confinement,
    request: Any,
    changes: Changes,
    read: Callable[[Finished], Account] | None = None,
) -> None:
    """A coding agent's output is `read`. If it tells of a provider's fault, that raises `CallError`."""
    request_line = json.dumps(request).encode() + b"\n"
    done = run(
        line, checkout, confinement, input=request_line, timeout=config.timeout_seconds, limit=READ_BYTES
    )
    account = (read or _own_account)(done)
    keys = [value for name, value in confinement.variables.items() if name.endswith(("_KEY", "_TOKEN"))]
    given = [*named_variables(config.env).values(), *keys]
    said, failed = redact(account.said, given).strip(), bool(account.failed or done.returncode)
    shown = (said,) if said else (done.stdout, done.stderr)
    ends = [redact(text, given).strip()[-OUTPUT_CHARS // len(shown) :] for text in shown]
    changes.usage, changes.output = account.usage, "\n".join(ends).strip()
    if done.returncode is None:
        changes.violations.append(Violation("producer_timeout", f"after {config.timeout_seconds:g} s"))
    elif not failed:
        changes.summary = said.partition("\n")[0]
    elif read and (ending := recognise(changes.output)):
        raise CallError(ending, changes.output, account.usage or Usage())
    else:
        changes.violations.append(Violation("producer_failed", f"exit code {done.returncode}"))


def json_lines(output: str) -> list[dict[str, Any]]:
    """The lines that are JSON objects."""
    found = []
    for line in output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError):
                found.append(from_json(line))
    return found


def reported_usage(report: dict[str, Any]) -> Usage | None:
    """From `usage` as an evaluator writes it, or from Claude Code's result."""
    try:
        if "total_cost_usd" not in report:
            return Usage.model_validate(report["usage"])
        counts = (used[name] for used in report.get("modelUsage", {}).values() for name in _CLAUDES_TOKENS)
        return Usage(
            tokens=sum(counts) if "modelUsage" in report else None, cost_usd=report["total_cost_usd"]
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _own_account(done: Finished) -> Account:
    """Reports are running totals, so the last one stands, also if the command was then stopped."""
    return Account(next(filter(None, map(reported_usage, reversed(json_lines(done.stdout)))), None))


def _installed(program: str, folder: Path) -> str:
    """A program from outside the checkout: on PATH, or at a path such as .venv/bin/python."""
    if not (found := find_program(program, folder)):
        raise UserError(
            f"The producer's program {program!r} was not found, or is not executable. Write producer.command "
            'as a list with the program first, such as ["python3", "propose.py"].'
        )
    return str(found) if "/" in program else program


def _argument(word: str, folder: Path, follows_program: bool) -> str:
    """An argument that is no tracked file. A script would have to be one, or have an absolute path."""
    path = Path(word)
    if path.suffix not in SCRIPT_SUFFIXES or word.startswith("-") or word.split() != [word]:
        return word
    exists = os.access(folder / word, os.F_OK)
    if exists and not path.is_absolute():
        raise UserError(
            f"producer.command names {word}, which is not in the campaign's first commit. A producer sees "
            "only committed files: commit it, or give its absolute path."
        )
    if follows_program and not exists:
        raise UserError(f"producer.command names {word}, which does not exist. Check the path.")
    return word
