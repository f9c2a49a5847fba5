"""Reading a million stored episodes, and opening a full page. The stores are made-up load, not campaigns."""

import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from operator import sub
from pathlib import Path
from statistics import median
from string import ascii_lowercase
from typing import Any

import psutil

from artifacts.records import Records, series, text_hash
from attestation.confirmation import binding
from attestation.ledger import ContractFrozen, Decided, Entry, Proposal, SearchStopped, Submitted
from attestation.state import State
from contracts.contract import Contract, Pack, Task
from contracts.evidence import Row, Schedule, Verdict
from contracts.spend import Spend
from contracts.usage import Usage
from tests.support.browser import chromium

NAME = "load"
COMMANDS = (
    ("query", "SELECT task, avg(reward), sum(cost_usd) FROM episodes GROUP BY task ORDER BY 2 LIMIT 5"),
    ("query", "FROM episodes ORDER BY seed", "--json"),
    ("export",),
    ("report",),
)


def fill(folder: Path, attempts: int, tasks: int) -> None:
    """A repository whose every attempt played every task. One attempt in fifty is a KEEP."""
    start, *commits = _commits(folder, attempts + 1)
    (folder / "crucible.toml").write_text(f"name = {NAME!r}\n")
    names = [f"[billing]refund_after_plan_change|roaming_abroad|case_{n:05}" for n in range(tasks)]
    pack = Pack(tasks=tuple(Task(id=name, family=name, content="") for name in names), trials=1)
    contract, state, spend = Contract(campaign=NAME, start=start, pack=pack), State(), Spend()
    schedule = Schedule(order=tuple(range(tasks))).model_dump_json()
    with closing(Records(folder / ".git", NAME)) as records:

        def record(entry: Entry, *documents: str) -> None:
            text = entry.text(state.tip)
            records.append(text, list(documents), {"train": spend})
            state.apply(text)

        budget = {"attempts": attempts}
        record(
            ContractFrozen(start=start, budget=budget, sandbox=None, sealed_tasks=0, **binding(contract)),
            contract.text,
        )
        for number, commit in enumerate(commits, 1):
            rate, kept = 0.3 + 25 * state.generation / max(attempts, 50), number % 50 == 0
            arms = [("baseline", state.head)] * (number % 50 == 1) + [("candidate", commit)]
            with closing(sqlite3.connect(records.folder / "records.sqlite")) as db, db:
                for arm, player in arms:
                    key = series(contract.id, state.generation, player)
                    rows = _rows(contract, state.generation, player, rate, spend)
                    values = ((number, arm, key, row) for row in rows)
                    db.executemany("INSERT INTO episodes VALUES (NULL, 'train', ?, ?, ?, ?, '')", values)
            about = {
                "commit": commit,
                "tree": commit,
                "violations": (),
                "detail": "",
                "summary": f"Rule {number}",
            }
            record(Proposal(number=number, base=state.head, **about))
            about |= {"baseline": state.head, "generation": state.generation, "schedule": text_hash(schedule)}
            record(Submitted(attempt=number, proposal=number, **about), schedule)
            verdict = _verdict(contract, rate, kept, random.Random(number))
            ruling = {
                "evidence": None,
                "halted": None,
                "stop": None,
                "chain": "",
                "detail": "",
                "paused": False,
            }
            record(
                Decided(
                    attempt=number, verdict=verdict, spent=spend.episodes, episodes=spend.episodes, **ruling
                )
            )
        record(SearchStopped(reason="attempts", detail=""))


def add_trajectories(folder: Path, count: int) -> None:
    """To the first episodes: 20 messages of 50 random words, so that no two share a step."""
    luck = random.Random(0)
    words = ["".join(luck.choices(ascii_lowercase, k=luck.randint(2, 8))) for _ in range(3000)]

    def packed() -> bytes:
        said = [{"role": "user", "content": " ".join(luck.choices(words, k=50))} for _ in range(20)]
        return zlib.compress(json.dumps(said).encode(), 1)

    with closing(sqlite3.connect(folder / ".git/crucible" / NAME / "records.sqlite")) as db, db:
        db.execute("UPDATE episodes SET row = json_remove(row, '$.trajectory_sha256') WHERE id <= ?", [count])
        db.executemany("INSERT INTO trajectories VALUES (?, ?)", ((n + 1, packed()) for n in range(count)))


