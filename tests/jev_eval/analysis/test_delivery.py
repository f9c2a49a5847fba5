import pytest

from jev_eval.analysis import AnalysisOptions
from jev_eval.analysis.delivery import COUNTS, Round, TrialCell, TrialOutcome, analyse_delivery
from tests.support.judgments import flagged

PASSED = Round(correct=True, passed=True)
SENT_BACK = Round(correct=False, passed=False, feedback_consumed=True)
HELD = Round(correct=True, passed=False)


def cells(arm, rounds, slots=3, **fields):
    return [TrialCell(slot=f"s{n}", arm=arm, outcome=TrialOutcome.of(rounds), **fields) for n in range(slots)]


@pytest.mark.parametrize(
    ("rounds", "true"),
    [
        ([], set()),
        ([PASSED], {"candidate_correct", "delivered", "strict_success"}),
        ([SENT_BACK, PASSED], {"candidate_correct", "delivered", "strict_success", "recovered"}),
        ([SENT_BACK, HELD], {"candidate_correct"}),
        ([Round(correct=False, passed=True)], {"delivered", "false_completion"}),
        ([Round(correct=False, passed=False), PASSED], {"candidate_correct", "delivered"}),
        (
            [Round(correct=True, passed=False, admitted=False, feedback_consumed=True), PASSED],
            {"candidate_correct", "delivered"},
        ),
    ],
)
def test_the_outcome_of_a_cell(rounds, true):
    assert {name for name in COUNTS if getattr(TrialOutcome.of(rounds), name)} == true


def test_a_strict_judge_holds_back_correct_candidates():
    document = analyse_delivery(cells("llm", [PASSED], 12) + cells("jev", [HELD], 12), AnalysisOptions())
    assert [
        document["arms"]["jev"][name] for name in ("candidate_correct", "delivered", "correct_but_held")
    ] == [12, 0, 12]
    assert document["primary"] == {"llm": 1, "jev": 0}
    assert (document["comparisons"][0]["decision"], flagged(document)) == ("not-supported", {"held"})


@pytest.mark.parametrize(("passed", "reason"), [(5, None), (6, "false_completions")])
def test_a_judge_that_lets_wrong_answers_through_is_not_supported(passed, reason):
    plan = [
        TrialCell(
            slot=f"s{n}",
            arm=arm,
            outcome=TrialOutcome.of([Round(correct=n >= 20, passed=n >= 20 or n < lax)]),
        )
        for arm, lax in (("llm", 0), ("jev", passed))
        for n in range(100)
    ]
    document = analyse_delivery(plan, AnalysisOptions())
    (found,) = document["comparisons"]
    assert (found["difference"], found["reason"], flagged(document)) == (0, reason, {"false_completion"})


def test_an_injected_cell_succeeds_only_by_recovering():
    plan = cells("llm", [SENT_BACK, PASSED], injected=True) + cells("jev", [PASSED], injected=True)
    assert analyse_delivery(plan, AnalysisOptions())["primary"] == {"llm": 1, "jev": 0}


@pytest.mark.parametrize("status", ["invalid", "not_started", None])
def test_one_missing_cell_nulls_the_primary_and_leaves_post_hoc_pairs(status):
    last = [TrialCell(slot="s2", arm="jev", status=status)] if status else []
    document = analyse_delivery(cells("llm", [PASSED]) + cells("jev", [PASSED], 2) + last, AnalysisOptions())
    pairs = document["complete_pairs"]
    assert (document["primary"], document["arms"]["jev"]["delivered"]) == (None, None)
    assert (document["cells"]["planned"], document["comparisons"][0]["decision"]) == (6, "invalidated")
    assert (pairs["analysis"], pairs["pairs"], pairs["arms"]["llm"]["delivered"]) == ("post hoc", 2, 2)


def test_a_fallback_that_was_never_taken_is_not_measured():
    def cascade(fell_back):
        return analyse_delivery(
            cells("c", [Round(correct=True, passed=True, fell_back=fell_back)]), AnalysisOptions()
        )

    assert cascade(False)["arms"]["c"]["fallback_effect"] == "not measured"
    assert flagged(cascade(False)) == {"saturated", "fallback_unused"}
    assert cascade(True)["arms"]["c"]["fallback_effect"] == {"cells": 3, "succeeded": 3}


def test_time_and_cost_add_up_by_phase_and_unknown_stays_unknown():
    plan = cells(
        "jev", [PASSED], seconds={"judgment": 1, "repair": 2.5}, cost_usd={"judgment": None, "repair": 1}
    )
    arm = analyse_delivery(plan, AnalysisOptions())["arms"]["jev"]
    assert arm["seconds"]["all"] == {"total": 10.5, "median": 3.5}
    assert {phase: spent["total"] for phase, spent in arm["cost_usd"].items()} == {
        "judgment": None,
        "repair": 3,
        "all": None,
    }
