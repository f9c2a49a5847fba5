"""The policy and its model, driven by rewards whose truth is known."""

import random
from collections import Counter
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gate.worlds import contract_for
from crucible.search.screen.model import Observation
from crucible.search.screen.policy import Ask, Confirm, Done, Edit, Left, Play, Screening, Settle


class Run(NamedTuple):
    screening: Screening
    steps: list
    calls: list
    left: int

    def of(self, kind):
        return [step for step in self.steps if isinstance(step, kind)]

    @property
    def episodes(self):
        return [episode for step in self.of(Play) for episode in step.episodes]

    @property
    def reasons(self):
        return {step.number: step.reason for step in self.of(Settle)}


def pack(families):
    return contract_for(families, 1, 0).pack


def apart(count):
    return [Edit(number, number) for number in range(1, count + 1)]


def screen(edits, play, episodes, families=range(40), cost=0, kept=True, **options):
    """Each proposal brings one edit. `play` returns a reward, or the other fields of an observation."""
    run = Run(Screening(pack(families), **options), [], [], 0)
    edits, confirmation = list(edits), 2 * len(families)

    def call(name, *arguments):
        run.calls.append((name, arguments))
        getattr(run.screening, name)(*arguments)

    def seen(episode):
        played = play(episode)
        return Observation(*episode, **played if isinstance(played, dict) else {"reward": float(played)})

    while not options.get("adopting", True) and edits:
        call("add", edits.pop(0))
    while True:
        run.steps.append(run.screening.next(Left(episodes, len(edits), confirmation, cost)))
        match run.steps[-1]:
            case Ask():
                call("add", edits.pop(0))
                episodes -= cost
            case Play(planned):
                call("observe", list(map(seen, planned)))
                episodes -= len(planned)
            case Settle(number, state):
                call("settle", number, state)
            case Confirm(chosen):
                call("judged", chosen, kept)
                episodes -= confirmation
            case Done():
                return run._replace(left=episodes)


def coin(effects, base=0.5, seed=0):
    draw = random.Random(seed).random
    return lambda episode: draw() < base + sum(effects.get(number, 0) for number in episode.edits)


def test_good_edits_are_confirmed_once_and_without_the_bad_ones():
    run = screen(apart(8), coin({1: 0.2, 2: -0.2, 3: 0.2, 4: -0.2}), 800)
    ((confirmed,),) = run.of(Confirm)
    assert confirmed & {1, 2, 3, 4} == {1, 3}


@pytest.mark.parametrize(("kept", "state"), [(True, "adopted"), (False, "dropped")])
def test_a_lone_edit_goes_straight_to_confirmation(kept, state):
    run = screen(apart(1), None, 600, kept=kept)
    assert (run.of(Confirm), run.left, run.screening.states) == ([Confirm({1})], 520, {1: state})


