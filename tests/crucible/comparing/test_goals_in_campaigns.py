"""Goals beyond reward in a search, its early stop, its plan and its seal."""

import numpy as np
import pytest

import crucible
from assays.command.config import CommandConfig
from contracts.margin import within_margin
from crucible.search.single.early_stop import EarlyStop
from crucible.search.single.history import History
from tests.support.campaigns import World, verdicts
from tests.support.evidence import arm_of, contract_of
from tests.support.repos import commit

EVALUATOR = """\
import json, sys
policy = json.load(open("policy.md"))
for line in sys.stdin:
    usage, episode = {"tokens": policy.get("tokens", 1000)}, json.loads(line)["episode"]
    print(json.dumps({"reward": policy["rate"], "usage": usage, "episode": episode}))
"""


def graded(folder, plan, rate, strategy="single", **settings):
    world = World.make(folder, plan, rate=rate, search={"strategy": strategy}, **settings)
    commit(world.repo, {"evaluate.py": EVALUATOR})
    return world


def test_a_search_saves_tokens_until_its_margin_is_used_up(tmp_path):
    plan = [{"rate": 0.9, "tokens": 500}, {"rate": 0.8, "tokens": 100}, {"rate": 0.9, "tokens": 900}]
    plan.append({"rate": 0.9, "tokens": 50})
    world = graded(tmp_path, plan, 1, train=20, sealed=20, rule={"margin": 0.25, "minimize": "tokens"})
    attempts = world.campaign.search()["attempts"]
    assert [each["reasons"] for each in attempts] == [[], ["margin_used_up"], ["saving_not_shown:tokens"], []]
    assert attempts[2]["pairs"] < 20
    world.campaign.bundle(tmp_path / "bundle")
    seal = world.campaign.seal(tmp_path / "bundle")["seal"]
    assert (seal["decision"], seal["saving"]) == ("ELIGIBLE", 0.95)
    assert crucible.verify(world.repo)["problems"] == crucible.verify(tmp_path / "bundle")["problems"] == []


def test_a_margin_still_holds_against_the_start_after_an_upgrade(tmp_path, monkeypatch):
    plan = [{"rate": 0.8}, {"rate": 0.5}, {"rate": 0.85}]
    world = graded(tmp_path, plan, 0.82, rule={"margin": 0.4}, budget={"attempts": 1})
    world.campaign.search()
    monkeypatch.setattr(CommandConfig, "version", CommandConfig.version + 1)
    attempts = world.configure(budget={"attempts": 3}).campaign.search()["attempts"]
    assert [each["verdict"] for each in attempts] == ["KEEP", "REJECT", "KEEP"]
    assert attempts[0]["contract"] != attempts[2]["contract"]
    assert crucible.verify(world.repo)["problems"] == []


def test_a_rule_on_time_plays_the_head_again_beside_each_candidate(tmp_path):
    rule = {"minimize": "seconds", "early_stop": False}
    world = graded(tmp_path, [{"rate": 0.1}, {"rate": 0.2}], 0.5, rule=rule)
    assert [each["episodes"] for each in world.campaign.search()["attempts"]] == [16, 16]
    assert crucible.verify(world.repo)["problems"] == []


@pytest.mark.parametrize("strategy", ["single", "screen"])
def test_a_search_lowers_a_loss(tmp_path, strategy):
    rule = {"range": [0, 50], "lower_is_better": True}
    world = graded(tmp_path, [{"rate": 45}, {"rate": 5}], 30, strategy, rule=rule)
    status = world.campaign.search()
    kept = status["attempts"][verdicts(status).index("KEEP")]
    assert (kept["baseline_mean"], kept["candidate_mean"], kept["improvement"]) == (30, 5, 25)


@pytest.mark.parametrize(("gain", "most_played"), [(0.0, 1), (-0.03, 1), (-0.4, 0.4)])
def test_the_early_stop_gives_up_on_no_candidate_that_meets_the_margin(gain, most_played):
    contract, rng, played = contract_of(100, 2, margin=0.1), np.random.default_rng(0), []
    for _ in range(40):
        rate = -gain + (1 + gain) * rng.beta(0.75, 0.75, (100, 1))
        head, candidate = 1.0 * (rng.random((2, 100, 2)) < [rate, rate + gain])
        history = History(contract)
        history.head = head
        order = history.order().tolist()
        stop = EarlyStop(contract, history, order)
        stops = (
            n for n, pair in enumerate(order, 1) if stop.add_rewards(head.flat[pair], candidate.flat[pair])
        )
        played.append(next(stops, 200))
        assert played[-1] == 200 or within_margin((candidate - head).mean(axis=1), 0.1) > 0.05
    assert np.mean(played) <= 200 * most_played


@pytest.mark.parametrize(
    ("rule", "reason"),
    [({"never_break": ["t1"]}, "task_broken:t1"), ({"minimize": "cost_usd"}, "use_unknown:cost_usd")],
)
def test_the_early_stop_does_not_pay_for_a_lost_cause(rule, reason):
    contract = contract_of(40, **rule)
    stop = EarlyStop(contract, History(contract), range(40))
    arms = (arm_of(contract, "", rewards).rows for rewards in ([0, 1, 0, 0], [1, 0, 1, 1]))
    assert list(map(stop.add, *arms)) == [None, None, None, reason]


def test_the_plan_sizes_a_margin_for_an_equally_good_candidate(tmp_path):
    world = World.make(tmp_path, [{}], train=40, rule={"margin": 0.1, "minimize": "tokens"})
    train = world.campaign.plan(simulations=400)["train"]
    rates = {row["gain"]: row["full_pack_rate"] for row in train["effects"]}
    assert rates[-0.1] <= 0.05 < rates[0] < 0.5 and train["false_keep_rate"] <= rates[-0.1]
    assert 150 < train["needed"]["tasks"] < 300
