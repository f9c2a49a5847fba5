"""Other ways to spend the same budget on the same edits. None of them pays for a confirmation."""

import random
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from benchmarks.peers import python_with
from benchmarks.screening.worlds import World
from contracts.statistics import Floats

GEPA = "gepa==0.1.4"
MINIBATCH = 3
BLOCK, OFFSPRING, RACING_ALPHA = 30, 4, 0.2
"""CAPO's defaults in promptolution 2.3.0."""


class Spent(BaseException):
    """The budget, or the edits. It is no `Exception`, which `gepa` would catch."""


class Purse:
    """Charges for episodes and edits. `best` is what the rival would hand in now."""

    def __init__(self, world: World, budget: int, price: float) -> None:
        self.world, self.left, self.best = world, float(budget), world.start
        self._price, self._edits, self.random = price, 0, random.Random(world.seed)
        self.pack = self.seeded(range(len(world.families)))

    def seeded(self, tasks: Sequence[int]) -> list[tuple[int, int]]:
        return [(task, self.random.getrandbits(31)) for task in tasks]

    def child(self, parent: Any) -> Any:
        if self._edits >= self.world.supply:
            raise Spent
        self._pay(self._price)
        self._edits += 1
        return self.world.apply(parent, [self.world.edit(parent, self._edits)])

    def children(self, parent: Any, most: int) -> list[Any]:
        return [self.child(parent) for _ in range(int(max(min(most, self.world.supply - self._edits), 1)))]

    def play(self, agent: Any, episodes: Sequence[tuple[int, int]]) -> Floats:
        self._pay(len(episodes))
        return np.array([self.world.play(agent, task, seed) for task, seed in episodes])

    def _pay(self, cost: float) -> None:
        if cost > self.left:
            raise Spent
        self.left -= cost


def climb(purse: Purse, minibatch: int) -> None:
    """Keep a child that wins on a few fresh pairs, if any, and then beats the stored best on one trial."""
    record = purse.play(purse.best, purse.pack).sum()
    while True:
        child, few = (
            purse.child(purse.best),
            purse.seeded(purse.random.sample(range(len(purse.pack)), minibatch)),
        )
        if few and purse.play(child, few).sum() <= purse.play(purse.best, few).sum():
            continue
        if (score := purse.play(child, purse.pack).sum()) > record:
            purse.best, record = child, score


def race(purse: Purse) -> None:
    """The best and four children play block after block. One that loses a paired t-test to any is out."""
    blocks = [purse.pack[at : at + BLOCK] for at in range(0, len(purse.pack), BLOCK)]
    known: list[Floats] = []
    while True:
        field = [(purse.best, known), *((child, []) for child in purse.children(purse.best, OFFSPRING))]
        for done, block in enumerate(blocks, 1):
            for agent, played in field:
                if len(played) < done:
                    played.append(purse.play(agent, block))
            scores = np.array([np.concatenate(played[:done]) for _, played in field])
            gaps, size = scores[:, None] - scores, scores.shape[1]
            needed = stdtrit(size - 1, 1 - RACING_ALPHA) * gaps.std(axis=2, ddof=1) / np.sqrt(size)
            winner, beaten = field[int(scores.sum(axis=1).argmax())], (gaps.mean(axis=2) > needed).any(axis=0)
            field = [each for each, out in zip(field, beaten, strict=True) if not out]
            if len(field) == 1:
                break
        purse.best, known = winner


def apply_all(purse: Purse, edits: int) -> None:
    for _ in range(edits):
        purse.best = purse.child(purse.best)


@cache
def _gepa() -> Any:
    """It is pure Python and needs nothing else, so it is imported from its own environment."""
    sys.path += map(str, python_with(GEPA).parents[1].glob("lib/*/site-packages"))
    return import_module("gepa")


class _Adapter:
    """A candidate's text is its place in a list of agents. Each task keeps one seed for validation."""

    def __init__(self, purse: Purse) -> None:
        self._purse, self._agents, self._record = purse, [purse.best], -1.0
        self._fresh: dict[int, int] = {}
        self._unplayed: set[int] = set()

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        purse, place = self._purse, int(candidate["agent"])
        whole = len(batch) == len(purse.pack)
        if not whole and place not in self._unplayed:
            self._fresh.update(purse.seeded(batch))
        self._unplayed.discard(place)
        episodes = [purse.pack[task] if whole else (task, self._fresh[task]) for task in batch]
        scores = purse.play(self._agents[place], episodes).tolist()
        if whole and sum(scores) > self._record:
            purse.best, self._record = self._agents[place], sum(scores)
        return _gepa().EvaluationBatch(scores, scores, scores if capture_traces else None)

    def make_reflective_dataset(self, candidate: object, evaluated: Any, components: object) -> Any:
        return {"agent": [{"reward": score} for score in evaluated.scores]}

    def propose_new_texts(self, candidate: dict[str, str], dataset: object, components: object) -> Any:
        self._agents.append(self._purse.child(self._agents[int(candidate["agent"])]))
        self._unplayed.add(len(self._agents) - 1)
        return {"agent": str(len(self._agents) - 1)}


def gepa(purse: Purse, batched: bool) -> None:
    """The real package. It hands in the candidate with the best validation score."""
    tasks, package = list(range(len(purse.pack))), _gepa()
    sampling = import_module("gepa.strategies.proposal_sampling").PxNSampling(2, 2) if batched else None
    package.optimize(
        seed_candidate={"agent": "0"},
        trainset=tasks,
        adapter=_Adapter(purse),
        max_metric_calls=int(purse.left),
        sampling_strategy=sampling,
        seed=purse.world.seed,
        logger=SimpleNamespace(log=lambda _: None),
    )


RIVALS: dict[str, Callable[[Purse], None]] = {
    "`gepa`": partial(gepa, batched=False),
    "`gepa` batched": partial(gepa, batched=True),
    "racing": race,
    "minibatch": partial(climb, minibatch=MINIBATCH),
    "greedy": partial(climb, minibatch=0),
}


def result(rival: Callable[[Purse], None], world: World, budget: int, price: float) -> Any:
    """The agent that a rival hands in, if an edit costs `price` episodes."""
    purse = Purse(world, budget, price)
    with suppress(Spent):
        rival(purse)
    return purse.best
