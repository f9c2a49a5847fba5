import json

import numpy as np
import pytest

from contracts.errors import UserError
from contracts.rule import Rule
from contracts.usage import Usage
from crucible.planning.pilot import Pilot, from_file
from crucible.planning.power import Design
from crucible.search.single.noise import Noise


def pilot_of(noise, tasks=1500, trials=4):
    design, rng, pilot = Design(Rule(), np.arange(tasks), trials, noise), np.random.default_rng(0), Pilot()
    rates = np.repeat(design.rates(0, 1, rng)[0], trials, axis=0)
    head = design.rewards(rates, 1, rng)
    candidate = design.paired_rewards(head, rates, rates, 1, rng)
    for (_, task), reward in np.ndenumerate(head):
        pilot.add(str(task), reward, {}, None)
    pilot.differences = [(str(task), gap) for (_, task), gap in np.ndenumerate(candidate - head)]
    return pilot


@pytest.mark.parametrize(
    "noise", [Noise(0.3, 0.7), Noise(0.7, 0.25, coupling=0.8), Noise(0.6, 0.2, 0.3, 0.5)]
)
def test_a_large_pilot_gives_back_the_noise_that_made_it(noise):
    assert vars(pilot_of(noise).noise()) == pytest.approx(vars(noise), abs=0.05)


@pytest.mark.parametrize("rewards", [[0.0], [1.0] * 50, [0.0] * 50, [0.5] * 50, [1e-9, 0.0]])
def test_a_pilot_with_no_spread_still_gives_a_model_that_can_be_drawn_from(rewards):
    pilot = Pilot()
    for number, reward in enumerate(rewards):
        pilot.add(str(number // 2), reward, {}, None)
    design, rng = Design(Rule(), np.arange(10), 2, pilot.noise()), np.random.default_rng(0)
    assert all(np.isfinite(design.rewards(rates, 2, rng)).all() for rates in design.rates(0.05, 20, rng))


def test_an_unscored_episode_is_counted_and_is_not_a_failure(tmp_path):
    (tmp_path / "pilot.csv").write_text("task,reward\na,1\nb,\nc,1\n")
    pilot = from_file(tmp_path / "pilot.csv", Rule())
    assert (pilot.rewards, pilot.unscored) == ({"a": [1], "c": [1]}, 1)


def test_a_pilot_with_no_reward_is_refused(tmp_path):
    (tmp_path / "pilot.csv").write_text("task,reward\na,\n")
    with pytest.raises(UserError, match="no scored episode"):
        from_file(tmp_path / "pilot.csv", Rule())


def test_a_table_may_say_what_each_episode_used(tmp_path):
    (tmp_path / "pilot.csv").write_text("Task;Reward;Cost_USD;Seconds\na;1;0,25;30\nb;0;;\n")
    pilot = from_file(tmp_path / "pilot.csv", Rule())
    assert (pilot.usage, pilot.seconds) == ([{"assay": Usage(cost_usd=0.25)}, {}], [30])


def test_a_negative_cost_is_refused_with_its_place(tmp_path):
    (tmp_path / "pilot.csv").write_text("task,reward,cost_usd\na,1,-1\n")
    with pytest.raises(UserError, match=r"line 2.*cost_usd"):
        from_file(tmp_path / "pilot.csv", Rule())


def test_a_tau2_cost_of_zero_is_an_unknown_price(tmp_path):
    turns = [{"role": "assistant", "usage": {"prompt_tokens": 90, "completion_tokens": 10}}, {"role": "user"}]
    episode = {"task_id": "a", "termination_reason": "user_stop", "reward_info": {"reward": 1.0}}
    bill = {"duration": 40.5, "agent_cost": 0.3, "user_cost": 0.0, "messages": turns}
    info = {"num_trials": 1, "environment_info": {"domain_name": "telecom"}}
    (tmp_path / "results.json").write_text(
        json.dumps({"info": info, "tasks": [{"id": "a"}], "simulations": [episode | bill]})
    )
    pilot = from_file(tmp_path, Rule())
    assert pilot.usage == [{"agent": Usage(calls=1, tokens=100, cost_usd=0.3), "user": Usage()}]
    assert pilot.seconds == [40.5]
