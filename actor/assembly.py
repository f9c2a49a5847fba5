"""The standard agent, from the command line's options and the user's settings. Every door builds it here."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from actor.agent import Agent, Limits
from actor.calls.plan import Plan, ToolSpec
from actor.cascade import CascadeFile, load_cascade
from actor.chat import ChatModel
from actor.chat.catalogue import LARGE
from actor.home import PROJECT_FILE, Home, project_servers
from actor.hooks import Hook, program
from actor.judges import ChatJudge, JevJudge, Judge, jev_from_keys
from actor.options import AgentOptions, names
from actor.redaction import redact
from actor.settings import Settings, shaped
from actor.tools.files import file_tools
from actor.tools.shell import shell_tool
from actor.tools.web import web_tool
from actor.tools.workspace import Workspace
from actor.verification.questions import FINAL
from actor.verification.verifier import Verifier, form_of
from artifacts.inputs import MIB, decode, read_bytes
from artifacts.settings import validated
from contracts.errors import UserError

type Tell = Callable[[str], object]

SWITCHES = ("network", "private-addresses", "personal")
"""What can be allowed besides tools and groups."""
_EVERYWHERE = (ip_network("0.0.0.0/0"), ip_network("::/0"))


@contextmanager
def assemble(
    home: Home,
    folder: Path,
    model: ChatModel,
    *,
    judge: Literal["llm", "jev"] = "llm",
    judge_model: ChatModel | None = None,
    reflect_every: int = 1,
    allow: Collection[str] = (),
    tell: Tell = lambda _: None,
) -> Iterator[Agent]:
    """Headless: it has no approver. Adjust it with `dataclasses.replace`. MCP servers end with the block."""
    workspace, settings = Workspace(folder, protected=(home.folder,)), home.settings()
    if not workspace.folder.is_dir() or workspace.folder.is_relative_to(home.folder):
        raise UserError(f"The workspace {folder} must be a folder outside {home.folder}. Give another.")
    model.check()
    verifier = Verifier(pick_judge(judge, judge_model or model, tell), reflect_every=reflect_every)
    with ExitStack() as servers:
        tools = [
            *file_tools(workspace),
            shell_tool(workspace, settings.sandbox, "network" in allow),
            web_tool(_EVERYWHERE if "private-addresses" in allow else settings.private_networks),
            *_served(servers, home, workspace.folder, settings, tell),
        ]
        yield Agent(
            model=model,
            verifier=verifier,
            plan=Plan(tools),
            delegates=True,
            grants=frozenset(allow),
            hooks=[
                Hook(h.event, program(h.command, home.folder, h.timeout), h.tools) for h in settings.hooks
            ],
            observers=[program(each.command, home.folder, each.timeout) for each in settings.observers],
            labels={"workspace": str(workspace.folder), "model": model.name, "judge": judge},
        )


def pick_judge(kind: Literal["llm", "jev"], model: ChatModel, tell: Tell) -> Judge:
    """The route is chosen once, by which key is set."""
    judge: Judge | None = jev_from_keys() if kind == "jev" else None
    if kind == "jev" and judge is None:
        tell("Neither TYPESAFE_API_KEY nor OPENROUTER_API_KEY is set, so the judge stays the LLM, not Jev.")
    judge = judge or ChatJudge(model=model)
    judge.check()
    return judge


def check_names(agent: Agent, names: Collection[str]) -> None:
    """Refuse a grant or a removal that names nothing: a misspelt one would otherwise pass in silence."""
    known = {
        *agent.plan,
        *(tool.group for tool in agent.plan.values() if tool.group),
        "mcp",
        "delegate",
        *SWITCHES,
    }
    if unknown := sorted(set(names) - known):
        raise UserError(f"No tool or group is named {', '.join(unknown)}. Use: {', '.join(sorted(known))}.")


def _served(stack: ExitStack, home: Home, folder: Path, settings: Settings, tell: Tell) -> Iterator[ToolSpec]:
    """The user's own servers start in the home, so that no file of a project can stand in for theirs."""
    servers = {name: (server, home.folder) for name, server in settings.mcp.items()}
    for name, server in project_servers(folder).items():
        if name in servers:
            tell(f"Your own MCP server {name} is used in place of the one in {PROJECT_FILE}.")
        elif home.trusts(folder, name, server):
            servers[name] = (server, folder)
        else:
            tell(f"The MCP server {name} in {PROJECT_FILE} is off until you trust it: crucible agent trust")
    for name, (server, cwd) in servers.items():
        from actor.tools.mcp import mcp_tools

        yield from stack.enter_context(mcp_tools(name, server, cwd, tell))


