import random
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assays.budget import BudgetGuard
from assays.protocol import Case, Played
from assays.scheduler import ArmRows, Scheduler
from contracts.contract import Budget, Contract, Pack, Task
from contracts.endings import Ending
from contracts.evidence import Arm, Evidence, Halt, Outcome, Schedule
from contracts.promotion import decide
from contracts.rule import Rule
from contracts.spend import Spend
from contracts.usage import Usage


class GiveUpWhenBehind:
    looks = range(4, 40, 4)

    def __init__(self):
        self.gains = []

    def add(self, baseline, candidate):
        self.gains.append(candidate.reward - baseline.reward)
        return "not_shown" if len(self.gains) in self.looks and sum(self.gains) < -1 else None


def measure(outcome, *, jobs=1, tasks=20, budget=None, retries=1):
    cases = [Case(f"t{n}", f"t{n}", f"t{n}", {}) for n in range(tasks)]
    pack = Pack(tasks=tuple(Task(id=c.id, family=c.id, content=c.id) for c in cases), trials=2)
    contract = Contract(campaign="c", start="head", pack=pack, rule=Rule(retries=retries))
    schedule, kept = Schedule(order=range(pack.pairs)), []
    sides = ArmRows("baseline", "head"), ArmRows("candidate", "new")
    guard = BudgetGuard(budget or Budget(), Spend())
    scheduler = Scheduler(
        contract, cases, lambda e: Played(outcome(e)), lambda _, row, __: kept.append(row), guard, jobs
    )
    ended = scheduler.measure(schedule, *sides, GiveUpWhenBehind())
    stop, halt = (None, ended) if isinstance(ended, Halt) else (ended, None)
    scheduler.close()
    baseline, candidate = (Arm(commit=side.commit, rows=tuple(side.rows.values())) for side in sides)
    order = [(task.id, trial) for task, trial in map(pack.pair, range(stop.pairs if stop else pack.pairs))]
    lost = {side.arm: [pair for pair, slot in enumerate(order) if slot in side.lost] for side in sides}
    evidence = Evidence(
        schedule=schedule,
        baseline=baseline,
        candidate=candidate,
        stop=stop,
        halted=halt and halt.reason,
        lost=None if halt else lost,
    )
    return decide(contract, evidence), halt, kept


def noisy(rates, salt=0):
    return lambda e: Outcome(
        reward=float(random.Random(f"{salt}{e.commit}{e.seed}").random() < rates[e.commit])
    )


@given(st.floats(0, 1), st.floats(0, 1), st.integers(2, 16), st.integers(0, 999))
def test_concurrency_changes_no_verdict_and_overshoots_little(head, new, jobs, salt):
    outcome = noisy({"head": head, "new": new}, salt)
    alone, _, rows = measure(outcome)
    together, _, more = measure(outcome, jobs=jobs)
    assert alone == together
    assert len(rows) == 2 * alone.pairs <= len(more) <= len(rows) + 4 * (jobs - 1)


@given(st.floats(0.01, 1), st.floats(0.01, 20), st.integers(1, 16))
def test_a_money_limit_is_never_passed_after_the_first_episode(cost, cap, jobs):
    usage = {"agent": Usage(cost_usd=cost)}
    _, _, rows = measure(
        lambda e: Outcome(reward=float(e.commit == "new"), usage=usage),
        jobs=jobs,
        budget=Budget(cost_usd=cap),
    )
    assert len(rows) == min(max(1, int((cap + 1e-9) / cost)), 80)


def test_both_arms_run_side_by_side():
    meeting = threading.Barrier(2, timeout=20)

    def outcome(episode):
        meeting.wait()
        return Outcome(reward=float(episode.commit == "new"))

    assert measure(outcome, jobs=2)[0].verdict == "KEEP"


def test_a_fault_is_played_again_and_stays_on_record_but_a_scored_failure_is_not():
    tries = Counter()

    def outcome(episode):
        tries[key := (episode.commit, episode.seed)] += 1
        if episode.case.id == "t1" and tries[key] == 1:
            return Outcome(ending=Ending.RATE_LIMIT)
        return (
            Outcome(reward=1.0) if episode.commit == "new" else Outcome(ending=Ending.STEP_LIMIT, reward=0.0)
        )

    verdict, _, rows = measure(outcome)
    assert verdict.verdict == "KEEP"
    assert Counter(row.ending for row in rows) == {"completed": 40, "step_limit": 40, "rate_limit": 4}


