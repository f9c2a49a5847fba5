"""Bootstrap intervals beside GEODE's, and `recompute` on a large table.

Both sides get the same judgments and seed, and their intervals must agree. Each is timed from its records in
memory to the interval of one paired difference, in CPU seconds, as the best of a few runs.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.peers import GEODE, python_with
from jev_eval.analysis import AnalysisOptions, ItemJudgment, metrics
from jev_eval.analysis.bootstrap import draw
from jev_eval.analysis.panel import Panel

LABELS = ("supported", "contradicted", "insufficient_evidence")
METRICS = ("accuracy", "ece", "auroc", "aurc")
REPLICATES = 2000

PEER = """
import json, sys, time
from evals.benchmarks import decision_metrics as m

rows, replicates, runs = json.load(sys.stdin)
records = [m.ChoiceRecord(item, cluster, gold, True, answer, p) for item, cluster, gold, answer, p in rows]
pairs = list(zip(records[::2], records[1::2]))
found = {}
for name, metric in {
    "accuracy": lambda r: m.accuracy(r).value, "ece": m.ece, "auroc": m.auroc_error_detection,
    "aurc": lambda r: m.risk_coverage(r).aurc,
}.items():
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        clusters = m._clusters_of(pairs, lambda pair: pair[0].cluster_id)
        interval = m.cluster_bootstrap(clusters, m._paired(pairs, metric), seed=0, replicates=replicates)
        seconds.append(time.process_time() - start)
    found[name] = [min(seconds), interval.lower, interval.upper]
print(json.dumps(found))
"""


def judgments(items, cluster_size):
    """Two engines with unrounded probabilities. No ties is our slowest case, and both AURCs then agree."""
    random = np.random.default_rng(0)
    gold = random.integers(3, size=items)
    spreads = random.gamma(1 + 2 * np.eye(3)[gold][:, None], size=(items, 2, 3))
    spreads /= spreads.sum(axis=2, keepdims=True)
    for item in range(items):
        for engine, spread in zip(("llm", "jev"), spreads[item], strict=True):
            yield ItemJudgment(
                item=f"i{item}",
                cluster=f"c{item // cluster_size}",
                engine=engine,
                gold=LABELS[gold[item]],
                answer=LABELS[spread.argmax()],
                probabilities=dict(zip(LABELS, spread.tolist(), strict=True)),
                latency_s=random.lognormal(),
            )


def interval(panel, metric, replicates):
    llm, jev, clusters = panel.joint["llm"], panel.joint["jev"], panel.clusters
    options = AnalysisOptions(replicates=replicates)
    if metric == "accuracy":
        gains = metrics.mean(jev.correct.astype(int) - llm.correct, panel.cluster, clusters)
        return draw({"gains": gains}, clusters, options)["gains"][0].interval(options.confidence)
    statistic = metrics.ece if metric == "ece" else metrics.ranking
    drawn = draw({"jev": statistic(jev, clusters), "llm": statistic(llm, clusters)}, clusters, options)
    at = metric == "aurc"
    return drawn["jev"][at].minus(drawn["llm"][at]).interval(options.confidence)


def best_seconds(function, *arguments):
    seconds = []
    for _ in range(5):
        start = time.process_time()
        function(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds)


def side_by_side(items, peer_replicates, runs):
    rows = list(judgments(items, cluster_size=8))
    request = [[(j.item, j.cluster, j.gold, j.answer, j.probabilities) for j in rows], peer_replicates, runs]
    command = [python_with(GEODE), "-I", "-c", PEER]
    peer = json.loads(subprocess.check_output(command, input=json.dumps(request).encode()))
    panel = Panel(rows, "llm")
    for metric in METRICS:
        theirs, *bounds = peer[metric]
        np.testing.assert_allclose(interval(panel, metric, peer_replicates)[1:], bounds, atol=1e-9, rtol=0)
        theirs *= REPLICATES / peer_replicates
        ours = best_seconds(interval, panel, metric, REPLICATES)
        scaled = "" if peer_replicates == REPLICATES else f" (scaled from {peer_replicates} replicates)"
        print(f"| {items:,} | {metric} | {theirs:.3f}{scaled} | {ours:.4f} | {theirs / ours:.0f}× |")
    print(f"| {items:,} | records to arrays, once | | {best_seconds(Panel, rows, 'llm'):.4f} | |", flush=True)


def through_the_cli(items, cluster_size, folder):
    path = folder / "responses.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["item_id", "cluster_id", "engine", "gold", "answer", "latency_s", *(f"p_{x}" for x in LABELS)]
        )
        for j in judgments(items, cluster_size):
            writer.writerow(
                [j.item, j.cluster, j.engine, j.gold, j.answer, j.latency_s, *j.probabilities.values()]
            )
    start = time.monotonic()
    command = [sys.executable, "-P", "-m", "jev_eval", "recompute", path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        document, usage = json.load(child.stdout), os.wait4(child.pid, 0)[2]
    assert document["engines"]["jev"]["admitted"] == items
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - start
    print(f"| {items:,} | {document['clusters']:,} | {cpu:.1f} | {wall:.1f} | {usage.ru_maxrss / 1024:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer-replicates", type=int, default=100, help="GEODE's, on 10,000 rows (100 to 2000)"
    )
    parser.add_argument("--items", type=int, default=100_000, help="in the table for recompute")
    arguments = parser.parse_args()
    print("| Rows | Interval | GEODE, CPU s | Ours, CPU s | Speed-up |\n|---|---|---|---|---|")
    side_by_side(216, REPLICATES, runs=2)
    side_by_side(10_000, arguments.peer_replicates, runs=1)
    print("\n| Items, two engines | Clusters | CPU s | Wall s | Peak MiB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for cluster_size in (8, 1):
            through_the_cli(arguments.items, cluster_size, Path(folder))


if __name__ == "__main__":
    main()
