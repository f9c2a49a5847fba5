"""What confinement adds to starting a command, and what the command assay adds to an episode."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from actor.sandbox import Confinement, pick, run
from assays import kinds
from assays.command.config import CommandConfig
from assays.protocol import Case, Episode, Site

EVALUATOR = "import sys\nfor line in sys.stdin: print('{\"reward\": 1}')"


def median_ms(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def measure(mechanism: str, folder: Path) -> list[float]:
    checkout = folder / "scratch" / "checkout"
    checkout.mkdir(parents=True)
    views = [Confinement(mechanism, view, writable=(checkout,)) for view in ("listed", "whole")]
    starts = [median_ms(partial(run, ["true"], checkout, view), 15) for view in views]
    site = Site(folder, folder, checkout.parent, (), (), mechanism)
    episode = Episode("commit", "train", Case("a", "a", "", {"id": "a"}), 0, 0)
    with closing(kinds.build(CommandConfig(command=(sys.executable, "-c", EVALUATOR)), site)) as assay:
        assert assay.play(checkout, episode).outcome.reward == 1
        return [*starts, median_ms(partial(assay.play, checkout, episode), 3000)]


def main() -> None:
    bare = partial(subprocess.run, ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"], check=True)
    print(f"`bwrap` alone, with one mount: {median_ms(bare, 15):.0f} ms\n")
    print("| Mechanism | Run `true`, producer's view | Run `true`, assay's view | Warm episode |")
    print("|---|---|---|---|")
    for mechanism in map(pick, ("bubblewrap", "namespaces", "sandlock", "none")):
        with tempfile.TemporaryDirectory() as folder:
            listed, whole, episode = measure(mechanism, Path(folder))
        print(f"| {mechanism} | {listed:.0f} ms | {whole:.0f} ms | {1000 * episode:.0f} µs |")


if __name__ == "__main__":
    main()
