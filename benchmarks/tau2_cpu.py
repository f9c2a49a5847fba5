"""CPU time of 114 telecom episodes: `tau2 run` against the tau2 assay, on one loopback server.

The server answers at once with the playbook's scripts, less two rules, so that some episodes fail. It lives
in this process, which is not counted. Each side is a child, counted with its imports and all descendants.
The scripts never reconnect a VPN, the one step at which `tau2 run` leaks state from episode to episode.
"""

import json
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from assays.protocol import Tasks
from assays.tau2.install import stock_policy
from assays.tau2.playbook.telecom import RULES, playbook
from tests.support.model_server import ModelServer
from tests.support.tau2 import opened, play, playbook_answer

JOBS = 3
"""The default of `tau2 run`."""
MODEL = "openai/scripted"
ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "PYTHON_DOTENV_DISABLED": "1",
    "OPENAI_API_KEY": "none",
}


def play_base(url: str, folder: Path) -> None:
    """Our side. It leaves every outcome and trajectory in a file, as `tau2 run` does."""
    model = {"name": MODEL, "base_url": url, "temperature": 0.0}
    with opened(folder, stock_policy("telecom"), domain="telecom", agent=model, user=model) as assay:
        assay.identity()
        assay.check(folder)
        cases = assay.packs(Tasks(train="base", sealed=0)).train
        with ThreadPoolExecutor(JOBS) as threads:
            played = list(threads.map(lambda case: play(assay, folder, case), cases))
        while len(psutil.Process().children(recursive=True)) > 1:  # a fork counts once it is reaped
            time.sleep(0.05)
    rows = [
        {"task": case.id, "messages": trajectory, **outcome.model_dump(mode="json")}
        for case, (outcome, trajectory) in zip(cases, played, strict=True)
    ]
    (folder / "ours.json").write_text(json.dumps(rows))


def cpu_seconds(*command: str | Path, folder: Path | None = None) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, env=os.environ | ENVIRONMENT, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_ours(url: str, folder: Path) -> tuple[float, dict[str, tuple[float, list[str]]]]:
    seconds = cpu_seconds(sys.executable, "-m", "benchmarks.tau2_cpu", url, folder)
    rows = json.loads((folder / "ours.json").read_text())
    return seconds, {row["task"]: (row["reward"], said(row)) for row in rows}


def run_peer(url: str, folder: Path) -> tuple[float, dict[str, tuple[float, list[str]]]]:
    tau2, settings = Path(sys.executable).with_name("tau2"), json.dumps({"temperature": 0.0, "api_base": url})
    cpu_seconds(tau2, "--help", folder=folder)  # compiles its bytecode, which is not counted
    options = ["--domain", "telecom", "--max-concurrency", str(JOBS), "--results-dir", str(folder)]
    for role in ("agent", "user"):
        options += [f"--{role}-llm", MODEL, f"--{role}-llm-args", settings]
    seconds = cpu_seconds(tau2, "run", *options, "--save-to", "peer", folder=folder)
    rows = json.loads((folder / "peer.json").read_text())["simulations"]
    return seconds, {row["task_id"]: (row["reward_info"]["reward"], said(row)) for row in rows}


def said(row: dict) -> list[str]:
    return [message["content"] for message in row["messages"]]


def main() -> None:
    policy = playbook(name for name in RULES if name not in ("refuel", "vpn"))
    server = ModelServer(lambda request: playbook_answer(request, policy), record=False)
    with server, TemporaryDirectory() as folder:
        peer_seconds, peer = run_peer(server.url, Path(folder))
        our_seconds, ours = run_ours(server.url, Path(folder))
    print("| Runner | Episodes | Passed | CPU seconds | Share |\n|---|---|---|---|---|")
    for name, seconds, rows in (("`tau2 run`", peer_seconds, peer), ("Crucible", our_seconds, ours)):
        passed = sum(reward == 1 for reward, _ in rows.values())
        print(f"| {name} | {len(rows)} | {passed} | {seconds:.1f} | {seconds / peer_seconds:.1%} |")
    rewards, texts = (sum(ours[task][part] == peer[task][part] for task in peer) for part in (0, 1))
    print(
        f"\nOf {len(peer)} episodes, {rewards} have the same reward and {texts} the same text in every turn."
    )
    if rewards != len(peer):
        sys.exit(1)


if __name__ == "__main__":
    play_base(sys.argv[1], Path(sys.argv[2])) if sys.argv[1:] else main()
