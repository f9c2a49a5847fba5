import json
import shutil

import pytest

import crucible
from contracts.errors import UserError
from tests.support.harbor import SOLVE, commands, make_task, run_job

pytestmark = pytest.mark.usefixtures("namespaces")


def edit(file, change):
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


def variant(job, folder, **fields):
    shutil.copytree(job, folder)
    for file in folder.glob("*/result.json"):
        edit(file, lambda result: result.update(fields))
    return folder


@pytest.fixture(scope="module")
def throttled(tmp_path_factory):
    """A real job of 25 tasks and 2 attempts. Every answer is right, and 34 trials end rate-limited."""
    folder = tmp_path_factory.mktemp("harbor")
    for number in range(25):
        make_task(folder / f"tasks/t{number:02}", ask=f"{number} {'throttled' * (number < 17)}")
    return run_job(folder / "job", folder / "tasks", [commands(SOLVE)], attempts=2)


@pytest.fixture
def good(throttled, tmp_path):
    return variant(throttled, tmp_path / "good", exception_info=None)


@pytest.fixture
def bad(throttled, tmp_path):
    return variant(
        throttled, tmp_path / "bad", exception_info=None, verifier_result={"rewards": {"reward": 0}}
    )


def test_34_of_50_trials_rate_limited_is_invalid_though_harbors_mean_is_perfect(bad, throttled):
    (summary,) = json.loads((throttled / "result.json").read_text())["stats"]["evals"].values()
    assert summary["metrics"][0]["mean"] == 1
    scored = crucible.score(bad, throttled)
    assert (scored["verdict"], scored["candidate_mean"], scored["missing_episodes"]) == ("INVALID", None, 34)
    assert all(missing["cause"].startswith("rate_limit") for missing in scored["missing"])


def test_two_whole_jobs_are_compared(bad, good):
    scored = crucible.score(bad, good / "result.json")
    assert (scored["verdict"], scored["improvement"], scored["tasks"], scored["trials"]) == ("KEEP", 1, 25, 2)


def test_a_result_cut_short_is_missing(bad, good):
    file = next(bad.glob("*/result.json"))
    file.write_text(file.read_text()[:100])
    scored = crucible.score(bad, good)
    assert (scored["lost"]["baseline"] + scored["lost"]["candidate"], scored["missing_episodes"]) == (1, 1)


def test_a_task_that_neither_job_reached_is_missing(bad, good):
    for folder in (*bad.glob("t03__*"), *good.glob("t03__*")):
        shutil.rmtree(folder)
    assert [missing["task"] for missing in crucible.score(bad, good)["missing"]] == ["t03"] * 4


def test_a_trial_beyond_the_plan_is_refused(bad, good):
    shutil.copytree(next(good.glob("t03__*")), good / "t03__again")
    with pytest.raises(UserError, match="did not plan"):
        crucible.score(bad, good)


def test_jobs_on_different_tasks_of_one_name_are_refused(bad, good):
    edit(good / "lock.json", lambda lock: [trial["task"].update(digest="x") for trial in lock["trials"]])
    with pytest.raises(UserError, match="differ in the content"):
        crucible.score(bad, good)


def test_a_job_with_two_agents_is_refused(bad, good):
    edit(good / "lock.json", lambda lock: lock["trials"][0]["agent"].update(model_name="other"))
    with pytest.raises(UserError, match="2 agents"):
        crucible.score(bad, good)


def test_one_trial_or_a_folder_of_jobs_is_refused(bad, good):
    with pytest.raises(UserError, match="is one trial"):
        crucible.score(bad, next(good.glob("t03__*")))
    with pytest.raises(UserError, match="one whole job folder"):
        crucible.score(bad, good.parent)


def test_copies_of_one_task_are_one_family(good):
    edit(good / "lock.json", lambda lock: [trial["task"].update(digest="x") for trial in lock["trials"]])
    scored = crucible.score(good, good)
    assert (scored["tasks"], scored["families"]) == (25, 1)
