import numpy as np
import pytest

from crucible.search.single.noise import fit, tally_of


@pytest.mark.parametrize("correlation", [0.1, 0.4, 0.7])
def test_the_correlation_between_trials_is_recovered(correlation):
    rng = np.random.default_rng(0)
    rates = rng.beta(*(np.array([0.6, 0.4]) * (1 / correlation - 1)), 3000)
    rewards = (rng.random((3000, 2)) < rates[:, None]).astype(float)
    noise = fit(tally_of(rewards), rewards)
    estimated, _ = noise.by_task(tally_of(rewards))
    assert noise.correlation == pytest.approx(correlation, abs=0.04)
    assert np.mean((estimated - rates) ** 2) < np.mean((rewards.mean(axis=1) - rates) ** 2)


def test_going_back_to_the_tasks_that_failed_does_not_hide_how_much_tasks_differ():
    rng = np.random.default_rng(0)
    rates = rng.beta(*(np.array([0.75, 0.25]) * (1 / 0.15 - 1)), 5000)
    rewards = (rng.random((5000, 12)) < rates[:, None]).astype(float)
    rewards[rewards[:, :2].all(axis=1), 2:] = np.nan
    noise = fit(tally_of(rewards), rewards)
    assert noise.correlation == pytest.approx(0.15, abs=0.05)
    assert noise.mean == pytest.approx(0.75, abs=0.02)
