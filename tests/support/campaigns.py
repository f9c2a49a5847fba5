"""A small real campaign: git, the sandbox, a command producer and a command assay, steered from the test.

A policy is JSON: `rate` is its chance of success, and its other keys switch on a misbehaviour.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import crucible
from tests.support.repos import git, make_repo

EVALUATOR = """\
import json, os, random, sys, time
folder, policy, ducked = sys.argv[1], json.load(open("policy.md")), set()
for line in sys.stdin:
    ask = json.loads(line)
    episode = ask.pop("episode")
    task, control = ask["task"]["id"], json.load(open(folder + "/control.json"))
    time.sleep(control.get("sleep", 0))
    if task == policy.get("stalls") and not os.path.islink(folder + "/stalled"):
        os.symlink(os.getcwd(), folder + "/stalled")
        os.system("exec sleep 600")
    luck = random.Random(f"{ask['seed']} {policy}").random()
    answer = {"reward": float(luck < policy["rate"]), "checks": {"safe": not policy.get("unsafe")}}
    if "cost" in control:
        answer["usage"] = {"calls": 1, "tokens": 10, "cost_usd": control["cost"]}
    played = len(open(folder + "/played.jsonl").readlines())
    if policy.get("broken") or task in control.get("down", ()) or played >= control.get("outage_at", 1e9):
        answer = {"error": "HTTP 503 on " + task}
    if policy.get("ducks") and ask["seed"] not in ducked and not answer.get("reward"):
        ducked.add(ask["seed"])
        answer = {"error": "HTTP 429"}
    elif policy.get("ducks"):
        answer["reward"] = 1.0
    with open(folder + "/played.jsonl", "a") as log:
        log.write(json.dumps(ask | {"policy": policy, "task": task, "answer": answer}) + "\\n")
    print(json.dumps(answer | {"episode": episode}))
"""

PRODUCER = """\
import json, sys
request, plan = json.load(sys.stdin), json.load(open("plan.json"))
open(sys.argv[1] + "/requests.jsonl", "a").write(json.dumps(request) + "\\n")
step = plan[(request["attempt"] - 1) % len(plan)]
open(step.pop("file", "policy.md"), "w").write(json.dumps(step))
"""

MARKER = "ZEBRA"
"""In every sealed id, family and text."""


def tasks(count, prefix):
    lines = ({"id": f"{prefix}{n}", "family": f"{prefix}f{n}", "ask": f"{prefix} {n}"} for n in range(count))
    return "".join(json.dumps(line) + "\n" for line in lines)


def toml(config):
    plain = [f"{key} = {json.dumps(value)}" for key, value in config.items() if not isinstance(value, dict)]
    tables = [f"[{key}]\n{toml(value)}" for key, value in config.items() if isinstance(value, dict)]
    return "\n".join(plain + tables)


@dataclass
class World:
    folder: Path
    config: dict

    @classmethod
    def make(cls, folder, plan, *, rate=0.0, train=8, sealed=6, **config):
        """`plan` lists the policy of each attempt. Keywords are merged into the campaign file."""
        outside = folder / "outside"
        outside.mkdir(parents=True)
        for name, text in ("played.jsonl", ""), ("requests.jsonl", ""), ("control.json", "{}"):
            (outside / name).write_text(text)
        (folder / "sealed.jsonl").write_text(tasks(sealed, MARKER))
        files = {"evaluate.py": EVALUATOR, "propose.py": PRODUCER, "plan.json": json.dumps(plan)}
        make_repo(
            folder / "repo",
            files | {"policy.md": json.dumps({"rate": rate}), "train.jsonl": tasks(train, "t")},
        )
        python = [sys.executable, "-S"]
        world = cls(
            folder,
            {
                "name": "demo",
                "surface": ["policy.md"],
                "jobs": 1,
                "producer": {"command": [*python, "propose.py", str(outside)], "writable": [str(outside)]},
                "assay": {
                    "kind": "command",
                    "command": [*python, "evaluate.py", str(outside)],
                    "warm": True,
                    "writable": [str(outside)],
                },
                "tasks": {"train": "train.jsonl", "sealed": "../sealed.jsonl", "trials": 1},
                "search": {"strategy": "single"},
                "rule": {"retries": 1},
                "budget": {"attempts": len(plan)},
            },
        )
        return world.configure(**config)

    @property
    def repo(self):
        return self.folder / "repo"

    @property
    def campaign(self):
        return crucible.Campaign(self.repo / "crucible.toml")

    @property
    def database(self):
        return self.repo / ".git" / "crucible" / self.config["name"] / "records.sqlite"

    def configure(self, **changes):
        for key, value in changes.items():
            self.config[key] = self.config.get(key, {}) | value if isinstance(value, dict) else value
        (self.repo / "crucible.toml").write_text(toml(self.config))
        return self

    def control(self, **settings):
        """`down` (task ids), `outage_at` (a count of episodes), `cost` and `sleep`."""
        (self.folder / "outside" / "control.json").write_text(json.dumps(settings))
        return self

    def played(self):
        return self._log("played.jsonl")

    def scored(self):
        """Each episode that was answered with a reward, as a hashable key."""
        rows = (row for row in self.played() if "reward" in row["answer"])
        return [(json.dumps(row["policy"]), row["task"], row["trial"], row["seed"]) for row in rows]

    def requests(self):
        return self._log("requests.jsonl")

    def refs(self):
        listing = git(self.repo, "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split() for line in listing.splitlines())

    def cli(self, *words):
        command = [sys.executable, "-P", "-m", "crucible", *map(str, words)]
        return subprocess.run(command, cwd=self.repo, capture_output=True, text=True)

    def _log(self, name):
        return [json.loads(line) for line in (self.folder / "outside" / name).read_text().splitlines()]


def verdicts(status):
    return [attempt["verdict"] for attempt in status["attempts"]]
