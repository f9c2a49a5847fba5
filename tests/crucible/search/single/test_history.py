import numpy as np
import pytest

from benchmarks.gate.worlds import contract_for
from crucible.search.single.history import History


def history_of(tasks, trials):
    return History(contract_for(range(tasks), trials, 0))


def observe(history, baseline, candidate, kept=False):
    history.observe(
        *(np.array(arm, float).reshape(history.head.shape) for arm in (baseline, candidate)), kept
    )


def test_a_first_order_plays_every_task_before_any_second_trial():
    order = history_of(20, 2).order().tolist()
    assert sorted(order[:20]) == list(range(0, 40, 2)) != order[:20]
    assert sorted(order) == list(range(40))


def test_the_same_observations_give_the_same_order():
    histories = history_of(12, 2), history_of(12, 2)
    for history in histories:
        observe(history, [1 / 3, 1] * 12, [0, 0.7] * 12)
    assert len({tuple(history.order()) for history in histories * 2}) == 1


def test_paid_rows_go_first():
    history = history_of(40, 1)
    observe(history, [np.nan] * 30 + [0.5] * 10, [np.nan] * 30 + [0.5] * 10)
    assert history.order()[0] >= 30


def test_after_a_keep_the_head_is_unmeasured_but_the_tasks_are_not_forgotten():
    history = history_of(30, 2)
    observe(history, [0] * 40 + [1] * 20, [0] * 20 + [1] * 40, kept=True)
    totals, _ = history.borrowed
    assert np.isnan(history.head).all()
    assert totals[0] < totals[10] < totals[20]


def test_tasks_that_could_go_either_way_come_before_those_that_always_pass():
    history, rng, rates = history_of(40, 2), np.random.default_rng(0), np.repeat([1.0] * 30 + [0.5] * 10, 2)
    baseline = rng.random(80) < rates
    for _ in range(4):
        observe(history, baseline, rng.random(80) < rates)
    assert 1 <= (history.order()[:12] < 60).sum() <= 3


@pytest.mark.parametrize(("own_luck", "coupling"), [(0, 1), (0.3, 0.7), (1, 0)])
def test_it_learns_how_far_the_seed_has_settled_outcomes(own_luck, coupling):
    history, rng = history_of(200, 2), np.random.default_rng(0)
    baseline = rng.random(400) < 0.5
    for _ in range(2):
        observe(history, baseline, np.where(rng.random(400) < own_luck, rng.random(400) < 0.5, baseline))
    assert history.coupling == pytest.approx(coupling, abs=0.1)
