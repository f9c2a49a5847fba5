import numpy as np
import pytest

from contracts.rule import Rule
from crucible.planning.power import Design, full_pack
from crucible.planning.sizing import Sizing
from crucible.search.single.noise import Noise


def design(tasks, trials=2, correlation=0.4, **rule):
    return Design(Rule(early_stop=False, **rule), np.arange(tasks), trials, Noise(correlation=correlation))


def power(design, gain):
    return full_pack(design, gain, 1000).value


def test_the_smallest_gain_has_about_the_wanted_power():
    assert power(design(40), Sizing(design(40), 400).smallest_gain()) == pytest.approx(0.8, abs=0.06)


def test_the_tasks_needed_have_about_the_wanted_power():
    assert power(design(Sizing(design(20), 400).families(0.12)), 0.12) == pytest.approx(0.8, abs=0.06)


def test_the_trials_needed_are_enough_and_half_as_many_are_not():
    trials = Sizing(design(30), 400).trials(0.12)
    assert power(design(30, trials // 2), 0.12) < 0.75 < power(design(30, trials), 0.12)


def test_more_trials_cannot_help_where_a_task_always_ends_the_same():
    sizing = Sizing(design(20, correlation=0.99), 200)
    assert sizing.trials(0.1) is None
    assert 40 < sizing.families(0.1) < 150


def test_too_few_families_detect_nothing_however_many_trials():
    sizing = Sizing(design(4), 100)
    assert (sizing.smallest_gain(), sizing.trials(0.3)) == (None, None)


def test_no_pack_is_enough_for_a_gain_below_the_floor():
    assert Sizing(design(20, min_improvement=0.2), 100).families(0.1) is None
