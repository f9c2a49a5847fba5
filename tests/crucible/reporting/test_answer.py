import pytest

from contracts.spend import Spend
from contracts.usage import Usage
from crucible import Progress
from crucible.cli.terminal import show_status
from crucible.reporting.answer import answer
from crucible.reporting.words import used
from tests.support.campaigns import World


def attempt(number, verdict, head, candidate, pairs=10):
    figures = {"baseline_mean": head, "candidate_mean": candidate, "improvement": candidate - head}
    return {
        "number": number,
        "commit": f"c{number}",
        "verdict": verdict,
        "pairs": pairs,
        "planned_pairs": 10,
    } | figures


@pytest.fixture(scope="module")
def status(sealed):
    return sealed.campaign.status()


def with_attempts(status, *attempts):
    return status | {"head": "c1", "attempts": attempts, "seal": None, "next": "crucible seal"}


def test_the_winning_episodes_are_marked_as_too_high(status):
    found = answer(with_attempts(status, attempt(1, "KEEP", 0.2, 0.9)))
    assert found["train"] == {"baseline_mean": 0.2, "candidate_mean": 0.9, "improvement": 0.7, "fresh": False}
    assert "likely too high" in found["improved"]["text"] and found["trust"]["short"] == "Not confirmed"


def test_a_fresh_measurement_replaces_the_winning_episodes(status):
    found = answer(with_attempts(status, attempt(1, "KEEP", 0.2, 0.9), attempt(2, "REJECT", 0.6, 0.5)))
    assert found["train"]["improvement"] == 0.4 and "too high" not in found["improved"]["text"]


def test_an_early_stop_says_nothing_of_the_heads_score(status):
    found = answer(
        with_attempts(status, attempt(1, "KEEP", 0.2, 0.9), attempt(2, "REJECT", 0.1, 0.0, pairs=4))
    )
    assert (found["train"]["candidate_mean"], found["train"]["fresh"]) == (0.9, False)


def test_a_seal_of_an_earlier_head_does_not_vouch_for_the_present_one(status):
    trust = answer(status | {"seal": status["seal"] | {"commit": "0" * 40}})["trust"]
    assert trust["tone"] == "warn" and "not what was kept after it" in trust["text"]


def test_a_sealed_reject_leads_the_answer(status):
    seal = status["seal"] | {"decision": "REJECT", "reasons": ["not_shown"]}
    found = answer(status | {"seal": seal, "next": None})
    assert "did not confirm" in found["headline"] and found["next"]["short"] == "Start a new campaign"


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
    zeros = with_attempts(status, attempt(1, "REJECT", 0.0, 0.0)) | {"next": "crucible search"}
    assert answer(zeros)["next"]["short"] == "Check the grading"
