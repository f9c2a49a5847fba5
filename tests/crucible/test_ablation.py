import pytest

import crucible
from crucible.search.screen.splitting import paragraphs
from tests.crucible.test_screening import policy_at, screened

POLICY = "# Rules\n\n- fix 1\n- Be polite.\n- fix 2\n\n## Style\n\nWrite well, and\n  at length.\n"


@pytest.fixture
def world(tmp_path):
    world = screened(tmp_path, [[]])
    (world.repo / "policy.md").write_text(POLICY)
    return world


def ablate(world, **options):
    return crucible.ablate(file=world.repo / "crucible.toml", **options)


def test_parts_of_the_working_tree_are_told_apart_and_the_idle_ones_cut(world):
    found = ablate(world, episodes=300, margin=0.12)
    assert [(part["line"], part["removed"]) for part in found["parts"]] == [
        (3, False),
        (4, True),
        (5, False),
        (9, True),
    ]
    assert all(0 < part["lower"] < part["worth"] < part["upper"] for part in found["parts"][::2])
    assert policy_at(world, found["shorter"]["ref"]) == ["# Rules", "", "- fix 1", "- fix 2", "", "## Style"]
    assert [name for name in world.refs() if "crucible" in name] == ["refs/crucible/shorter/demo"]
    assert (world.repo / "policy.md").read_text() == POLICY and not world.campaign.home.started


def test_a_second_run_buys_only_what_the_first_did_not(world):
    assert ablate(world.control(outage_at=10), episodes=48)["stop_reason"] == "outage"
    found = ablate(world.control(), episodes=72)
    assert ablate(world, episodes=72) == found | {"spend": ablate(world, episodes=72)["spend"]}
    assert len(world.played()) == found["episodes"] <= 72
    assert len(set(world.scored())) == len(world.scored())


def test_a_surface_with_no_prose_is_refused(world):
    with pytest.raises(crucible.UserError, match="no paragraph"):
        ablate(world.configure(surface=["propose.py"]))


@pytest.mark.parametrize("end", ["", "\n", "\n\n"])
def test_a_fence_is_one_part_and_the_last_line_needs_no_end(end):
    text = f"One.\n\n```\n# no heading\n\ncode\n```\n\nTwo.{end}\n"
    parts = [text[hunk.start : hunk.end].strip() for hunk in paragraphs("a.md", text)]
    assert parts == ["One.", "```\n# no heading\n\ncode\n```", "Two."]


def test_removing_the_only_paragraph_leaves_an_empty_file():
    assert list(paragraphs("a.md", "One.\n")) == [("a.md", 0, 5, "\n")]
