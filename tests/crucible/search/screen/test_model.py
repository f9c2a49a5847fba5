"""What the model learns beside the effects."""

import random

from benchmarks.gate.worlds import contract_for
from crucible.search.screen.model import Model, Observation

EDITS = range(12)


def fitted(play, rounds=20):
    model, draw = Model(contract_for(range(30), 1, 0).pack), random.Random(0)
    for trial in range(rounds):
        mixes = [frozenset(draw.sample(EDITS, draw.randrange(13))) for _ in range(30)]
        seen = [Observation(mix, task, trial, float(play(mix, task, draw))) for task, mix in enumerate(mixes)]
        model.observe(seen, EDITS, frozenset())
    return model


def test_it_learns_whether_the_evaluator_repeats_itself():
    assert fitted(lambda mix, task, draw: task % 2).luck < 0.1
    assert fitted(lambda mix, task, draw: draw.random() < 0.5).luck > 0.8


def test_it_learns_how_good_the_edits_tend_to_be():
    good = fitted(lambda mix, task, draw: draw.random() < 0.3 + 0.03 * len(mix))
    bad = fitted(lambda mix, task, draw: draw.random() < 0.7 - 0.03 * len(mix))
    assert good.promise > 2 * bad.promise
    assert all(good.beliefs[edit].mean > 0 > bad.beliefs[edit].mean for edit in EDITS)


def test_tasks_that_vary_are_worth_the_most_but_failing_ones_are_still_played():
    worth = fitted(lambda mix, task, draw: draw.random() < (0, 0.5, 1)[task % 3]).worth
    failing, varying, passing = worth.reshape(-1, 3).mean(axis=0)
    assert varying > failing > passing > 0
