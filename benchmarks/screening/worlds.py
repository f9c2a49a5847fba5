"""Simulated agents and producers. A world has train tasks, and held-out tasks that no search meets."""

import math
import random
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logit, ndtr

from contracts.statistics import Floats

HELD_OUT = 300
SKILLS = 12


class World(Protocol):
    """With one seed, every search meets the same stream of edits, each fitted to the agent that it is for."""

    seed: int
    families: Sequence[Any]
    """Of each train task."""
    start: Any
    supply: float
    """How many edits the producer has."""

    def edit(self, agent: Any, number: int) -> Any: ...

    def parts(self, edit: Any) -> list[Any]:
        """What `screen` would split it into."""
        return [edit]

    def apply(self, agent: Any, edits: Sequence[Any]) -> Any: ...

    def play(self, agent: Any, task: int, seed: int) -> float: ...

    def points(self, agent: Any) -> float:
        """The true mean reward on the held-out tasks, in percent."""


class Level(NamedTuple):
    """Task pass rates are Beta with this mean and within-task correlation."""

    mean: float
    correlation: float
    tasks: int = 74

    def draw(self, rng: np.random.Generator) -> Floats:
        size = 1 / self.correlation - 1
        rates = rng.beta(self.mean * size, (1 - self.mean) * size, self.tasks + HELD_OUT)
        return logit(rates.clip(1e-3, 1 - 1e-3))


class Shares(NamedTuple):
    """Of a producer's edits. The rest change nothing on average."""

    good: float = 0.25
    harmful: float = 0.35
    gain: float = 0.15
    """The mean share of the failures that a good edit mends."""
    harm: float = 0.06
    """The mean loss from a harmful one."""


class Shifts(World):
    """An agent is a logit for each task. An edit moves them all, and each by a little of its own."""

    supply: float = math.inf

    def __init__(self, level: Level, shares: Shares, seed: int) -> None:
        self.seed, self.families, self._shares = seed, range(level.tasks), shares
        self._rng, self._luck = np.random.default_rng(seed), random.Random(seed)
        self.start = level.draw(self._rng)

    def edit(self, agent: Floats, number: int) -> Floats:
        rng, shares = np.random.default_rng([self.seed, number]), self._shares
        kind = rng.random()
        if kind < shares.good:
            return self._good(agent, rng)
        return self._shift(agent, -rng.exponential(shares.harm) * (kind > 1 - shares.harmful), rng)

    def apply(self, agent: Floats, edits: Sequence[Floats]) -> Floats:
        return agent + np.sum(edits, axis=0)

    def play(self, agent: Floats, task: int, seed: int) -> float:
        return float(self._luck.random() < expit(agent[task]))

    def points(self, agent: Floats) -> float:
        return 100 * expit(agent[-HELD_OUT:]).mean()

    def _good(self, agent: Floats, rng: np.random.Generator) -> Floats:
        return self._shift(agent, min(rng.exponential(self._shares.gain), 0.6) * expit(-agent).mean(), rng)

    def _shift(self, agent: Floats, change: float, rng: np.random.Generator) -> Floats:
        """An edit that changes the mean pass rate of all tasks by `change`."""
        edit, count = rng.normal(0, 0.3, len(agent)), len(agent)
        target = count * min(max(expit(agent).sum() / count + change, 0.01), 0.999)
        for _ in range(8):
            rates = expit(agent + edit)
            edit += (step := min(max((target - rates.sum()) / (rates @ (1 - rates) + 1e-3), -1), 1))
            if abs(step) < 0.01:
                break
        return edit


class Repairs(Shifts):
    """A good edit mends the failing tasks of one skill in twelve, and touches no other."""

    def __init__(self, level: Level, shares: Shares, seed: int) -> None:
        super().__init__(level, shares, seed)
        self._skills = self._rng.integers(SKILLS, size=len(self.start))

    def _good(self, agent: Floats, rng: np.random.Generator) -> Floats:
        return np.where((self._skills == rng.integers(SKILLS)) & (agent < 0), 3 - agent, 0)


class Steady(Shifts):
    """Temperature 0: the agent and the task settle the reward. Any edit redraws 30% of the luck."""

    KEPT, REDRAWN = math.sqrt(0.7), math.sqrt(0.3)

    def __init__(self, level: Level, shares: Shares, seed: int) -> None:
        super().__init__(level, shares, seed)
        self._own = self.KEPT * self._rng.normal(size=len(self.start))

    def play(self, agent: Floats, task: int, seed: int) -> float:
        luck = _normals()[(zlib.crc32(agent[:8].round(6).tobytes()) + task) % len(_normals())]
        return float(agent[task] / 1.7 + self._own[task] + self.REDRAWN * luck > 0)

    def points(self, agent: Floats) -> float:
        return 100 * ndtr((agent / 1.7 + self._own)[-HELD_OUT:] / self.REDRAWN).mean()


@cache
def _normals() -> Floats:
    return np.random.default_rng(0).normal(size=2**16)


class Costly(Shifts):
    """Six in ten edits that would help do not, and each costs a little, as a longer prompt does."""

    def edit(self, agent: Floats, number: int) -> Floats:
        edit = super().edit(agent, number)
        spoilt = edit.mean() > 0.02 and random.Random(f"{self.seed} {number}").random() < 0.6
        return edit - spoilt * edit.mean() - 0.02


class Idle(Shifts):
    """No edit changes anything."""

    def edit(self, agent: Floats, number: int) -> Floats:
        return np.zeros_like(agent)


class Overfit(Shifts):
    """Edits change the train tasks, and no other."""

    def edit(self, agent: Floats, number: int) -> Floats:
        return super().edit(agent, number) * (np.arange(len(agent)) < len(self.families))


class Playbooks(World):
    """An agent is a set of rules, and lacks six at the start. An edit adds one, deletes one, or is prose."""

    supply: float = math.inf
    MISSING = 6

    def __init__(self, needs: Sequence[frozenset[str]], tasks: int, shares: Shares, seed: int) -> None:
        """A task passes if the agent has all the rules that it needs, and overlooks none (one in ten)."""
        self.seed, self.families, self._shares, self._needs = seed, range(tasks), shares, needs
        self._rules, self._luck = sorted(frozenset().union(*needs)), random.Random(seed)
        self.start = frozenset(self._rules) - set(self._luck.sample(self._rules, self.MISSING))

    def edit(self, agent: frozenset[str], number: int) -> tuple[set[str], set[str]]:
        draw = random.Random(f"{self.seed} {number}")
        kind, rules = draw.random(), draw.sample(self._rules, len(self._rules))
        added = [rule for rule in rules if rule not in agent and kind < self._shares.good]
        deleted = [rule for rule in rules if rule in agent and kind > 1 - self._shares.harmful]
        return set(added[:1]), set(deleted[:1])

    def apply(self, agent: frozenset[str], edits: Sequence[tuple[set[str], set[str]]]) -> frozenset[str]:
        for added, deleted in edits:
            agent = (agent | added) - deleted if added or deleted else agent
        return agent

    def play(self, agent: frozenset[str], task: int, seed: int) -> float:
        return float(self._luck.random() < self._rate(agent, self._needs[task]))

    def points(self, agent: frozenset[str]) -> float:
        return 100 * np.mean([self._rate(agent, needs) for needs in self._needs[len(self.families) :]])

    def _rate(self, agent: frozenset[str], needs: frozenset[str]) -> float:
        return 0.9 ** len(needs) * (needs <= agent)
