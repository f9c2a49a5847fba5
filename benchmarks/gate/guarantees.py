"""What the gate promises whatever the producer does: few false KEEPs, cheap rejections, little lost power."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from benchmarks.gate.figures import Figure, average, show
from benchmarks.gate.search import SimulatedSearch
from benchmarks.gate.worlds import (
    COINS,
    MIXES,
    REPORTED,
    Level,
    Mix,
    MostlySharedLuck,
    PartialCredit,
    SharedLuck,
    Simulation,
    contract_for,
    repaired,
    shifted,
    unchanged,
)
from contracts.contract import Contract
from contracts.evidence import Verdict

ATTEMPTS = 10
EDITS = 7
UNEVEN = [family for family, size in enumerate((1, 1, 2, 3, 5, 8, 13, 21)) for _ in range(size)]
Null = tuple[str, Sequence[int], int, Level, Callable[[Contract, Level, Mix], Simulation]]
"""A name, each task's family, the trials, the world and its kind of noise."""
MOSTLY_SHARED: list[Null] = [
    (f"74 × 2, {name}, {own:.0%} own luck", range(74), 2, level, partial(MostlySharedLuck, own=own))
    for name, level, own in (
        ("coins", COINS, 0.1),
        ("coins", COINS, 0.2),
        ("coins", COINS, 0.3),
        (REPORTED[0].name, REPORTED[0], 0.2),
    )
]
NULLS: list[Null] = [
    ("6 × 1", range(6), 1, REPORTED[0], Simulation),
    ("6 × 1, fractional rewards", range(6), 1, REPORTED[0], PartialCredit),
    ("9 × 3", range(9), 3, REPORTED[0], Simulation),
    ("12 × 1", range(12), 1, REPORTED[0], Simulation),
    ("30 × 2", range(30), 2, REPORTED[0], Simulation),
    ("54 × 1 in 8 families of 1 to 21", UNEVEN, 1, REPORTED[0], Simulation),
    ("the same, fractional rewards", UNEVEN, 1, REPORTED[0], PartialCredit),
    *((f"74 × 2, {level.name}", range(74), 2, level, Simulation) for level in (*REPORTED, COINS)),
    ("74 × 2, fractional rewards", range(74), 2, REPORTED[0], PartialCredit),
    ("74 × 2, coins settled by the seed", range(74), 2, COINS, SharedLuck),
    *MOSTLY_SHARED,
]
DEAREST: list[Null] = [(f"74 × 2, {COINS.name}", range(74), 2, COINS, Simulation), MOSTLY_SHARED[2]]
JOBS = 4


def report_nulls(campaigns: int) -> None:
    rows = ([null[0], *(f"{f:.1f}" for f in _nulls(null, 1, campaigns))] for null in NULLS)
    header = ["Pack", "% kept", "Episodes each"]
    show(f"Candidates that change nothing, in campaigns of {ATTEMPTS}", header, rows)
    rows = ([null[0], *(f"{f:.1f}" for f in _nulls(null, JOBS, campaigns))] for null in DEAREST)
    show(f"The dearest of them with {JOBS} jobs", header, rows)


def _nulls(null: Null, jobs: int, campaigns: int) -> tuple[Figure, Figure]:
    """Threads finish in no fixed order, so with several jobs the figures vary from run to run."""
    _, families, trials, level, kind = null
    kept, costs = [], []
    for seed in range(campaigns):
        search = SimulatedSearch(kind(contract_for(families, trials, seed), level, unchanged), jobs)
        kept.append(100 * np.mean([search.attempt(search.head).verdict == "KEEP" for _ in range(ATTEMPTS)]))
        costs.append(search.episodes / ATTEMPTS)
    return average(kept), average(costs)


def report_power(levels: Sequence[Level], packs: Sequence[int], campaigns: int) -> None:
    header = ["World", "Tasks", "Gain", "First attempt: fixed design", "Lost", "Later: fixed design", "Lost"]
    cases = [*product([*levels, COINS], packs, ["10 points"]), *product(levels, packs[:1], ["8 tasks fixed"])]
    rows = (
        [level.name, tasks, gain]
        + [f"{figure:.1f}" for before in (0, 6) for figure in power(level, tasks, gain, before, campaigns)]
        for level, tasks, gain in cases
    )
    show("Power in percent, and the points of it that stopping early loses", header, rows)


