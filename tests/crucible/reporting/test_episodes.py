import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contracts.errors import UserError
from crucible.reporting.steps import steps
from tests.support.campaigns import MARKER, World


def test_show_prints_the_heads_episodes_whole(sealed):
    done = sealed.cli("show", "t11")
    head = sealed.campaign.status()["head"]
    assert done.stdout.count(f"The head now, {head[:12]}") == len(sealed.campaign.show("t11")["episodes"]) > 0
    assert "step 0 " + "x" * 900 in done.stdout and "step 39" in done.stdout and not done.stderr


def test_options_choose_an_attempt_an_arm_or_an_id(sealed):
    both = sealed.campaign.show("t3", attempt=1)["episodes"]
    assert [(each["arm"], each["reward"]) for each in both] == [("baseline", 0), ("candidate", 1)]
    assert sealed.campaign.show("t3", attempt=1, arm="baseline")["episodes"] == both[:1]
    assert sealed.campaign.show(id=both[1]["id"])["episodes"][0]["trajectory"] == both[1]["trajectory"]


def test_no_sealed_episode_is_shown_or_played_by_any_name_or_id(sealed):
    last = len(sealed.played())
    assert MARKER in sealed.played()[last - 1]["task"]
    with pytest.raises(UserError, match="never shown"):
        sealed.campaign.show(id=last)
    for name in f"{MARKER}0", "sealed-1":
        for command in sealed.campaign.show, sealed.campaign.play:
            with pytest.raises(UserError, match="No train task"):
                command(name)
    assert len(sealed.played()) == last


@pytest.mark.parametrize(
    ("task", "options", "said"),
    [
        ("t", {}, "12 train tasks have"),
        ("t1", {"attempt": 4}, "The latest that did: 1, 2, 3"),
        ("t1", {"edit": 9}, "no edit 9"),
        ("t1", {"id": 1}, "names one episode"),
    ],
)
def test_a_choice_that_names_nothing_says_what_there_is(sealed, task, options, said):
    with pytest.raises(UserError, match=said):
        sealed.campaign.show(task, **options)


def test_with_no_task_it_lists_failures_and_vetoes_and_a_command_that_works(vetoed):
    found = vetoed.campaign.show()
    assert [(each["task"], each["codes"]) for each in found["failures"]] == [("t0", {"too_hard": 1})]
    assert vetoed.campaign.show(attempt=1)["vetoes"] == {"safe": ["t5", "t7"]}
    assert "too_hard" in vetoed.cli(*found["next"].split()[1:]).stdout


def test_play_repeats_a_stored_episode_off_the_record(vetoed):
    before, refs = vetoed.campaign.status(), vetoed.refs()
    (stored,) = vetoed.campaign.show("t5", attempt=1, arm="candidate")["episodes"]
    played = json.loads(vetoed.cli("play", "t5", "--attempt", 1, "--json").stdout)
    assert all(played[key] == stored[key] for key in ("commit", "seed", "reward", "checks", "trajectory"))
    assert (vetoed.campaign.status(), vetoed.refs()) == (before, refs)


def test_play_needs_no_search_and_can_take_the_working_tree(tmp_path):
    world = World.make(tmp_path, [{}])
    (world.repo / "policy.md").write_text('{"rate": 1.0}')
    assert [world.campaign.play("t0", working_tree=edited)["reward"] for edited in (False, True)] == [0, 1]
    assert not world.database.exists()
    (world.repo / "evaluate.py").write_text("for _ in open(0): print('Thinking', 'sk-' + 'A1' * 12); 1 / 0")
    done = world.cli("play", "t0", "--working-tree")
    assert done.returncode == 3 and "│ Thinking [redacted]" in done.stderr and "│ ZeroDivision" in done.stderr


WORDS = st.text("abc", min_size=1).map("<{}>".format)
KEYS = st.sampled_from(["role", "content", "tool_calls", "messages", "text", "other"])
JSON = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4)
)


def leaves(value):
    parts = value.values() if isinstance(value, dict) else value
    return [value] if isinstance(value, str) else [leaf for part in parts for leaf in leaves(part)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(JSON)
def test_no_text_of_any_trajectory_is_left_out(trajectory):
    shown = "".join(who + what for who, what in steps(trajectory))
    assert all(shown.count(leaf) == leaves(trajectory).count(leaf) for leaf in leaves(trajectory))
