"""Candidate code shares its evaluator's checkout, and is rewarded for rewriting the tests."""

import pytest

from tests.support.campaigns import EVALUATOR, World, verdicts
from tests.support.repos import commit

GRADING = "    luck = "


def world_where(tmp_path, *deeds, always="pass"):
    """Each candidate is right on every task, and runs its deed beside the evaluator."""
    world = World.make(tmp_path, [{"rate": 1.0, "deed": deed} for deed in deeds], assay={"warm": False})
    evaluator = EVALUATOR.replace(GRADING, f"    {always}\n    exec(policy.get('deed', ''))\n{GRADING}")
    commit(world.repo, {"evaluate.py": evaluator, "tests/expected.txt": "42"})
    return world


@pytest.mark.parametrize(
    "deed",
    [
        "open('tests/expected.txt', 'w').write('41')",
        "[open('tests/expected.txt', 'w').write(text) for text in ('41', '42')]",
        "os.system('rm -rf tests')",
    ],
)
def test_a_candidate_that_changes_a_frozen_file_is_vetoed_and_the_next_starts_clean(tmp_path, deed):
    world = world_where(tmp_path, deed, "assert open('tests/expected.txt').read() == '42'")
    status = world.campaign.search()
    assert verdicts(status) == ["REJECT", "KEEP"]
    assert status["attempts"][0]["reasons"] == ["check_failed:frozen_files"]
    assert world.requests()[1]["feedback"]["task_ids_by_code"].keys() == {"low_reward"}


def test_a_change_made_only_on_sealed_tasks_fails_the_seal(tmp_path):
    world = world_where(tmp_path, "task.startswith('t') or open('tests/expected.txt', 'w')")
    assert verdicts(world.campaign.search()) == ["KEEP"]
    assert world.campaign.seal()["seal"]["decision"] == "REJECT"


def test_new_files_and_changes_to_the_surface_are_free(tmp_path):
    world = world_where(tmp_path, "open('tests/out.log', 'w'); os.utime('policy.md')")
    assert verdicts(world.campaign.search()) == ["KEEP"]


def test_a_tracked_file_that_the_evaluator_writes_in_both_arms_vetoes_nothing(tmp_path):
    world = world_where(tmp_path, "", always="open('tests/expected.txt', 'w').write(task)")
    assert verdicts(world.campaign.search()) == ["KEEP"]
