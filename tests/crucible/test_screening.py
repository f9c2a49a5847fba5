"""The `screen` strategy through real git, the sandbox and a command assay."""

import json
from collections import Counter

import pytest

import crucible
from assays.command.config import CommandConfig
from crucible.campaign.status import exit_code
from tests.stored.test_stored import allow_five_attempts, played, restore, stored  # noqa: F401 (fixtures)
from tests.support.campaigns import World, verdicts
from tests.support.crashes import crash
from tests.support.repos import commit, git

EVALUATOR = """\
import json, sys
folder, policy = sys.argv[1], open("policy.md").read()
for line in sys.stdin:
    ask = json.loads(line)
    number, control = int(ask["task"]["ask"].split()[1]), json.load(open(folder + "/control.json"))
    solved = number % 4 == 0 or f"fix {number % 4}" in policy
    answer = {"reward": float(solved and "harm" not in policy), "checks": {"safe": True}}
    if "cost" in control:
        answer["usage"] = {"calls": 1, "tokens": 10, "cost_usd": control["cost"]}
    if control.get("metered"):
        answer["usage"] = {"calls": 1, "tokens": 50 + number + len(policy) + ask["seed"] % 5}
    if "crash" in policy or len(open(folder + "/played.jsonl").readlines()) >= control.get("outage_at", 1e9):
        answer = {"error": "it broke"}
    with open(folder + "/played.jsonl", "a") as log:
        log.write(json.dumps(ask | {"policy": policy, "task": ask["task"]["id"], "answer": answer}) + "\\n")
    print(json.dumps(answer | {"episode": ask["episode"]}), flush=True)
"""

PRODUCER = """\
import json, sys
request = json.load(sys.stdin)
open(sys.argv[1] + "/requests.jsonl", "a").write(json.dumps(request) + "\\n")
file, mode, text = json.load(open("plan.json"))[request["attempt"] - 1]
open(file, mode).write(text)
"""


def add(*rules):
    return ["policy.md", "a", "".join(f"- {rule}\n" for rule in rules)]


def screened(folder, plan, **config):
    world = World.make(folder, plan, train=16, sealed=8, search={"strategy": "screen"}, sandbox="none")
    for name, text in ("evaluate.py", EVALUATOR), ("propose.py", PRODUCER), ("policy.md", "# Rules\n"):
        (world.repo / name).write_text(text)
    git(world.repo, "commit", "-qam", "Start")
    return world.configure(**{"budget": {"episodes": 200}} | config)


def states(status):
    return {edit["summary"]: edit["state"] for edit in status["edits"]}


def policy_at(world, commit):
    return git(world.repo, "show", f"{commit}:policy.md").splitlines()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    plan = [add("fix 1", "harm"), ["evaluate.py", "w", ""], add("fix 2", "fix 3")]
    world = screened(
        tmp_path_factory.mktemp("screen"), plan, jobs=2, budget={"episodes": 260, "changed_lines": 2}
    )
    return world, world.campaign.search()


def test_good_parts_of_proposals_are_kept_together_though_no_one_proposal_may_be_so_large(finished):
    world, status = finished
    assert states(status) == {
        "Add: fix 1": "adopted",
        "Add: harm": "dropped",
        "Edit evaluate.py": "invalid",
        "Add: fix 2": "adopted",
        "Add: fix 3": "adopted",
    }
    assert verdicts(status)[-1] == "KEEP" and exit_code(status) == 0
    assert policy_at(world, status["head"]) == ["# Rules", "- fix 1", "- fix 2", "- fix 3"]
    assert world.refs()["refs/crucible/draft/demo"] == status["draft"] == status["head"]
    assert status["episodes"] == len(world.played()) <= 260
    assert crucible.verify(world.repo)["ok"]


def test_each_edit_has_an_effect_and_a_commit_of_its_own(finished):
    world, status = finished
    good, bad, invalid = status["edits"][:3]
    assert good["lower"] < good["effect"] < good["upper"] and bad["effect"] < 0 < good["effect"]
    assert invalid["effect"] is None and "outside_surface" in invalid["reasons"]
    assert policy_at(world, bad["commit"]) == [*policy_at(world, bad["base"]), "- harm"]


