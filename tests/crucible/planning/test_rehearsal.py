import math

import numpy as np
import pytest

from benchmarks.gate.worlds import contract_for
from benchmarks.power_audit import real_attempts
from contracts.rule import Rule
from crucible.planning import rehearsal
from crucible.planning.power import Design, Rate
from crucible.planning.rehearsal import Rehearsal
from crucible.search.single.noise import Noise


def forecast(tasks, trials, gain, rule=None, draws=1000):
    contract = contract_for(range(tasks), trials, 0, rule)
    return Rehearsal(contract, Design(contract.rule, np.arange(tasks), trials, Noise()), draws).forecast(gain)


@pytest.mark.parametrize("gain", [0.0, 0.2])
def test_the_forecast_matches_campaigns_of_the_real_search_loop(gain):
    verdicts = real_attempts(16, 2, gain, campaigns=150, earlier=2)
    kept = Rate.of(sum(verdict.verdict == "KEEP" for verdict in verdicts), len(verdicts))
    found = forecast(16, 2, gain, draws=2000)
    assert abs(found.keep.value - kept.value) < 3 * math.hypot(found.keep.error, kept.error)
    assert found.pairs == pytest.approx(np.mean([verdict.pairs for verdict in verdicts]), rel=0.3)


def test_the_early_stop_saves_pairs_and_adds_no_keep():
    found = forecast(40, 2, -0.1, draws=300)
    assert found.pairs < 40
    assert found.keep.value <= found.full_pack.value


def test_without_the_early_stop_every_pair_is_played():
    found = forecast(20, 2, 0.1, Rule(early_stop=False), draws=100)
    assert (found.pairs, found.keep) == (40, found.full_pack)


def test_an_absolute_check_is_taken_to_hold():
    assert forecast(20, 2, 0.4, Rule(absolute_checks=("safety",)), draws=100).keep.value > 0.6


def test_an_early_stop_that_is_not_simulated_is_null(monkeypatch):
    monkeypatch.setattr(rehearsal, "MOST_PAIRS", 39)
    found = forecast(20, 2, 0.4, draws=100)
    assert (found.keep, found.pairs) == (None, None)
    assert found.full_pack.value > 0.8
