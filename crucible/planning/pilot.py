"""What earlier episodes say of the noise and the price of later ones."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np

from attestation.confirmation import StoredEvidence, playings
from attestation.journal import Journal
from contracts.contract import Contract, Pack
from contracts.errors import UserError
from contracts.evidence import Row
from contracts.rule import Rule
from contracts.statistics import Floats
from contracts.usage import Usage
from crucible.search.single.noise import Noise, coupling, differing, fit

_ENOUGH_PAIRS = 500
_LATEST_ATTEMPTS = 20


@dataclass
class Pilot:
    source: str | None = None
    rewards: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """The head's, by task."""
    unscored: int = 0
    start_mean: float | None = None
    """Of the campaign's start, where the head has moved on."""
    differences: list[tuple[str, float]] = field(default_factory=list)
    """A task, and how a pair on it differed between a head and a candidate that seemed no different."""
    usage: list[dict[str, Usage]] = field(default_factory=list)
    """By episode and role."""
    seconds: list[float] = field(default_factory=list)
    producer_usage: list[Usage] = field(default_factory=list)
    producer_seconds: float | None = None

    @property
    def episodes(self) -> int:
        return sum(map(len, self.rewards.values()))

    @property
    def repeats(self) -> bool:
        return self.episodes > len(self.rewards)

    def add(self, task: str, reward: float | None, usage: dict[str, Usage], seconds: float | None) -> None:
        if reward is None:
            self.unscored += 1
            return
        self.rewards[task].append(reward)
        self.usage.append(usage)
        self.seconds += [] if seconds is None else [seconds]

    def seen(self, pack: Pack) -> Floats | None:
        tally = self._tally(task.id for task in pack.tasks)
        return tally if tally.any() else None

    def noise(self) -> Noise:
        if not self.rewards:
            return Noise()
        noise = fit(self._tally(self.rewards), np.concatenate(list(self.rewards.values())))
        tasks = {task: at for at, task in enumerate(self.rewards | dict(self.differences))}
        _, spread = noise.by_task(self._tally(tasks))
        played = [tasks[task] for task, _ in self.differences]
        differed = differing(noise, spread[played], np.array([gap for _, gap in self.differences]))
        return replace(noise, coupling=coupling(differed) if played else 0.0)

    def _tally(self, tasks: Iterable[str]) -> Floats:
        rewards = [self.rewards.get(task, []) for task in tasks]
        return np.array([list(map(sum, rewards)), list(map(len, rewards))], float)


def from_file(path: Path, rule: Rule) -> Pilot:
    from crucible.scoring import Selection, read_results

    pilot = Pilot(str(path))
    for task, trials in read_results(path, Selection(bounds=rule.range, priced=True)).episodes.items():
        for result in trials.values():
            reward = None if result.reward is None else rule.reward(result.reward, result.ending)
            pilot.add(task, reward, result.usage or {}, result.seconds)
    if not pilot.rewards:
        raise UserError(f"The pilot {path} holds no scored episode. Name another file, or leave out --pilot.")
    return pilot


def from_records(journal: Journal, contract: Contract) -> Pilot:
    """Train rows only. The rows that won a KEEP are biased upward, and serve until the head has others."""
    state, pilot = journal.state, Pilot("stored rows")

    def scored(generation: int, commit: str) -> list[Row]:
        rows = playings(journal.records, contract, generation, commit)
        return [row for _, row in rows if row.reward is not None]

    rows = scored(state.generation, state.head)
    if len(rows) < contract.pack.pairs:
        rows += scored(state.generation - 1, state.head)
    for row in rows:
        pilot.add(row.task, row.reward, row.usage, row.seconds)
    if not rows:
        return Pilot()
    if kept := next((a.decided for a in state.attempts if a.verdict == "KEEP"), None):
        pilot.start_mean = min(max(contract.rule.reward(kept.verdict["baseline_mean"]), 0.01), 0.99)
    pilot.differences = _quiet_differences(journal, contract)
    pilot.producer_usage = [Usage.model_validate(usage or {}) for usage in state.producer_usage]
    waits = [
        datetime.fromisoformat(attempt.proposed.at) - datetime.fromisoformat(before.decided.at)
        for before, attempt in pairwise(state.attempts)
        if before.decided
    ]
    pilot.producer_seconds = median(wait.total_seconds() for wait in waits) if waits else None
    return pilot


def _quiet_differences(journal: Journal, contract: Contract) -> list[tuple[str, float]]:
    differences: list[tuple[str, float]] = []
    for attempt in reversed(journal.state.attempts[-_LATEST_ATTEMPTS:]):
        verdict = attempt.decided.verdict if attempt.decided else {}
        if verdict.get("reasons") in (["not_shown"], ["unreachable"]) and len(differences) < _ENOUGH_PAIRS:
            evidence = StoredEvidence.of(journal.records, contract, attempt).evidence()
            differences += [
                (before.task, after.reward - before.reward)
                for before, after in zip(evidence.baseline.rows, evidence.candidate.rows, strict=True)
                if before.reward is not None and after.reward is not None
            ]
    return differences
