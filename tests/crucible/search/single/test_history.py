import numpy as np
import pytest

from contracts.evidence import Schedule
from contracts.promotion import decide
from crucible.search.single.difficulty import estimate
from crucible.search.single.history import History
from tests.support.evidence import contract_of, evidence_of


def observe(history, contract, baseline, candidate, schedule=None, generation=0):
    evidence = evidence_of(contract, baseline, candidate, schedule, generation)
    verdict = decide(contract, evidence)
    history.observe(evidence, verdict)
    return verdict


def test_a_first_schedule_plays_every_task_before_any_second_trial():
    schedule = History(contract_of(20, trials=2)).schedule(0)
    assert sorted(schedule.order[:20]) == list(range(0, 40, 2)) != list(schedule.order[:20])
    assert sorted(schedule.order) == list(range(40))


def test_the_same_observations_give_the_same_schedule_and_it_survives_json():
    contract, schedules = contract_of(12, trials=2), []
    for _ in range(2):
        history = History(contract)
        observe(history, contract, [1 / 3, 1] * 12, [0, 0.7] * 12)
        schedules += [history.schedule(0), history.schedule(0)]
    assert set(schedules) == {Schedule.model_validate_json(schedules[0].model_dump_json())}


def test_only_the_verdicts_prefix_is_learnt_and_paid_rows_go_first():
    contract = contract_of(40)
    history = History(contract)
    first = history.schedule(0)
    verdict = observe(history, contract, [0.5] * 40, [0] * 40, first)
    paid, second = set(first.order[: verdict.pairs]), history.schedule(0)
    assert len(paid) < 40
    assert {pair for pair, reward in enumerate(second.head) if reward is not None} == paid
    assert second.order[0] in paid


def test_after_a_keep_the_head_is_unmeasured_but_the_tasks_are_not_forgotten():
    contract = contract_of(30, trials=2)
    history = History(contract)
    assert observe(history, contract, [0] * 40 + [1] * 20, [0] * 20 + [1] * 40).verdict == "KEEP"
    schedule = history.schedule(1)
    assert schedule.head == ()
    assert schedule.borrowed[0][0] < schedule.borrowed[10][0] < schedule.borrowed[20][0]


def test_tasks_that_could_go_either_way_come_before_those_that_always_pass():
    contract, rng = contract_of(40, trials=2), np.random.default_rng(0)
    history, rates = History(contract), np.repeat([1.0] * 30 + [0.5] * 10, 2)
    baseline = rng.random(80) < rates
    for _ in range(4):
        observe(history, contract, baseline, rng.random(80) < rates)
    early = np.array(history.schedule(0).order[:12])
    assert 1 <= (early < 60).sum() <= 3


def test_the_schedule_does_not_grow_with_the_campaign():
    contract = contract_of(8)
    history, sizes = History(contract), []
    for _ in range(100):
        observe(history, contract, [0, 1] * 4, [1, 0] * 4)
        sizes.append(len(history.schedule(0).model_dump_json()))
    assert sizes[-1] == sizes[20]


@pytest.mark.parametrize("correlation", [0.1, 0.4, 0.7])
def test_the_correlation_between_trials_is_recovered(correlation):
    rng = np.random.default_rng(0)
    rates = rng.beta(*(np.array([0.6, 0.4]) * (1 / correlation - 1)), 3000)
    rewards = (rng.random((3000, 2)) < rates[:, None]).astype(float)
    tasks = estimate(rewards, np.zeros((3000, 2)))
    assert tasks.correlation == pytest.approx(correlation, abs=0.04)
    assert np.mean((tasks.rate - rates) ** 2) < np.mean((rewards.mean(axis=1) - rates) ** 2)


def test_going_back_to_the_tasks_that_failed_does_not_hide_how_much_tasks_differ():
    rng = np.random.default_rng(0)
    rates = rng.beta(*(np.array([0.75, 0.25]) * (1 / 0.15 - 1)), 5000)
    rewards = (rng.random((5000, 12)) < rates[:, None]).astype(float)
    rewards[rewards[:, :2].all(axis=1), 2:] = np.nan
    tasks = estimate(rewards, np.zeros((5000, 2)))
    assert tasks.correlation == pytest.approx(0.15, abs=0.05)
    assert tasks.rate.mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(("own_luck", "coupling"), [(0, 1), (0.3, 0.7), (1, 0)])
def test_the_schedule_says_how_far_the_seed_has_settled_outcomes(own_luck, coupling):
    contract, rng = contract_of(200, trials=2), np.random.default_rng(0)
    history, baseline = History(contract), rng.random(400) < 0.5
    for _ in range(2):
        candidate = np.where(rng.random(400) < own_luck, rng.random(400) < 0.5, baseline)
        observe(history, contract, baseline, candidate)
    assert history.schedule(0).coupling == pytest.approx(coupling, abs=0.1)
