"""Replay and model producers, and the table that chooses among them."""

import pytest
from pydantic import ValidationError

from contracts.errors import InfrastructureError, UserError
from contracts.usage import FREE
from crucible.campaign.producer_config import ProducerConfig
from tests.support.model_server import ModelServer, error, in_turn, text, tool_call
from tests.support.repos import commit, git


def aside(bench, *changes):
    """Commits made one after another on a side branch."""
    git(bench.root, "switch", "-qC", "side")
    commits = [commit(bench.root, files, "An idea") for files in changes]
    git(bench.root, "switch", "-q", "main")
    return commits


@pytest.mark.parametrize(
    "table", [{}, {"command": []}, {"command": ["a"], "replay": ["b"]}, {"command": "a b"}]
)
def test_exactly_one_kind_of_producer(table):
    with pytest.raises(ValidationError):
        ProducerConfig(**table)


def test_replay_applies_only_that_commits_change(bench):
    commit(bench.root, {"policy.md": "a\nb\nc\nd\n"})
    commits = aside(bench, {"policy.md": "A\nb\nc\nd\n", "docs/new.md": "x"}, {"policy.md": "A\nb\nc\nD\n"})
    proposer = bench.open(replay=commits)
    proposer.check()
    first = proposer.propose(bench.head, None, [])
    proposal = proposer.propose(bench.head, None, [first])
    assert (bench.changed(proposal), bench.text(proposal)) == (["policy.md"], "a\nb\nc\nD")
    assert (proposal.violations, proposal.summary, proposal.usage) == ((), "An idea", FREE.model_dump())
    assert proposer.propose(proposal.commit, None, [first]).violations == ("no_change",)
    assert proposer.exhausted([first, proposal]) and not proposer.exhausted([first])


def test_a_branch_stands_for_all_its_commits_that_the_list_has_not_named(bench):
    aside(bench, {"docs/a.md": "a"}, {"docs/b.md": "b"}, {"docs/c.md": "c"})
    whole = bench.open(replay=["side"]).propose(bench.head, None, [])
    assert bench.changed(whole) == ["docs/a.md", "docs/b.md", "docs/c.md"]
    proposer = bench.open(replay=["side~2", "side"])
    rest = proposer.propose(bench.head, None, [proposer.propose(bench.head, None, [])])
    assert bench.changed(rest) == ["docs/b.md", "docs/c.md"]


def test_what_a_branch_merged_from_the_start_is_not_its_change(bench):
    aside(bench, {"docs/a.md": "a"})
    commit(bench.root, {"evaluate.py": "print(2)\n"})
    git(bench.root, "switch", "-q", "side")
    git(bench.root, "merge", "-q", "--no-edit", "main")
    git(bench.root, "switch", "-q", "main")
    assert bench.changed(bench.open(replay=["side"]).propose(bench.head, None, [])) == ["docs/a.md"]


def test_where_lines_overlap_the_replayed_commit_wins(bench):
    commits = aside(bench, {"policy.md": "One.\n"}, {"policy.md": "Two.\n"})
    assert bench.text(bench.open(replay=commits[1:]).propose(bench.head, None, [])) == "Two."


def test_a_replayed_commit_is_preflighted(bench):
    proposer = bench.open(replay=aside(bench, {"evaluate.py": None}))
    assert proposer.propose(bench.head, None, []).violations == ("outside_surface",)


@pytest.mark.parametrize(("revision", "message"), [("--all", "no commit"), ("HEAD", "no parent")])
def test_replay_is_checked(bench, revision, message):
    with pytest.raises(UserError, match=message):
        bench.open(replay=[revision]).check()


def test_a_model_edits_the_surface_and_is_billed(bench):
    write = tool_call("write_file", {"path": "policy.md", "content": "Be brief.\n"})
    with ModelServer(in_turn(write, text("Done."))) as server:
        proposal = bench.open(model=server.model()).propose(bench.head, None, [])
    assert (proposal.violations, bench.text(proposal), proposal.usage["calls"]) == ((), "Be brief.", 2)


def test_a_bad_key_stops_the_campaign(bench):
    with (
        ModelServer(lambda _: error(401)) as server,
        pytest.raises(InfrastructureError, match="authentication"),
    ):
        bench.open(model=server.model()).propose(bench.head, None, [])
