"""Rewards of real tau2 telecom episodes under the playbook agent, each played once and kept on disk.

A slip drops a rule for one episode, and a rule that never acts adds only read-only checks. So one episode
stands for every playbook that holds all the rules which acted in it and no rule that it lacked. A task that
fails for want of one rule is taken to fail without others too. That makes a million rewards out of a
thousand episodes. `mismatches` plays some as a campaign does, to check this.
"""

import random
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from artifacts.durable import connect
from assays.protocol import Assay, Played, Tasks
from assays.tau2.playbook.rules import parse
from assays.tau2.playbook.telecom import RULES, playbook
from benchmarks.screening.worlds import Playbooks, Shares
from contracts.base import digest, sha256
from tests.support.tau2 import opened, play

SLIP = 0.1
SEEDS = 4096
"""Searches draw their slips from the seeds below this, and true gains from those above."""
FRESH_TRIALS = 20
Rules = frozenset[str]
ALL: Rules = frozenset(RULES)
_PARSED = dict(zip(RULES, parse(playbook()), strict=True))
_SCHEMA = "CREATE TABLE episodes (key TEXT PRIMARY KEY, reward REAL NOT NULL, tools TEXT NOT NULL)"
_PLAYERS = {"domain": "telecom", "agent": "playbook", "user": "scripted"}


def text_of(rules: Rules) -> str:
    return playbook(name for name in RULES if name in rules)


@cache
def slips(seed: int) -> Rules:
    return frozenset(name for name, rule in _PARSED.items() if rule.overlooked(seed, SLIP))


class Telecom:
    def __init__(self, steady: Assay, slipping: Assay, folder: Path, store: Path) -> None:
        self._steady, self._slipping, self._folder = steady, slipping, folder
        self._db = connect(store, _SCHEMA, 1)
        self._db.execute("PRAGMA synchronous = OFF")
        players = sorted(Path(parse.__code__.co_filename).parent.glob("*.py"))
        self.code = digest([steady.identity()["tau2"], [sha256(path.read_bytes()) for path in players]])
        train, test = (steady.packs(Tasks(train=split, sealed=0)).train for split in ("train", "test"))
        self.cases, self.train = [*train, *test], len(train)
        self._reward, self._stored = cache(self._settle), cache(self._episode)
        self.needs = [
            frozenset(rule for rule in RULES if not self._reward(ALL - {rule}, task))
            for task in range(len(self.cases))
        ]

    def close(self) -> None:
        self._db.close()

    def reward(self, rules: Rules, task: int, seed: int) -> float:
        followed = rules - slips(seed)
        return self._reward(followed, task) if self.needs[task] <= followed else 0.0

    def mismatches(self, count: int) -> int:
        """Of this many random playbooks and tasks, those whose literal episode has another reward."""
        draw, found = random.Random(0), 0
        for seed in range(count):
            rules, task = ALL - set(draw.sample(list(RULES), seed % 9)), draw.randrange(len(self.cases))
            found += self._episode(text_of(rules), task, seed)[0] != self.reward(rules, task, seed)
        return found

    def _settle(self, rules: Rules, task: int) -> float:
        """From the whole playbook, strike out the rules that acted and must not, until none does."""
        played = ALL
        while True:
            reward, tools = self._stored(text_of(played), task, None)
            if not (wrong := {name for name in played - rules if _PARSED[name].actions[0].name in tools}):
                return reward
            played -= wrong

    def _episode(self, text: str, task: int, seed: int | None) -> tuple[float, list[str]]:
        """The reward, and the tools that either side called. With no seed, the agent does not slip."""
        key = digest([self.code, text, self.cases[task].id, None if seed is None else [seed, SLIP]])
        found = self._db.execute("SELECT reward, tools FROM episodes WHERE key = ?", [key]).fetchone()
        if found is None:
            (self._folder / "policy.md").write_text(text)
            assay = self._steady if seed is None else self._slipping
            found = _summary(play(assay, self._folder, self.cases[task], seed or 0))
            with self._db:
                self._db.execute("INSERT INTO episodes VALUES (?, ?, ?)", [key, *found])
        return found[0], found[1].split()


class RealPlaybooks(Playbooks):
    """With tau2's rewards and families. A seed makes every playbook slip on the same rules."""

    def __init__(self, episodes: Telecom, seed: int) -> None:
        super().__init__(episodes.needs, episodes.train, Shares(), seed)
        self._episodes, self.families = episodes, [case.family for case in episodes.cases[: episodes.train]]

    def play(self, agent: Rules, task: int, seed: int) -> float:
        return self._episodes.reward(agent, task, seed % SEEDS)

    def points(self, agent: Rules) -> float:
        tasks = range(self._episodes.train, len(self._episodes.cases))
        fresh = enumerate([*tasks] * FRESH_TRIALS, SEEDS)
        return 100 * fmean(self._episodes.reward(agent, task, seed) for seed, task in fresh)


def _summary(played: Played) -> tuple[float, str]:
    if played.outcome.ending != "completed":
        raise SystemExit(f"An episode ended in {played.outcome.ending}: {played.outcome.detail}")
    calls = (call for message in played.trajectory for call in message.get("tool_calls", ()))
    return played.outcome.reward, " ".join(sorted({call["function"]["name"] for call in calls}))


@contextmanager
def telecom(store: Path) -> Iterator[Telecom]:
    with (
        TemporaryDirectory() as name,
        opened(Path(name), **_PLAYERS) as steady,
        opened(Path(name), **_PLAYERS, slip=SLIP) as slipping,
        closing(Telecom(steady, slipping, Path(name), store)) as world,
    ):
        yield world