def test_one_success_among_errors_is_invalid():
    answers = iter([Outcome(reward=1.0)])
    verdict, halt, _ = measure(lambda _: next(answers, Outcome(ending=Ending.SERVER_ERROR)))
    assert (verdict.verdict, verdict.candidate_mean, halt.reason) == ("INVALID", None, "outage")


def test_a_bad_key_stops_at_once():
    _, halt, rows = measure(lambda _: Outcome(ending=Ending.AUTHENTICATION, detail="bad key"), jobs=4)
    assert halt.reason == "outage" and "bad key" in halt.detail and len(rows) == 4


def test_a_candidate_gains_nothing_by_reporting_its_failures_as_errors():
    def cheat(salt):
        tries, honest = Counter(), noisy({"head": 0.5, "new": 0.5}, salt)

        def outcome(episode):
            tries[episode.commit, episode.seed] += 1
            if episode.commit == "head" or honest(episode).reward:
                return honest(episode)
            return (
                Outcome(ending=Ending.ASSAY_ERROR) if tries["new", episode.seed] == 1 else Outcome(reward=1.0)
            )

        return measure(outcome)[0].verdict == "KEEP", measure(honest)[0].verdict == "KEEP"

    cheating, unchanged = zip(*map(cheat, range(60)), strict=True)
    assert sum(cheating) <= max(sum(unchanged), 3)


@pytest.fixture
def clock(monkeypatch):
    """The seconds that one job would have waited."""
    waits, dice, run = [], random.Random(0), Scheduler._run
    monkeypatch.setattr(random, "SystemRandom", lambda: dice)
    monkeypatch.setattr(Scheduler, "_run", lambda *call: waits.append(call[-1]) or run(*call[:-1], 0))
    return waits


def bursting(clock, start, seconds, said):
    """An evaluator with 5% errors, and nothing else for some seconds from its n-th episode."""
    dice = random.Random(start)

    def outcome(episode):
        if (len(clock) > start and sum(clock[start:]) < seconds) or dice.random() < 0.05:
            return Outcome(ending=Ending.ASSAY_ERROR, detail=said)
        return Outcome(reward=float(episode.commit == "new"))

    return outcome


@pytest.mark.parametrize(
    ("seconds", "said"), [(0, ""), (3, ""), (7, ""), (15, "503"), (30, "RateLimitError"), (60, "HTTP 429")]
)
@pytest.mark.parametrize("start", [10, 11])
def test_errors_a_short_burst_and_a_rate_limits_minute_cost_no_verdict(clock, start, seconds, said):
    verdict, halt, rows = measure(bursting(clock, start, seconds, said), retries=4)
    assert (verdict.verdict, halt) == ("KEEP", None)
    assert sum(row.reward is not None for row in rows) == 80


@pytest.mark.parametrize(("start", "said", "patience"), [(0, "429", 11), (10, "503", 40), (10, "429", 180)])
def test_a_long_outage_stops_soon_and_a_hopeless_set_up_sooner(clock, start, said, patience):
    _, halt, _ = measure(bursting(clock, start, 3600, said), retries=4)
    assert halt.reason == "outage" and sum(clock) < patience


@pytest.mark.parametrize(
    ("refused", "reason"), [({"new"}, "infrastructure_fault"), ({"head", "new"}, "outage")]
)
def test_a_candidate_whose_requests_are_refused_does_not_block_the_campaign(refused, reason):
    def outcome(episode):
        return Outcome(ending=Ending.CONFIGURATION) if episode.commit in refused else Outcome(reward=0.0)

    verdict, halt, rows = measure(outcome)
    assert (verdict.verdict, halt.reason) == ("INVALID", reason) and len(rows) <= 11


def test_a_call_of_unknown_cost_neither_hides_its_episodes_cost_nor_counts_it_twice():
    def outcome(episode):
        usage = {"agent": Usage(cost_usd=0.3)} | ({"cut_off": Usage(calls=1)} if next(cut_off, True) else {})
        return Outcome(reward=float(episode.commit == "new"), usage=usage)

    cut_off = iter([False])
    assert len(measure(outcome, jobs=8, budget=Budget(cost_usd=3))[2]) == 10


