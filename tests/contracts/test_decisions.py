import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from contracts.decisions import (
    ROUNDED,
    Choice,
    Noul,
    Refusal,
    Score,
    Tolerance,
    admit,
    admit_choice,
    admit_model,
)

CHOICE = Choice(instructions="Which?", criteria={"a": None, "b": None, "c": None})
NOUL = Noul(instructions="So?")
SCORE = Score(instructions="How good?", criteria=("bad", "good"))


def choice(label="a", **probabilities):
    return {
        "type": "choice",
        "choice": label,
        "probabilities": {"a": 0.5, "b": 0.3, "c": 0.2} | probabilities,
    }


def score(value, high, **more):
    return {"type": "score", "score": value, "probabilities": {"0": 1 - high, "1": high}, **more}


def one(question, answer, *tolerance, **options):
    return admit({"q": question}, {"q": answer}, *tolerance, **options)["q"]


@pytest.mark.parametrize(
    ("question", "answer", "code"),
    [
        (CHOICE, choice("z"), "labels"),
        (CHOICE, choice(["a"]), "labels"),
        (CHOICE, choice(z=0.0), "labels"),
        (CHOICE, choice("b"), "not_maximal"),
        (CHOICE, choice(a=0.49), "sum"),
        (CHOICE, choice(a=True), "type"),
        (CHOICE, choice(a="0.5"), "type"),
        (CHOICE, choice(a=float("nan")), "range"),
        (CHOICE, choice(a=10**400), "range"),
        (CHOICE, choice(a=1.1, b=-0.3), "range"),
        (CHOICE, {"type": "choice", "choice": "a"}, "type"),
        (CHOICE, {"type": "noul", "noul": 0.5}, "type"),
        (NOUL, {"type": "noul", "noul": -3}, "range"),
        (SCORE, score(1.5, 1.0), "range"),
        (SCORE, score(0.9, 0.5), "expectation"),
        (SCORE, score(0.5, 0.5, legend={"0": "good", "1": "bad"}), "labels"),
    ],
)
def test_a_violation_is_refused_by_name(question, answer, code):
    with pytest.raises(Refusal) as refusal:
        one(question, answer)
    assert refusal.value.code == code


@pytest.mark.parametrize("answers", [{}, {"q": choice(), "other": choice()}])
def test_the_questions_must_match_exactly(answers):
    with pytest.raises(Refusal, match="questions"):
        admit({"q": CHOICE}, answers)


def test_a_rounded_sum_is_admitted_at_a_studys_tolerance_and_never_renormalised():
    assert one(CHOICE, choice(a=0.475), ROUNDED).probabilities == {"a": 0.475, "b": 0.3, "c": 0.2}
    with pytest.raises(Refusal):
        one(CHOICE, choice(a=0.4749), ROUNDED)


@pytest.mark.parametrize("value", [0.47, 0.47000000000000003, 0.4699999999999999])
def test_float_noise_decides_no_bound(value):
    assert one(SCORE, score(value, 0.44), ROUNDED).score == 0.47


def test_float_noise_decides_no_tie():
    assert one(CHOICE, choice("b", a=0.1 + 0.2 + 0.15, b=0.45, c=0.1)).label == "b"
    assert one(NOUL, {"type": "noul", "noul": 0.07}).confidence == 0.93
    assert one(NOUL, {"type": "noul", "noul": 0.49999999999999994}).label == "true"


def test_confidence_is_a_probability_and_never_a_scores_level():
    assert one(SCORE, score(0.2, 0.2, confidence=0.1)).confidence == 0.8
    assert one(SCORE, {"score": 0.9}, bare=True).confidence is None


def test_only_a_date_may_follow_the_pinned_model():
    admit_model("typesafe/jev-1.13", "typesafe/jev-1.13-20260924")
    for reported in ("typesafe/jev-1.14", "typesafe/jev-1.13-mini", "typesafe/jev-1.131", None):
        with pytest.raises(Refusal, match="wrong_model"):
            admit_model("typesafe/jev-1.13", reported)


@settings(derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(30, 36)] * 3))
def test_the_sum_rule_is_that_of_decimal_arithmetic(percents):
    probabilities = dict(zip("abc", (n * 0.01 for n in percents), strict=True))
    try:
        admitted = bool(one(CHOICE, choice(max("abc", key=probabilities.get), **probabilities), ROUNDED))
    except Refusal:
        admitted = False
    assert admitted == (abs(sum(percents) - 100) <= 2)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(1e-4, 1), min_size=2, max_size=255), st.sampled_from([2, 3, 4]))
def test_whatever_rounding_explains_is_admitted(weights, decimals):
    weights = [1, *(weight**8 for weight in weights)]
    spread = {str(at): round(weight / sum(weights), decimals) for at, weight in enumerate(weights)}
    assume(spread["0"])
    assert admit_choice(spread, "0", spread, ROUNDED.with_rounding()).probabilities == spread


@pytest.mark.parametrize(
    ("top", "tolerance"), [(0.6, ROUNDED), (0.8001, ROUNDED), (0.8, Tolerance(sum=0.01))]
)
def test_what_rounding_cannot_explain_or_a_stricter_tolerance_forbids_is_refused(top, tolerance):
    spread = dict.fromkeys(map(str, range(77)), 0.0)
    assert admit_choice(spread, "0", spread | {"0": 0.8}, ROUNDED.with_rounding()).confidence == 0.8
    with pytest.raises(Refusal, match="sum"):
        admit_choice(spread, "0", spread | {"0": top}, tolerance.with_rounding())
