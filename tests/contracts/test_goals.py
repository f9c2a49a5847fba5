"""Margins, savings, other scales, guarded tasks and the sequential method."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.stats import beta

from benchmarks.compare import at_the_boundary, exact_level
from contracts.endings import Ending
from contracts.evidence import Outcome, Stop
from contracts.margin import fewest_ties, lower_bound, within_margin
from contracts.promotion import decide
from contracts.rule import SEQUENTIAL, Rule
from contracts.statistics import critical_z
from tests.support.evidence import arm_of, contract_of, evidence_of


def verdict(before, after, stop=None, **rule):
    contract = contract_of(len(before), **rule)
    return decide(contract, evidence_of(contract, before, after, stop=stop))


def using(tokens, count=60, reward=1.0):
    return [{"reward": reward, "usage": {"agent": {"tokens": tokens}}}] * count


@pytest.mark.parametrize("families", [8, 20, 60])
@pytest.mark.parametrize("margin", [0.05, 0.2])
def test_the_margin_test_holds_its_level_at_the_boundary(families, margin):
    assert max(exact_level(families, margin, wins) for wins in (0, 0.05, 0.3)) <= 0.05
    for differences in at_the_boundary(families, margin, np.random.default_rng(0), 4000).values():
        assert differences.mean() == pytest.approx(-margin, abs=0.01)
        assert np.mean(within_margin(differences, margin) <= 0.05) < 0.058


@pytest.mark.parametrize("lost", [0, 1, 7])
def test_on_ties_and_losses_its_bound_is_clopper_and_pearsons(lost):
    differences = -1.0 * (np.arange(50) < lost)
    assert -lower_bound(differences, 0.05) == pytest.approx(beta.ppf(0.95, lost + 1, 50 - lost), abs=1e-5)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.sampled_from([0, 0.25, 1])] * 2), min_size=5, max_size=40), st.floats(0.01, 0.9)
)
def test_the_interval_holds_the_estimate_and_agrees_with_the_margin_test(pairs, margin):
    found = verdict(*zip(*pairs, strict=True), margin=margin)
    assert found.lower <= found.improvement <= found.upper
    assert found.lower >= -margin if found.verdict == "KEEP" else found.lower <= -margin


def test_ties_meet_a_margin_only_on_enough_families():
    assert fewest_ties(0.05, 0.05) == 59
    assert [verdict([1] * n, [1] * n, margin=0.05).reasons for n in (58, 59)] == [("margin_not_shown",), ()]


def test_equal_accuracy_on_a_twentieth_of_the_tokens_is_kept():
    found = verdict(using(2000), using(100), margin=0.05, minimize="tokens")
    assert (found.verdict, found.saving, found.arms["candidate"].tokens) == ("KEEP", 0.95, 100)
    assert verdict(using(100), using(100), margin=0.05, minimize="tokens").reasons == (
        "saving_not_shown:tokens",
    )
    assert verdict(using(2000), using(100), minimize="tokens").reasons == ("not_shown",)


def test_one_unknown_cost_shows_nothing():
    found = verdict(using(2000), [*using(100, 59), 1], margin=0.05, minimize="tokens")
    assert (found.reasons, found.saving) == (("use_unknown:tokens",), None)
    assert [arm.tokens for arm in found.arms.values()] == [2000, None]


def test_margins_do_not_add_up():
    contract, head, candidate = contract_of(200, margin=0.1), [0.93] * 200, [0.86] * 200
    evidence = evidence_of(contract, head, candidate, generation=1)

    def reasons(start):
        return decide(contract, evidence.model_copy(update={"start": start})).reasons

    assert reasons(arm_of(contract, contract.start, head)) == ()
    assert reasons(arm_of(contract, contract.start, [1] * 200)) == ("margin_used_up",)
    assert reasons(None) == ("margin_used_up",)
    assert reasons(arm_of(contract, "other", head)) == ("mismatch:start.commit",)


def test_a_loss_is_reported_in_its_own_units_and_a_crash_is_its_worst_score():
    rule = {"range": (0, 20), "lower_is_better": True}
    before, after = ([Outcome(reward=loss).rewarded(Rule(**rule)).reward] * 6 for loss in (7.0, 4.0))
    found = verdict(before, after, **rule)
    assert (found.verdict, found.baseline_mean, found.candidate_mean, found.improvement) == ("KEEP", 7, 4, 3)
    assert verdict(before, after, min_improvement=3.5, **rule).reasons == ("below_min_improvement",)
    assert Outcome(ending=Ending.AGENT_CRASH, reward=0.0).rewarded(Rule(**rule)).reward == 0
    outside = Outcome(reward=21.0).rewarded(Rule(**rule))
    assert (outside.ending, outside.reward) == (Ending.BAD_ANSWER, None)


def test_a_guarded_task_vetoes_a_gain():
    before, after = [1, *[0] * 19], [0, *[1] * 19]
    assert verdict(before, after, never_break=["t1"]).verdict == "KEEP"
    assert verdict(before, after, never_break=["t0"]).reasons == ("task_broken:t0",)


def test_only_the_sequential_method_accepts_early_and_only_at_its_looks():
    def stopped(pairs, **rule):
        return verdict([0] * 40, [1] * 40, Stop(reason="settled", pairs=pairs), **rule).verdict

    assert [stopped(pairs, method=SEQUENTIAL) for pairs in (6, 8, 9)] == ["REJECT", "KEEP", "REJECT"]
    assert stopped(8) == stopped(8, method=SEQUENTIAL, never_break=["t39"]) == "REJECT"


def test_the_sequential_levels_add_up_to_alpha_on_a_large_pack():
    rule = Rule(method=SEQUENTIAL)
    looks = np.array([*rule.accepting_looks(1000), 1000])
    steps = np.random.default_rng(0).normal(size=(1_000_000, len(looks))) * np.sqrt(np.diff(looks, prepend=0))
    bars = [critical_z(rule.level(look, 1000)) for look in looks]
    assert 0.045 < (steps.cumsum(axis=1) / np.sqrt(looks) > bars).any(axis=1).mean() <= 0.05


@pytest.mark.parametrize(
    "rule",
    [
        {"margin": 3},
        {"range": (1, 1)},
        {"min_improvement": 5},
        {"min_mean": 0.5, "lower_is_better": True},
        {"method": "paired_bootstrap.v2", "margin": 0.1},
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(rule):
    with pytest.raises(ValidationError):
        Rule(**rule)
