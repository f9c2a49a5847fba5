"""The early stop, in short campaigns on the real scheduler."""

from functools import partial

import numpy as np
import pytest

from benchmarks.gate.rules import Gate
from benchmarks.gate.worlds import (
    COINS,
    REPORTED,
    MostlySharedLuck,
    SharedLuck,
    Simulation,
    contract_for,
    shifted,
    unchanged,
)
from contracts.evidence import Schedule
from contracts.promotion import decide
from contracts.rule import Rule
from tests.support.evidence import contract_of, evidence_of


class Exact(Simulation):
    def play(self, agent, task, seed):
        return float(agent[task])


def gate_on(head, seed=0, trials=2, kind=Exact, no_ops=0, **rule):
    source = kind(contract_for(range(len(head)), trials, seed, Rule(**rule)), COINS, unchanged)
    source.start = np.array(head, dtype=float)
    gate = Gate(source)
    for _ in range(no_ops):
        gate.attempt(gate.head)
    return gate


def changed(head, fixed, broken, seed):
    rng, candidate = np.random.default_rng(seed), head.copy()
    candidate[rng.permutation(np.flatnonzero(head == 0))[:fixed]] = 1
    candidate[rng.permutation(np.flatnonzero(head == 1))[:broken]] = 0
    return candidate


@pytest.mark.parametrize(
    ("level", "kind"),
    [
        (COINS, Simulation),
        (REPORTED[0], Simulation),
        (COINS, SharedLuck),
        (COINS, partial(MostlySharedLuck, own=0.1)),
    ],
)
def test_candidates_that_change_nothing_are_rarely_kept_and_cost_under_a_quarter(level, kind):
    gates = [Gate(kind(contract_for(range(74), 2, seed), level, unchanged)) for seed in range(20)]
    verdicts = [gate.attempt(gate.head).verdict for gate in gates for _ in range(10)]
    assert verdicts.count("KEEP") <= 0.05 * len(verdicts)
    assert sum(gate.spend.episodes for gate in gates) <= 74 * len(verdicts)


def test_few_ten_point_gains_are_lost():
    kept = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        gate = gate_on(REPORTED[0].draw(74, rng), seed, kind=Simulation, no_ops=2)
        kept += [[v.verdict == "KEEP" for v in gate.rehearse(shifted(gate.head, 0.1, rng))] for _ in range(4)]
    ours, fixed = np.mean(kept, axis=0)
    assert fixed > 0.5
    assert fixed - ours <= 0.07


@pytest.mark.parametrize(("trials", "fixed", "broken"), [(1, 5, 0), (2, 5, 0), (2, 14, 3)])
@pytest.mark.parametrize("no_ops", [0, 2])
def test_on_a_deterministic_assay_no_fix_that_passes_is_stopped(trials, fixed, broken, no_ops):
    gate = gate_on([0, 1] * 37, trials=trials, no_ops=no_ops)
    for seed in range(12):
        assert gate.rehearse(changed(gate.head, fixed, broken, seed))[0].verdict == "KEEP"


def test_a_fix_of_a_few_tasks_that_always_fail_is_found_among_noisy_ones():
    for seed in range(10):
        gate = gate_on([0] * 12 + [0.97] * 62, seed, kind=Simulation, no_ops=seed % 3)
        assert gate.attempt(changed(gate.head, 10, 0, seed)).verdict == "KEEP"


def test_a_small_but_steady_fractional_gain_is_not_stopped():
    gate = gate_on(np.linspace(0.2, 0.8, 74), no_ops=1)
    assert gate.attempt(gate.head + 0.003).verdict == "KEEP"


def test_a_high_floor_does_not_stop_a_gain_that_clears_it():
    for seed in range(5):
        gate = gate_on([0.3] * 74, seed, kind=Simulation, min_improvement=0.3, min_mean=0.6)
        assert gate.attempt(gate.head + 0.5).verdict == "KEEP"


@pytest.mark.parametrize("no_ops", [0, 2])
def test_a_candidate_that_breaks_everything_is_soon_called_worse(no_ops):
    verdict = gate_on([0, 1] * 37, no_ops=no_ops).attempt(np.zeros(74))
    assert verdict.reasons == ("worse",)
    assert verdict.pairs < 37


@pytest.mark.parametrize(
    ("head", "rule"),
    [([1] * 26 + [0.5] * 4, {}), ([0.5] * 30, {"min_improvement": 0.45}), ([0] * 30, {"min_mean": 1})],
)
def test_what_no_remaining_result_could_pass_is_unreachable(head, rule):
    contract = contract_of(30, **rule)
    schedule = Schedule(order=range(30), looks=(4,), head=head)
    verdict = decide(contract, evidence_of(contract, head, head, schedule))
    assert (verdict.reasons, verdict.pairs) == (("unreachable",), 4)


def test_the_early_stop_can_be_switched_off():
    assert gate_on([1] * 30, early_stop=False).attempt(np.zeros(30)).pairs == 60


def test_concurrency_changes_no_verdict():
    def verdicts(jobs):
        source = SharedLuck(contract_for(range(30), 2, 0), REPORTED[1], unchanged)
        gate, rng = Gate(source, jobs), np.random.default_rng(0)
        try:
            return [gate.attempt(shifted(gate.head, gain, rng)) for gain in (0, -0.1, 0.3, 0, -0.2, 0.2)]
        finally:
            gate.scheduler.close()

    alone = verdicts(1)
    assert {verdict.verdict for verdict in alone} == {"KEEP", "REJECT"}
    assert verdicts(8) == alone
