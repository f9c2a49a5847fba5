from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from jev_eval.analysis.bounds import reach
from jev_eval.analysis.thresholds import Sweep, Traffic


def traffic(random, items, lost=0.7, clusters=None):
    """Engines differ with the chance (1 - q) / 2, so the loss above t is (2 * lost - 1) (1 - t)^2 / 4."""
    cluster = np.arange(items) % (clusters or items)
    confidence, luck, side = random.random((3, clusters or items))[:, cluster]
    differs = luck < (1 - confidence) / 2
    loss = differs * np.where(side < lost, 1.0, -1.0)
    ones = np.ones(items)
    return Traffic(
        confidence, differs, loss, np.arange(items) % 2, ones, cluster, ones > 0, random.random(items)
    )


def only(whole, labelled):
    return replace(whole, asked=labelled, loss=np.where(labelled | ~whole.differs, whole.loss, np.nan))


def threshold(found):
    sweep = Sweep(found)
    return 1 if (at := sweep.lowest_safe(0.02)) is None else sweep.thresholds[at]


def with_chosen_labels(whole, count):
    labelled = np.zeros(len(whole.loss), bool)
    labelled[Sweep(only(whole, labelled)).worth_labelling(count, 0.02, labelled)] = True
    assert (labelled.sum(), whole.differs[labelled].all()) == (count, True)
    return only(whole, labelled)


BEST = 1 - (0.02 * 4 / 0.4) ** 0.5


@pytest.mark.parametrize("items", [150, 400, 3000])
@pytest.mark.parametrize("won", [0, 0.002, 0.01, 0.05])
def test_a_loss_of_the_tolerances_size_passes_at_most_5_times_in_100(items, won):
    lost_count, won_count = np.mgrid[0 : items // 8 + 20, 0 : items // 10 + 20]
    chance = stats.binom.pmf(lost_count, items, won + 0.02)
    chance *= stats.binom.pmf(won_count, items - lost_count, won / (1 - won - 0.02))
    lost, gained = lost_count / items, won_count / items
    assert 0.015 < chance[lost - gained + reach(lost, gained, items) <= 0.02].sum() <= 0.05


def test_without_labels_the_bound_is_the_exact_one_on_disagreements():
    sweep = Sweep(only(traffic(np.random.default_rng(0), 2000), np.zeros(2000, bool)), 0.7)
    exact = stats.binomtest(int(sweep.ends[-1]), 2000, alternative="less").proportion_ci().high
    assert sweep.bound()[1][-1] == pytest.approx(exact, rel=0.1)
    assert sweep.bound()[1][-1] >= exact - 1e-9


def test_in_a_large_log_chosen_labels_are_a_sample_that_is_safe_and_worth_having():
    random = np.random.default_rng(1)
    logs = [traffic(random, 20_000) for _ in range(40)]
    found = np.array([threshold(with_chosen_labels(each, 150)) for each in logs])
    assert (found < BEST).sum() <= 4
    assert 1 - found.mean() > 0.8 * (1 - BEST) > 1 - threshold(only(logs[0], np.zeros(20_000, bool))) + 0.05


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 1000), st.floats(0, 0.9))
def test_labelling_only_what_flatters_the_cheap_engine_gains_nothing_over_the_truth(seed, share):
    whole = traffic(random := np.random.default_rng(seed), 3000)
    assert threshold(only(whole, (whole.loss < 0) & (random.random(3000) < share))) >= threshold(whole)


def test_copies_in_a_cluster_are_no_further_evidence():
    random = np.random.default_rng(2)
    found = np.array([threshold(traffic(random, 6000, clusters=600)) for _ in range(60)])
    assert (found < BEST).sum() <= 5
    assert threshold(traffic(random, 6000, clusters=9)) == 1


def test_weights_count_as_traffic():
    whole = traffic(np.random.default_rng(3), 5000)
    assert threshold(replace(whole, weight=whole.weight * 7)) == threshold(whole)
    assert threshold(replace(whole, weight=np.where(whole.loss > 0, 3.0, 1))) > threshold(whole) + 0.1