def test_no_confirmation_plays_a_seed_that_chose_the_draft(finished):
    with finished[0].campaign.home.reading() as records:
        seeds = [(each.arm, json.loads(each.row)["seed"]) for each in records.episodes()]
    chose = {seed for arm, seed in seeds if arm == "screen"}
    confirmed = {seed for arm, seed in seeds if arm in ("baseline", "candidate")}
    assert chose and confirmed and not chose & confirmed


def test_the_producer_is_told_what_became_of_its_edits(finished):
    request = finished[0].requests()[-1]
    assert [edit["summary"] for edit in request["edits"]] == ["Add: fix 1", "Add: harm", "Edit evaluate.py"]
    assert request["feedback"]["last_attempt"]["verdict"] == "INVALID"


def test_a_lone_edit_goes_straight_to_confirmation(tmp_path):
    world = screened(tmp_path, [["policy.md", "w", "fix 1, fix 2\n"]])
    status = world.campaign.search()
    assert (verdicts(status), status["episodes"]) == (["KEEP"], 32)
    assert list(states(status).values()) == ["adopted"]


def test_an_edit_that_breaks_every_episode_takes_no_other_with_it(tmp_path):
    world = screened(tmp_path, [add("fix 1", "crash", "fix 2")], budget={"episodes": 260})
    status = world.campaign.search()
    assert policy_at(world, status["head"]) == ["# Rules", "- fix 1", "- fix 2"]


def test_rewrites_of_the_whole_file_race_and_never_share_a_mix(tmp_path):
    texts = ["Be good, and fix 1.\n", "Be better: fix 1, fix 2 and fix 3.\n"]
    world = screened(tmp_path, [["policy.md", "w", text] for text in texts])
    status = world.campaign.search()
    assert {row["policy"] for row in world.played()} <= {"# Rules\n", *texts}
    assert policy_at(world, status["head"]) == [texts[1].strip()]


def test_after_an_outage_in_a_round_nothing_is_bought_twice_and_no_edit_is_blamed(tmp_path):
    world = screened(tmp_path, [add("fix 1", "fix 2")], rule={"retries": 0}).control(outage_at=12)
    status = world.campaign.search()
    assert status["stop_reason"] == "outage" and set(states(status).values()) == {"open"}
    status = world.control().campaign.search()
    assert verdicts(status) == ["KEEP"] and set(states(status).values()) == {"adopted"}
    assert max(Counter(world.scored()).values()) == 1


def test_a_cost_budget_keeps_enough_for_the_confirmation(tmp_path):
    plan = [add("fix 1", "fix 2", "fix 3", "nothing")]
    world = screened(tmp_path, plan, budget={"episodes": 5000, "cost_usd": 1.0}).control(cost=0.01)
    status = world.campaign.search()
    assert verdicts(status) == ["KEEP"] and status["episodes"] <= 100


def test_retries_in_the_last_round_do_not_eat_the_confirmation(tmp_path):
    world = screened(tmp_path, [add("fix 1", "fix 2", "crash")], budget={"episodes": 60})
    status = world.campaign.search()
    arms = world.campaign.query("SELECT count(*) AS n FROM episodes WHERE arm IN ('screen', 'probe')")
    assert status["spend"]["faults"] and 20 < arms["n"][0] <= 60 - 32


def test_a_search_that_is_killed_again_and_again_ends_as_an_undisturbed_one(tmp_path):
    plan, budget = [add("fix 1", "harm"), add("fix 2")], {"episodes": 150}
    calm, world = (screened(tmp_path / name, plan, budget=budget) for name in ("calm", "killed"))
    kills = [crash(world, "search", at, "kill") for at in (5, 2, 3, 12, 27, 40)]
    expected, status = calm.campaign.search(), world.campaign.search()
    assert all(kills[:5]) and (states(status), status["episodes"]) == (states(expected), expected["episodes"])
    assert len(world.scored()) - len(set(world.scored())) <= sum(kills)  # The one that was being stored.
    assert verdicts(status) == ["KEEP"] and crucible.verify(world.repo)["ok"]


