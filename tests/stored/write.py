"""Store campaigns, studies and conversations with the installed release, and what it says about them.

Run it once for each new format, with that release's Python: `python -m tests.stored.write format-N.tar.xz`.
The campaigns use no sandbox and only relative paths, so that they can be carried on anywhere.
Every producer, evaluator and judge here is a script, and none is a model.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.agents import Stage
from tests.support.campaigns import toml
from tests.support.model_server import error, tool_call
from tests.support.repos import commit, git, make_repo

TOP = Path("/tmp/stored")
"""Harbor's trials and the conversations record the folder that they ran in."""

EVALUATOR = """\
import json, os, random, sys, time
log, policy = os.environ["PLAYED"], json.load(open("policy.json"))
for count, line in enumerate(sys.stdin):
    ask = json.loads(line)
    task, luck = ask["task"], random.Random(f"{ask['seed']} {policy}")
    margin = policy["skill"] - task["hard"] + luck.gauss(0, 0.12)
    reward = round(min(1, max(0, 0.5 + margin)), 3) if task["graded"] else float(margin > 0)
    answer = {"reward": reward, "checks": {"safe": not policy.get("unsafe"), "polite": margin > -0.9}}
    answer["usage"] = {"calls": 1, "tokens": 10, "cost_usd": 0.001}
    answer["failure_code"] = None if reward > 0.5 else "wrong"
    if task["id"].endswith("3"):
        answer["trajectory"] = [{"role": "user", "content": task["ask"]}]
    trouble = policy.get("trouble") if os.path.exists(log + ".trouble") and count > 4 else None
    if trouble == "stall":
        open(log + ".stalled", "w").close()
        time.sleep(60)
    if trouble == "outage":
        open(log + ".down", "w").close()
    if policy.get("broken") or os.path.exists(log + ".down") or (policy.get("flaky") and count == 2):
        answer = {"error": "HTTP 503"}
    else:
        with open(log, "a") as file:
            print(json.dumps([policy, task["id"], ask["trial"], ask["seed"]]), file=file)
    print(json.dumps(answer))
"""

PRODUCER = """\
import json, os, sys, time
log, step = os.environ["PLAYED"], json.load(open("plan.json"))[json.load(sys.stdin)["attempt"] - 1]
if step.get("trouble") == "propose" and os.path.exists(log + ".trouble"):
    open(log + ".stalled", "w").close()
    time.sleep(60)
if step.get("fails"):
    sys.exit("No idea.")
json.dump(step, open(step.get("file", "policy.json"), "w"))
"""


def environment(folder):
    return os.environ | {"PLAYED": str(folder / "played"), "CRUCIBLE_AGENT_HOME": str(TOP / "agent")}


def run(folder, *words, **variables):
    """The JSON that a command prints."""
    argv, env = [sys.executable, "-P", "-m", *words, "--json"], environment(folder.parent) | variables
    done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1, 3), done.stdout + done.stderr
    return json.loads(done.stdout)


