"""The options that the agent's commands share. `--help` loads this, so it needs no library."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer


class JudgeKind(StrEnum):
    llm = "llm"
    jev = "jev"


Model = Annotated[str | None, typer.Option("--model", metavar="NAME", help="As provider/NAME.")]
Judge = Annotated[JudgeKind | None, typer.Option("--judge", help="Who verifies the answer. Default: llm.")]
JudgeModel = Annotated[
    str | None, typer.Option("--judge-model", metavar="NAME", help="The LLM judge. Default: --model.")
]
Folder = Annotated[Path | None, typer.Option("--workspace", metavar="DIR", help="Default: this folder.")]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        "--allow",
        metavar="NAMES",
        help="Grant without asking: write, shell, mcp:SERVER, a tool, personal, network, private-addresses.",
    ),
]
Without = Annotated[
    list[str] | None,
    typer.Option(
        "--without", metavar="NAMES", help="Remove read, write, shell, web, delegate, mcp or a tool."
    ),
]
Id = Annotated[str, typer.Argument(metavar="ID", help="A conversation.")]
Prompt = Annotated[str | None, typer.Argument(metavar="[PROMPT]", help="Or - for standard input.")]
Resume = Annotated[str | None, typer.Option("--resume", metavar="ID", help="Go on with this conversation.")]


@dataclass(frozen=True)
class AgentOptions:
    """The options of each command that builds an agent."""

    model: Model = None
    judge: Judge = None
    judge_model: JudgeModel = None
    cascade: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A cascade from jev-eval, to be the judge.")
    ] = None
    workspace: Folder = None
    allow: Allow = None
    without: Without = None
    computer: Annotated[
        str | None,
        typer.Option(metavar="DISPLAY", help="Turn on computer use on this X display, such as :99."),
    ] = None
    contract: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rules for the agent and the judge.")
    ] = None
    max_rounds: Annotated[int, typer.Option(min=1, help="Replies of the model for one request.")] = 100
    max_repairs: Annotated[int, typer.Option(min=0, help="Further tries after a negative verdict.")] = 2
    max_seconds: Annotated[int | None, typer.Option(min=1, help="For one request.")] = None
    max_cost: Annotated[
        float | None, typer.Option(min=0, metavar="USD", help="For one request, with judge and sub-agents.")
    ] = None
    reflect_every: Annotated[int, typer.Option(min=0, help="Tool rounds between reflections; 0: none.")] = 1


type Command = Callable[..., None]


def with_agent_options(*left_out: str, **defaults: Any) -> Callable[[Command], Command]:
    """Gives a command the options of `AgentOptions`, which it receives as its first argument."""
    shared = {
        name: option.replace(default=defaults.get(name, option.default))
        for name, option in signature(AgentOptions).parameters.items()
        if name not in left_out
    }

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**given: Any) -> None:
            command(AgentOptions(**{name: given.pop(name) for name in shared}), **given)

        options = [*shared.values(), *list(signature(command).parameters.values())[1:]]
        gathered.__signature__ = Signature([o.replace(kind=Parameter.KEYWORD_ONLY) for o in options])  # type: ignore[attr-defined]
        gathered.__annotations__ = {option.name: option.annotation for option in options}
        return gathered

    return decorate


def names(given: list[str] | None) -> list[str]:
    """From an option that may be repeated, or hold a list with commas."""
    return [name for words in given or () for name in words.replace(",", " ").split()]