def power(level: Level, tasks: int, gain: str, attempts: int, campaigns: int) -> tuple[Figure, Figure]:
    """After so many attempts of the standard mix. Both designs see the same episodes."""
    runs = []
    for seed in range(campaigns):
        source = Simulation(contract_for(range(tasks), 2, seed), level, MIXES["standard"])
        search, rng = SimulatedSearch(source), np.random.default_rng([seed, 0, 1])
        for _ in range(attempts):
            search.attempt(source.propose(search.head))
        probe = shifted(search.head, 0.1, rng) if gain == "10 points" else repaired(search.head, 8, rng)
        runs.append(search.attempt_and_finish(probe))
    return _power_and_loss(runs)


def _power_and_loss(runs: Sequence[tuple[Verdict, Verdict]]) -> tuple[Figure, Figure]:
    ours, fixed = 100 * np.array([[verdict.verdict == "KEEP" for verdict in run] for run in runs]).T
    return average(fixed), average(fixed - ours)


def report_unions(campaigns: int) -> None:
    header = ["Own luck", "Earlier attempts", "Fixed design", "Lost"]
    cases = (0, 0), (0, EDITS), (0.1, EDITS), (1, EDITS)
    rows = (
        [f"{own:.0%}", tried, *(f"{f:.1f}" for f in union(own, tried, campaigns))] for own, tried in cases
    )
    show(f"Power in percent for the union of {EDITS} small edits, on 150 × 1", header, rows)


def union(own: float, tried: int, campaigns: int) -> tuple[Figure, Figure]:
    """Each edit fixes three tasks and breaks one, too little to keep. Some are tried, then all as one.

    With no luck of its own, the evaluator repeats itself: every task always passes or always fails.
    """
    runs = []
    for seed in range(campaigns):
        source = MostlySharedLuck(contract_for(range(150), 1, seed), REPORTED[0], unchanged, own)
        rng = np.random.default_rng([seed, 0, 1])
        start = source.start = source.start if own else (rng.random(150) < source.start).astype(float)
        failing, passing = (rng.permutation(np.flatnonzero(side)) for side in (start < 0.5, start >= 0.5))
        search, together = SimulatedSearch(source), start.copy()
        for number in range(EDITS):
            edit = start.copy()
            for agent in edit, together:
                agent[failing[3 * number : 3 * number + 3]], agent[passing[number]] = 1, 0
            if number < tried and search.head is start:
                search.attempt(edit)
        runs.append(search.attempt_and_finish(together))
    return _power_and_loss(runs)


def report_seals(campaigns: int) -> None:
    rows = ([attempts, *(f"{f:.1f}" for f in _seals(attempts, campaigns))] for attempts in (5, 20, 80))
    show("A search whose gains hold only on its own tasks", ["Attempts", "Train gain", "% ELIGIBLE"], rows)


def _seals(attempts: int, campaigns: int) -> tuple[Figure, Figure]:
    """The search overfits 20 × 2 tasks. On 74 × 2 sealed tasks, its head plays as its start did."""
    gains, eligible = [], []
    for seed in range(1000 * attempts, 1000 * attempts + campaigns):
        train = Simulation(contract_for(range(20), 2, seed), REPORTED[1], MIXES["standard"])
        search = SimulatedSearch(train)
        for _ in range(attempts):
            search.attempt(train.propose(search.head))
        terms = contract_for(range(74), 2, seed + 10**6)
        sealed = Simulation(terms.for_seal(terms.pack), REPORTED[1], unchanged)
        gains.append(100 * (search.head.mean() - train.start.mean()))
        moved = search.head is not train.start
        eligible.append(100 * (moved and SimulatedSearch(sealed).attempt(sealed.start).verdict == "KEEP"))
    return average(gains), average(eligible)
