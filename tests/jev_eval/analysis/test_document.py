from dataclasses import replace

import pytest

from contracts.errors import InfrastructureError
from jev_eval.analysis import AnalysisOptions, Fits, Scoring, analyse, analyse_scores, fit
from jev_eval.analysis.agreement import disagreements
from tests.support.judgments import choice, compared, flagged, paired

OPTIONS = AnalysisOptions(replicates=200)


def test_a_refused_answer_is_wrong_stays_in_the_denominator_and_leaves_calibration():
    rows = [choice(0, "jev", True, 0.8), choice(1, "jev", True, 0.6, status="refused")]
    numbers = analyse(rows, OPTIONS)["engines"]["jev"]
    assert [numbers[name] for name in ("planned", "admitted", "correct", "accuracy")] == [2, 1, 1, 0.5]
    assert numbers["ece"] == pytest.approx(0.2)


def test_a_fault_is_never_scored_and_never_dropped():
    rows = paired(100)
    rows[-1].status = "fault"
    document = analyse(rows, OPTIONS)
    jev, comparison = document["engines"]["jev"], compared(document, "accuracy")
    assert (jev["planned"], jev["faults"], jev["accuracy"], jev["accuracy_range"]) == (
        100,
        1,
        None,
        [0.99, 1],
    )
    assert (comparison["decision"], comparison["difference"]) == ("invalidated", None)
    assert document["engines"]["llm"]["accuracy"] == 1
    assert document == analyse(rows, OPTIONS) and "incomplete" in flagged(document)
    assert analyse(rows[:-1], OPTIONS)["comparisons"] == document["comparisons"]
    with pytest.raises(InfrastructureError, match="jev"):
        fit(rows, OPTIONS)


def test_under_ten_clusters_there_is_no_interval():
    rows = [replace(row, cluster=row.item[-1].replace("9", "8")) for row in paired(200)]
    comparison = compared(analyse(rows, OPTIONS), "accuracy")
    assert (comparison["difference"], comparison["lower"], comparison["reason"]) == (0, None, "few_clusters")


def test_an_item_is_right_only_if_all_its_answers_are_and_a_refusal_fails_its_family():
    rows = [
        choice(
            i, "jev", (i, question) != (0, "target"), question=question, call=f"f{i // 2}", input_tokens=10
        )
        for i in range(6)
        for question in ("intent", "target")
    ]
    rows[-1].status = "refused"
    jev = analyse(rows, OPTIONS)["engines"]["jev"]
    assert (jev["correct"], jev["refused"], jev["questions"]["intent"]["correct"]) == (3, 2, 4)
    assert (jev["calls"], jev["input_tokens"], jev["cost_usd"]) == (3, 30, None)


def test_one_unknown_cost_makes_the_total_unknown():
    rows = [choice(0, "jev", True, cost_usd=0.5), choice(1, "jev", True)]
    assert analyse(rows, OPTIONS)["engines"]["jev"]["cost_usd"] is None


def test_latency_leaves_out_pairs_that_were_refused_or_not_sent_together():
    rows = [replace(row, latency_s=3.0 if row.engine == "llm" else 1.0) for row in paired(14)]
    rows[0].timed, rows[3].status = False, "refused"
    latency = compared(analyse(rows, OPTIONS), "latency")
    assert (latency["pairs"], latency["difference"], latency["decision"]) == (12, -2, "supported")


def test_the_cascade_takes_the_widest_coverage_within_its_tolerance():
    rows = [choice(i, "llm", True, 0.9) for i in range(100)]
    rows += [choice(i, "jev", i >= 10, 0.72 if i < 10 else 0.86) for i in range(100)]
    assert fit(rows, AnalysisOptions(method=1)).taus == {"jev": 0.85}
    assert fit(rows, AnalysisOptions(cascade_tolerance=0.03)).taus == {"jev": 0.86}
    assert fit(rows, OPTIONS).taus == {"jev": None}, "100 items cannot rule out a loss of 2 points"
    cascade = compared(analyse(rows, OPTIONS, Fits(taus={"jev": 0.85})), "cascade")
    assert (cascade["coverage"], cascade["fallbacks"], cascade["accuracy"]) == (0.9, 10, 1)


def test_no_cascade_is_fitted_if_none_qualifies():
    fits = fit(
        [choice(i, engine, engine == "llm", 1.0) for i in range(10) for engine in ("llm", "jev")], OPTIONS
    )
    assert fits.taus == {"jev": None}
    assert "no_cascade" in {flag.code for flag in fits.flags}


def test_each_variant_is_counted_apart_against_the_first_answer():
    rows = [choice(i, "jev", i > 0) for i in range(3)]
    rows += [
        choice(i, "jev", i > 0, variant="repeat", status="refused" if i == 2 else "admitted")
        for i in range(3)
    ]
    rows += [choice(i, "jev", True, variant="paraphrase") for i in range(3)]
    found = analyse(rows, OPTIONS)["stability"]["jev"]
    assert [found["repeat"][name] for name in ("planned", "same", "flipped", "both_correct")] == [3, 2, 0, 1]
    assert (found["paraphrase"]["flipped"], found["paraphrase"]["agreement"]) == (1, 2 / 3)


def test_selection_averages_both_orders_and_scores_nothing_if_one_is_refused():
    def pool(name, forward, reverse):
        orders = [order and dict(zip("xy", order, strict=True)) for order in (forward, reverse)]
        return Scoring(pool=name, engine="jev", grades={"x": 3, "y": 1}, forward=orders[0], reverse=orders[1])

    pools = [pool("p1", (1, 2), (3, 0)), pool("p2", (0, 2), (0, 2)), pool("p3", (3, 0), None)]
    jev = analyse_scores(pools, OPTIONS)["engines"]["jev"]
    names = ("planned", "correct", "refused", "order_consistent", "mean_regret", "chance_accuracy")
    assert [jev[name] for name in names] == [3, 1, 1, 1, 1, 0.5]


def test_a_tie_goes_the_same_way_in_any_order_and_to_no_fixed_candidate():
    def winner(pool, names):
        return Scoring(pool=pool, engine="e", grades=dict.fromkeys(names, 0)).winner(dict.fromkeys(names, 1))

    winners = [winner(f"p{n}", "xy") for n in range(20)]
    assert winners == [winner(f"p{n}", "yx") for n in range(20)]
    assert set(winners) == {"x", "y"}


def test_only_differences_beyond_the_last_bits_are_named():
    found = disagreements({"a": 0.3, "b": [1, None]}, {"a": 0.1 + 0.2, "b": [1, 0]})
    assert found == ["b.1: stored null, recomputed 0"]
