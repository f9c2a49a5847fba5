"""python -m benchmarks.screening [--data FOLDER] [--scale X] [--results FILE] [PART ...]"""

import argparse
import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The matrices are small, and threads would only wait.

from benchmarks.screening import tables
from benchmarks.screening.loop import Campaign, Terms
from benchmarks.screening.public import Banking, Published, PublishedRuns, Routers
from benchmarks.screening.rivals import RIVALS, Purse, apply_all, result
from benchmarks.screening.telecom import RealPlaybooks, telecom
from benchmarks.screening.worlds import Costly, Level, Playbooks, Repairs, Shares, Shifts, Steady, World

TELECOM = Level(0.57, 0.41)
"""From GPT-5.2's pass^k on tau2's leaderboard."""
SMALL = Shares(gain=0.05)
LITERAL = 200
GAINS = {
    "plain": (Terms(), {600: range(8, 32), 2000: range(10, 18), 6000: range(3)}),
    "dear": (Terms(cost=60, edits=4), {600: range(8, 24), 2000: range(10, 14)}),
    "rewrites": (Terms(rewrites=True), {600: range(8, 24), 2000: range(10, 14)}),
}
"""The terms of a proposal, and the seeds at each budget."""
PARTS = (*GAINS, "idle", "timing")
Worlds = dict[str, Callable[[int], World]]


def worlds(data: Path, cache: Path, cleanup: ExitStack) -> Worlds:
    episodes = cleanup.enter_context(telecom(cache / "telecom.sqlite"))
    if wrong := episodes.mismatches(LITERAL):
        raise SystemExit(f"{wrong} of {LITERAL} literal tau2 episodes differ from their cached rewards.")
    found: Worlds = {
        "Standard": partial(Shifts, TELECOM, Shares()),
        "Small gains": partial(Shifts, TELECOM, SMALL),
        "Few tasks": partial(Repairs, TELECOM, Shares()),
        "Temperature 0": partial(Steady, TELECOM._replace(tasks=150), SMALL),
        "Good edits rare": partial(Costly, TELECOM, Shares()),
        "Telecom rules": partial(Playbooks, episodes.needs, episodes.train, Shares()),
        "Real tau2": partial(RealPlaybooks, episodes),
    }
    if not data.is_dir():
        print(f"{data} is absent, so the two worlds made from public data are left out.\n")
        return found
    return found | {
        "Router": partial(Routers, Banking(data / "banking77", cache)),
        "Published runs": partial(Published, PublishedRuns(data / "real-edits")),
    }


def ours(make: Callable[[], World], budget: int, terms: Terms) -> dict[str, float]:
    """Where the edits have no end, applying every one means as many as `screen` asked for."""
    campaign, world = Campaign(make(), budget, terms).run("screen"), make()
    blind, affordable = Purse(world, budget, 0), int(min(world.supply, budget // terms.cost * terms.edits))
    apply_all(blind, campaign.asked if math.isinf(world.supply) else affordable)
    agents = {tables.DRAFT: campaign.draft, tables.HEAD: campaign.head, "apply all": blind.best}
    return {name: world.points(agent) - world.points(world.start) for name, agent in agents.items()}


def theirs(make: Callable[[], World], budget: int, terms: Terms) -> dict[str, float]:
    """They take edits one at a time, each for their newest agent, and pay an edit's share of a proposal."""
    price, world = terms.cost // terms.edits, make()
    agents = {name: result(rival, make(), budget, price) for name, rival in RIVALS.items()}
    agents["`single`"] = Campaign(make(), budget, Terms(cost=price)).run("single").head
    return {name: world.points(agent) - world.points(world.start) for name, agent in agents.items()}


def cells(part: str, found: Worlds, scale: float, results: Path | None) -> Iterator[tables.Cell]:
    lines = results.read_text().splitlines() if results and results.exists() else []
    known, (terms, counts) = dict(map(json.loads, lines)), GAINS[part]
    for budget, seeds in counts.items():
        for name, world in found.items():
            runs: list[dict[str, float]] = []
            for seed in range(seeds.start, seeds.start + max(round(scale * len(seeds)), 2)):
                runs.append({})
                for side, given in (ours, terms), (theirs, terms._replace(rewrites=False)):
                    if (key := f"{side.__name__} {name} {budget} {tuple(given)} {seed}") not in known:
                        known[key] = side(partial(world, seed), budget, given)
                        if results:
                            with results.open("a") as file:
                                print(json.dumps([key, known[key]]), file=file)
                    runs[-1] |= known[key]
            yield tables.Cell(name, budget, runs)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Gain on held-out tasks: `screen` beside its rivals.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)} (default: all)")
    default = Path(__file__).resolve().parents[3] / "shared" / "data"
    parser.add_argument("--data", type=Path, default=default, help="holds banking77/ and real-edits/")
    parser.add_argument("--scale", type=float, default=1.0, help="times the usual number of campaigns")
    parser.add_argument("--results", type=Path, help="keep each campaign here, and skip those that it holds")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    parts = options.parts or PARTS
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crucible-peers"
    cache.mkdir(parents=True, exist_ok=True)
    print("Gains are in points on held-out tasks, and ± is one standard error.\n")
    with ExitStack() as cleanup:
        found = worlds(options.data, cache, cleanup) if GAINS.keys() & parts else {}
        for part in (part for part in GAINS if part in parts):
            tables.gains(part, list(cells(part, found, options.scale, options.results)))
    if "idle" in parts:
        tables.idle(TELECOM, max(round(100 * options.scale), 2))
    if "timing" in parts:
        tables.timing()


if __name__ == "__main__":
    main()
