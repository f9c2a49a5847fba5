"""Worlds made from public data: a router on Banking77, and edits as large as those of published runs."""

import csv
import random
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy.special import expit

from actor.judges.encoder import locate
from benchmarks.screening.worlds import Level, Shares, Shifts, World
from contracts.statistics import Floats
from crucible.search.screen.splitting import MAX_EDITS
from examples.router.prepare import MODEL, REVISION

ROUTER_TASKS = 150
"""The confirmation of a larger pack would not leave much of 600 episodes."""
Routes = dict[str, tuple[str, ...]]


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Banking:
    """The router example's model and rule, with each phrase and message embedded once."""

    def __init__(self, data: Path, cache: Path) -> None:
        sys.path.append(str(Path(__file__).parents[2] / "examples" / "router" / "repo"))
        example = import_module("router")
        self.router = example.Router(locate(MODEL, REVISION, download=True), cache)
        self.start, *self.edits = (
            {label: tuple(phrases) for label, phrases in example.parse(text).items()}
            for text in (
                (data / "routes.txt").read_text(),
                *(path.read_text().partition("\n")[2] for path in sorted((data / "edits").iterdir())),
            )
        )
        self.pack = [(row["text"], row["label"]) for row in _rows(data / "pack.csv")]
        self.test = [(row["text"], row["category"]) for row in _rows(data / "test.csv")[::2]]
        self._vectors = np.array([self.router.vector(text) for text, _ in self.test])
        self._centres: dict[tuple[str, ...], Floats] = {}

    def centres(self, routes: Routes) -> Floats:
        for phrases in set(routes.values()) - self._centres.keys():
            mean = np.mean([self.router.vector(phrase) for phrase in phrases], axis=0)
            self._centres[phrases] = mean / np.linalg.norm(mean)
        return np.array([self._centres[phrases] for phrases in routes.values()])

    def points(self, routes: Routes) -> float:
        chosen = np.array(list(routes))[(self._vectors @ self.centres(routes).T).argmax(axis=1)]
        return 100 * np.mean(chosen == [label for _, label in self.test])


class Routers(World):
    """A seed draws the train messages, and the order of the same model-written edits."""

    def __init__(self, banking: Banking, seed: int) -> None:
        draw, self._banking, self.points = random.Random(seed), banking, banking.points
        self.seed, self.families, self.start = seed, range(ROUTER_TASKS), banking.start
        self._tasks, self.supply = draw.sample(banking.pack, ROUTER_TASKS), len(banking.edits)
        self._edits, self._labels = draw.sample(banking.edits, self.supply), list(banking.start)
        self._last = self.start, banking.centres(self.start)

    def edit(self, agent: Routes, number: int) -> Routes:
        return self._edits[number - 1]

    def parts(self, edit: Routes) -> list[Routes]:
        groups = np.array_split(list(edit), min(len(edit), MAX_EDITS))
        return [{label: edit[label] for label in group.tolist()} for group in groups]

    def apply(self, agent: Routes, edits: Sequence[Routes]) -> Routes:
        """A line adds phrases to its label, or replaces them if it starts with `=`."""
        routes = dict(agent)
        for edit in edits:
            for label, phrases in edit.items():
                routes[label.lstrip("=")] = routes.get(label, ()) + phrases
        return routes

    def play(self, agent: Routes, task: int, seed: int) -> float:
        if self._last[0] is not agent:
            self._last = agent, self._banking.centres(agent)
        text, label = self._tasks[task]
        return float(self._labels[(self._last[1] @ self._banking.router.vector(text)).argmax()] == label)


class PublishedRuns:
    """Task pass rates as in repeated Terminal-Bench runs, and the steps of GEPA, DSPy and cap-evolve runs."""

    def __init__(self, data: Path) -> None:
        runs: dict[str, dict[str, list[float]]] = {}
        for row in _rows(data / "rewards.csv"):
            if row["domain"].startswith("terminal-bench"):
                runs.setdefault(row["run"], {}).setdefault(row["task"], []).append(float(row["reward"]))
        tables = [np.array(list(tasks.values())) for tasks in runs.values()]
        correlation = np.mean([1 - each.var(axis=1, ddof=1).mean() / each.var() for each in tables])
        edges = [row for path in sorted(data.glob("*_edges.csv")) for row in _rows(path)]
        edges = [row for row in edges if row.get("used") != "False" and 0 < float(row["parent_val"]) < 100]
        parent, change = (
            np.array([float(row[key]) for row in edges]) / 100 for key in ("parent_val", "delta")
        )
        self.level = Level(float(parent.mean()), float(correlation))
        # Noise alone gives a mean square of 1, so the rest of it is the share of the variance that is real.
        real = 1 - 1 / np.mean([float(row["signflip_z"]) ** 2 for row in edges if row.get("signflip_z")])
        self.steps = np.sqrt(real) * change / np.where(change > 0, 1 - parent, parent)
        """The share of the failures that a step mended or, if negative, of the passes that it lost."""


class Published(Shifts):
    def __init__(self, runs: PublishedRuns, seed: int) -> None:
        super().__init__(runs.level, Shares(), seed)
        self._steps = runs.steps

    def edit(self, agent: Floats, number: int) -> Floats:
        rng, mean = np.random.default_rng([self.seed, number]), expit(agent).mean()
        step = rng.choice(self._steps)
        return self._shift(agent, step * (1 - mean if step > 0 else mean), rng)
