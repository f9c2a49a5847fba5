"""The faults of the published study's tooling, one by one."""

import numpy as np
import pytest

from jev_eval.analysis import AnalysisOptions, Fits, Scoring, analyse, fit
from jev_eval.analysis.decision import enough_evidence
from tests.support.judgments import choice, compared, flagged, noul, paired

OPTIONS = AnalysisOptions(replicates=200)


def test_float_noise_breaks_no_tie_in_confidence():
    assert 1 - 0.07 != 0.93
    rows = [noul(0, "jev", True, 0.93), noul(1, "jev", True, 0.07)]
    assert analyse(rows, OPTIONS)["engines"]["jev"]["auroc"] == 0.5


def test_float_noise_moves_no_answer_to_another_bin():
    rows = [choice(0, "jev", True, 0.7 + 0.1), choice(1, "jev", False, 0.8)]
    assert analyse(rows, OPTIONS)["engines"]["jev"]["ece"] == pytest.approx(0.3)


def test_float_noise_picks_no_winner():
    forward, reverse = {"x": 0.1, "y": 0.3}, {"x": 0.2, "y": 0.0}
    assert Scoring(pool="p", engine="jev", grades={"x": 3, "y": 0}).leaders(forward, reverse) == ["x", "y"]


@pytest.mark.parametrize("first_is_right", [True, False])
def test_aurc_does_not_depend_on_item_names(first_is_right):
    rows = [choice(0, "jev", first_is_right, 0.9), choice(1, "jev", not first_is_right, 0.9)]
    assert analyse(rows, OPTIONS)["engines"]["jev"]["aurc"] == 0.5


def test_ten_right_items_are_not_enough_evidence():
    few = compared(analyse(paired(10), OPTIONS), "accuracy")
    assert (few["lower"], few["upper"], few["decision"], few["reason"]) == (
        0,
        0,
        "mixed",
        "too_little_evidence",
    )
    assert compared(analyse(paired(80), OPTIONS), "accuracy")["decision"] == "supported"


@pytest.mark.parametrize(("items", "gained"), [(20, 0), (60, 0), (80, 0), (200, 0), (200, 0.1)])
def test_a_loss_of_the_margins_size_is_rarely_supported(items, gained):
    chances = [0.05 + gained, 0.95 - 2 * gained, gained]
    panels = np.random.default_rng(0).choice([-1, 0, 1], (2000, items), p=chances)
    assert np.mean([enough_evidence(gains, np.arange(items), 0.05, 0.95) for gains in panels]) < 0.035


def test_losses_that_come_in_clusters_need_more_evidence():
    gains = -(np.arange(400) < 8).astype(int)
    assert enough_evidence(gains, np.arange(400) % 50, 0.05, 0.95)
    assert not enough_evidence(gains, np.arange(400) // 8, 0.05, 0.95)


def test_a_constant_noul_is_called_out_and_its_threshold_is_fitted():
    rows = [noul(i, "jev", i % 2 == 0, 0.7 if i % 2 else 0.9) for i in range(100)]
    rows += [noul(i, "llm", i % 2 == 0, 0.1 if i % 2 else 0.9) for i in range(100)]
    fits = fit(rows, OPTIONS)
    document = analyse(rows, OPTIONS, fits)
    assert fits.thresholds == {"jev": {"": 0.81}, "llm": {"": 0.5}}
    assert "constant_answer" in flagged(document)
    assert (document["engines"]["jev"]["accuracy"], document["engines"]["jev"]["fitted_accuracy"]) == (0.5, 1)
    assert [compared(document, m)["decision"] for m in ("accuracy", "fitted_accuracy")] == [
        "not-supported",
        "supported",
    ]


def test_a_constant_answer_is_not_supported_on_a_lopsided_panel():
    rows = [noul(i, "jev", i > 0, 0.9) for i in range(300)] + [
        noul(i, "llm", i > 0, float(i > 0)) for i in range(300)
    ]
    assert compared(analyse(rows, OPTIONS), "accuracy")["reason"] == "constant_answer"


@pytest.mark.parametrize(("jev", "reason"), [("refused", "never_succeeds"), ("admitted", "baseline_refused")])
def test_matching_a_baseline_that_was_always_refused_supports_nothing(jev, reason):
    rows = [choice(i, e, True, status=s) for i in range(100) for e, s in (("llm", "refused"), ("jev", jev))]
    found = compared(analyse(rows, OPTIONS), "accuracy")
    assert (found["decision"], found["reason"]) == ("mixed", reason)


def test_a_cascade_is_judged_on_its_bound():
    rows = [choice(i, "llm", i >= 21, 0.9) for i in range(100)]
    rows += [choice(i, "jev", i < 80, 0.9) for i in range(100)]
    document = analyse(rows, OPTIONS, Fits(taus={"jev": 0.6}))
    cascade = compared(document, "cascade")
    assert cascade["difference"] > 0 > -0.02 > cascade["lower"]
    assert cascade["decision"] == "mixed"
    assert "fallback_unused" in flagged(document)


def test_a_fit_on_the_edge_of_its_grid_is_called_out_and_calibrated_stands_beside_raw():
    rows = [choice(i, "llm", i < 22, 0.9999) for i in range(40)]
    fits = Fits.model_validate_json(fit(rows, OPTIONS).model_dump_json())
    document = analyse(rows, OPTIONS, fits)
    numbers = document["engines"]["llm"]
    assert (numbers["temperature"], flagged(document) >= {"grid_edge"}) == (8, True)
    assert numbers["ece"] == pytest.approx(0.4499)
    assert numbers["calibrated_ece"] == pytest.approx(1 / (1 + 9999 ** (-1 / 8)) - 0.55)


def test_a_saturated_panel_is_called_out():
    assert "saturated" in flagged(analyse(paired(20), OPTIONS))
    assert "saturated" not in flagged(analyse(paired(20, lost=1), OPTIONS))