def _commits(folder: Path, count: int) -> list[str]:
    def git(*words: str, text: str = "") -> str:
        return subprocess.run(
            ["git", *words], cwd=folder, input=text, text=True, capture_output=True, check=True
        ).stdout

    commit = "commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\nM 644 inline policy.md\n"
    policies = (
        "".join(f"Rule {n}, line {line}: ask before acting.\n" for line in range(40)) for n in range(count)
    )
    git("init", "--initial-branch=main")
    git("fast-import", text="".join(f"{commit}data <<END\n{policy}END\n" for policy in policies))
    return git("rev-list", "--reverse", "main").split()


def _rows(contract: Contract, generation: int, commit: str, rate: float, spend: Spend) -> Iterator[str]:
    luck, usage = random.Random(commit), Usage(calls=12, tokens=48_000, cost_usd=0.02)
    shared = {"contract": contract.id, "commit": commit, "generation": generation, "trial": 0}
    for task in contract.pack.tasks:
        row = Row(
            reward=float(luck.random() < rate),
            checks={"safety": True, "tool_contract": True},
            usage={"agent": usage, "user": usage},
            seconds=luck.uniform(20, 90),
            task=task.id,
            seed=luck.getrandbits(31),
            **shared,
        )
        spend.add_episode(row)
        yield row.model_dump_json()


def _verdict(contract: Contract, rate: float, kept: bool, luck: random.Random) -> dict[str, Any]:
    gain = 0.08 if kept else luck.uniform(-0.15, 0.04)
    return Verdict(
        contract=contract.id,
        verdict="KEEP" if kept else "REJECT",
        reasons=() if kept else ("not_shown",),
        baseline_mean=rate,
        candidate_mean=rate + gain,
        improvement=gain,
        lower=gain - 0.05,
        upper=gain + 0.05,
        pairs=contract.pack.pairs,
        planned_pairs=contract.pack.pairs,
    ).model_dump(mode="json")


def measure(folder: Path, words: tuple[str, ...]) -> tuple[float, float]:
    """CPU seconds and peak resident megabytes of one command, on Linux."""
    command = [sys.executable, "-P", "-m", "crucible", *words]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as child:
        _, code, used = os.wait4(child.pid, 0)
    if code:
        raise SystemExit(f"crucible {words[0]} failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6


def _clocks() -> tuple[float, float]:
    """Wall time, and the CPU time of the browser with all its processes."""
    children = (child.cpu_times() for child in psutil.Process().children(recursive=True))
    return time.perf_counter(), sum(used.user + used.system for used in children)


def time_page(file: Path) -> list[float]:
    """Both clocks until the page has loaded, then until a cell's episodes show: medians of five tabs."""
    times = []
    with chromium() as browser:
        for _ in range(5):
            tab = browser.new_page()
            time.sleep(2)  # The browser's own start is no part of it.
            began = _clocks()
            tab.goto(file.as_uri())
            (cell := tab.locator("#grid td button").first).wait_for()
            shown = _clocks()
            cell.click()
            tab.locator(".step").first.wait_for()
            times.append([*map(sub, shown, began), *map(sub, _clocks(), shown)])
    return list(map(median, zip(*times, strict=True)))


def page() -> None:
    with tempfile.TemporaryDirectory() as name:
        fill(Path(name), attempts=40, tasks=5000)
        add_trajectories(Path(name), 10_000)
        seconds, _ = measure(Path(name), ("report",))
        times = time_page(file := Path(name, "crucible-report.html"))
        print(f"5,000 tasks: {file.stat().st_size / 1e6:.0f} MB, written in {seconds:.0f} s of CPU")
        print("It opens in {:.1f} s ({:.1f} s of CPU), its first cell in {:.1f} s ({:.1f} s).".format(*times))


def tables() -> None:
    with tempfile.TemporaryDirectory() as name:
        fill(Path(name), attempts=500, tasks=1961)
        print("| On 500 attempts and 1,000,110 episodes | CPU time | Peak memory |\n|---|---|---|")
        for words in COMMANDS:
            seconds, megabytes = measure(Path(name), words)
            print(f"| `{' '.join(words)}` | {seconds:.1f} s | {megabytes:.0f} MB |", flush=True)


def main() -> None:
    page()
    tables()


if __name__ == "__main__":
    main()
