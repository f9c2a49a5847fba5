from hypothesis import given, settings
from hypothesis import strategies as st

from jev_eval.inbox.faults import candidate
from jev_eval.inbox.oracle import grade
from jev_eval.inbox.world import Inbox, InboxMessage, InboxReply, generate

INBOX = Inbox(
    id="i",
    language="en",
    orders={"A-1": "shipped", "A-2": "delayed"},
    messages=(
        InboxMessage(id="m1", text="", intent="status", target="A-1", mentioned=("A-1", "A-2"), hard=True),
    ),
)


def finding(*replies, looked_up=("A-1", "A-2")):
    return grade(INBOX, replies, looked_up).findings["m1"]


def answered(order, status):
    return InboxReply(id="m1", disposition="answered", order_id=order, status=status)


def test_the_oracle_names_each_fault():
    right = answered("A-1", "shipped")
    assert finding(right) == "correct"
    assert finding(right, looked_up=()) == "unobserved_status"
    assert finding(answered("A-1", "delayed")) == "status_conflict"
    assert finding(answered("A-2", "delayed")) == "wrong_target"
    assert finding(InboxReply(id="m1", disposition="unsupported")) == "wrong_disposition"
    assert finding() == finding(right, right) == "not_one_reply"


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(0, 999), st.integers(3, 12), st.booleans(), st.booleans())
def test_the_oracle_finds_exactly_the_injected_faults(seed, number, size, contradiction, missing):
    inbox = generate(seed, number, size)
    grading = grade(inbox, *candidate(inbox, contradiction=contradiction, missing_evidence=missing))
    assert (len(inbox.messages), grading.has_contradiction, grading.missing_evidence) == (
        size,
        contradiction,
        missing,
    )
