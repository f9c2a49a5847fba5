import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gate.worlds import contract_for
from contracts.comparison import Comparison
from contracts.evidence import Row
from contracts.rule import Rule
from contracts.statistics import Families
from crucible.planning import power
from crucible.planning.power import Design, Rate, full_pack
from crucible.search.single.noise import Noise


def design(tasks, trials=2, rule=None, **noise):
    return Design(rule or Rule(), np.arange(tasks), trials, Noise(**noise))


def draws(design, gain, count):
    rng = np.random.default_rng(0)
    rates = design.rates(gain, count, rng)
    head = design.rewards(rates[0], design.trials, rng)
    return head, design.paired_rewards(head, *rates, design.trials, rng)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    families=st.lists(st.integers(0, 40), min_size=5, max_size=60),
    alpha=st.sampled_from([0.001, 0.01, 0.05, 0.2, 0.5]),
    floors=st.sampled_from([(0.0, 0.0), (0.25, 0.0), (0.0, 0.75)]),
    dispersion=st.sampled_from([1.0, 0.3]),
)
def test_a_draw_passes_exactly_when_the_rule_accepts_its_rows(families, alpha, floors, dispersion):
    rule = Rule(alpha=alpha, min_improvement=floors[0], min_mean=floors[1])
    contract = contract_for(families, 1, 0, rule)
    simulated = Design(rule, Families(contract.pack).of_task, 1, Noise(dispersion=dispersion))
    head, candidate = (arm.round(1) for arm in draws(simulated, 0.25, 12))

    def accepted(*arms):
        rows = [
            [Row(contract="", commit="", task="", trial=0, seed=0, reward=r) for r in arm] for arm in arms
        ]
        found = Comparison(contract, range(len(families)), *rows)
        return found.passes and found.improvement >= floors[0] and found.candidate_mean >= floors[1]

    assert simulated.passes(head, candidate).tolist() == list(
        map(accepted, head.tolist(), candidate.tolist())
    )


@pytest.mark.parametrize("correlation", [0.01, 0.4, 0.99])
@pytest.mark.parametrize("gain", [-0.1, 0, 0.2])
def test_a_candidate_has_exactly_the_gain_with_families_weighed_equally(correlation, gain):
    uneven = Design(Rule(), np.array([*range(60), *[0] * 30]), 2, Noise(correlation=correlation))
    head, candidate = uneven.rates(gain, 50, np.random.default_rng(0))
    assert uneven.by_family(candidate - head).mean(axis=1) == pytest.approx(gain, abs=2e-5)


def test_a_pilot_tells_hard_tasks_from_easy_ones():
    seen = np.array([[0.0, 20, 0], [20, 20, 0]])
    head, _ = Design(Rule(), np.arange(3), 2, Noise(), seen).rates(0, 500, np.random.default_rng(0))
    assert head.mean(axis=0) == pytest.approx([0.035, 0.965, 0.5], abs=0.04)


@pytest.mark.parametrize("noise", [{}, {"coupling": 0.9}, {"dispersion": 0.2}, {"correlation": 0.99}])
def test_no_gain_passes_at_most_alpha_of_the_time(noise):
    rate = full_pack(design(20, **noise), 0, 1500)
    assert rate.value <= 0.05 + 2 * rate.error


@pytest.mark.parametrize("quieter", [{"coupling": 0.9}, {"dispersion": 0.2}])
def test_less_noise_gives_more_power(quieter):
    assert full_pack(design(40, **quieter), 0.1, 300).value > full_pack(design(40), 0.1, 300).value + 0.2


def test_too_few_families_never_pass():
    assert full_pack(design(4, trials=100), 0.4, 100) == (0, 0)


def test_the_bootstrap_keeps_too_many_on_a_small_pack():
    rate = full_pack(design(3, trials=10, rule=Rule(method="paired_bootstrap.v2")), 0, 500)
    assert rate.value > 0.05 + 2 * rate.error


@pytest.mark.parametrize("family", [np.arange(400), np.arange(400) % 12])
def test_a_sample_of_a_large_pack_gives_the_power_of_the_whole(family, monkeypatch):
    large = Design(Rule(), family, 1, Noise())
    sampled = full_pack(large, 0.05, 800)
    monkeypatch.setattr(power, "WHOLE_TASKS", 400)
    whole = full_pack(large, 0.05, 800)
    assert 0.2 < whole.value < 0.8
    assert abs(sampled.value - whole.value) < 3 * math.hypot(sampled.error, whole.error)


def test_no_hit_in_a_few_draws_is_not_certainty():
    assert Rate.of(0, 10).error > 0.05
