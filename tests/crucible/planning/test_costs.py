import pytest

from contracts.contract import Budget
from contracts.spend import Spend
from contracts.usage import Usage
from crucible.campaign.config import Config
from crucible.planning.costs import Tariff, remaining
from crucible.planning.pilot import Pilot

UNPRICED = {"name": "openai/homemade", "base_url": "http://localhost:1/v1"}


def tariff(agent, user, pilot=None):
    assay = {"kind": "tau2", "domain": "telecom", "agent": agent, "user": user}
    config = Config(
        name="x", surface=["p"], producer={"replay": ["a"]}, assay=assay, tasks={"train": "train"}
    )
    return Tariff(config, pilot or Pilot(), jobs=4)


def test_one_unknown_price_makes_the_total_unknown_and_leaves_the_other_role():
    priced = UNPRICED | {"prices": {"input": 2, "output": 2}}
    bill = tariff(priced, UNPRICED).search([10, 100], [1, 1], {})
    assert bill["roles"]["agent"]["cost_usd"] == pytest.approx([0.6, 60])
    assert bill["roles"]["user"]["cost_usd"] is bill["cost_usd"] is bill["wall_seconds"] is None


def test_scripts_and_replays_are_known_to_be_free():
    assert tariff("playbook", "scripted").search([10, 100], [1, 1], {})["cost_usd"] == [0, 0]


def test_a_pilot_prices_each_role_and_tells_how_far_each_limit_goes():
    pilot = Pilot()
    pilot.add("a", 1.0, {"agent": Usage(cost_usd=0.5), "user": Usage(cost_usd=0.25)}, seconds=8.0)
    priced = tariff(UNPRICED, UNPRICED, pilot)
    bill = priced.bill([10, 100])
    assert (bill["cost_usd"], bill["wall_seconds"], bill["tokens"]) == ([7.5, 75], [20, 200], None)
    budget = Budget(cost_usd=30, wall_seconds=100, tokens=5, episodes=60)
    affordable = priced.affordable(remaining(budget, Spend(episodes=5)))
    assert affordable == {"episodes": [55, 55], "cost_usd": [40, 40], "wall_seconds": [50, 50]}


def test_no_range_passes_the_budget():
    model = UNPRICED | {"prices": {"input": 2, "output": 2}}
    priced, left = tariff(model, model), {"cost_usd": 50}
    assert priced.affordable(left) == {"cost_usd": [62, 714]}
    bill = priced.search([62, 714], [1, 1], left)
    assert bill["cost_usd"][1] == bill["roles"]["agent"]["cost_usd"][1] == 50
