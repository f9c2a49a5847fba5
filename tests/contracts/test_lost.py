import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contracts.evidence import Stop
from contracts.promotion import decide
from contracts.usage import Usage
from tests.support.evidence import contract_of, evidence_of


def judged(baseline, candidate, stop=None, **rule):
    contract, count = contract_of(len(baseline), **rule), stop.pairs if stop else None
    arms = {"baseline": baseline[:count], "candidate": candidate[:count]}
    lost = {arm: tuple(n for n, row in enumerate(rows) if row is None) for arm, rows in arms.items()}
    return decide(
        contract, evidence_of(contract, baseline, candidate, stop=stop).model_copy(update={"lost": lost})
    )


def test_a_keep_that_holds_in_the_worst_case_stands_with_bounds_and_names():
    verdict = judged([None, *[0] * 19], [1, None, *[1] * 18])
    assert (verdict.verdict, verdict.improvement, verdict.arms["candidate"].plain_mean) == ("KEEP", 0.9, 0.95)
    assert verdict.lost.model_dump() == {
        "baseline": 1,
        "candidate": 1,
        "tasks": ("t0", "t1"),
        "baseline_mean": (0, 0.05),
        "candidate_mean": (0.95, 1),
        "improvement": (0.9, 1),
    }


@pytest.mark.parametrize(
    ("baseline", "candidate", "expected"),
    [
        ([0] * 20, [1] * 4 + [None] + [0] * 15, ("INVALID", "rests_on_lost")),
        ([0] * 20, [1] * 3 + [None] + [0] * 16, ("REJECT", "not_shown")),
        ([1] * 20, [0] * 4 + [None] + [1] * 15, ("REJECT", "not_shown")),
        ([1] * 20, [0] * 5 + [None] + [1] * 14, ("REJECT", "worse")),
        ([0] * 20, [None] * 4 + [1] * 16, ("KEEP",)),
        ([0] * 20, [None] * 5 + [1] * 15, ("INVALID", "too_many_lost")),
    ],
)
def test_only_what_holds_either_way_is_said(baseline, candidate, expected):
    verdict = judged(baseline, candidate)
    assert (verdict.verdict, *verdict.reasons) == expected
    assert (verdict.candidate_mean is None) == (verdict.verdict == "INVALID")


def test_a_row_that_is_missing_but_not_on_record_as_lost_is_invalid():
    contract = contract_of(20)
    evidence = evidence_of(contract, [0] * 20, [None, None, *[1] * 18])
    for lost in None, {"baseline": (), "candidate": (0,)}:
        assert decide(contract, evidence.model_copy(update={"lost": lost})).reasons == (
            "coverage_incomplete",
        )


def test_a_stop_rests_on_the_losses_before_it():
    verdict = judged([1] * 20, [None, 0, 0, 0, *[None] * 16], stop=Stop(reason="not_shown", pairs=4))
    assert (verdict.verdict, verdict.pairs, verdict.lost.candidate) == ("REJECT", 4, 1)


def test_a_lost_episode_hides_no_failed_check():
    def arm(reward, check):
        return [{"reward": reward, "checks": {check: True}}] * 60

    assert (
        judged(arm(0.0, "safe"), [None, *arm(1.0, "safe")[1:]], absolute_checks=("safe",)).verdict
        == "INVALID"
    )
    for check, verdict in ("safe", "INVALID"), ("frozen_files", "KEEP"):
        assert judged(arm(0.0, check), [None] * 6 + arm(1.0, check)[6:]).verdict == verdict


def test_a_saving_survives_a_lost_episode():
    def arm(tokens):
        return [{"reward": 1.0, "usage": {"agent": Usage(tokens=tokens)}}] * 100

    rule = {"margin": 0.1, "minimize": "tokens"}
    assert judged(arm(100), [None, *arm(50)[1:]], **rule).verdict == "KEEP"
    assert judged(arm(100), [None, *arm(100)[1:]], **rule).verdict == "REJECT"


@given(st.integers(0, 10**6), st.floats(0, 0.7), st.sampled_from([{}, {"margin": 0.2}, {"min_mean": 0.6}]))
def test_whatever_is_lost_a_keep_or_a_reject_is_that_of_the_whole_evidence(seed, gain, rule):
    dice = random.Random(seed)
    arms = [[dice.choice([0.5, 1]) * (dice.random() < rate) for _ in range(30)] for rate in (0.3, 0.3 + gain)]
    whole = judged(*arms, **rule)
    for _ in range(dice.randint(1, 6)):
        dice.choice(arms)[dice.randrange(30)] = None
    verdict = judged(*arms, **rule)
    assert verdict.verdict in (whole.verdict, "INVALID")
    assert verdict.lost.improvement[0] <= whole.improvement <= verdict.lost.improvement[1]
