"""The harness's own time: attempts, verdicts, start-up, long campaigns and many jobs.

python -m benchmarks.harness [attempts] [verdicts] [start] [long] [jobs]
"""

import json
import random
import statistics
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import crucible
from benchmarks.peers import GEODE, python_with
from benchmarks.timing import table, timed
from contracts.contract import Contract, Pack, Task
from contracts.evidence import Arm, Evidence, Row, Schedule
from contracts.promotion import decide
from tests.support.repos import make_repo

CRUCIBLE = Path(sys.executable).with_name("crucible")
PEER = Path(__file__).with_name("peer.py")
PRODUCER = 'read -r request; echo "$request" | cut -c1-40 >> policy.md; git commit -qam "One more line"\n'
INSTANT = """while read -r line; do echo '{"reward": 0.5}'; done\n"""
SLOW = """while read -r line; do sleep 0.2; echo "{\\"reward\\": $(wc -l < policy.md)}"; done\n"""
CAMPAIGN = """\
name = "bench"
surface = ["policy.md"]
producer.command = ["sh", "propose.sh"]
assay = {{ kind = "command", command = ["sh", "evaluate.sh"] }}
tasks = {{ train = "train.jsonl", trials = 1 }}
search.strategy = "single"
budget.attempts = {attempts}
"""


def repository(
    folder: Path, attempts: int, files: int = 0, tasks: int = 12, evaluator: str = INSTANT
) -> Path:
    noise = random.Random(files)
    filler = {f"src/d{n % 100}/f{n}.txt": noise.randbytes(1000).hex() for n in range(files)}
    own = {
        "policy.md": "",
        "propose.sh": PRODUCER,
        "evaluate.sh": evaluator,
        "train.jsonl": "".join(f'{{"id": "t{n}"}}\n' for n in range(tasks)),
        "crucible.toml": CAMPAIGN.format(attempts=attempts),
    }
    return make_repo(Path(tempfile.mkdtemp(dir=folder)), filler | own)


def attempts(folder: Path) -> None:
    """Whole commands. A later attempt is the difference between campaigns of 1 and of 11."""
    rows = []
    for files in 0, 5000:
        ours = [timed([CRUCIBLE, "search"], repository(folder, n, files)) for n in (1, 11)]
        peer = [
            timed([python_with(GEODE), PEER, "loop", repository(folder, n, files), n, 12]) for n in (1, 11)
        ]
        for unit in "wall", "cpu":
            (one, many), (its_one, its_many) = ([getattr(run, unit) for run in runs] for runs in (ours, peer))
            for what, mine, its in (
                ("Start-up and first attempt", one, its_one),
                ("Each later attempt", (many - one) / 10, (its_many - its_one) / 10),
            ):
                rows.append([what, f"{files + 5:,}", unit, f"{mine:.3f}", f"{its:.3f}", f"{its / mine:.1f}×"])
    table(["Attempts", "Files", "Seconds", "Crucible", "GEODE", "Speed-up"], rows)


def verdicts(folder: Path) -> None:
    rows = []
    for tasks in 114, 2285:
        noise = random.Random(tasks)
        rates = [noise.betavariate(0.8, 0.6) for _ in range(tasks)]
        arms = [
            [(f"t{n}", k, float(noise.random() < p + gain)) for n, p in enumerate(rates) for k in range(4)]
            for gain in (0, 0.1)
        ]
        for name, rewards in zip(("base.csv", "cand.csv"), arms, strict=True):
            (folder / name).write_text(
                "task,trial,reward\n" + "".join(f"{t},{k},{r}\n" for t, k, r in rewards)
            )
        peer = json.loads(timed([python_with(GEODE), PEER, "verdict", folder]).output)["seconds"]
        files = "contract.json", "--baseline", "baseline.json", "--candidate", "candidate.json"
        its_command = timed([python_with(GEODE), "-m", "evolve.crucible", "score", *files], folder).cpu
        command = timed([CRUCIBLE, "score", "base.csv", "cand.csv"], folder, repeat=3).cpu
        for what, mine, its in ("The rule alone", _decision(arms), peer), ("`score`", command, its_command):
            rows.append([what, f"{tasks:,} × 4", f"{mine:.3f}", f"{its:.3f}", f"{its / mine:.1f}×"])
    table(["A verdict, CPU seconds", "Pack", "Crucible", "GEODE", "Speed-up"], rows)


def _decision(arms: list[list[tuple[str, int, float]]]) -> float:
    ids = dict.fromkeys(task for task, _, _ in arms[0])
    pack = Pack(tasks=tuple(Task(id=name, family=name, content=name) for name in ids), trials=4)
    contract = Contract(campaign="bench", start="a", pack=pack)
    baseline, candidate = (
        Arm(
            commit=commit,
            rows=tuple(
                Row(
                    contract=contract.id,
                    commit=commit,
                    task=t,
                    trial=k,
                    seed=contract.episode_seed(0, t, k),
                    reward=r,
                )
                for t, k, r in rewards
            ),
        )
        for commit, rewards in zip("ab", arms, strict=True)
    )
    evidence = Evidence(
        schedule=Schedule(order=tuple(range(pack.pairs))), baseline=baseline, candidate=candidate
    )
    started = time.process_time()
    assert decide(contract, evidence).pairs == pack.pairs
    return time.process_time() - started


def start(folder: Path) -> None:
    campaign = repository(folder, 20)
    timed([CRUCIBLE, "search"], campaign)
    commands = {
        "`crucible --help`": [CRUCIBLE, "--help"],
        "`crucible status`, 20 attempts": [CRUCIBLE, "status"],
        "`jev-eval --help`": [sys.executable, "-m", "jev_eval", "--help"],
        "GEODE's `--help`": [python_with(GEODE), "-m", "evolve.crucible", "--help"],
    }
    table(
        ["Start-up", "Seconds"],
        ([name, f"{timed(words, campaign, 9).wall:.2f}"] for name, words in commands.items()),
    )


class Stopwatch(crucible.Progress):
    def __init__(self) -> None:
        self.marks = [time.perf_counter()]

    def decided(self, attempt: dict[str, object]) -> None:
        self.marks.append(time.perf_counter())


def long(folder: Path) -> None:
    campaign, watch = repository(folder, 1000), Stopwatch()
    crucible.Campaign(campaign / "crucible.toml").search(progress=watch)
    seconds = [after - before for before, after in pairwise(watch.marks)]
    rows = [
        [f"Attempts {n - 99} to {n}, median", f"{statistics.median(seconds[n - 100 : n]):.3f}"]
        for n in (100, 1000)
    ]
    rows += [
        [f"`{word}` after them", f"{timed([CRUCIBLE, word], campaign, 3).wall:.2f}"]
        for word in ("status", "verify")
    ]
    table(["A long campaign", "Seconds"], rows)


def jobs(folder: Path) -> None:
    """A KEEP on a command assay that waits 200 ms an episode."""
    rows = []
    for tasks in 320, 3200:
        done = timed(
            [CRUCIBLE, "search", "--jobs", 64, "--json"], repository(folder, 1, tasks=tasks, evaluator=SLOW)
        )
        episodes = json.loads(done.output)["episodes"]
        floor = episodes * 0.2 / 64
        rows.append([f"{episodes:,}", f"{floor:.1f}", f"{done.wall:.1f}", f"{done.wall / floor - 1:.0%}"])
    table(["Episodes on 64 jobs", "Latency alone, s", "`crucible search`, s", "Over"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (attempts, verdicts, start, long, jobs)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
