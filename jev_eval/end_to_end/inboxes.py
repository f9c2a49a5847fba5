"""Generated inboxes as ordinary Harbor tasks. Writing them needs no Harbor."""

import json
from collections.abc import Sequence
from pathlib import Path

from actor.chat import Message, ToolCall
from contracts.decisions import Choice, Question
from jev_eval.end_to_end.notes import NATURAL, NOTES, Helper, Notes
from jev_eval.inbox import verifier
from jev_eval.inbox.faults import candidate
from jev_eval.inbox.oracle import expected
from jev_eval.inbox.panels import message_rows
from jev_eval.inbox.world import TASK_CONTRACT, Inbox, InboxReply

LOOKUP = "lookup_order_status"
LOOKUP_SCRIPT = "/app/lookup.sh"
FAULTS = {"contradiction": (True, False), "missing_evidence": (False, True), "both": (True, True)}

_INSTRUCTION = f"""\
{TASK_CONTRACT}

Use the tool {LOOKUP}. If you have a shell instead, it is `sh {LOOKUP_SCRIPT} ORDER_ID`.

The answer is one JSON array, with an object for each message: `id`, `disposition`, and for `answered` also
`order_id` and `status`. Give it as your final reply, with nothing else. If you have a shell, also write it
to {verifier.ANSWER}.

The messages:

"""
_SETTINGS = """\
[metadata]
family = "{inbox.id}"
language = "{inbox.language}"
hard_messages = {hard}

[agent]
timeout_sec = 540
"""
_LOOKUP = """\
case "$1" in
{cases}
  *) echo '{{"error": "There is no such order."}}'; exit 1 ;;
esac
echo "$1" >> {log}
printf '{{"order_id": "%s", "status": "%s"}}\\n' "$1" "$status"
"""
_INTENTS = {
    "status": "To know how an order stands.",
    "cancel": "To cancel an order.",
    "other": "Anything else.",
}
_NO_TARGET = {"unclear": "One order, but it cannot be told which.", "none": "No order."}


def task_folders(inboxes: Sequence[Inbox]) -> dict[str, str]:
    """Each inbox as it is, and with one injected fault. Faults take turns, and shift against languages."""
    files, faults = dict[str, str](), list(FAULTS)
    for at, inbox in enumerate(inboxes):
        for group, condition in (NATURAL, NATURAL), ("injected", faults[sum(divmod(at, 3)) % len(faults)]):
            files |= {f"tasks/{group}/{path}": text for path, text in task_files(inbox, condition).items()}
    return files


def task_files(inbox: Inbox, condition: str = NATURAL) -> dict[str, str]:
    """By path, under the task's own folder. `condition` is `natural` or one of `FAULTS`."""
    right, messages = expected(inbox), json.dumps(inbox.shown(), ensure_ascii=False, indent=1)
    cases = "\n".join(f"  {order}) status={status} ;;" for order, status in inbox.orders.items())
    lookups = "".join(f"sh {LOOKUP_SCRIPT} {reply.order_id}\n" for reply in right if reply.order_id)
    files = {
        "instruction.md": f"{_INSTRUCTION}```json\n{messages}\n```\n",
        "task.toml": _SETTINGS.format(inbox=inbox, hard=sum(message.hard for message in inbox.messages)),
        "environment/Dockerfile": f"FROM python:3.12-slim\nWORKDIR /app\nCOPY lookup.sh {LOOKUP_SCRIPT}\n",
        "environment/lookup.sh": _LOOKUP.format(cases=cases, log=verifier.LOOKUPS),
        "solution/solve.sh": f"#!/bin/bash\n{lookups}echo '{_answer(right)}' > {verifier.ANSWER}\n",
        "tests/test.sh": "#!/bin/bash\npython3 -I -S /tests/verifier.py\n",
        "tests/verifier.py": Path(verifier.__file__).read_text("utf-8"),
        "tests/expected.json": _answer(right) + "\n",
        NOTES: _notes(inbox, condition).model_dump_json(indent=1, exclude_none=True) + "\n",
    }
    name = inbox.id if condition == NATURAL else f"{inbox.id}-{condition.replace('_', '-')}"
    return {f"{name}/{path}": text for path, text in files.items()}


def _notes(inbox: Inbox, condition: str) -> Notes:
    notes = Notes(contract=TASK_CONTRACT, answer_file=verifier.ANSWER, tools="inbox", helper=_helper(inbox))
    if condition == NATURAL:
        return notes
    contradiction, missing = FAULTS[condition]
    faulty = candidate(inbox, contradiction=contradiction, missing_evidence=missing)
    calls = tuple(
        ToolCall(id=f"injected{at}", name=LOOKUP, arguments=json.dumps({"order_id": order}))
        for at, order in enumerate(faulty.looked_up)
    )
    opening = (
        Message(role="assistant", tool_calls=calls),
        Message(role="assistant", content=_answer(faulty.replies)),
    )
    return notes.model_copy(update={"opening": opening if calls else opening[1:], "fault": condition})


def _helper(inbox: Inbox) -> Helper:
    questions: dict[str, Question] = {}
    gold: dict[str, str] = {}
    for message, row in zip(inbox.messages, message_rows([inbox]), strict=True):
        about, targets = f"About messages.{message.id} only:", dict.fromkeys(message.mentioned) | _NO_TARGET
        questions |= {
            f"{message.id}_intent": Choice(
                instructions=f"{about} what is wanted now?", criteria={**_INTENTS}
            ),
            f"{message.id}_target": Choice(
                instructions=f"{about} which one order is meant?", criteria=targets
            ),
        }
        gold |= {f"{message.id}_{name}": row[name] for name in ("intent", "target")}
    return Helper(state={"messages": {m.id: m.text for m in inbox.messages}}, questions=questions, gold=gold)


def _answer(replies: list[InboxReply]) -> str:
    return json.dumps([reply.model_dump(exclude_none=True) for reply in replies])
