from itertools import islice

import numpy as np
import pytest

from benchmarks.gate import campaigns
from benchmarks.gate.figures import average
from benchmarks.gate.rules import RULES
from benchmarks.gate.worlds import MIXES, REPORTED, Simulation, contract_for, shifted


class Counted(Simulation):
    played = 0

    def play(self, agent, task, seed):
        self.played += 1
        return super().play(agent, task, seed)


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_is_charged_for_every_episode_and_moves_only_on_a_keep(rule):
    source = Counted(contract_for(range(30), 2, 1), REPORTED[1], MIXES["standard"])
    decisions = list(islice(RULES[rule](source), 20))
    assert sum(decision.episodes for decision in decisions) == source.played
    head = source.start
    for decision in decisions:
        assert decision.head is head
        head = decision.candidate if decision.kept else head
    assert head is not source.start


@pytest.mark.parametrize("change", [-0.2, 0, 0.1])
def test_a_candidate_has_exactly_its_stated_gain(change):
    rng = np.random.default_rng(0)
    head = REPORTED[3].draw(74, rng)
    assert shifted(head, change, rng).mean() - head.mean() == pytest.approx(change, abs=1e-8)


def test_only_decisions_within_the_budget_count():
    campaign = campaigns.Campaign(*np.array([(100, 5, 1), (200, 9, 0), (300, -1, 1), (400, 7, 1)], float).T)
    assert campaigns.gain([campaign] * 2, 300).mean == 4
    assert [campaigns.unearned([campaign] * 2, budget).mean for budget in (299, 300)] == [0, 1]


def test_the_error_is_the_standard_error():
    assert average([1, 2, 3, 6]) == pytest.approx((3, np.std([1, 2, 3, 6], ddof=1) / 2))
