"""What a clean start adds to an episode, in a repository of 5,000 files."""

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

from actor.sandbox import Choice, pick
from artifacts.repository import Repository
from assays import kinds
from assays.command.config import CommandConfig
from assays.protocol import AssayConfig, Case, Episode, Site
from assays.python.config import PythonConfig
from assays.runner import LocalRunner
from benchmarks.timing import table

FILES, REPEATS = 5000, 100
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
    "command": CommandConfig(command=COMMAND),
    "warm": CommandConfig(command=COMMAND, warm=True),
    "function": PythonConfig(function="agent.py:solve", python=sys.executable),
    "apart": PythonConfig(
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


def measure(top: Path, mechanism: str, name: str) -> tuple[float, float]:
    """The first episode, and the median of the rest. A fresh command takes turns with the bare evaluator."""
    bare = partial(
        subprocess.run, COMMAND, cwd=top, input=b'{"episode": ""}', capture_output=True, check=True
    )
    with tempfile.TemporaryDirectory(dir=top / ".git") as scratch, closing(Repository(top)) as repository:
        site = Site(top, top, Path(scratch), (top / ".git",), ("policy.md",), mechanism)
        with closing(kinds.build(ASSAYS[name], site)) as assay:
            runner, head = LocalRunner(assay, repository, site, lambda _: ()), str(repository.resolve("HEAD"))
            runner.prepare(head)

            def play() -> None:
                outcome = runner.play(Episode(head, "train", Case("a", "a", "", {"id": "a"}), 0, 0)).outcome
                assert outcome.reward == 1, outcome.detail

            first, added = milliseconds(play), []
            for _ in range(REPEATS):
                added.append(milliseconds(play))
                if name == "command":
                    added[-1] -= milliseconds(bare)
                    (top / "out.txt").unlink()
    return first, statistics.median(added)


def main() -> None:
    print(f"Median wall time, at a load average of {os.getloadavg()[0]:.1f}.\n")
    with tempfile.TemporaryDirectory() as folder:
        make_repository(top := Path(folder).resolve())
        rows = []
        for mechanism in map(pick, get_args(Choice)[1:]):
            found = [measure(top, mechanism, name) for name in ASSAYS]
            rows.append([mechanism, *(f"{later:.1f} ms" for _, later in found), f"{found[0][0]:.0f} ms"])
    header = "Fresh command, beyond its own start", "Warm command", "Python function", "Agent and grader"
    table(["Sandbox", *header, "First episode"], rows)


if __name__ == "__main__":
    main()
