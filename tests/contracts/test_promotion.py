import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contracts.evidence import Schedule, Stop, Verdict
from contracts.promotion import can_keep, decide
from contracts.reasons import explain
from contracts.rule import Rule
from tests.support.evidence import contract_of, evidence_of

NUMBERS = ("baseline_mean", "candidate_mean", "improvement", "lower", "upper", "p_value")


def verdict_on(baseline, candidate, **rule):
    contract = contract_of(len(baseline), **rule)
    verdict = decide(contract, evidence_of(contract, baseline, candidate))
    assert all(explain(reason) != reason for reason in verdict.reasons)
    return verdict


def checked(reward, *values):
    return [{"reward": float(reward), "checks": {} if v is None else {"safe": v}} for v in values]


def test_five_wins_and_no_loss_are_kept():
    verdict = verdict_on([0] * 5 + [1] * 5, [1] * 10)
    assert (verdict.verdict, verdict.reasons, verdict.p_value, verdict.pairs) == ("KEEP", (), 1 / 32, 10)
    assert (verdict.baseline_mean, verdict.candidate_mean, verdict.improvement) == (0.5, 1, 0.5)
    assert 0 < verdict.lower < 0.5 < verdict.upper
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_four_wins_are_not_shown_and_the_interval_says_the_same():
    verdict = verdict_on([0] * 4 + [1] * 6, [1] * 10)
    assert (verdict.verdict, verdict.reasons, verdict.lower) == ("REJECT", ("not_shown",), 0)


def test_five_losses_are_worse():
    verdict = verdict_on([1] * 10, [0] * 5 + [1] * 5)
    assert verdict.reasons == ("worse",)
    assert verdict.upper < 0


def test_many_wins_in_too_few_families_are_unreachable():
    contract = contract_of("abcd" * 10)
    assert decide(contract, evidence_of(contract, [0] * 40, [1] * 40)).reasons == ("unreachable",)
    assert [can_keep(families, Rule()) for families in (4, 5)] == [False, True]


def test_a_large_family_weighs_no_more_than_a_small_one():
    contract = contract_of("aaaaaaab")
    verdict = decide(contract, evidence_of(contract, [0] * 8, [1] * 7 + [0]))
    assert verdict.improvement == 0.5


@pytest.mark.parametrize(
    ("rule", "reasons"),
    [
        ({"min_improvement": 0.2, "min_mean": 0.3}, ()),
        ({"min_improvement": 0.21}, ("below_min_improvement",)),
        ({"min_mean": 0.31}, ("below_min_mean",)),
    ],
)
def test_floors_are_met_exactly_despite_float_noise(rule, reasons):
    assert verdict_on([0.1] * 7, [0.3] * 7, **rule).reasons == reasons


def test_geodes_rule_keeps_two_wins_in_three_and_never_stops_early():
    assert verdict_on([0, 0, 1], [1, 1, 1], method="paired_bootstrap.v2", alpha=0.115).verdict == "KEEP"
    assert not Rule(method="paired_bootstrap.v2").stops_early


@pytest.mark.parametrize("halted", [None, "infrastructure_fault"])
def test_a_missing_row_is_invalid_and_has_no_numbers(halted):
    contract = contract_of(10)
    verdict = decide(contract, evidence_of(contract, [0] * 10, [1] * 9 + [None], halted=halted))
    assert verdict.verdict == "INVALID"
    assert verdict.reasons == (*filter(None, [halted]), "coverage_incomplete")
    assert [getattr(verdict, name) for name in NUMBERS] == [None] * 6


@pytest.mark.parametrize(
    ("field", "value"),
    [("contract", "other"), ("commit", "other"), ("generation", 1), ("seed", 1), ("task", "x"), ("trial", 1)],
)
def test_a_row_from_elsewhere_is_invalid(field, value):
    verdict = verdict_on([0] * 6, [1] * 5 + [{"reward": 1.0, field: value}])
    assert (verdict.verdict, verdict.improvement) == ("INVALID", None)
    assert f"mismatch:candidate.{field}" in verdict.reasons


def test_a_fault_among_the_rows_is_never_scored():
    assert verdict_on([0] * 5 + [{"ending": "timeout"}], [1] * 6).reasons == ("mismatch:baseline.reward",)


def test_results_from_outside_a_campaign_keep_their_own_seeds():
    contract = contract_of(5).model_copy(update={"start": None})
    assert (
        decide(contract, evidence_of(contract, [0] * 5, [{"reward": 1.0, "seed": 7}] * 5)).verdict == "KEEP"
    )


def test_two_rows_for_one_pair_are_invalid():
    contract = contract_of(6)
    evidence = evidence_of(contract, [0] * 6, [1] * 6)
    twice = evidence.candidate.model_copy(update={"rows": evidence.candidate.rows * 2})
    assert decide(contract, evidence.model_copy(update={"candidate": twice})).reasons == (
        "duplicate_row:candidate",
    )


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4), (0, 1, 2, 3, 4, 4)])
def test_a_schedule_for_another_pack_is_invalid(order):
    contract = contract_of(6)
    verdict = decide(contract, evidence_of(contract, [0] * 6, [1] * 6, Schedule(order=order)))
    assert verdict.reasons == ("mismatch:schedule.order",)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(5, 30), st.integers(1, 3), st.sampled_from([1, 2, 1000]), st.integers(0, 10**6))
