"""The figures that the targets are judged on."""

import random
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.gate.figures import Figure, average, show
from benchmarks.gate.worlds import contract_for
from benchmarks.screening.loop import Campaign, Terms
from benchmarks.screening.worlds import Idle, Level, Overfit, Shares
from contracts.statistics import Floats
from crucible.search.screen.model import Observation
from crucible.search.screen.policy import Edit, Left, Play, Screening

DRAFT, HEAD = "Draft", "Confirmed"
RESAMPLES = 500


class Cell(NamedTuple):
    world: str
    budget: int
    runs: list[dict[str, float]]
    """For each seed, the gain of each search."""

    @property
    def rivals(self) -> list[str]:
        return [name for name in self.runs[0] if name not in (DRAFT, HEAD)]

    @property
    def best(self) -> str:
        return max(self.rivals, key=lambda name: self.of(name).mean())

    @property
    def ratio(self) -> float:
        return self.of(HEAD).mean() / max(self.of(self.best).mean(), 1e-9)

    def of(self, name: str) -> Floats:
        return np.array([run[name] for run in self.runs])

    def lead(self, name: str) -> Figure:
        """Over the best rival, seed by seed."""
        return average(self.of(name) - self.of(self.best))


def gains(title: str, cells: Sequence[Cell]) -> None:
    names = [DRAFT, HEAD, *cells[0].rivals]
    rows = (
        [
            *(cell.world, cell.budget, len(cell.runs)),
            *(f"{average(cell.of(name)):.1f}" for name in names),
            *(cell.best, f"{cell.ratio:.2f}", f"{cell.lead(DRAFT):.1f}", f"{cell.lead(HEAD):.1f}"),
        ]
        for cell in cells
    )
    header = ["World", "Budget", "Seeds", *names, "Best rival", "Ratio", "Draft's lead", "Confirmed lead"]
    show(f"Proposals: {title}", header, rows)
    for budgets in (600,), (2000,), (600, 2000):
        middle = median_ratio([cell for cell in cells if cell.budget in budgets])
        print(f"- Confirmed head over the best rival, in the median cell at {budgets}: {middle:.2f}")
    for name in DRAFT, HEAD:
        behind = [f"{c.world} at {c.budget}" for c in cells if c.lead(name).mean < -2 * c.lead(name).error]
        print(f"- {name}, behind the best rival by over two errors: {', '.join(behind) or 'nowhere'}")
    for name, budget in (HEAD, 2000), ("`gepa`", 6000), ("`gepa` batched", 6000):
        if each := [average(cell.of(name)) for cell in cells if cell.budget == budget]:
            means, errors = np.transpose(each)
            print(f"- {name} at {budget}, summed: {Figure(means.sum(), np.linalg.norm(errors)):.1f}")
    print(flush=True)


def median_ratio(cells: Sequence[Cell]) -> Figure:
    """The error is that of a bootstrap over each cell's seeds."""
    draw = random.Random(0).choices
    again = [
        np.median([cell._replace(runs=draw(cell.runs, k=len(cell.runs))).ratio for cell in cells])
        for _ in range(RESAMPLES)
    ]
    return Figure(float(np.median([cell.ratio for cell in cells])), float(np.std(again)))


def idle(level: Level, campaigns: int) -> None:
    rows = []
    for title, kind in ("change nothing", Idle), ("move only the train tasks", Overfit):
        kept, sealed = [], []
        for seed in range(campaigns):
            campaign = Campaign(kind(level, Shares(), seed), 600, Terms()).run("screen")
            kept += [100 * (attempt.verdict == "KEEP") for attempt in campaign.state.attempts]
            sealed += [100 * campaign.sealed()] if campaign.state.kept else []
        rows.append([title, len(kept), f"{average(kept):.1f}", len(sealed), f"{average(sealed):.1f}"])
    header = ["Edits that", "Confirmations", "% kept", "Seals", "% ELIGIBLE"]
    show(f"No gain on held-out tasks, in {campaigns} campaigns", header, rows)


def timing(tasks: int = 5000, edits: int = 32, episodes: int = 3000) -> None:
    """Choosing includes the fit to the round before. No edit is settled, so all stay open."""
    screening, luck = Screening(contract_for(range(tasks), 1, 0).pack), random.Random(0)
    rates, each, played = [luck.betavariate(0.8, 0.6) for _ in range(tasks)], [], 0
    for number in range(edits):
        screening.add(Edit(number, number))
    seen: list[Observation] = []
    while played < episodes:
        began = time.process_time()
        screening.observe(seen)
        screening.next(Left(10**6, 0, 0))
        step: Play = screening.plan(10**6)
        each.append(1000 * (time.process_time() - began) / len(step.episodes))
        seen = [
            Observation(*episode, float(luck.random() < rates[episode.task])) for episode in step.episodes
        ]
        played += len(seen)
    title = f"CPU milliseconds to choose an episode, with {edits} open edits and {tasks:,} tasks"
    show(title, ["Mean", "In the slowest round"], [[f"{np.mean(each):.2f}", f"{max(each):.2f}"]])
