"""The promise of a half-measured candidate: the odds that it is a real gain which the test will show.

A few stories compete: it changes nothing, it does harm, it helps a little everywhere, it fixes tasks that
the head fails. Each is weighed by how well it predicted the candidate's rewards so far, and each gain also
by its chance to pass once the rest is played. The weights were tuned on the gate benchmark.
"""

import math
from typing import NamedTuple

import numpy as np

from contracts.rule import Rule
from contracts.statistics import Floats, Integers, critical_z
from crucible.search.single.difficulty import Difficulty

GAIN_WORTH_HAVING = 0.085
"""Looked for on every pack. On a pack that can show a smaller gain, that one is."""

_BROAD, _FIX, _HARM = range(3)
_LEAST, _CLEAR, _LARGE, _NO_HARM, _SOME_HARM, _MUCH_HARM = range(6)
_GAINS = [
    # where the change falls, its size, its prior weight
    (_BROAD, _LEAST, 1.0),
    (_BROAD, _CLEAR, 0.2),
    (_BROAD, _LARGE, 0.04),
    (_FIX, _LEAST, 0.25),
    (_FIX, _CLEAR, 0.05),
]
_OTHERS = [(_HARM, _NO_HARM, 0.8), (_HARM, _SOME_HARM, 0.16), (_HARM, _MUCH_HARM, 0.04)]
_SHAPES, _SIZES, _PRIORS = map(list, zip(*_GAINS, *_OTHERS, strict=True))
_COUPLING_PRIORS = [[0.2], [1.0], [0.07]]
"""That the shared seed settles a pair's outcome not at all, nearly as far as it has so far, or wholly."""
_CLEAN_GAIN = 5
"""How much more a gain counts where seeds settle outcomes and nothing was lost: it is cheap to look for."""
_LEVEL_DOUBT = 1.5
"""The head's level is an estimate whose error is common to all pairs. This discounts them for it."""
_CONTINUITY = 0.7
"""How much more the exact test asks than its normal approximation, in wins."""


class Progress(NamedTuple):
    """An attempt under way. Arrays run over pairs in the schedule's order."""

    task: Integers
    weight: Floats
    """Each pair's share of the pack's mean."""
    head: Floats
    """NaN where not yet measured."""
    candidate: Floats
    """Only as long as the pairs played."""
    known: float
    """How many episodes the estimate of the head's level rests on."""
    coupling: float
    """As in the schedule."""


class _Noise(NamedTuple):
    square: float
    """The mean square of a pair's difference."""
    step: float
    """The usual size of a difference that is not zero: 1 for pass-or-fail rewards."""
    dispersion: float
    """The variance of a reward, as a share of what it would be if it were pass-or-fail, on the high side."""


def promise(rule: Rule, progress: Progress, tasks: Difficulty) -> float:
    task, weight, head, candidate, known, _ = progress
    done, gains, rate, measured = len(candidate), len(_GAINS), tasks.rate[task], head == head
    expected = np.where(measured, head, rate)
    floor = max(rule.min_improvement, rule.min_mean - float(weight @ expected))
    noise = _noise(head[:done], candidate)
    sizes = _sizes(rule, weight, noise, floor)[_SIZES]
    shares = _shares(progress, tasks, sizes)
    coupling = np.array([[0], [0.9 * progress.coupling], [0.98]])
    unchanged = rate + coupling * (expected - rate)

    # By coupling and story: how well did it predict the candidate's rewards?
    predicted = _moved(unchanged[:, None, :done], shares[:, task[:done]])
    fit = np.log(predicted) @ candidate + np.log(1 - predicted) @ (1 - candidate)
    fit /= noise.dispersion * (1 + _LEVEL_DOUBT * done / known)
    belief = np.exp(np.maximum(fit - fit.max(), -600)) * _COUPLING_PRIORS * _PRIORS
    # A gain counts by its size.
    odds = belief[:, :gains] * (sizes[:gains] / sizes[0]) / belief[:, gains:].sum()
    if (candidate >= head[:done]).all():
        odds[-1] *= _CLEAN_GAIN

    # For each gain that is still believed: what does it expect of the pairs to come?
    couplings, stories = np.nonzero(odds > 1e-4)
    ahead = _moved(unchanged[couplings, done:], shares[stories][:, task[done:]])
    gain = ahead - expected[done:]
    unpaired = np.abs(gain) - gain * gain + 2 * (1 - coupling[couplings]) * (rate * (1 - rate))[done:]
    variance = noise.dispersion * np.where(measured[done:], ahead * (1 - ahead), unpaired)
    passes = _chances_to_pass(rule, progress, gain, variance, noise.step, floor)
    return float(odds[couplings, stories] @ passes)


def _noise(baseline: Floats, candidate: Floats) -> _Noise:
    differences = candidate - baseline
    squares = float(differences @ differences)
    if squares < 1e-18:
        return _Noise(0.0, 1.0, 1.0)
    if_binary = float(baseline @ (1 - candidate) + candidate @ (1 - baseline))
    step = squares / float(np.abs(differences).sum())
    return _Noise(squares / len(differences), step, min(1.4 * squares / if_binary, 1.0))


def _sizes(rule: Rule, weight: Floats, noise: _Noise, floor: float) -> Floats:
    """Changes of the mean. Gains are measured in the standard errors of this pack, past the test's bar."""
    z, spread, sizes = critical_z(rule.alpha), float(weight @ weight), []
    for margin, most in ((1.35, GAIN_WORTH_HAVING), (1.35, 1), (3.35, 1)):
        unit = (z + margin) ** 2 * spread
        half = unit * noise.step / 2
        size = min(half + math.sqrt(half * half + unit * noise.square), most)
        sizes.append(max(size, floor + size / 3))
    return np.array([*sizes, 0, -0.07, -0.25])


def _shares(progress: Progress, tasks: Difficulty, sizes: Floats) -> Floats:
    """By story and task: the share of failures that become passes or, if negative, the reverse."""
    room = 1 - tasks.rate
    shapes: Floats = np.array([tasks.give, room * room * room, tasks.rate * room])
    totals: Floats = shapes @ np.bincount(progress.task, progress.weight)
    movable: Floats = np.array([room, room, tasks.rate])
    shapes /= totals[:, None] * movable
    shares: Floats = shapes[_SHAPES] * sizes[:, None]
    return shares.clip(-0.95, 0.95)


def _moved(chance: Floats, share: Floats) -> Floats:
    return chance + share * np.where(share > 0, 1 - chance, chance)


def _chances_to_pass(
    rule: Rule, progress: Progress, gain: Floats, variance: Floats, step: float, floor: float
) -> Floats:
    """By the normal approximation, for each row of expected differences and their variances."""
    done = len(progress.candidate)
    so_far = progress.weight[:done] * (progress.candidate - progress.head[:done])
    weight = progress.weight[done:]
    spread = variance @ (weight * weight)
    squares = so_far @ so_far + spread + (gain * gain) @ (weight * weight)
    bar = critical_z(rule.alpha) * np.sqrt(squares) + _CONTINUITY * step / len(progress.head)
    short = (np.maximum(bar, floor) - so_far.sum() - gain @ weight) / np.sqrt(2 * spread + 1e-24)
    return np.array([math.erfc(value) / 2 for value in short.tolist()])