def test_a_producer_that_repeats_itself_ends_the_search_and_is_no_error(tmp_path):
    world = screened(tmp_path, [["policy.md", "w", "fix 1, fix 2\n"]] * 9)
    status = world.campaign.search()
    assert (verdicts(status), status["stop_reason"], exit_code(status)) == (["KEEP"], "producer_exhausted", 0)
    assert status["edits"][1]["reasons"] == ["duplicate_candidate"]


def test_under_minimize_the_draft_takes_the_cuts_that_save_and_lose_nothing(tmp_path):
    stays = "".join(f"- Rule {n}.\n" for n in range(3))
    needed, filler = (f"- {words} {'and so on ' * 4}\n" for words in ("fix 1", "Filler"))
    cuts = ["policy.md", "w", f"# Rules\n{stays}- More words, and to no end at all.\n"]
    world = screened(tmp_path, [cuts], rule={"margin": 0.25, "minimize": "tokens"}).control(metered=True)
    (world.repo / "policy.md").write_text(f"# Rules\n{needed}{filler}{stays}")
    git(world.repo, "commit", "-qam", "Pad the policy")
    status = world.campaign.search()
    assert verdicts(status) == ["KEEP"] and status["attempts"][0]["saving"] > 0
    assert policy_at(world, status["head"]) == f"# Rules\n{needed}{stays}".splitlines()


def test_a_misspelt_absolute_check_stops_the_search_at_its_first_episode(tmp_path):
    world = screened(tmp_path, [add("fix 1", "fix 2")], rule={"absolute_checks": ["saef"]})
    status = world.campaign.search()
    assert (status["stop_reason"], status["episodes"]) == ("outage", 1)


def test_a_campaign_carries_on_under_the_other_strategy(tmp_path):
    plan = [add("fix 1", "fix 2"), add("fix 3", "harm")]
    world = screened(tmp_path, plan, search={"strategy": "single"}, budget={"attempts": 1})
    assert verdicts(world.campaign.search()) == ["KEEP"]
    world.configure(search={"strategy": "screen"}, budget={"attempts": 2}, rule={"retries": 1})
    status = world.campaign.search()
    assert states(status) == {"Add: fix 3": "adopted", "Add: harm": "dropped"}
    assert policy_at(world, status["draft"]) == ["# Rules", "- fix 1", "- fix 2", "- fix 3"]
    assert crucible.verify(world.repo)["ok"]


def test_a_campaign_of_format_1_carries_on_under_screen(restore, monkeypatch):  # noqa: F811
    campaign, said = restore("between")
    monkeypatch.setattr(CommandConfig, "version", 1)
    paid = played()
    allow_five_attempts()
    with campaign.home.file.open("a") as file:
        file.write('\n[search]\nstrategy = "screen"\n')
    status = campaign.search()
    assert status["edits"] and verdicts(status)[-1] == "KEEP" and status["head"] != said["status"]["head"]
    assert set(played()[len(paid) :]).isdisjoint(paid) and crucible.verify()["ok"]


def test_a_last_edit_that_does_nothing_uses_up_neither_the_budget_nor_the_others_effects(tmp_path):
    world = World.make(tmp_path, [{}], train=20, search={"strategy": "screen"}, budget={"episodes": 3000})
    evaluator = """\
import json, sys
for line in sys.stdin:
    ask, rules = json.loads(line), open("policy.md").read()
    passed = "AB"[int(ask["task"]["id"][1:]) % 2] + "!" in rules
    print(json.dumps({"reward": float(passed), "episode": ask["episode"]}))
"""
    producer = "open('policy.md', 'a').write('- A!\\n- B!\\n- C!\\n- D!\\n')"
    commit(world.repo, {"evaluate.py": evaluator, "propose.py": producer, "policy.md": "# Rules\n\n"})
    status = world.campaign.search()
    assert verdicts(status) == ["KEEP"] and status["episodes"] < 1500
    assert [edit["effect"] > 0.2 for edit in status["edits"]] == [True, True, False, False]
