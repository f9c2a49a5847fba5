"""The forecast of `crucible plan`: its CPU time beside GEODE's power audit, and its accuracy.

Both audit 9 tasks × 3 trials with 1,000 simulations, for a head that passes half of its episodes and a gain
of 20 points. Imports are not counted on either side.
"""

import time
from collections.abc import Callable, Iterator
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.gate.search import SimulatedSearch
from benchmarks.gate.worlds import Level, Simulation, contract_for, shifted
from benchmarks.peers import GEODE, python_with
from benchmarks.timing import table, timed
from contracts.evidence import Verdict
from crucible.planning import rehearsal
from crucible.planning.power import Design, Rate, full_pack
from crucible.planning.rehearsal import Rehearsal
from crucible.search.single.noise import Noise

TASKS, TRIALS, GAIN, SIMULATIONS = 9, 3, 0.2, 1000
CAMPAIGNS = 200

PEER = f"""
import hashlib, pathlib, time
from evolve.crucible.admission.power import POWER_SPEC_SCHEMA, audit_family_power
from evolve.crucible.contract import PromotionRule, TaskUnit
pathlib.Path("basis").write_bytes(b"assumed")
sha = hashlib.sha256(b"assumed").hexdigest()
scenario = dict(name="even", source="assumed", basis_file="basis", basis_sha256=sha,
    target_improvement_pp={GAIN}, baseline_pass_probability=0.5,
    regression_probability_on_baseline_success={0.5 - GAIN})
started = time.process_time()
audit_family_power(
    tasks=[TaskUnit(str(n), str(n), sha) for n in range({TASKS})], trials_per_task={TRIALS},
    task_pack_sha256=sha,
    promotion=PromotionRule("paired_bootstrap.v2", "reward", 0.0, 0.0, 1, 1, 0.95, 10_000),
    specification=dict(schema=POWER_SPEC_SCHEMA, seed=0, simulations={SIMULATIONS}, minimum_power=0.8,
        scenarios=[scenario]),
    basis_root=pathlib.Path())
print(time.process_time() - started)
"""


def real_attempts(tasks: int, trials: int, gain: float, campaigns: int, earlier: int) -> list[Verdict]:
    """From each campaign of the real search loop, the verdict after some slightly harmful edits."""
    verdicts, usual = [], Noise()
    for seed in range(campaigns):
        level, rng = Level("usual", usual.mean, usual.correlation), np.random.default_rng([seed, 1])
        search = SimulatedSearch(
            Simulation(contract_for(range(tasks), trials, seed), level, lambda head, _: head)
        )
        for change in *[-0.02] * earlier, gain:
            verdict = search.attempt(shifted(search.head, change, rng))
        verdicts.append(verdict)
    return verdicts


def cpu_seconds(work: Callable[[], object]) -> float:
    runs = []
    for _ in range(5):
        started = time.process_time()
        work()
        runs.append(time.process_time() - started)
    return median(runs)


def speed() -> Iterator[list[str]]:
    with TemporaryDirectory() as folder:
        peer = float(timed([python_with(GEODE), "-I", "-c", PEER], cwd=folder).output)
    contract = contract_for(range(TASKS), TRIALS, 0)
    design = Design(contract.rule, np.arange(TASKS), TRIALS, Noise(correlation=0.01))

    def forecast() -> object:
        return Rehearsal(contract, design, SIMULATIONS).forecast(GAIN)

    ours = {
        "Crucible, full pack": cpu_seconds(lambda: full_pack(design, GAIN, SIMULATIONS)),
        "Crucible, with the early stop, as in `plan`": cpu_seconds(forecast),
    }
    with patch.object(rehearsal, "REPLAYED_SHARE", 1.0):
        ours["Crucible, with the early stop on 1,000 replays"] = cpu_seconds(forecast)
    yield ["GEODE", f"{peer:.2f}", ""]
    yield from ([name, f"{seconds:.3f}", f"{peer / seconds:.0f}×"] for name, seconds in ours.items())


def accuracy() -> Iterator[list[str]]:
    def percent(rate: Rate) -> str:
        return f"{100 * rate.value:.1f} ± {100 * rate.error:.1f}"

    for tasks in 30, 74:
        contract = contract_for(range(tasks), 2, 0)
        rehearsed = Rehearsal(contract, Design(contract.rule, np.arange(tasks), 2, Noise()), SIMULATIONS)
        for gain in 0.0, 0.1, 0.2:
            found, verdicts = rehearsed.forecast(gain), real_attempts(tasks, 2, gain, CAMPAIGNS, earlier=3)
            kept = Rate.of(sum(verdict.verdict == "KEEP" for verdict in verdicts), CAMPAIGNS)
            pairs = (f"{count:.0f}" for count in (found.pairs, np.mean([v.pairs for v in verdicts])))
            yield [f"{tasks} × 2", f"{100 * gain:.0f}", percent(found.keep), percent(kept), *pairs]


def main() -> None:
    table(["Power audit", "CPU seconds", "Faster"], speed())
    table(["Pack", "Gain", "KEEP %, forecast", "Real", "Pairs, forecast", "Real"], accuracy())


if __name__ == "__main__":
    main()
