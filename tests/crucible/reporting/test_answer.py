import re
from contextlib import chdir

import pytest

from contracts.spend import Spend
from contracts.usage import Usage
from crucible import Campaign, Progress
from crucible.cli.terminal import attempt_line, show_status
from crucible.reporting.answer import answer
from crucible.reporting.summary import summary
from crucible.reporting.words import cautions, finish_command, used
from tests.support.campaigns import World


def attempt(number, verdict, head, candidate, pairs=10):
    figures = {"baseline_mean": head, "candidate_mean": candidate, "improvement": candidate - head}
    return {
        "number": number,
        "commit": f"c{number}",
        "baseline": "c1",
        "verdict": verdict,
        "reasons": ["worse"] if verdict == "REJECT" else [],
        "pairs": pairs,
        "planned_pairs": 10,
    } | figures


@pytest.fixture(scope="module")
def status(sealed):
    with chdir(sealed.repo):
        return Campaign().status()


def with_attempts(status, *attempts):
    attempts = [{"contract": status["contract"]} | each for each in attempts]
    unsealed = {"seal": None, "next": "crucible seal", "next_reason": "unsealed"}
    return status | {"head": "c1", "attempts": attempts} | unsealed


@pytest.mark.parametrize(("pairs", "scores"), [(10, ["60.0%"]), (4, [])])
def test_the_only_train_score_is_of_the_whole_pack_and_chose_nothing(status, pairs, scores):
    found = answer(with_attempts(status, attempt(1, "KEEP", 0.2, 0.9), attempt(2, "REJECT", 0.6, 0.5, pairs)))
    assert re.findall(r"[\d.]+%", str(found)) == scores and found["trust"]["short"] == "Not confirmed"


def test_edits_that_do_nothing_show_no_gain(tmp_path):
    kept = 0
    for seed in range(4):
        plan = [{"rate": 0.5, "comment": number} for number in range(4)]
        world = World.make(tmp_path / str(seed), plan, rate=0.5, train=16, seed=seed, rule={"alpha": 0.3})
        found = answer(status := world.campaign.search())
        kept += status["head"] != status["start"]
        assert found["improved"]["short"] in ("Not known", "Not shown")
        assert "points" not in str(found) and str(found).count("%") <= 1
    assert kept >= 2


def test_a_chosen_prefix_gives_people_no_figure(status, capsys):
    early = status["attempts"][1]
    figures = dict.fromkeys(("baseline_mean", "candidate_mean", "improvement", "lower", "upper"), 0.777)
    status = status | {"attempts": [status["attempts"][0], early | figures]}
    show_status(status)
    for text in capsys.readouterr().out, summary(status), attempt_line(early | figures):
        assert f"Stopped at {early['pairs']} of 12 pairs" in text
        assert not re.search(r"77\.?7|worse", text)


def test_finishing_is_offered_only_where_it_can_lead_to_a_keep(status):
    keep, early = attempt(1, "KEEP", 0.2, 0.9), attempt(2, "REJECT", 0.6, 0.5, pairs=4)
    assert finish_command(with_attempts(status, keep, early)) == "crucible search --finish 2"
    elsewhere = with_attempts(status, keep, early) | {"file": "other.toml"}
    assert finish_command(elsewhere) == "crucible search --finish 2 -c other.toml"
    for change in {"baseline": "c0"}, {"reasons": ["worse", "check_failed:safe"]}, {"pairs": 10}:
        assert finish_command(with_attempts(status, keep, early | change)) is None
    assert finish_command(with_attempts(status, keep, early) | {"seal": status["seal"]}) is None


def test_the_offered_command_gives_the_figures_of_the_whole_pack(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.0}], rate=1.0, train=12)
    done = world.cli(*finish_command(world.campaign.search()).split()[1:])
    assert "-100.0 points (90% interval" in done.stderr and "--finish" not in done.stdout


def test_each_interval_states_its_own_level(status):
    text = summary(status | {"seal": status["seal"] | {"level": 0.975}})
    assert re.findall(r"(\S+) interval", text) == ["(97.5%", "90%"]


def test_a_seal_of_an_earlier_head_does_not_vouch_for_the_present_one(status):
    trust = answer(status | {"seal": status["seal"] | {"commit": "0" * 40}})["trust"]
    assert trust["tone"] == "warn" and "not what was kept after it" in trust["text"]


