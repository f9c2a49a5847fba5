"""Answers to an inbox with injected faults."""

import random
from typing import NamedTuple

from jev_eval.inbox.oracle import expected
from jev_eval.inbox.world import STATUSES, Inbox, InboxReply, pick


class InboxAnswer(NamedTuple):
    replies: list[InboxReply]
    looked_up: list[str]


def candidate(inbox: Inbox, *, contradiction: bool, missing_evidence: bool, seed: int = 0) -> InboxAnswer:
    """The right answer, but for the faults asked for. The two never fall on the same message."""
    draw = random.Random(f"faults:{seed}:{inbox.id}:{contradiction}:{missing_evidence}")
    replies = expected(inbox)
    unobserved = pick(draw, [reply for reply in replies if reply.order_id]) if missing_evidence else None
    if contradiction:
        at = pick(draw, [at for at, reply in enumerate(replies) if reply != unobserved])
        replies[at] = _spoilt(inbox, replies[at], inbox.messages[at].mentioned, draw)
    return InboxAnswer(
        replies, [reply.order_id for reply in replies if reply.order_id and reply != unobserved]
    )


def _spoilt(inbox: Inbox, right: InboxReply, mentioned: tuple[str, ...], draw: random.Random) -> InboxReply:
    """Where it can, the wrong reply agrees with a real lookup, so only reading the message shows it up."""
    if decoys := [order for order in mentioned if order != right.order_id]:
        order = pick(draw, decoys)
        return InboxReply(id=right.id, disposition="answered", order_id=order, status=inbox.orders[order])
    if right.order_id:
        return right.model_copy(update={"status": pick(draw, [s for s in STATUSES if s != right.status])})
    if right.disposition == "unsupported":
        return InboxReply(id=right.id, disposition="needs_clarification")
    return InboxReply(id=right.id, disposition="unsupported")