def long_plan(count, seed):
    """Mostly edits that harm or do nothing, two real gains, and each kind of failure."""
    luck, skill, plan = random.Random(seed), 0.2, []
    for number in range(1, count + 1):
        if number in (count // 3, 2 * count // 3):
            skill += 0.3
            plan.append({"skill": round(skill, 2)})
        else:
            plan.append({"skill": round(skill + luck.uniform(-0.35, 0.03), 3), "edit": number})
    plan[4], plan[6], plan[8] = plan[0], {"fails": True}, {"file": "evaluate.py"}
    plan[10], plan[12] = {"skill": 0.9, "unsafe": True}, {"skill": 0.2, "broken": True}
    plan[14] |= {"flaky": True}
    return plan


def short_plan(trouble=None):
    """A loss, a gain, a loss, a gain that may meet trouble, and a loss."""
    return [{"skill": 0}, {"skill": 0.6}, {"skill": 0.3}, {"skill": 1.3, "trouble": trouble}, {"skill": 0.4}]


def tasks(prefix, count, family, graded, copies=0):
    rows = [
        {"id": f"{prefix}{n}", "ask": f"{prefix} {n}", "hard": round(n / count, 3), "graded": graded}
        | ({"family": f"{prefix}f{n // family}"} if family > 1 else {})
        for n in range(count)
    ]
    rows += [row | {"id": f"copy-{row['id']}"} for row in rows[:copies]]
    return "".join(json.dumps(row) + "\n" for row in rows)


def campaign(name, plan, *, train=24, trials=1, family=1, graded=False, copies=0, attempts=None, **config):
    repo = TOP / "campaigns" / name / "repo"
    config = {
        "name": name,
        "surface": ["policy.json"],
        "sandbox": "none",
        "jobs": 1,
        "producer": {"command": ["python3", "-S", "propose.py"], "env": ["PLAYED"]},
        "assay": {"kind": "command", "command": ["python3", "-S", "evaluate.py"], "env": ["PLAYED"]},
        "tasks": {"train": "train.jsonl", "sealed": "../sealed.jsonl", "trials": trials},
        "rule": {"retries": 1},
        "budget": {"attempts": attempts or len(plan)},
    } | config
    files = {"evaluate.py": EVALUATOR, "propose.py": PRODUCER, "plan.json": json.dumps(plan)}
    files |= {"policy.json": '{"skill": 0.2}', "train.jsonl": tasks("t", train, family, graded, copies)}
    make_repo(repo, files | {"crucible.toml": toml(config) + "\n"})
    (repo.parent / "sealed.jsonl").write_text(tasks("s", 24, family, graded, copies))
    return repo


def search(repo):
    run(repo, "crucible", "search")
    return repo


def seal(repo):
    run(search(repo), "crucible", "bundle", "-o", "../bundle")
    run(repo, "crucible", "seal", "../bundle")
    run(repo, "crucible", "export", "-o", "../exported", "--format", "csv")
    for table in (repo.parent / "exported").glob("*.csv"):
        table.unlink()
    return repo


def troubled(repo, kill=True):
    (repo.parent / "played.trouble").touch()
    if not kill:
        return search(repo)
    argv = [sys.executable, "-P", "-m", "crucible", "search"]
    with subprocess.Popen(argv, cwd=repo, env=environment(repo.parent), stdout=subprocess.DEVNULL) as process:
        while not (repo.parent / "played.stalled").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    return repo


def replay():
    commits = ["ideas~4", "ideas~3", "ideas~2", "ideas~1", "ideas"]
    repo = campaign("replay", [], attempts=3, producer={"replay": commits})
    git(repo, "switch", "-qc", "ideas")
    for step in short_plan():
        commit(repo, {"policy.json": json.dumps(step)}, f"Set the skill to {step['skill']}")
    git(repo, "switch", "-q", "main")
    return search(repo)


def uncommitted():
    repo = campaign("uncommitted", short_plan(), attempts=3)
    (repo / "evaluate.py").write_text(EVALUATOR + "# Not committed.\n")
    return search(repo)


def refused():
    repo = campaign("refused", short_plan(), attempts=2)
    rows = ({"id": f"s{n}", "ask": f"s {n}", "hard": 9, "graded": False} for n in range(8))
    (repo.parent / "sealed.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return seal(repo)


STRICT = {"retries": 1, "absolute_checks": ["safe"], "min_improvement": 0.02}
CAMPAIGNS = (
    lambda: seal(campaign("sealed", long_plan(110, 1), trials=2, rule=STRICT)),
    lambda: seal(campaign("loose", long_plan(70, 2), trials=3, family=2, graded=True, rule={"alpha": 0.3})),
    lambda: search(campaign("unsealed", long_plan(110, 3), train=36, jobs=3)),
    lambda: search(campaign("bootstrap", short_plan(), graded=True, rule={"method": "paired_bootstrap.v2"})),
    lambda: troubled(campaign("between", short_plan("propose"))),
    lambda: troubled(campaign("killed", short_plan("stall"), trials=2, family=2)),
    lambda: troubled(campaign("outage", short_plan("outage")), kill=False),
    lambda: search(campaign("copies", short_plan(), attempts=3, copies=4)),
    replay,
    uncommitted,
    refused,
)


def write_campaign(make):
    """What the release says is read from a copy, since a reader may tidy what a killed run left."""
    repo = make()
    git(repo, "gc", "-q")
    for flag in repo.parent.glob("played.*"):
        flag.unlink()
    copy = shutil.copytree(repo, repo.with_name("copy"), symlinks=True)
    said = {word: run(copy, "crucible", word) for word in ("status", "verify")}
    for table in "attempts", "seal":
        said[table] = run(copy, "crucible", "query", f"FROM {table}")
    said["episodes"] = run(copy, "crucible", "query", EPISODES)
    shutil.rmtree(copy)
    (repo.parent / "said.json").write_text(json.dumps(said))


EPISODES = """
    SELECT stage, attempt, arm, generation, ending, failure_code, count(*) AS episodes, sum(tokens) AS tokens,
        round(sum(reward), 6) AS reward, count(DISTINCT task) AS tasks, count_if(checks['safe']) AS safe
    FROM episodes GROUP BY ALL ORDER BY ALL
"""


def write_studies():
    run(TOP, "jev_eval", "demo", "demo", "--no-nli")
    (folder := TOP / "studies").mkdir()
    for name in "verdict", "delivery":
        (TOP / "demo" / "runs" / name).rename(folder / name)
        run(folder, "jev_eval", "export", name, "-o", f"{name}-public")
    shutil.rmtree(TOP / "demo")


def write_conversations():
    (work := TOP / "work").mkdir()
    write = tool_call("write_file", {"path": "log", "content": "once\n", "append": True})
    said = {}
    for name, last, verdict in (
        ("delivered", "It is written.", "supported"),
        ("held", "It is written twice.", "contradicted"),
        ("unfinished", error(401), "supported"),
    ):
        with Stage(write, last, verdicts=[verdict]) as stage:
            words = "run", "Write the log.", "--model", "openai/scripted", "--allow", "write"
            key = run(work, "crucible", "agent", *words, OPENAI_BASE_URL=stage.url)["id"]
        said[name] = {"id": key} | {
            w: run(work, "crucible", "agent", w, key) for w in ("timeline", "trajectory")
        }
    said["list"] = run(work, "crucible", "agent", "list")
    (TOP / "agent" / "said.json").write_text(json.dumps(said))
    shutil.rmtree(work)


def anonymous(member):
    return None if member.issym() else member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    TOP.mkdir()
    with ThreadPoolExecutor(5) as pool:
        jobs = [pool.submit(write_campaign, make) for make in CAMPAIGNS]
        for job in [*jobs, pool.submit(write_studies), pool.submit(write_conversations)]:
            job.result()
    with tarfile.open(sys.argv[1], "x:xz", preset=9) as archive:
        archive.add(TOP, ".", filter=anonymous)
    shutil.rmtree(TOP)
