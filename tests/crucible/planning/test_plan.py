import json

import pytest

import crucible
from artifacts.lock import exclusive
from contracts.errors import UserError
from crucible.cli.plan_text import WIDTH, show_plan
from tests.support.campaigns import MARKER, World, toml
from tests.support.model_server import ModelServer, text
from tests.support.repos import make_repo

IDEAS = [{"rate": 0.0, "note": 1}, {"rate": 1.0}, {"rate": 1.0, "note": 2}]


def plan(world, **options):
    return world.campaign.plan(simulations=100, **options)


def screen(found, capsys):
    show_plan(found)
    return capsys.readouterr().out


def test_a_plan_plays_nothing_asks_nothing_and_writes_nothing(tmp_path, capsys):
    world = World.make(tmp_path, IDEAS)
    before = sorted(world.repo.rglob("*"))
    found = plan(world)
    assert (world.played(), world.requests(), sorted(world.repo.rglob("*"))) == ([], [], before)
    assert found["ok"]
    assert found["pilot"] is None
    assert "no pilot" in found["assumptions"][0]
    cost = found["train"]["cost"]
    assert cost["cost_usd"] is cost["wall_seconds"] is cost["roles"]["assay"]["tokens"] is None
    assert (cost["episodes"][1], found["seal"]["cost"]["episodes"]) == (48, [13, 13])
    shown = screen(found, capsys)
    assert "unknown" in shown
    assert "$" not in shown
    assert MARKER not in shown + json.dumps(found)
    assert len(shown.splitlines()) <= 26
    assert max(map(len, shown.splitlines())) <= WIDTH


def test_a_tau2_plan_calls_no_model_and_prices_each_role(tmp_path, capsys):
    with ModelServer(lambda _: text("hello")) as server:
        model = {"name": "openai/homemade", "base_url": server.url}
        players = {"agent": {"name": "openai/gpt-4.1", "base_url": server.url}, "user": model}
        config = {"name": "calls", "surface": ["policy.md"], "tasks": {"train": 12, "sealed": 8}}
        tables = [("producer.model", model), ("assay", {"kind": "tau2", "domain": "telecom"})]
        tables += [(f"assay.{role}", player) for role, player in players.items()]
        tables += [("assay.agent.prices", {"input": 2, "output": 8})]
        repo = make_repo(tmp_path, {"policy.md": "Help.", "crucible.toml": toml(config | dict(tables))})
        found = crucible.Campaign(repo / "crucible.toml").plan(simulations=100)
        assert server.requests == []
    roles = found["train"]["cost"]["roles"]
    assert roles["agent"]["cost_usd"][1] > roles["agent"]["cost_usd"][0] > 0
    assert roles["user"]["cost_usd"] is roles["producer"]["cost_usd"] is None
    assert any(note.startswith("openai/gpt-4.1 w") and "2027-01-14" in note for note in found["notes"])
    assert (found["idle"]["passed"], found["idle"]["tasks"]) == (0, 12)
    assert "tokens an episode" in " ".join(screen(found, capsys).split())


def test_stored_train_rows_are_the_pilot_also_while_the_campaign_is_locked(tmp_path):
    world = World.make(tmp_path, IDEAS).control(cost=0.25)
    foreseen = plan(world)["train"]["cost"]["episodes"]
    assert foreseen[0] <= world.campaign.search()["episodes"] <= foreseen[1]
    assert plan(world)["train"]["cost"]["episodes"] == [0, 0]
    world.configure(budget={"attempts": 5})
    before = world.refs(), world.campaign.status()
    with exclusive(world.campaign.home.lock, "A search"):
        found = plan(world)
    assert (world.refs(), world.campaign.status()) == before
    assert found["pilot"]["source"] == "stored rows"
    assert found["train"]["head_mean"] > 0.9 > 0.1 > found["seal"]["head_mean"]
    assert found["train"]["attempts"] == [2, 2]
    cost = found["train"]["cost"]
    assert cost["roles"]["assay"]["cost_usd"] == [0.25 * episodes for episodes in cost["episodes"]]
    assert cost["roles"]["producer"]["cost_usd"] is cost["cost_usd"] is None
    assert found["seal"]["cost"]["cost_usd"] == [3.25, 3.25]
    assert found["seal"]["cost"]["wall_seconds"][0] >= 0
    world.campaign.seal()
    sealed = plan(world)
    assert sealed["train"]["cost"]["episodes"] == sealed["seal"]["cost"]["episodes"] == [0, 0]
    assert sealed["noise"] == found["noise"]


def test_a_results_file_is_a_pilot(tmp_path, capsys):
    world = World.make(tmp_path, IDEAS)
    rows = "".join(f"t{task},{trial},{int(task > 0)}\n" for task in range(8) for trial in range(3))
    (tmp_path / "pilot.csv").write_text(f"task,trial,reward\n{rows}")
    found = plan(world, pilot=tmp_path / "pilot.csv", gain=0.3)
    assert (found["pilot"]["episodes"], found["pilot"]["tasks"]) == (24, 8)
    assert found["noise"]["correlation"] > 0.8
    assert found["train"]["needed"]["tasks"] is None
    assert "leaves no room for +30 points" in screen(found, capsys)


def test_a_design_that_can_never_keep_is_shown_with_its_numbers_and_exit_code_2(tmp_path):
    done = World.make(tmp_path, IDEAS, train=4).cli("plan", "--json", "--simulations", 100)
    found = json.loads(done.stdout)
    assert (done.returncode, found["ok"], found["train"]["can_pass"]) == (2, False, False)
    assert "4 families" in found["problems"][0]
    assert {row["rate"] for row in found["train"]["effects"]} == {0}
    assert found["train"]["needed"]["trials"] is None
    assert found["train"]["needed"]["tasks"] > 100


def test_a_design_that_can_never_seal_says_that_more_trials_cannot_help(tmp_path, capsys):
    found = plan(World.make(tmp_path, IDEAS, sealed=3))
    assert "ELIGIBLE" in found["problems"][0]
    assert "more trials can never do it" in " ".join(screen(found, capsys).partition("\nSeal")[2].split())


def test_a_small_budget_caps_the_episodes_and_is_pointed_out(tmp_path):
    world = World.make(tmp_path, IDEAS, budget={"episodes": 20, "cost_usd": 5.0})
    found = plan(world)
    assert found["train"]["cost"]["episodes"][1] == 20
    assert "covers only 1" in found["notes"][0]
    assert "budget.cost_usd is set" in found["notes"][1]


def test_it_runs_the_checks_of_a_search(tmp_path):
    world = World.make(tmp_path, IDEAS, producer={"command": ["no-such-producer"]})
    with pytest.raises(UserError, match="no-such-producer"):
        plan(world)


@pytest.mark.parametrize("gain", [10, 0, float("nan")])
def test_a_gain_is_a_fraction(tmp_path, gain):
    with pytest.raises(UserError, match="gain"):
        plan(World.make(tmp_path, IDEAS), gain=gain)