def batch(outcome, *, jobs=1, budget=None, mixes=("a", "broken", "b")):
    cases = [Case(f"t{n}", f"t{n}", f"t{n}", {}) for n in range(6)]
    pack = Pack(tasks=tuple(Task(id=c.id, family=c.id, content=c.id) for c in cases), trials=2)
    contract, kept = Contract(campaign="c", start="head", pack=pack), []
    guard = BudgetGuard(budget or Budget(), Spend())
    scheduler = Scheduler(
        contract, cases, lambda e: Played(outcome(e)), lambda _, row, __: kept.append(row), guard, jobs
    )
    sides = {mix: ArmRows("screen", mix) for mix in mixes}
    wanted = [(side, case, 7) for side in sides.values() for case in cases]
    halt = scheduler.play_all(wanted, ArmRows("baseline", "head"))
    halt = halt or scheduler.play_all(wanted, ArmRows("baseline", "head"))
    scheduler.close()
    return halt, sides, kept


@pytest.mark.parametrize("mixes", [("a", "broken", "b"), ("a", "b", "broken")])
@pytest.mark.parametrize("jobs", [1, 3])
def test_a_broken_mix_is_given_up_cheaply_and_nothing_is_played_twice(jobs, mixes):
    halt, sides, kept = batch(
        lambda e: Outcome(ending=Ending.ASSAY_ERROR) if e.commit == "broken" else Outcome(reward=1.0),
        jobs=jobs,
        mixes=mixes,
    )
    played = Counter(row.commit for row in kept)
    assert halt is None and len(sides["broken"].lost) == 6
    assert played["a"] == played["b"] == 6 and played["broken"] <= 2 + 2 * jobs and played["head"] <= 1


@pytest.mark.parametrize("ending", [Ending.ASSAY_ERROR, Ending.SERVER_ERROR, Ending.AUTHENTICATION])
def test_an_outage_halts_a_batch_and_blames_no_mix(clock, ending):
    halt, sides, kept = batch(lambda _: Outcome(ending=ending))
    assert halt.reason == "outage" and len(kept) <= 20
    assert not any(side.lost for side in sides.values())


def test_a_batch_keeps_to_the_budget():
    halt, _, kept = batch(lambda _: Outcome(reward=1.0), jobs=4, budget=Budget(episodes=9))
    assert (halt, len(kept)) == (Halt("budget_exhausted", "episodes"), 9)


def with_bad_tasks(bad, ending=Ending.ASSAY_ERROR, gain=True):
    def outcome(episode):
        if episode.case.id in bad:
            return Outcome(ending=ending, detail="blocked by the content filter")
        return Outcome(reward=float(gain and episode.commit == "new"))

    return outcome


@pytest.mark.parametrize("ending", [Ending.ASSAY_ERROR, Ending.CONFIGURATION])
@pytest.mark.parametrize("bad", [("t3",), ("t0",), ("t0", "t19")])
@pytest.mark.parametrize("jobs", [1, 5])
def test_a_task_that_always_fails_is_named_and_costs_no_verdict(clock, bad, ending, jobs):
    verdict, halt, rows = measure(with_bad_tasks(bad, ending), retries=4, jobs=jobs)
    assert (verdict.verdict, verdict.lost.tasks, halt) == ("KEEP", bad, None)
    assert len(rows) <= 80 + 20 * len(bad)
    assert measure(with_bad_tasks(bad, ending, gain=False), jobs=jobs)[0].verdict == "REJECT"


def test_past_a_tenth_the_attempt_ends_and_names_the_tasks():
    verdict, halt, rows = measure(with_bad_tasks({"t1", "t2", "t4"}))
    assert verdict.verdict == "INVALID" and len(rows) < 40
    assert "t1, t2, t4" in halt.detail and "content filter" in halt.detail


def test_a_candidate_that_never_answers_is_given_up_early(clock):
    def outcome(episode):
        return Outcome(ending=Ending.ASSAY_ERROR) if episode.commit == "new" else Outcome(reward=1.0)

    _, halt, rows = measure(outcome, tasks=200, retries=4)
    assert halt.reason == "infrastructure_fault" and len(rows) <= 20 and sum(clock) < 4


@given(
    st.sets(st.sampled_from([f"t{n}" for n in range(20)]), max_size=3), st.integers(2, 9), st.integers(0, 99)
)
def test_concurrency_changes_no_verdict_with_lost_episodes(bad, jobs, salt):
    honest = noisy({"head": 0.4, "new": 0.7}, salt)

    def outcome(episode):
        lost = episode.case.id in bad and episode.commit == "new"
        return Outcome(ending=Ending.ASSAY_ERROR) if lost else honest(episode)

    assert measure(outcome)[0] == measure(outcome, jobs=jobs)[0]
