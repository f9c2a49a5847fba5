"""What earlier episodes say of the noise and the price of later ones."""

from collections import defaultdict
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
from contracts.statistics import Floats
from contracts.usage import Usage
from crucible.planning.power import Noise

USUAL = Noise()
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
        rewards = [self.rewards.get(task.id, []) for task in pack.tasks]
        return np.array([list(map(sum, rewards)), list(map(len, rewards))], float) if any(rewards) else None

    def noise(self) -> Noise:
        """By moments. The usual figures count as one or two tasks, so a tiny pilot stays near them."""
        if not self.rewards:
            return USUAL
        by_task = list(self.rewards.values())
        counts, rewards = np.array(list(map(len, by_task))), np.concatenate(by_task)
        means = np.array(list(map(sum, by_task))) / counts
        graded = bool((rewards % 1).any())
        mean = float((means.sum() + USUAL.mean) / (len(means) + 1))
        ceiling = mean * (1 - mean)
        variance = (((rewards - mean) ** 2).sum() + ceiling / 2) / (len(rewards) + 0.5) if graded else ceiling
        squares = ((rewards - np.repeat(means, counts)) ** 2).sum()
        within = (squares + (1 - USUAL.correlation) * variance) / (len(rewards) - len(means) + 1)
        correlation = float(np.clip((variance - within) / ceiling, 0.01, 0.99))
        dispersion = float(np.clip(within / ceiling / (1 - correlation), 0.001, 0.99)) if graded else 1.0
        noise = Noise(mean, correlation, dispersion)
        return replace(noise, coupling=self._coupling(noise))

    def _coupling(self, noise: Noise) -> float:
        """How much less the arms differed than independent episodes of those tasks would."""
        prior, expected = 1 / noise.correlation - 1, 1.0
        for task, _ in self.differences:
            rewards = self.rewards.get(task, [])
            worth = prior + len(rewards) / noise.dispersion
            rate = (prior * noise.mean + sum(rewards) / noise.dispersion) / worth
            expected += 2 * noise.dispersion * rate * (1 - rate) * worth / (worth + 1)
        return max(0.0, 1 - (1 + sum(difference**2 for _, difference in self.differences)) / expected)


def from_file(path: Path) -> Pilot:
    from crucible.scoring import read_results

    pilot = Pilot(str(path))
    for task, trials in read_results(path, priced=True).episodes.items():
        for result in trials.values():
            pilot.add(task, result.reward, result.usage or {}, result.seconds)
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
        pilot.start_mean = min(max(kept.verdict["baseline_mean"], 0.01), 0.99)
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
