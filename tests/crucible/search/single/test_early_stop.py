"""The early stop, in short campaigns on the real search loop."""

import json
from functools import partial

import numpy as np
import pytest

from benchmarks.gate.guarantees import union
from benchmarks.gate.search import SimulatedSearch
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
from contracts.evidence import Row
from contracts.rule import Rule
from crucible.search.single.early_stop import EarlyStop
from crucible.search.single.history import History


class Exact(Simulation):
    def play(self, agent, task, seed):
        return float(agent[task])


def search_on(head, seed=0, trials=2, kind=Exact, no_ops=0, **rule):
    source = kind(contract_for(range(len(head)), trials, seed, Rule(**rule)), COINS, unchanged)
    source.start = np.array(head, dtype=float)
    search = SimulatedSearch(source)
    for _ in range(no_ops):
        search.attempt(search.head)
    return search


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
    searches = [
        SimulatedSearch(kind(contract_for(range(74), 2, seed), level, unchanged)) for seed in range(20)
    ]
    verdicts = [search.attempt(search.head).verdict for search in searches for _ in range(10)]
    assert verdicts.count("KEEP") <= 0.05 * len(verdicts)
    assert sum(search.episodes for search in searches) <= 74 * len(verdicts)


def test_few_ten_point_gains_are_lost():
    kept = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        search = search_on(REPORTED[0].draw(74, rng), seed, kind=Simulation, no_ops=seed % 3)
        kept.append([v.verdict == "KEEP" for v in search.attempt_and_finish(shifted(search.head, 0.1, rng))])
    ours, fixed = np.mean(kept, axis=0)
    assert fixed > 0.5
    assert fixed - ours <= 0.07


@pytest.mark.parametrize("seed", range(8))
def test_the_union_of_eleven_rejected_banking77_edits_is_kept(shared_data, seed):
    rewards = json.loads((shared_data / "banking77" / "rewards.json").read_text())
    start, *edits, together = (np.array([arm[task] for task in rewards["0"]]) for arm in rewards.values())
    search = search_on(start, seed, trials=1)
    assert [search.attempt(edit).verdict for edit in edits] == ["REJECT"] * 11
    verdict = search.attempt(together)
    assert (verdict.verdict, verdict.improvement) == ("KEEP", pytest.approx(24 / 308))


@pytest.mark.parametrize("own_luck", [0, 0.1])
def test_a_union_of_rejected_edits_is_not_stopped_where_the_evaluator_repeats_itself(own_luck):
    fixed, lost = union(own_luck, tried=7, campaigns=10)
    assert fixed.mean > 0
    assert lost.mean == 0


def test_a_failed_absolute_check_stops_at_the_next_look():
    contract = contract_for(range(30), 1, 0, Rule(absolute_checks=("safe",)))
    stop = EarlyStop(contract, History(contract), range(30))
    rows = [
        Row(contract="", commit="", task="0", trial=0, seed=0, reward=0, checks={"safe": held})
        for held in (True, False, True, True)
    ]
    assert [stop.add(rows[0], row) for row in rows] == [None, None, None, "check_failed:safe"]


def test_tasks_that_earlier_candidates_broke_do_not_come_before_those_that_could_be_fixed():
    history, head = History(contract_for(range(200), 1, 0)), np.tile([[0.0], [1.0]], (100, 1))
    for broken in range(1, 40, 4):
        candidate = head.copy()
        candidate[[broken, broken + 2]] = 0
        history.observe(head, candidate, kept=False)
    assert head[history.order()[:20]].mean() <= 0.25


@pytest.mark.parametrize(("trials", "fixed", "broken"), [(1, 5, 0), (2, 5, 0), (2, 14, 3)])
@pytest.mark.parametrize("no_ops", [0, 2])
def test_on_a_deterministic_assay_no_fix_that_passes_is_stopped(trials, fixed, broken, no_ops):
    for seed in range(6):
        search = search_on([0, 1] * 37, trials=trials, no_ops=no_ops)
        assert search.attempt(changed(search.head, fixed, broken, seed)).verdict == "KEEP"


def test_a_fix_of_a_few_tasks_that_always_fail_is_found_among_noisy_ones():
    for seed in range(10):
        search = search_on([0] * 12 + [0.97] * 62, seed, kind=Simulation, no_ops=seed % 3)
        assert search.attempt(changed(search.head, 10, 0, seed)).verdict == "KEEP"


def test_a_small_but_steady_fractional_gain_is_not_stopped():
    search = search_on(np.linspace(0.2, 0.8, 74), no_ops=1)
    assert search.attempt(search.head + 0.003).verdict == "KEEP"


def test_a_high_floor_does_not_stop_a_gain_that_clears_it():
    for seed in range(5):
        search = search_on([0.3] * 74, seed, kind=Simulation, min_improvement=0.3, min_mean=0.6)
        assert search.attempt(search.head + 0.5).verdict == "KEEP"


@pytest.mark.parametrize("no_ops", [0, 2])
def test_a_candidate_that_breaks_everything_is_soon_called_worse(no_ops):
    verdict = search_on([0, 1] * 37, no_ops=no_ops).attempt(np.zeros(74))
    assert verdict.reasons == ("worse",)
    assert verdict.pairs < 37


@pytest.mark.parametrize(
    ("head", "rule"),
    [([1] * 26 + [0.5] * 4, {}), ([0.5] * 30, {"min_improvement": 0.45}), ([0] * 30, {"min_mean": 1})],
)
def test_what_no_remaining_result_could_pass_is_unreachable(head, rule):
    contract = contract_for(range(30), 1, 0, Rule(**rule))
    history = History(contract)
    history.head[:, 0] = head
    stop = EarlyStop(contract, history, range(30))
    assert [stop.add_rewards(reward, reward) for reward in head[:4]] == [None, None, None, "unreachable"]


def test_the_early_stop_can_be_switched_off():
    assert search_on([1] * 30, early_stop=False).attempt(np.zeros(30)).pairs == 60


def test_concurrency_changes_no_verdict():
    def verdicts(jobs):
        source = SharedLuck(contract_for(range(30), 2, 0), REPORTED[1], unchanged)
        search, rng = SimulatedSearch(source, jobs), np.random.default_rng(0)
        return [search.attempt(shifted(search.head, gain, rng)) for gain in (0, -0.1, 0.3, 0, -0.2, 0.2)]

    alone = verdicts(1)
    assert {verdict.verdict for verdict in alone} == {"KEEP", "REJECT"}
    assert verdicts(8) == alone
