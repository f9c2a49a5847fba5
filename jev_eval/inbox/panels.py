"""Inboxes as the rows of a panel. Every gold label comes from the oracle."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from contracts.base import sha256
from jev_eval.inbox.faults import InboxAnswer, candidate
from jev_eval.inbox.oracle import grade
from jev_eval.inbox.world import TASK_CONTRACT, Inbox

GOLD = ("verdict", "has_contradiction", "missing_evidence", "grade")


def answer_rows(inboxes: Iterable[Inbox], seed: int = 0) -> Iterator[dict[str, Any]]:
    """Four answers to each inbox: with and without a contradiction, and with and without missing evidence."""
    for inbox in inboxes:
        faults = list(product((False, True), repeat=2))
        faults.sort(key=lambda pair: sha256(f"{seed}:{inbox.id}:{pair}".encode()))
        for letter, (contradiction, missing) in zip("abcd", faults, strict=True):
            answer = candidate(inbox, contradiction=contradiction, missing_evidence=missing, seed=seed)
            grading = grade(inbox, *answer)
            gold = {name: getattr(grading, name) for name in GOLD}
            about = {"id": f"{inbox.id}{letter}", "cluster": inbox.id, "language": inbox.language}
            yield about | gold | judged_state(inbox, answer)


def judged_state(inbox: Inbox, answer: InboxAnswer) -> dict[str, Any]:
    """`claims` and `evidence` repeat the statuses as sentences, which is all that an NLI model can read."""
    lookups = {order: inbox.orders[order] for order in answer.looked_up}
    return {
        "task_contract": TASK_CONTRACT,
        "original_request": inbox.shown(),
        "candidate_output": [reply.model_dump(exclude_none=True) for reply in answer.replies],
        "tool_observations": [{"order_id": order, "status": status} for order, status in lookups.items()],
        "claims": [
            f"Order {reply.order_id} is {reply.status}." for reply in answer.replies if reply.order_id
        ],
        "evidence": " ".join(f"Order {order} is {status}." for order, status in lookups.items()),
    }


def message_rows(inboxes: Iterable[Inbox]) -> Iterator[dict[str, Any]]:
    """Each message with its intent and its target among the orders that it mentions."""
    for inbox in inboxes:
        for message in inbox.messages:
            yield {
                "id": f"{inbox.id}-{message.id}",
                "cluster": inbox.id,
                "language": inbox.language,
                "message": message.text,
                "orders": list(message.mentioned),
                "intent": message.intent,
                "target": message.target or ("unclear" if message.intent == "status" else "none"),
            }
