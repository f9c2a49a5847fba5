"""What a clean start adds to an episode, in a repository of 5,000 files. Arguments choose the sandboxes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import get_args

import psutil

from actor.sandbox import Choice, pick
from artifacts.repository import Repository
from assays import kinds
from assays.command.config import CommandConfig
from assays.protocol import AssayConfig, Case, Episode, Site
from assays.python.config import PythonConfig
from assays.runner import LocalRunner
from benchmarks.timing import table

FILES, REPEATS = 5000, 50
CODE = {
    "evaluate.py": """import json, sys
for line in sys.stdin:
    open("out.txt", "w").close()
    print(json.dumps({"reward": 1, "episode": json.loads(line)["episode"]}))
""",
    "agent.py": "def solve(task):\n    open('out.txt', 'w').close()\n    return 1\n",
    "grader.py": "def grade(task, output):\n    return output\n",
}
COMMAND = (sys.executable, "evaluate.py")
ASSAYS: dict[str, AssayConfig] = {
    "Fresh command": CommandConfig(command=COMMAND),
    "Warm command": CommandConfig(command=COMMAND, warm=True),
    "Python function": PythonConfig(function="agent.py:solve", python=sys.executable),
    "Agent and grader": PythonConfig(
        agent="agent.py:solve", grader="grader.py:grade", inputs=("id",), python=sys.executable
    ),
}


def make_repository(top: Path) -> None:
    for name, text in (CODE | {f"src/p{n % 250}/m{n}.py": f"x = {n}\n" for n in range(FILES)}).items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    for step in "init", "add .", "-c user.name=a -c user.email=a@localhost commit -m Start":
        subprocess.run(["git", *step.split()], cwd=top, check=True, capture_output=True)


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def cpu_seconds() -> float:
    """Of this process and all its descendants, living or ended."""
    processes = psutil.Process(), *psutil.Process().children(recursive=True)
    return float(sum(sum(process.cpu_times()[:4]) for process in processes))


def cost(call: Callable[[], object]) -> tuple[float, float]:
    """In milliseconds: the mean CPU time of a call, and the median wall time."""
    before = cpu_seconds()
    wall = statistics.median(milliseconds(call) for _ in range(REPEATS))
    return 1000 * (cpu_seconds() - before) / REPEATS, wall


def measure(top: Path, mechanism: str, config: AssayConfig) -> tuple[float, float]:
    """After the first episode, which starts the sandbox."""
    with tempfile.TemporaryDirectory(dir=top / ".git") as scratch, closing(Repository(top)) as repository:
        site = Site(top, top, Path(scratch), (top / ".git",), ("policy.md",), mechanism)
        with closing(kinds.build(config, site)) as assay:
            runner, head = LocalRunner(assay, repository, site, lambda _: ()), str(repository.resolve("HEAD"))
            runner.prepare(head)

            def play() -> None:
                outcome = runner.play(Episode(head, "train", Case("a", "a", "", {"id": "a"}), 0, 0)).outcome
                assert outcome.reward == 1, outcome.detail

            play()
            return cost(play)


def main() -> None:
    print(f"CPU time, and wall time in brackets, in ms, at a load average of {os.getloadavg()[0]:.1f}.\n")
    with tempfile.TemporaryDirectory() as folder:
        make_repository(top := Path(folder).resolve())
        bare = cost(partial(subprocess.check_output, COMMAND, cwd=top, input=b'{"episode": ""}'))
        (top / "out.txt").unlink()
        print(f"The evaluator alone takes {bare[0]:.1f} ({bare[1]:.1f}), which a fresh command includes.\n")
        rows = []
        for mechanism in (
            pick(each) for each in get_args(Choice)[1:] if each in sys.argv or len(sys.argv) == 1
        ):
            costs = (measure(top, mechanism, config) for config in ASSAYS.values())
            rows.append([mechanism, *(f"{cpu:.1f} ({wall:.1f})" for cpu, wall in costs)])
    table(["Sandbox", *ASSAYS], rows)


if __name__ == "__main__":
    main()
