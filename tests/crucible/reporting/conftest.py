import pytest

from tests.support.browser import MARKUP
from tests.support.campaigns import World
from tests.support.repos import commit

TALKATIVE = """\
    answer["trajectory"] = [{"role": "user", "content": task}, {"role": "assistant", "content": str(policy)}]
    answer["trajectory"] += [{"role": "tool", "content": f"step {n} " + "x" * 900} for n in range(40)]
"""
PICKY = """\
    answer["checks"]["safe"] = task not in policy.get("harms", ())
    answer |= {"reward": 0.0, "failure_code": "too_hard"} if task == "t0" else {}
"""


@pytest.fixture(scope="package")
def sealed(tmp_path_factory):
    """KEEP, an early REJECT, an INVALID by faults, one by its path, then a seal. All full of markup."""
    plan = [{"rate": 1.0, "note": MARKUP}, {"rate": 0.0}, {"rate": 1.0, "broken": 1}, {"file": "evaluate.py"}]
    world = World.make(tmp_path_factory.mktemp("sealed"), plan, train=12).control(cost=0.25)
    evaluator, producer, train = (
        (world.repo / name).read_text() for name in ("evaluate.py", "propose.py", "train.jsonl")
    )
    subject = f"=1+1 | `@all` \x1b[31m{MARKUP}"
    identity = "'-c', 'user.name=a', '-c', 'user.email=a@example.com'"
    files = {
        "evaluate.py": evaluator.replace('    if "cost" in', TALKATIVE + '    if "cost" in'),
        "propose.py": producer
        + f"import subprocess; subprocess.run(['git', {identity}, 'commit', '-am', {subject!r}])\n",
        "train.jsonl": train.replace('"t0"', '"=cmd|<b>t0</b>"'),
    }
    commit(world.repo, files)
    world.campaign.search()
    world.campaign.seal()
    return world


@pytest.fixture(scope="package")
def vetoed(tmp_path_factory):
    """The start fails one task, and the only candidate breaks a check on two."""
    rule = {"absolute_checks": ["safe"], "early_stop": False}
    plan = [{"rate": 1.0, "harms": ["t5", "t7"]}]
    world = World.make(tmp_path_factory.mktemp("vetoed"), plan, rate=1.0, rule=rule)
    evaluator = (world.repo / "evaluate.py").read_text()
    commit(
        world.repo,
        {"evaluate.py": evaluator.replace('    if "cost" in', TALKATIVE + PICKY + '    if "cost" in')},
    )
    world.campaign.search()
    return world


@pytest.fixture(scope="package")
def screened(tmp_path_factory):
    """One proposal of three lines, of which one mends every task, one breaks half, and one does nothing."""
    world = World.make(tmp_path_factory.mktemp("screened"), [{}], search={"strategy": "screen"})
    evaluator = """\
import json, sys
for line in sys.stdin:
    rules, task = open("policy.md").read(), json.loads(line)["task"]["id"]
    print(json.dumps({"reward": float("Help" in rules and not ("Hurt" in rules and task < "t4"))}))
"""
    policy = "# A\n\n{}# B\n\n{}# C\n\n{}# D\n"
    edited = policy.format("Help the user.\n\n", "Hurt the user.\n\n", "Say <b>hello</b>.\n\n")
    files = {"evaluate.py": evaluator, "propose.py": f"open('policy.md', 'w').write({edited!r})"}
    commit(world.repo, files | {"policy.md": policy.format("", "", "")})
    world.configure(budget={"episodes": 80}).campaign.search()
    return world