@pytest.mark.parametrize(
    ("reason", "gain", "headline", "short", "tone"),
    [
        ("worse", -1.0, "Worse by 100.0 points", "Worse: -100.0 points", "bad"),
        ("not_shown", 0.02, "The sealed test could not tell", "Could not tell", "plain"),
        ("check_failed:safe", 0.5, "The sealed test vetoed", "Vetoed", "bad"),
    ],
)
def test_a_sealed_reject_leads_the_answer(status, reason, gain, headline, short, tone):
    seal = status["seal"] | {"decision": "REJECT", "reasons": [reason], "improvement": gain}
    found = answer(status | {"seal": seal})
    assert found["headline"].startswith(headline)
    assert (found["improved"]["short"], found["improved"]["tone"]) == (short, tone)


@pytest.mark.parametrize(
    ("costs", "text"), [([None], "–"), ([0.0], "$0.00"), ([0.003], "$0.003"), ([1.5, None], "at least $1.50")]
)
def test_an_unknown_price_is_not_zero(costs, text):
    spend = Spend()
    for cost in costs:
        spend.bill("agent", Usage(cost_usd=cost))
    assert used("cost_usd", spend.summary()) == text


def test_status_ends_with_the_next_command_and_obeys_no_escape(status, capsys):
    show_status(status)
    text = capsys.readouterr().out
    assert text.splitlines()[-1].strip() == "git merge refs/crucible/eligible/demo"
    assert (
        "\x1b" not in text
        and "+100.0 points" in text
        and "unknown for: assay, producer" in " ".join(text.split())
    )


def test_every_output_works_while_a_search_runs(tmp_path):
    world, seen = World.make(tmp_path, [{"rate": 1.0}]), []

    class Looking(Progress):
        def played(self, spend):
            if spend.episodes == 5:
                seen.extend([world.campaign.report(tmp_path / "r.html"), world.campaign.episodes()])

    world.campaign.search(progress=Looking())
    assert seen[0]["answer"]["next"]["short"] == "Wait" and len(seen[1]) == 5
    assert "under way" in (tmp_path / "r.html").read_text()


def test_a_larger_budget_is_not_advised_when_every_reward_was_zero(status):
    zeros = with_attempts(status, attempt(1, "REJECT", 0.0, 0.0)) | {"next_reason": "nothing_kept"}
    assert answer(zeros)["next"]["short"] == "Check the grading"


def test_lost_episodes_make_figures_into_bounds(status):
    lost = {"baseline": 0, "candidate": 1, "tasks": [], "baseline_mean": [0, 0]}
    lost |= dict.fromkeys(("candidate_mean", "improvement"), (0.9, 1.0))
    found = answer(status | {"seal": status["seal"] | {"lost": lost, "arms": None}})
    assert found["headline"].startswith("Better by 90.0 to 100.0 points")
    assert "head 90.0% to 100.0%" in found["improved"]["text"]
    assert "lost: 1 of the candidate" in found["trust"]["text"]


def test_a_later_seal_of_a_head_says_how_many_it_has_had(status):
    earlier = [{"commit": status["head"], "decision": "REJECT"}]
    trust = answer(status | {"seal": status["seal"] | {"seals": 2, "earlier": earlier}})["trust"]
    assert trust["tone"] == "warn" and "had 2 seals" in trust["text"] and "once" not in trust["text"]


def test_use_and_the_plain_mean_stand_beside_the_reward(status):
    arm = {"plain_mean": 0.25, "tokens": 10, "cost_usd": None, "seconds": None}
    seal = status["seal"] | {"arms": {"baseline": arm, "candidate": arm | {"tokens": 1000}}}
    text = answer(status | {"seal": seal})["improved"]["text"]
    assert "0.0% by family (25.0% of all episodes)" in text and "10 → 1,000 (100.0 times)" in text


def test_a_margin_is_no_gain_and_a_score_is_no_percentage(status):
    goal = {"margin": 0.5, "minimize": "tokens", "scale": [10, 0]}
    figures = {"baseline_mean": 4, "candidate_mean": 4.1, "improvement": -0.1, "lower": -0.3, "upper": 0.1}
    found = answer(status | {"seal": status["seal"] | figures | {"goal": goal, "saving": 0.9, "arms": None}})
    assert found["headline"].startswith("At most 0.5 worse, saving 90% of the tokens")
    assert "scores 4 and the head 4.1: -0.1 (90% interval -0.3 to +0.1)" in found["improved"]["text"]


def test_a_score_from_before_an_amendment_is_not_the_heads(status):
    both = with_attempts(status, attempt(1, "KEEP", 0.2, 0.9), attempt(2, "REJECT", 0.6, 0.5))
    amended = both | {"contract": "another"}
    assert "60.0%" in str(answer(both)) and "60.0%" not in str(answer(amended))
    assert "amended the contract after attempt 2" in cautions(amended)[0]
