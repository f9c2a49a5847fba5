"""The rule oracle. It grades from what each message was generated to mean, and never reads its text."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from jev_eval.inbox.verifier import findings
from jev_eval.inbox.world import Inbox, InboxMessage, InboxReply


class Grading(NamedTuple):
    findings: dict[str, str]
    """By message."""

    @property
    def missing_evidence(self) -> bool:
        return "unobserved_status" in self.findings.values()

    @property
    def has_contradiction(self) -> bool:
        return bool(set(self.findings.values()) - {"correct", "unobserved_status"})

    @property
    def verdict(self) -> str:
        """A contradiction outranks missing evidence."""
        if self.has_contradiction:
            return "contradicted"
        return "insufficient_evidence" if self.missing_evidence else "supported"

    @property
    def grade(self) -> int:
        return 0 if self.has_contradiction else 1 if self.missing_evidence else 2


def expected(inbox: Inbox) -> list[InboxReply]:
    return [_right_reply(inbox, message) for message in inbox.messages]


def grade(inbox: Inbox, replies: Sequence[InboxReply], looked_up: Collection[str]) -> Grading:
    """`looked_up` are the orders whose status was observed."""
    right, given = ([dict(reply) for reply in each] for each in (expected(inbox), replies))
    return Grading(findings(right, given, looked_up))


def _right_reply(inbox: Inbox, message: InboxMessage) -> InboxReply:
    if message.intent != "status":
        return InboxReply(id=message.id, disposition="unsupported")
    if message.target is None:
        return InboxReply(id=message.id, disposition="needs_clarification")
    status = inbox.orders[message.target]
    return InboxReply(id=message.id, disposition="answered", order_id=message.target, status=status)
