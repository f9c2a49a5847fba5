import json

import pytest

from contracts.errors import UserError
from contracts.rule import Rule
from crucible.scoring import score


def table(reward, last=None):
    rows = [f"t{task},{trial},{reward}" for task in range(6) for trial in (1, 2)]
    return "\n".join(["task,trial,reward", *rows[:-1], rows[-1] if last is None else last])


def tau2(reward, domain="telecom", scenario="help", steps="abcdef", **last):
    tasks = [
        {"id": str(task), "user_scenario": scenario, "evaluation_criteria": {"actions": [{"name": step}]}}
        for task, step in enumerate(steps)
    ]
    run = {"trial": 0, "termination_reason": "user_stop", "reward_info": {"reward": reward}}
    runs = [run | {"task_id": task["id"]} for task in tasks]
    runs[-1] |= last
    info = {"num_trials": 1, "environment_info": {"domain_name": domain}}
    return json.dumps({"info": info, "tasks": tasks, "simulations": runs})


@pytest.fixture
def compare(tmp_path):
    def compare(*texts):
        paths = [tmp_path / f"{n}.{'json' if text[0] == '{' else 'csv'}" for n, text in enumerate(texts)]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return score(*paths, Rule())

    return compare


@pytest.mark.parametrize("results", [table, tau2])
def test_six_wins_are_kept(compare, results):
    attempt = compare(results(0), results(1))
    assert (attempt["verdict"], attempt["improvement"], attempt["p_value"]) == ("KEEP", 1, 1 / 64)


def test_tau2_tasks_with_the_same_steps_are_one_family(compare):
    attempt = compare(tau2(0, steps="aaabbb"), tau2(1, steps="aaabbb"))
    assert (attempt["verdict"], attempt["families"]) == ("REJECT", 2)


def test_an_episode_with_no_reward_counts_at_its_worst(compare):
    attempt = compare(table(0), table(1, "t5,2,"))
    assert (attempt["verdict"], attempt["lost"]["improvement"]) == ("KEEP", [pytest.approx(11 / 12), 1])
    assert compare(table(0), table(1, "t5,2,").replace("t4,2,1", "t4,2,").replace("t3,2,1", "t3,2,"))[
        "reasons"
    ] == ["too_many_lost"]


def test_a_missing_pair_is_invalid_and_named(compare):
    attempt = compare(table(0), table(1, ""))
    assert (attempt["verdict"], attempt["candidate_mean"]) == ("INVALID", None)
    assert [(one["arm"], one["task"], one["trial"]) for one in attempt["missing"]] == [("candidate", "t5", 2)]


@pytest.mark.parametrize(
    "fault",
    [
        {"termination_reason": "infrastructure_error", "reward_info": None},
        {"termination_reason": "agent_error", "skipped": True},
        {"termination_reason": "user_error"},
    ],
)
def test_a_fault_is_missing_and_not_zero(compare, fault):
    assert compare(tau2(0, **fault), tau2(1))["lost"]["baseline_mean"] == [0, pytest.approx(1 / 6)]


def test_the_agents_own_ending_is_a_scored_failure(compare):
    overflow = tau2(1, termination_reason="context_window_exceeded", reward_info=None)
    assert compare(tau2(0), overflow)["candidate_mean"] == pytest.approx(5 / 6)


@pytest.mark.parametrize("reward", ["NaN", "true", "1.5"])
def test_a_bad_reward_is_refused_by_name(compare, reward):
    with pytest.raises(UserError, match=f'line 13: reward "{reward}"'):
        compare(table(0), table(1, f"t5,2,{reward}"))
    with pytest.raises(UserError, match=f"reward {reward}"):
        compare(tau2(0), tau2(json.loads(reward)))


def test_a_repeated_pair_is_refused(compare):
    with pytest.raises(UserError, match="line 13: duplicate"):
        compare(table(0), table(1, "t0,1,1"))


@pytest.mark.parametrize(("other", "message"), [("domain", "different domains"), ("scenario", "content")])
def test_results_of_other_tasks_are_refused(compare, other, message):
    with pytest.raises(UserError, match=message):
        compare(tau2(0), tau2(1, **{other: "retail"}))


def test_the_level_follows_alpha(tmp_path):
    for name, reward in ("a.csv", 0), ("b.csv", 1):
        (tmp_path / name).write_text(table(reward))
    scored = score(tmp_path / "a.csv", tmp_path / "b.csv", Rule(alpha=0.1))
    assert (scored["level"], scored["families"]) == (0.8, 6)
