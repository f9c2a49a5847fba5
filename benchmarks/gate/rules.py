"""Our rule and its rivals. Each runs an endless campaign on any source of candidates and episodes."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from assays.budget import BudgetGuard
from assays.protocol import Case, Episode, Played
from assays.scheduler import ArmRows, Scheduler
from contracts.comparison import BOOTSTRAP_SAMPLES
from contracts.contract import Contract
from contracts.evidence import Arm, Evidence, Outcome, Schedule, Verdict
from contracts.promotion import decide
from contracts.resampling import bootstrap_bound
from contracts.spend import Spend
from contracts.statistics import Families, Floats
from crucible.search.single.history import History


class Source[Agent](Protocol):
    contract: Contract
    """The pack, the seed and `rule.alpha`."""
    start: Agent

    def propose(self, head: Agent) -> Agent: ...

    def play(self, agent: Agent, task: int, seed: int) -> float:
        """The reward of one episode. `task` is a position in the pack."""


class Decision[Agent](NamedTuple):
    head: Agent
    candidate: Agent
    kept: bool
    episodes: int
    """Of both arms, since the decision before."""


class Gate[Agent]:
    """The product's own scheduler, history and rule, wired as the supervisor wires them, with no storage."""

    def __init__(self, source: Source[Agent], jobs: int = 1) -> None:
        self._source, self._contract = source, source.contract
        self._history, self.spend = History(self._contract), Spend()
        self.head, self._baseline = source.start, ArmRows("baseline", "0")
        self._agents = {"0": self.head}
        self._commits = map(str, itertools.count(1))
        tasks = self._contract.pack.tasks
        cases = [Case(task.id, task.family, task.content, {"at": at}) for at, task in enumerate(tasks)]
        guard = BudgetGuard(self._contract.budget, self.spend)
        self.scheduler = Scheduler(self._contract, cases, self._play, lambda *_: None, guard, jobs)

    def attempt(self, candidate: Agent) -> Verdict:
        side = self._enter(candidate)
        evidence, verdict = self._judge(self._history.schedule(side.generation), side)
        self._history.observe(evidence, verdict)
        if verdict.verdict == "KEEP":
            self.head, self._baseline = candidate, ArmRows("baseline", side.commit, side.generation + 1)
        return verdict

    def rehearse(self, candidate: Agent) -> tuple[Verdict, Verdict]:
        """The verdict, and that of a fixed design on the same episodes and the rest. The head stays."""
        side = self._enter(candidate)
        schedule = self._history.schedule(side.generation)
        _, verdict = self._judge(schedule, side)
        stopped = verdict.pairs < verdict.planned_pairs
        return verdict, self._judge(Schedule(order=schedule.order), side)[1] if stopped else verdict

    def _enter(self, candidate: Agent) -> ArmRows:
        side = ArmRows("candidate", next(self._commits), self._baseline.generation)
        self._agents = {self._baseline.commit: self.head, side.commit: candidate}
        return side

    def _judge(self, schedule: Schedule, side: ArmRows) -> tuple[Evidence, Verdict]:
        self.scheduler.measure(schedule, self._baseline, side)
        before, after = (Arm(commit=s.commit, rows=tuple(s.rows.values())) for s in (self._baseline, side))
        evidence = Evidence(generation=side.generation, schedule=schedule, baseline=before, candidate=after)
        return evidence, decide(self._contract, evidence)

    def _play(self, episode: Episode) -> Played:
        agent, task = self._agents[episode.commit], episode.case.fields["at"]
        return Played(Outcome(reward=self._source.play(agent, task, episode.seed)))


def crucible[Agent](source: Source[Agent]) -> Iterator[Decision[Agent]]:
    gate = Gate(source)
    while True:
        head, spent = gate.head, gate.spend.episodes
        candidate = source.propose(head)
        kept = gate.attempt(candidate).verdict == "KEEP"
        yield Decision(head, candidate, kept, gate.spend.episodes - spent)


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