PromptText = Annotated[str, Field(max_length=1_000_000), shaped(r"\s*+\S.*", "it is blank; give a request")]
"""A request that comes through a door."""


@contextmanager
def agent_from_options(
    options: AgentOptions, home: Home, tell: Tell, stored: Mapping[str, str] | None = None
) -> Iterator[Agent]:
    """Headless. The labels that a resumed conversation has `stored` supply what the options leave out."""
    labels, allow, without = _labels(options, stored or {}), names(options.allow), names(options.without)
    if "computer" in allow and not options.computer:
        raise UserError("Computer use is off. A grant does not turn it on: also give --computer DISPLAY.")
    with assemble(
        home,
        Path(labels["workspace"]),
        _model(labels["model"]),
        judge="jev" if labels.get("judge") == "jev" else "llm",
        judge_model=_model(labels["judge_model"]) if "judge_model" in labels else None,
        reflect_every=options.reflect_every,
        allow=allow,
        tell=tell,
    ) as agent:
        if "cascade" in labels:
            agent = replace(agent, verifier=_cascade(Path(labels["cascade"]), labels, options.reflect_every))
        if options.computer:
            from actor.tools.computer import computer_tools

            agent = replace(agent, plan=Plan([*agent.plan.values(), *computer_tools(options.computer)]))
        check_names(agent, {*allow, *without} - {"computer"})
        seconds = options.max_seconds or float("inf")
        yield replace(
            agent.without(*without),
            instructions=f"{agent.instructions}\n\n{labels.get('contract', '')}".strip(),
            labels={**agent.labels, **labels},
            limits=Limits(
                rounds=options.max_rounds,
                repairs=options.max_repairs,
                seconds=seconds,
                cost_usd=options.max_cost,
            ),
        )


def check_workspace(stored: Mapping[str, str], folder: str, fix: str) -> None:
    if stored.get("workspace", folder) != folder:
        raise UserError(f"This conversation works in {stored['workspace']}. {fix}")


def _labels(options: AgentOptions, stored: Mapping[str, str]) -> dict[str, str]:
    folder = str((options.workspace or Path(stored.get("workspace", ""))).resolve())
    check_workspace(stored, folder, "Leave out --workspace.")
    named = {
        "model": options.model,
        "judge": options.judge,
        "judge_model": options.judge_model,
        "cascade": options.cascade and options.cascade.resolve(),
        "workspace": folder,
    }
    labels = {**stored, **{name: str(value) for name, value in named.items() if value}}
    if "model" not in labels:
        raise UserError(f"Name a model, such as --model {LARGE}.")
    if options.contract:
        labels["contract"] = redact(decode(read_bytes(options.contract, MIB), options.contract))
    return labels


def _cascade(path: Path, labels: Mapping[str, str], reflect_every: int) -> Verifier:
    """Engines that are known only from a log are taken to be Jev and the LLM judge."""
    file, llm = CascadeFile.read(path), ChatJudge(model=_model(labels.get("judge_model", labels["model"])))
    form = form_of(file)
    if not file.engine.settings and not (file.engine.model and file.baseline.model):
        raise UserError(
            f"{path} does not say which models it was fitted on. Write it with `handover --study`."
        )
    cascade = load_cascade(
        path,
        engine=None if file.engine.settings else JevJudge(model=file.engine.model),
        baseline=None if file.baseline.settings else llm,
        questions=file.questions or FINAL[form],
    )
    return Verifier.of(cascade, reflect_every)


def _model(name: str) -> ChatModel:
    return validated(ChatModel, {"name": name})
