import itertools
import json
import random
import statistics

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binned_statistic
from sklearn import metrics as sk

from jev_eval.analysis import AnalysisOptions, ItemJudgment, analyse, curves
from tests.support.judgments import choice, compared, noul

QUICK = AnalysisOptions(replicates=100)
LABELS = ["a", "b", "c"]
examples = settings(max_examples=25, deadline=None, derandomize=True)


def random_panel(seed, items, engine="jev"):
    """Small whole weights, so that many confidences tie."""
    rng, gold = np.random.default_rng([seed, len(engine), ord(engine[0])]), np.random.default_rng(seed)
    for item in range(items):
        weights = rng.integers(1, 8, 3)
        yield ItemJudgment(
            item=f"i{item}",
            cluster=f"c{item % 12}",
            engine=engine,
            gold=LABELS[gold.integers(3)],
            answer=LABELS[weights.argmax()],
            probabilities=dict(zip(LABELS, (weights / weights.sum()).tolist(), strict=True)),
            latency_s=rng.random(),
        )


def reference(rows):
    gold, p = [j.gold for j in rows], np.array([list(j.probabilities.values()) for j in rows])
    right, q = np.array([j.gold == j.answer for j in rows]), p.max(axis=1).round(12)
    gaps = binned_statistic(q, right - q, "sum", bins=[n / 10 for n in range(11)]).statistic
    return {
        "accuracy": sk.accuracy_score(gold, [j.answer for j in rows]),
        "brier": sk.brier_score_loss(gold, p, labels=LABELS),
        "nll": sk.log_loss(gold, p, labels=LABELS),
        "auroc": sk.roc_auc_score(right, q) if 0 < right.sum() < len(rows) else None,
        "ece": np.abs(gaps).sum() / len(rows),
    }


@examples
@given(st.integers(0, 10**6), st.integers(1, 80))
def test_choice_metrics_agree_with_scikit_learn_and_scipy(seed, items):
    rows = list(random_panel(seed, items))
    ours, expected = analyse(rows, QUICK)["engines"]["jev"], reference(rows)
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@examples
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 99)), min_size=1, max_size=40))
def test_noul_metrics_agree_with_scikit_learn(answers):
    gold, p = [each for each, _ in answers], [percent / 100 for _, percent in answers]
    ours = analyse([noul(i, "jev", gold[i], p[i]) for i in range(len(p))], QUICK)["engines"]["jev"]
    assert ours["brier"] == pytest.approx(sk.brier_score_loss(gold, p, labels=[False, True], pos_label=True))
    assert ours["nll"] == pytest.approx(sk.log_loss(gold, p, labels=[False, True]))


@examples
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0.6, 0.7, 0.8, 0.9])), min_size=1, max_size=6))
def test_aurc_is_the_mean_over_every_order_of_tied_answers(answers):
    areas = []
    for order in itertools.permutations(answers):
        wrong = [not right for right, _ in sorted(order, key=lambda answer: -answer[1])]
        areas.append(statistics.fmean(errors / n for n, errors in enumerate(itertools.accumulate(wrong), 1)))
    rows = [choice(i, "jev", *answer) for i, answer in enumerate(answers)]
    assert analyse(rows, QUICK)["engines"]["jev"]["aurc"] == pytest.approx(statistics.fmean(areas))


def test_intervals_are_those_of_resampling_whole_clusters_row_by_row():
    llm, jev = list(random_panel(3, 50, "llm")), list(random_panel(3, 50))
    clusters, rng, differences = sorted({j.cluster for j in jev}), random.Random(7), []
    for _ in range(100):
        drawn = [clusters[rng.randrange(12)] for _ in clusters]
        at = [i for cluster in drawn for i in range(50) if jev[i].cluster == cluster]
        ours, theirs = reference([jev[i] for i in at]), reference([llm[i] for i in at])
        latency = statistics.median(jev[i].latency_s - llm[i].latency_s for i in at)
        differences.append({name: ours[name] - theirs[name] for name in ours} | {"latency": latency})
    document = analyse(llm + jev, AnalysisOptions(replicates=100, seed=7))
    for name in differences[0]:
        expected, found = (
            np.quantile([d[name] for d in differences], [0.025, 0.975]),
            compared(document, name),
        )
        assert [found["lower"], found["upper"]] == pytest.approx(expected, abs=1e-9), name


def test_the_order_of_the_items_changes_nothing():
    rows = [*random_panel(1, 40, "llm"), *random_panel(1, 40)]
    assert analyse(rows, QUICK) == analyse(sorted(rows, key=lambda row: row.item[::-1]), QUICK)


def test_curves_add_up_to_the_metrics():
    rows = [*random_panel(2, 60, "llm"), *random_panel(2, 60)]
    numbers = analyse(rows, QUICK)["engines"]["jev"]
    charts = json.loads(json.dumps(curves(rows, QUICK), allow_nan=False))
    of = {name: [row for row in charts[name] if row["engine"] == "jev"] for name in list(charts)[:4]}
    gaps = sum(row["items"] * abs(row["accuracy"] - row["confidence"]) for row in of["reliability"])
    assert gaps / 60 == pytest.approx(numbers["ece"])
    assert of["risk_coverage"][-1]["risk"] == pytest.approx(1 - numbers["accuracy"])
    assert sum(row["items"] for row in of["confusion"] if row["gold"] == row["answer"]) == numbers["correct"]
    assert of["cascade"][-1]["coverage"] == 0
    assert all(row["post_hoc"] for row in of["cascade"])
    assert charts["disagreement_count"] == sum(
        a.answer != b.answer for a, b in zip(rows[:60], rows[60:], strict=True)
    )