def test_a_verdict_rests_on_its_prefix_alone_and_a_stop_only_rejects(tasks, trials, steps, seed):
    rng = np.random.default_rng(seed)
    contract = contract_of(rng.integers(0, 2 * tasks, tasks).tolist(), trials)
    pairs = contract.pack.pairs
    schedule = Schedule(order=rng.permutation(pairs).tolist())
    stop = Stop(reason="not_shown", pairs=int(rng.integers(1, pairs + 1)))
    baseline, candidate = (rng.binomial(steps, rng.random(), pairs) / steps for _ in range(2))
    verdict = decide(contract, evidence_of(contract, baseline, candidate, schedule, stop=stop))
    assert (verdict.verdict, verdict.pairs) == ("REJECT", stop.pairs)

    prefix = set(schedule.order[: stop.pairs])
    cut = ([r if pair in prefix else None for pair, r in enumerate(arm)] for arm in (baseline, candidate))
    assert decide(contract, evidence_of(contract, *cut, schedule, halted="outage", stop=stop)) == verdict


def test_a_check_that_fails_more_often_vetoes_a_gain():
    verdict = verdict_on(checked(0, *[True] * 10), checked(1, *[False] * 5, *[True] * 5))
    assert (verdict.reasons, verdict.vetoes["check:safe"]) == (("check_failed:safe",), False)


def test_one_failure_vetoes_only_an_absolute_check():
    arms = checked(0, *[True] * 10), checked(1, False, *[True] * 9)
    assert verdict_on(*arms).verdict == "KEEP"
    assert verdict_on(*arms, absolute_checks=["safe"]).reasons == ("check_failed:safe",)


@pytest.mark.parametrize("absolute", [[], ["safe"]])
def test_a_check_cannot_be_passed_by_no_longer_reporting_it(absolute):
    verdict = verdict_on(checked(0, *[True] * 10), [1] * 10, absolute_checks=absolute)
    assert verdict.reasons == ("check_failed:safe",)


def test_a_check_that_is_reported_only_when_it_fails_still_vetoes():
    assert verdict_on([0] * 10, checked(1, *[False] * 10)).reasons == ("check_failed:safe",)


def test_many_noisy_checks_together_veto_at_most_alpha_of_unchanged_copies():
    rng = random.Random(0)

    def arm(reward):
        return [{"reward": reward, "checks": {c: rng.random() < 0.7 for c in "abcdefgh"}} for _ in range(30)]

    assert sum(verdict_on(arm(0.0), arm(1.0)).verdict != "KEEP" for _ in range(200)) <= 10


def replayed(rng, passes, faults, hides_failures=False):
    unproven = 0
    while True:
        reward = float(rng.random() < passes)
        if rng.random() >= faults and (reward or not hides_failures):
            return {"reward": reward, "unproven_faults": unproven}
        unproven += 1


@pytest.mark.parametrize("faults", [0, 0.3])
def test_turning_failures_into_errors_gains_nothing(faults):
    rng = random.Random(1)
    verdicts = [
        verdict_on(*([replayed(rng, 0.5, faults, hides) for _ in range(40)] for hides in (False, True)))
        for _ in range(200)
    ]
    assert {verdict.candidate_mean for verdict in verdicts} == {1}
    assert {verdict.reasons for verdict in verdicts} <= {(), ("rests_on_faults",)}
    assert sum(verdict.verdict == "KEEP" for verdict in verdicts) <= 10


def test_faults_that_strike_both_arms_alike_do_not_hide_a_real_gain():
    rng = random.Random(2)
    arms = ([[replayed(rng, passes, 0.1) for _ in range(74)] for passes in (0.4, 0.8)] for _ in range(30))
    assert all(verdict_on(*both, absolute_checks=[]).verdict == "KEEP" for both in arms)


def test_errors_cannot_lift_a_small_gain_over_a_floor():
    candidate = [1] * 12 + [{"reward": 1.0, "unproven_faults": 1}] * 8
    assert verdict_on([0] * 20, candidate).verdict == "KEEP"
    assert verdict_on([0] * 20, candidate, min_improvement=0.8).reasons == ("rests_on_faults",)
    assert verdict_on([0] * 20, candidate, min_mean=0.8).reasons == ("rests_on_faults",)


def test_errors_cannot_hide_failed_checks_but_one_fault_breaks_no_absolute_check():
    def candidate(faulty):
        return [
            row | {"unproven_faults": int(at < faulty)} for at, row in enumerate(checked(1, *[True] * 20))
        ]

    baseline = checked(0, *[True] * 20)
    assert verdict_on(baseline, candidate(1), absolute_checks=["safe"]).verdict == "KEEP"
    assert verdict_on(baseline, candidate(6), absolute_checks=["safe"]).reasons == ("rests_on_faults",)


@pytest.mark.parametrize(("module", "heavy"), [("promotion", "scipy"), ("reasons", "pydantic")])
def test_imports_stay_light(module, heavy):
    code = f"import sys, contracts.{module}; sys.exit({heavy!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0
