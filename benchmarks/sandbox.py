"""What confinement adds to starting a producer."""

import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

from actor.sandbox import Choice, Confinement, pick, run
from benchmarks.episodes import milliseconds
from benchmarks.timing import table


def median(call: Callable[[], object]) -> str:
    return f"{statistics.median(milliseconds(call) for _ in range(15)):.0f} ms"


def main() -> None:
    bare = partial(subprocess.run, ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"], check=True)
    rows = [("`bwrap` alone, with one mount", median(bare))]
    for mechanism in map(pick, get_args(Choice)[1:]):
        with tempfile.TemporaryDirectory() as folder:
            confinement = Confinement(mechanism, writable=(Path(folder),))
            rows.append((mechanism, median(partial(run, ["true"], Path(folder), confinement))))
    table(["Sandbox", "Run `true`"], rows)


if __name__ == "__main__":
    main()
