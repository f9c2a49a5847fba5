"""Our rule and its rivals. Each runs an endless campaign on any source of candidates and episodes."""

import math
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.gate.search import SimulatedSearch, Source
from contracts.comparison import BOOTSTRAP_SAMPLES
from contracts.resampling import bootstrap_bound
from contracts.statistics import Families, Floats


class Decision[Agent](NamedTuple):
    head: Agent
    candidate: Agent
    kept: bool
    episodes: int
    """Of both arms, since the decision before."""


def crucible[Agent](source: Source[Agent]) -> Iterator[Decision[Agent]]:
    search = SimulatedSearch(source)
    while True:
        head, spent = search.head, search.episodes
        candidate = source.propose(head)
        kept = search.attempt(candidate).verdict == "KEEP"
        yield Decision(head, candidate, kept, search.episodes - spent)


class _Passes[Agent]:
    """Whole passes over the pack for the rivals, counted. Arms played in one call share their seeds."""

    def __init__(self, source: Source[Agent]) -> None:
        self._source, self._pack = source, source.contract.pack
        self._families, self._episodes = Families(self._pack), 0
        self._random = random.Random(source.contract.seed)

    def whole(self, *agents: Agent) -> list[Floats]:
        """Each agent's mean reward by family."""
        pairs = np.arange(self._pack.pairs)
        rewards = self._play(agents, (pairs // self._pack.trials).tolist())
        return [self._families.means(pairs, arm) for arm in rewards]

    def sample(self, tasks: int, *agents: Agent) -> list[Floats]:
        return self._play(agents, self._random.sample(range(len(self._pack.tasks)), tasks))

    def decision(self, head: Agent, candidate: Agent, kept: bool) -> Decision[Agent]:
        spent, self._episodes = self._episodes, 0
        return Decision(head, candidate, kept, spent)

    def _play(self, agents: tuple[Agent, ...], tasks: list[int]) -> list[Floats]:
        self._episodes += len(agents) * len(tasks)
        seeded = [(task, self._random.getrandbits(31)) for task in tasks]
        return [np.array([self._source.play(agent, *episode) for episode in seeded]) for agent in agents]


def geode[Agent](source: Source[Agent]) -> Iterator[Decision[Agent]]:
    """Both arms afresh on the full pack, and a bootstrap bound above zero."""
    passes, head = _Passes(source), source.start
    while True:
        candidate = source.propose(head)
        before, after = passes.whole(head, candidate)
        gains, confidence = (after - before).tolist(), 1 - source.contract.rule.alpha
        kept = sum(gains) > 0 and bootstrap_bound(gains, confidence, BOOTSTRAP_SAMPLES) > 0
        yield passes.decision(head, candidate, kept)
        head = candidate if kept else head


def _against_stored_best[Agent](
    source: Source[Agent], standard_errors: float, screen: int
) -> Iterator[Decision[Agent]]:
    passes, head = _Passes(source), source.start
    (best,) = passes.whole(head)
    while True:
        candidate, kept = source.propose(head), False
        before, after = passes.sample(screen, head, candidate)
        if not screen or after.sum() > before.sum():
            (scores,) = passes.whole(candidate)
            gains = scores - best
            kept = bool(gains.mean() > standard_errors * gains.std(ddof=1) / math.sqrt(len(gains)) + 1e-12)
        yield passes.decision(head, candidate, kept)
        if kept:
            head, best = candidate, scores


def greedy[Agent](source: Source[Agent]) -> Iterator[Decision[Agent]]:
    """Keep a higher mean than the stored best."""
    return _against_stored_best(source, standard_errors=0, screen=0)


def one_standard_error[Agent](source: Source[Agent]) -> Iterator[Decision[Agent]]:
    """Keep a paired gain over the stored best of more than one standard error."""
    return _against_stored_best(source, standard_errors=1, screen=0)


def minibatch[Agent](source: Source[Agent]) -> Iterator[Decision[Agent]]:
    """Win on three fresh pairs, then beat the stored best on one full pass."""
    return _against_stored_best(source, standard_errors=0, screen=3)


RULES: dict[str, Callable[[Source[Any]], Iterator[Decision[Any]]]] = {
    "Crucible": crucible,
    "GEODE": geode,
    "greedy": greedy,
    "one SE": one_standard_error,
    "minibatch": minibatch,
}
