import json

import pytest

import crucible
from tests.support.campaigns import MARKER, World, tasks, verdicts
from tests.support.repos import commit, files_in, git

GOOD, SAME, OUTSIDE = {"rate": 1.0}, {"rate": 0.0, "note": 1}, {"rate": 1.0, "file": "evaluate.py"}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    plan = [SAME, SAME, OUTSIDE, GOOD, {"rate": 0.0, "note": 2}]
    world = World.make(tmp_path_factory.mktemp("searched"), plan)
    (world.repo / "draft.txt").write_text("staged")
    git(world.repo, "add", "draft.txt")
    before = files_in(world.repo)
    return world, before, world.campaign.search()


def test_each_kind_of_candidate_gets_its_verdict(searched):
    _, _, status = searched
    assert verdicts(status) == ["REJECT", "REJECT", "INVALID", "KEEP", "REJECT"]
    assert status["head"] == status["attempts"][3]["commit"]
    assert (status["stop_reason"], status["seal"]) == ("attempts", None)
    assert {attempt["promotion_authority"] for attempt in status["attempts"]} == {"none"}


def test_a_violation_and_a_duplicate_cost_no_episode_and_have_no_means(searched):
    duplicate, violation = searched[2]["attempts"][1:3]
    assert (duplicate["reasons"], violation["reasons"]) == (["duplicate_candidate"], ["outside_surface"])
    for attempt in duplicate, violation:
        assert (attempt["episodes"], attempt["baseline_mean"], attempt["improvement"]) == (0, None, None)


def test_nothing_of_the_users_changes(searched):
    world, before, status = searched
    after = files_in(world.repo)
    assert {name: after[name] for name in before} == before
    ours = (".git/crucible/", ".git/objects/", ".git/refs/crucible/")
    assert all(name.startswith(ours) for name in after.keys() - before.keys())
    assert world.refs()["refs/crucible/search/demo"] == status["head"]
    assert not list(world.database.parent.glob("scratch*"))


def test_every_candidate_survives_garbage_collection(searched):
    world, _, status = searched
    git(world.repo, "prune", "--expire=now")
    assert all(git(world.repo, "cat-file", "-t", a["commit"]) == "commit" for a in status["attempts"])


def test_a_head_is_measured_once_and_a_new_head_afresh_on_new_seeds(searched):
    world, _, status = searched
    scored = world.scored()
    assert len(scored) == len(set(scored)) == status["episodes"]
    seeds = {policy: {seed for p, _, _, seed in scored if p == policy} for policy, *_ in scored}
    start, winner, last = (seeds[json.dumps(p)] for p in ({"rate": 0.0}, GOOD, {"rate": 0.0, "note": 2}))
    assert winner == start | last and not start & last


def test_a_producer_hears_only_failure_codes_and_train_task_ids(searched):
    world, _, _ = searched
    first, second, third, *_ = world.requests()
    assert set(first) == {"attempt", "surface", "objective", "feedback"} and first["feedback"] is None
    assert "low_reward" in second["feedback"]["failure_codes"]
    assert {f"t{n}" for n in range(8)} >= set(second["feedback"]["failed_task_ids"]) != set()
    assert third["feedback"]["failure_codes"] == ["duplicate_candidate", "low_reward"]


def test_searching_again_spends_nothing_and_status_agrees(searched):
    world, _, status = searched
    played = len(world.played())
    again = world.campaign.search()
    assert again["attempts"] == status["attempts"] == world.campaign.status()["attempts"]
    assert len(world.played()) == played
    assert crucible.verify(world.repo) == {"ok": True, "verdicts": 3, "problems": []}


def test_the_verdicts_do_not_depend_on_the_number_of_jobs(tmp_path):
    plan = [{"rate": 0.3, "note": 1}, {"rate": 0.1}, {"rate": 0.9}, {"rate": 0.9, "note": 1}]
    keys = "verdict", "reasons", "pairs", "improvement", "p_value"
    one, many = (
        [
            [a[key] for key in keys]
            for a in World.make(tmp_path / str(jobs), plan, rate=0.3, train=40).campaign.search(jobs)[
                "attempts"
            ]
        ]
        for jobs in (1, 7)
    )
    assert one == many
    assert one[2][0] == "KEEP" and one[1][2] < 40


def test_a_failed_check_vetoes_a_better_candidate(tmp_path):
    (attempt,) = World.make(tmp_path, [GOOD | {"unsafe": True}]).campaign.search()["attempts"]
    assert (attempt["verdict"], attempt["reasons"]) == ("REJECT", ["check_failed:safe"])


def test_a_broken_candidate_is_invalid_and_the_search_goes_on(tmp_path):
    status = World.make(tmp_path, [GOOD | {"broken": True}, GOOD]).campaign.search()
    assert verdicts(status) == ["INVALID", "KEEP"]
    assert "HTTP 503" in status["attempts"][0]["detail"]
    assert status["attempts"][0]["candidate_mean"] is None


def test_invalids_in_a_row_stop_the_search_with_code_3(tmp_path):
    done = World.make(tmp_path, [OUTSIDE], budget={"attempts": 9}).cli("search", "--json")
    status = json.loads(done.stdout)
    assert (done.returncode, status["stop_reason"], len(status["attempts"])) == (3, "consecutive_invalid", 3)