def test_with_nothing_to_spare_the_edits_that_combine_are_confirmed_together():
    screening = Screening(pack(range(40)))
    for edit in Edit(1, 1), Edit(2, 1), Edit(3, 1, frozenset({1})):
        screening.add(edit)
    assert screening.next(Left(80, 0, 80)) == Confirm({1, 2})


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    families=st.lists(st.integers(0, 9), min_size=1, max_size=12),
    count=st.integers(0, 9),
    spare=st.integers(-1, 120),
    cost=st.sampled_from([0, 1, 30]),
    jobs=st.sampled_from([1, 50]),
    seed=st.integers(0, 99),
)
def test_any_screening_ends_within_its_budget_with_its_draft_confirmed(
    families, count, spare, cost, jobs, seed
):
    draw = random.Random(seed)
    edits = [Edit(n, n, frozenset(draw.sample(range(n), n // 4))) for n in range(count)]
    outcomes = [0, 1, 0.3, {"reward": None}, {"reward": None, "broke": True}]
    outcomes = draw.sample([*outcomes, {"reward": 1.0, "failed_checks": frozenset("a")}], 1 + seed % 4)
    run = screen(edits, lambda _: draw.choice(outcomes), 2 * len(families) + spare, families, cost, jobs=jobs)
    assert run.left >= 0
    assert not run.screening.draft or run.of(Confirm)[-1].edits == run.screening.draft
    assert len(set(run.episodes)) == len(run.episodes)
    for mix in {each.edits for each in run.episodes + run.of(Confirm)}:
        assert not any(edits[number].alternatives & mix for number in mix)
    for effect in filter(None, map(run.screening.effect, range(count))):
        assert -1 <= effect.lower <= effect.upper <= 1


def test_the_same_calls_rebuild_it_whatever_order_the_episodes_finished_in():
    run, rebuilt = screen(apart(12), coin({1: 0.1}), 300), Screening(pack(range(40)))
    for name, arguments in run.calls:
        getattr(rebuilt, name)(*([arguments[0][::-1]] if name == "observe" else arguments))
    for screening in run.screening, rebuilt:
        screening.add(Edit(13, 13))
        screening.add(Edit(14, 13))
    assert rebuilt.plan(100) == run.screening.plan(100)
    assert list(map(rebuilt.effect, range(13))) == list(map(run.screening.effect, range(13)))


def test_a_round_fills_the_jobs_with_several_tasks_under_each_mix():
    first = screen(apart(30), coin({}), 400, jobs=64).of(Play)[0].episodes
    assert len(first) == 64
    assert min(Counter(each.edits for each in first).values()) >= 4


def test_some_proposals_are_kept_for_the_later_draft():
    steps = [type(step) for step in screen(apart(20), coin({}), 1000).steps]
    assert 2 <= steps.index(Play) < 15
    assert steps.count(Ask) == 20


def test_dear_proposals_leave_most_of_the_budget_to_episodes():
    run = screen(apart(30), coin({}), 680, cost=60)
    assert 2 <= len(run.of(Ask)) <= 6


def test_the_best_of_several_rewrites_wins():
    edits = [Edit(number, number, frozenset(range(1, number))) for number in (1, 2, 3)]
    run = screen(edits, coin({1: -0.2, 2: 0.35}, 0.4), 600)
    assert run.of(Confirm) == [Confirm({2})]


def test_a_fix_of_two_tasks_is_found_by_an_evaluator_that_repeats_itself():
    def play(each):
        if each.task in (0, 1):
            return 1 in each.edits
        return 2 not in each.edits if each.task in (38, 39) else each.task >= 20

    run = screen(apart(4), play, 600)
    assert run.screening.draft & {1, 2} == {1}


def test_small_gains_in_fractional_rewards_are_found():
    noise = random.Random(0).gauss
    run = screen(
        apart(6),
        lambda each: (
            0.7
            + each.task / 400
            + 0.01 * len(each.edits & {1, 2})
            - 0.01 * (3 in each.edits)
            + noise(0, 0.01)
        ),
        400,
    )
    assert run.screening.draft & {1, 2, 3} == {1, 2}
    assert run.screening.effect(1).lower < 0.01 < run.screening.effect(1).upper < 0.03


def test_families_weigh_the_same_however_many_tasks_they_hold():
    """Edit 1 mends the one large family and breaks ten small ones."""
    families = [0] * 60 + list(range(1, 21))

    def play(each):
        on = 1 in each.edits
        return on if each.task < 60 else each.task >= 70 and not on

    assert screen(apart(3), play, 500, families).screening.states[1] == "dropped"


def test_an_edit_that_gains_but_fails_a_check_is_dropped():
    reward, draw = coin({1: 0.15, 2: 0.15}, 0.4), random.Random(1).random

    def play(each):
        failed = ["polite"] * (draw() < 0.1 + 0.5 * (1 in each.edits))
        return {"reward": float(reward(each)), "failed_checks": frozenset(failed)}

    run = screen(apart(5), play, 900)
    assert run.reasons[1] == "fails_check"
    assert 2 in run.screening.draft


def test_an_edit_that_fails_an_absolute_check_on_a_few_tasks_is_kept_out():
    reward = coin({1: 0.1, 2: 0.1})

    def play(each):
        failed = ["safe"] * (1 in each.edits and each.task < 3)
        return {"reward": float(reward(each)), "failed_checks": frozenset(failed)}

    assert screen(apart(5), play, 900, absolute_checks=["safe"]).screening.draft & {1, 2} == {2}


@pytest.mark.parametrize("scored", [None, 0.0])
def test_only_the_edits_that_break_the_code_are_invalid(scored):
    reward, breaking = coin({1: 0.25}, 0.4), {2, 5, 7, 8, 11}
    run = screen(
        apart(16),
        lambda each: {"reward": scored, "broke": True} if each.edits & breaking else reward(each),
        900,
    )
    assert {number for number, state in run.screening.states.items() if state == "invalid"} == breaking
    assert 1 in run.screening.draft


def test_of_two_good_edits_that_break_together_one_is_adopted():
    reward = coin({1: 0.25, 2: 0.25}, 0.3)
    run = screen(
        apart(8), lambda each: {"reward": None, "broke": True} if each.edits >= {1, 2} else reward(each), 900
    )
    assert len(run.screening.draft & {1, 2}) == 1
    assert all(run.screening.states[number] != "invalid" for number in range(3, 9))


def test_no_edit_is_blamed_when_nothing_runs():
    run = screen(apart(3), lambda _: {"reward": None, "broke": True}, 300)
    assert set(run.screening.states.values()) == {"open"}
    assert not run.of(Confirm)


def test_measuring_alone_gives_intervals_that_hold_the_effects():
    effects, held = {1: 0.15, 2: -0.2, 3: 0.05, 4: -0.05, 5: 0.0, 6: 0.1}, []
    for seed in range(5):
        run = screen(apart(6), coin(effects, seed=seed), 880, adopting=False, seed=seed)
        assert {type(step) for step in run.steps} == {Play, Done}
        found = {number: run.screening.effect(number) for number in effects}
        held += [each.lower <= effects[number] <= each.upper for number, each in found.items()]
        assert found[2].upper < 0 < found[1].effect
    assert sum(held) >= 24


def test_a_round_may_end_after_its_edits_were_found_invalid():
    screening = Screening(pack(range(10)))
    screening.add(Edit(1, 1))
    planned = screening.plan(24).episodes
    screening.settle(1, "invalid")
    screening.observe([Observation(*each, 1.0) for each in planned if not each.edits])
    assert screening.next(Left(100, 0, 20)) == Done("proposals")


@pytest.mark.parametrize("seed", range(12))
def test_one_of_few_edits_takes_no_credit_for_another(seed):
    """The second edit breaks half of what the first mends, and shows only beside it."""
    screening, left = Screening(contract_for(range(8), 1, seed).pack, seed), 80
    for number in 1, 2, 3:
        screening.add(Edit(number, 1))
    while isinstance(step := screening.next(Left(left, 0, 16)), Play | Settle):
        if isinstance(step, Settle):
            screening.settle(step.number, step.state)
            continue
        left -= len(step.episodes)
        passes = [1 in each.edits and not (2 in each.edits and each.task < 4) for each in step.episodes]
        screening.observe(
            [Observation(*each, float(won)) for each, won in zip(step.episodes, passes, strict=True)]
        )
    assert screening.draft - {3} == {1}
