"""What `crucible compare` promises, measured: python -m benchmarks.compare [rewards.csv]

1. The margin test's level at its boundary, summed over every outcome or simulated.
2. The sequential method's level and power, simulated through the product's own order, stop and rule.
3. Its episodes on real Terminal-Bench runs, given a table with run, domain, task, trial and reward.
"""

import sys
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import multinomial

from contracts.contract import Contract, Pack, Task
from contracts.evidence import Row
from contracts.margin import within_margin
from contracts.rule import SEQUENTIAL, Rule
from contracts.statistics import Families, Floats, sign_flip
from crucible.comparing import sequence

ALPHA = 0.05


def exact_level(families: int, margin: float, wins: float) -> float:
    """The chance to pass with one pass-or-fail trial, where losses outnumber wins by exactly the margin."""
    counts = np.array([(won, lost) for won in range(families + 1) for lost in range(families + 1 - won)])
    place = np.arange(families)
    differences = 1.0 * (place < counts[:, :1]) - (place >= families - counts[:, 1:])
    outcomes = np.column_stack([counts, families - counts.sum(axis=1)])
    chances = multinomial.pmf(outcomes, families, [wins, wins + margin, 1 - 2 * wins - margin])
    return float(chances[within_margin(differences, margin) <= ALPHA].sum())


def at_the_boundary(families: int, margin: float, rng: Generator, draws: int = 20_000) -> dict[str, Floats]:
    """Differences whose mean is minus the margin, in shapes that are hard for a test."""
    size = draws, families
    rate = margin + (1 - margin) * rng.beta(0.75, 0.75, size)
    return {
        "3 noisy trials": (rng.binomial(3, rate - margin) - rng.binomial(3, rate)) / 3,
        "small gains, rare ruin": np.where(rng.random(size) < (margin + 0.1) / 1.1, -1, 0.1),
        "graded": rng.uniform(-0.3, 0.3, size) - margin,
        "graded, rare ruin": np.where(
            rng.random(size) < margin / 2, -1, rng.uniform(-1, 0, size) * margin / (1 - margin / 2)
        ),
    }


def margin_levels(rng: Generator) -> Iterator[dict[str, Any]]:
    for families in 10, 20, 30, 60, 100:
        for margin in 0.03, 0.05, 0.1, 0.2:
            worst = max(exact_level(families, margin, wins) for wins in (0, 0.02, 0.05, 0.1, 0.2, 0.35))
            shapes = at_the_boundary(families, margin, rng)
            found = {name: np.mean(within_margin(rows, margin) <= ALPHA) for name, rows in shapes.items()}
            lost = -1.0 * (rng.random((200, families)) < margin)
            shifted = np.mean([sign_flip(row + margin) <= ALPHA for row in lost])
            yield {
                "families": families,
                "margin": margin,
                "pass or fail": worst,
                **found,
                "shifted sign flip": shifted,
            }


def sequential(before: Floats, after: Floats, seed: int, margin: float | None = None) -> tuple[bool, float]:
    """Whether `compare` keeps these rewards, as tasks × trials, and the share of the pairs that it plays."""
    tasks = tuple(Task(id=str(at), family=str(at), content="") for at in range(len(before)))
    pack, rule = Pack(tasks=tasks, trials=before.shape[1]), Rule(method=SEQUENTIAL, margin=margin)
    contract = Contract(campaign="bench", seed=seed, rule=rule, pack=pack)
    schedule = sequence.schedule(contract)
    watch, order = sequence.Settled(contract, schedule), np.array(schedule.order)
    played = pack.pairs
    for count, pair in enumerate(schedule.order[: watch.looks[-1]], 1):
        task, trial = divmod(pair, pack.trials)
        slot: dict[str, Any] = {"contract": contract.id, "task": str(task), "trial": trial, "seed": 0}
        rows = (
            Row(commit=arm, reward=float(given[task, trial]), **slot)
            for arm, given in (("a", before), ("b", after))
        )
        if watch.add(*rows):
            played = count
            break
    gains = Families(pack).means(order[:played], (after - before).ravel()[order[:played]])
    return p_value(gains, margin) <= rule.level(played, pack.pairs), played / pack.pairs


def p_value(differences: Floats, margin: float | None = None) -> float:
    return float(within_margin(differences, margin)) if margin else sign_flip(differences)


def simulated(rng: Generator, draws: int) -> Iterator[dict[str, Any]]:
    """Graded rewards have no ties, which is the hardest case for the level."""
    for tasks, trials, graded, margin, gain in [
        (20, 2, False, None, 0.0),
        (80, 2, False, None, 0.0),
        (100, 1, True, None, 0.0),
        (30, 4, True, None, 0.0),
        (100, 1, False, 0.1, -0.1),
        (80, 2, False, None, 0.1),
        (80, 2, False, None, 0.2),
    ]:
        found = []
        for seed in range(draws):
            rate = max(-gain, 0) + (1 - abs(gain)) * rng.beta(0.75, 0.75, (tasks, 1))
            luck = rng.random((2, tasks, trials))
            before, after = luck if graded else 1.0 * (luck < [rate, rate + gain])
            full = p_value((after - before).mean(axis=1), margin) <= ALPHA
            found.append([full, *sequential(before, after, seed, margin)])
        rates = dict(zip(("full runs keep", "compare keeps", "played"), np.mean(found, axis=0), strict=True))
        yield {"tasks": tasks, "trials": trials, "graded": graded, "margin": margin, "gain": gain, **rates}


def real(file: Path, rng: Generator, orders: int = 10) -> Iterator[dict[str, Any]]:
    """Each two runs, the better as the candidate. For no change, their episodes swap at random."""
    table = pd.read_csv(file).query("domain.str.startswith('terminal-bench')")
    runs = [
        run.pivot(index="task", columns="trial", values="reward").to_numpy()
        for _, run in table.groupby("run")
    ]
    for trials in 5, 2, 1:
        found: dict[str, list[list[float]]] = {}
        for pair in combinations(runs, 2):
            before, after = sorted((run[:, :trials] for run in pair), key=np.mean)
            chance = p_value((after - before).mean(axis=1))
            kind = (
                "clear (p ≤ 0.001)"
                if chance <= 0.001
                else "shown (p ≤ 0.05)"
                if chance <= ALPHA
                else "not shown"
            )
            for _ in range(orders):
                seed, swap = int(rng.integers(2**31)), rng.random(before.shape) < 0.5
                found.setdefault(kind, []).append([chance <= ALPHA, *sequential(before, after, seed)])
                old, new = np.where(swap, after, before), np.where(swap, before, after)
                full = p_value((new - old).mean(axis=1)) <= ALPHA
                found.setdefault("no change", []).append([full, *sequential(old, new, seed)])
        for kind, rows in sorted(found.items()):
            rates = dict(
                zip(("full runs keep", "compare keeps", "played"), np.mean(rows, axis=0), strict=True)
            )
            yield {"trials": trials, "difference": kind, "pairs of runs": len(rows) // orders, **rates}


def main(file: Path | None = None, draws: int = 2000) -> None:
    rng = np.random.default_rng(0)
    for rows in margin_levels(rng), real(file, rng) if file else None, simulated(rng, draws):
        if rows:
            print(pd.DataFrame(rows).round(3).to_string(index=False), end="\n\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
