"""The plan as a document. It runs every check of the set-up, plays nothing and writes no record."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import Field, field_validator

from artifacts.records import Records
from attestation.journal import Journal
from contracts.base import Frozen
from contracts.contract import Contract
from contracts.errors import RecordError, UserError
from contracts.spend import Spend
from crucible.campaign.config import Config
from crucible.campaign.freezing import check_design, is_new
from crucible.campaign.home import Home
from crucible.campaign.setup import Setup, open_setup
from crucible.planning.costs import Tariff, remaining
from crucible.planning.pilot import Pilot, from_file, from_records
from crucible.planning.sizing import POWER
from crucible.planning.stage import stage
from crucible.planning.wording import assumptions, budget_notes
from crucible.search.run import checked
from crucible.search.screen.policy import default_episodes


class Options(Frozen):
    gain: float = 0.1
    """The true gain to plan for, as a fraction: 0.1 is ten points."""
    simulations: int = Field(default=1000, ge=100, le=20_000)
    """Simulated candidates for each effect size."""
    jobs: int | None = Field(default=None, ge=1, le=1024)

    @field_validator("gain")
    @classmethod
    def _is_fraction(cls, gain: float) -> float:
        if not 0.001 <= gain < 1:
            raise ValueError("write it as a fraction from 0.001 to below 1, such as 0.1 for ten points")
        return gain


def plan(home: Home, options: Options, pilot_file: Path | None) -> dict[str, Any]:
    with _opened(home) as (setup, journal):
        contract, proposer, notes = checked(setup, journal)
        proposer.close()
        idle = setup.idle
        stored = from_records(journal, contract) if journal and not pilot_file else Pilot()
        pilot = from_file(pilot_file, contract.rule) if pilot_file else stored
        seal = contract.for_seal(setup.pack(setup.packs.sealed)) if setup.packs.sealed else None
    jobs = options.jobs or setup.config.jobs
    noise, tariff = pilot.noise(), Tariff(setup.config, pilot, jobs)
    train = stage(contract, noise, pilot.seen(contract.pack), options.gain, options.simulations)
    left = remaining(setup.config.budget, journal.spends["train"] if journal else Spend())
    screens, asks = (
        setup.config.screens(journal.state if journal else None),
        _attempts_left(setup.config, journal),
    )
    if screens and "episodes" not in left:
        left["episodes"] = _default_left(contract, journal)
        notes.append(f"With no budget.episodes, screening takes up to {left['episodes']:,.0f} more episodes.")
    affordable = tariff.affordable(left)
    episodes, attempts = (_screening if screens else _search)(asks, train, affordable)
    sealed = None
    if seal:
        start = noise if pilot.start_mean is None else replace(noise, mean=pilot.start_mean)
        sealed = stage(seal, start, None, options.gain, options.simulations)
        unplayed = 0 if journal and journal.state.seal else 2 * seal.pack.pairs + 1
        sealed["cost"] = tariff.bill([unplayed, unplayed])
    problems = _problems(contract, journal)
    return {
        "format": "crucible.plan.v1",
        "campaign": contract.campaign,
        "ok": not problems,
        "problems": problems,
        "notes": [*notes, *budget_notes(setup.config.budget, tariff, affordable, contract.pack.pairs)],
        "strategy": "screen" if screens else "single",
        "idle": idle,
        "alpha": contract.rule.alpha,
        "margin": contract.rule.in_rewards().margin,
        "gain": options.gain,
        "power": POWER,
        "simulations": options.simulations,
        "jobs": jobs,
        "pilot": pilot.source
        and {"source": pilot.source, "episodes": pilot.episodes, "tasks": len(pilot.rewards)},
        "noise": {name: round(value, 4) for name, value in asdict(noise).items()},
        "assumptions": assumptions(contract, pilot, noise, tariff),
        "episode": {"seconds": tariff.seconds, "roles": tariff.episode},
        "train": train | {"attempts": attempts, "cost": tariff.search(episodes, attempts, left)},
        "seal": sealed,
    }


@contextmanager
def _opened(home: Home) -> Iterator[tuple[Setup, Journal | None]]:
    """In a room of its own and without the campaign's lock, so a search may be running."""
    with ExitStack() as stack:
        room = stack.enter_context(TemporaryDirectory(prefix="crucible-plan-", dir=home.git_dir))
        setup, journal = stack.enter_context(open_setup(home, Path(room))), None
        if home.started:
            records = stack.enter_context(closing(Records(home.git_dir, home.campaign)))
            journal = Journal(setup.repository, records)
            if problems := journal.ref_problems():
                raise RecordError(f"The records of {home.campaign} do not hold: {'; '.join(problems)}.")
        yield setup, journal


def _problems(contract: Contract, journal: Journal | None) -> list[str]:
    try:
        if is_new(contract, journal):
            check_design(contract)
    except UserError as error:
        return [str(error)]
    return []


def _attempts_left(config: Config, journal: Journal | None) -> int:
    if journal and journal.state.seal:
        return 0
    done = sum(not attempt.open for attempt in journal.state.attempts) if journal else 0
    if journal and config.screens(journal.state):
        done = len(journal.state.proposals)
    replay = config.producer.replay
    return max(min(config.budget.attempts, len(replay) if replay else config.budget.attempts) - done, 0)


def _default_left(contract: Contract, journal: Journal | None) -> int:
    if journal and journal.state.screening.allowance:
        return max(journal.state.screening.allowance - journal.spends["train"].episodes, 0)
    return default_episodes(contract.pack)


def _screening(
    attempts: int, train: dict[str, Any], affordable: dict[str, list[int]]
) -> tuple[list[int], ...]:
    """From one confirmation to the whole budget."""
    surely, possibly = (min(ends[n] for ends in affordable.values()) for n in (0, 1))
    return [min(2 * train["pairs"] * bool(attempts), surely), possibly], [min(attempts, 1), attempts]


def _search(attempts: int, train: dict[str, Any], affordable: dict[str, list[int]]) -> tuple[list[int], ...]:
    """The episodes and attempts still to come, as ranges.

    Fewest episodes: every candidate does harm, and the head is played only as far as they get.
    Most: each is kept, so that both arms play the whole pack.
    """
    whole = 2 * train["pairs"]
    surely, possibly = (min((ends[n] for ends in affordable.values()), default=math.inf) for n in (0, 1))
    quickest = min((row["pairs"] for row in train["effects"] if row["pairs"]), default=1)
    most = min(whole * attempts, possibly)
    # No attempt starts unless what is left would pay for a KEEP.
    fewest = min((attempts + 1) * quickest, max(surely - whole, 2 * quickest), surely, most)
    counts = min(attempts, surely / whole), min(attempts, math.ceil(most / quickest))
    return [round(fewest), round(most)], [int(count) for count in counts]
