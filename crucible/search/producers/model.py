"""A model as producer. It is shown the surface and the feedback, and its tools reach only the surface."""

import json
from pathlib import Path
from typing import Any

from actor.agent import Agent, Limits
from actor.calls.plan import Plan
from actor.chat import CallError, ChatModel
from actor.hooks import Decision, Hook
from actor.outcome import StopReason
from actor.redaction import redact
from actor.tools.files import file_tools
from actor.tools.workspace import Workspace
from contracts.errors import InfrastructureError, UserError
from contracts.surface import in_surface
from contracts.usage import Usage
from crucible.search.producers.command import OUTPUT_CHARS

ROUNDS = 8
MAX_SURFACE_BYTES = 2 * 2**20
PRACTICE_CHARS = 60_000

_INSTRUCTIONS = """\
You improve an agent by editing the files that steer it. You get an objective, the paths that you may change \
(the surface), those files as they stand, and feedback on the last attempt, if there was one.
{wish}
Your work will also be tested on tasks that you have not seen, so write general rules and never name a task.
Edit with the tools. When you have finished, say in one line what you changed."""
_ONE = "Make one focused change that addresses the likeliest cause of failures, and leave the rest alone."
_MANY = """\
Make {count} small edits, each with a different idea. Each is tested by itself and only the good \
ones are kept, so let each stand alone: a new list item or paragraph, or a change to one. Do not rewrite or \
reorder a file. `edits` lists earlier edits: the adopted ones are in the files, the open ones are on trial, \
and the dropped ones did not help. Repeat none of them."""


def rewrite(model: ChatModel, checkout: Path, request: dict[str, Any]) -> tuple[Usage, str]:
    """Leave the model's edits in the checkout, and return its last words. A `CallError` bills every call."""
    workspace = Workspace(checkout, allows=lambda path: in_surface(path, request["surface"]))
    count = request.get("wanted_edits", 1)
    agent = Agent(
        model=model,
        verifier=None,  # The gate judges its work.
        plan=Plan(file_tools(workspace)),
        instructions=_INSTRUCTIONS.format(wish=_MANY.format(count=count) if count > 1 else _ONE),
        grants={"write"},
        hooks=[Hook("Stop", _insist)],
        limits=Limits(rounds=ROUNDS),
    )
    outcome = agent.run(json.dumps(request, ensure_ascii=False) + _shown(workspace) + _practice(request))
    if outcome.fault:
        raise CallError(outcome.fault, outcome.detail, outcome.usage)
    if outcome.stop_reason == StopReason.NEEDS_RECONCILIATION:
        raise InfrastructureError(f"{outcome.detail} Mend that, then run the same command again.")
    return outcome.usage, redact(outcome.text or "").strip()[:OUTPUT_CHARS]


def _insist(stop: dict[str, Any]) -> Decision | None:
    if stop["rounds"] == 1:
        return Decision(decision="repair", reason="Nothing has changed yet. Use the tools.")
    return None


def _practice(request: dict[str, Any]) -> str:
    """As many practice episodes as fit. The file has the worst first."""
    if "practice" not in request:
        return ""
    shown, room = (
        "\n\nPractice tasks, each with the agent's last episode. Learn from the failures:",
        PRACTICE_CHARS,
    )
    with Path(request["practice"]).open(encoding="utf-8") as file:
        for line in file:
            text = json.dumps(json.loads(line), ensure_ascii=False)
            if len(text) > (most := PRACTICE_CHARS // 4):
                text = f"{text[: most // 2]} […] {text[-most // 2 :]}"
            if (room := room - len(text)) < 0:
                break
            shown += f"\n<episode>{text}</episode>"
    return shown


def _shown(workspace: Workspace) -> str:
    files = sorted(workspace.files(workspace.folder, skip=frozenset({".git"})))
    if sum(file.stat().st_size for file in files) > MAX_SURFACE_BYTES:
        raise UserError(
            f"The surface is over {MAX_SURFACE_BYTES >> 20} MiB, too much to show to a model. "
            "Narrow `surface`, or use a command as producer."
        )
    texts = {workspace.name(file): file.read_text("utf-8", errors="replace") for file in files}
    return "".join(
        f'\n\n<file path="{path}">\n{text}</file>' for path, text in texts.items() if "\0" not in text
    )