def test_an_invalid_candidate_may_return_and_plays_only_its_missing_episodes(tmp_path):
    world = World.make(tmp_path, [GOOD]).control(down=["t3"])
    assert verdicts(world.campaign.search()) == ["INVALID"]
    status = world.control().configure(budget={"attempts": 2}).campaign.search()
    assert verdicts(status) == ["INVALID", "KEEP"]
    planned = [episode for episode in world.scored() if episode[2] == 0]  # A probe may play a spare trial.
    assert len(planned) == len(set(planned)) == 16
    assert crucible.verify(world.repo)["ok"]


def test_an_outage_pauses_the_attempt_until_it_is_mended(tmp_path):
    world = World.make(tmp_path, [GOOD]).control(outage_at=5)
    status = world.campaign.search(jobs=1)
    assert (verdicts(status), status["stop_reason"]) == (["INVALID"], "outage")
    assert "HTTP 503" in status["stop_detail"] and len(world.played()) < 12
    assert verdicts(world.control().campaign.search()) == ["KEEP"]
    assert len(world.scored()) == 16 and len(world.requests()) == 1
    assert crucible.verify(world.repo)["ok"]


def test_money_is_reserved_before_dispatch_and_a_raised_budget_carries_on(tmp_path):
    world = World.make(tmp_path, [GOOD], budget={"cost_usd": 3}).control(cost=0.3, sleep=0.02)
    status = world.campaign.search(jobs=8)
    assert (len(world.played()), status["stop_reason"], verdicts(status)) == (10, "cost_usd", ["INVALID"])
    status = world.configure(budget={"cost_usd": 5}).campaign.search(jobs=8)
    assert (len(world.played()), verdicts(status), status["budget"]["cost_usd"]) == (16, ["KEEP"], 5)
    assert status["spend"]["roles"]["assay"]["cost_usd"] == pytest.approx(4.8)


def test_an_unknown_price_is_not_free(tmp_path):
    status = World.make(tmp_path, [GOOD], budget={"cost_usd": 3}).campaign.search(jobs=8)
    assert (status["stop_reason"], status["episodes"], status["spend"]["cost_usd"]) == (
        "cost_usd_unknown",
        1,
        None,
    )


def test_no_attempt_starts_that_the_budget_could_not_finish(tmp_path):
    world = World.make(tmp_path, [GOOD, SAME], budget={"episodes": 25})
    status = world.campaign.search()
    assert (verdicts(status), status["stop_reason"], len(world.requests())) == (["KEEP"], "episodes", 1)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"rule": {"alpha": 0.2}}, "rule.alpha"),
        ({"tasks": {"trials": 2}}, "tasks.trials"),
        ({"surface": ["policy.md", "plan.json"]}, "surface"),
        ({"seed": 1}, "seed"),
        ({"budget": {"attempts": 4}}, "budget.attempts"),
        ({"budget": {"episodes": 900}}, "budget.episodes"),
        ({"budget": {"changed_lines": 900}}, "budget.changed_lines"),
        ({"assay": {"network": False}}, "assay.network"),
    ],
)
def test_a_changed_contract_is_refused_by_name(searched, change, field):
    world = searched[0]
    try:
        World(world.folder, dict(world.config)).configure(**change)
        with pytest.raises(crucible.UserError, match=field):
            world.campaign.search()
    finally:
        world.configure()


def test_a_changed_task_is_refused_but_later_commits_are_only_unused(tmp_path):
    world = World.make(tmp_path, [SAME])
    head = world.campaign.search()["head"]
    commit(
        world.repo,
        {"evaluate.py": "print()", "train.jsonl": "".join(reversed(tasks(8, "t").splitlines(True)))},
    )
    assert world.campaign.search()["head"] == head
    commit(world.repo, {"train.jsonl": tasks(9, "t")})
    with pytest.raises(crucible.UserError, match=r"tasks\.train"):
        world.campaign.search()


def test_a_set_up_that_never_scored_can_be_mended_under_the_same_name(tmp_path):
    world = World.make(tmp_path, [GOOD])
    working = (world.repo / "evaluate.py").read_text()
    commit(world.repo, {"evaluate.py": "input(); import no_such_module"})
    assert "no_such_module" in world.campaign.search()["stop_detail"]
    commit(world.repo, {"evaluate.py": working})
    assert verdicts(world.campaign.search()) == ["KEEP"]
    assert crucible.verify(world.repo)["ok"]


@pytest.mark.parametrize(
    ("aspect", "task"),
    [
        ("id", {"id": "t1", "ask": MARKER}),
        ("family", {"id": MARKER, "family": "tf1"}),
        ("content", {"id": MARKER, "ask": "t 1"}),
    ],
)
def test_overlapping_packs_are_refused_before_anything_runs(tmp_path, aspect, task):
    world = World.make(tmp_path, [GOOD])
    (tmp_path / "sealed.jsonl").write_text(tasks(6, MARKER) + json.dumps(task))
    with pytest.raises(crucible.UserError, match=f"same {aspect}") as refusal:
        world.campaign.search()
    assert MARKER not in str(refusal.value) and not world.requests()


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"train": 4}, "train tasks form 4"),
        ({"sealed": 4}, "sealed tasks form 4"),
        ({"budget": {"episodes": 15}}, "takes 16"),
    ],
)
def test_a_design_that_can_never_pass_is_refused(tmp_path, design, message):
    with pytest.raises(crucible.UserError, match=message):
        World.make(tmp_path, [GOOD], **design).campaign.search()


def test_a_surface_that_covers_the_evaluator_is_refused(tmp_path):
    with pytest.raises(crucible.UserError, match="could grade itself"):
        World.make(tmp_path, [GOOD], surface=["policy.md", "*.py"]).campaign.search()
