"""`next`, `push` and `pull`, with real git and a bare repository as the remote."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest

import crucible
from tests.crucible.test_screening import add, policy_at, screened
from tests.support.campaigns import MARKER, World, tasks, verdicts
from tests.support.repos import commit, git

PLAN = [{"rate": 1.0}, {"rate": 0.0}, {"rate": 0.0, "again": 1}]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    world = World.make(tmp_path_factory.mktemp("searched"), PLAN, budget={"attempts": 1})
    commit(world.repo, {})
    world.campaign.search()
    return world


@pytest.fixture
def ours(searched, tmp_path):
    world = World(shutil.copytree(searched.folder, tmp_path / "ours"), dict(searched.config))
    git(tmp_path, "clone", "-q", "--bare", world.repo, "remote.git")
    git(world.repo, "remote", "add", "origin", tmp_path / "remote.git")
    return world


def clone(ours, name="theirs"):
    folder = ours.folder.parent / name
    git(ours.folder.parent, "clone", "-q", "--no-local", "remote.git", folder / "repo")
    git(folder / "repo", "config", "fetch.prune", "true")
    shutil.copy(ours.folder / "sealed.jsonl", folder)
    return World(folder, dict(ours.config))


def pulled(world, **which):
    return [each["outcome"] for each in crucible.pull(path=world.repo, **which)["campaigns"]]


def test_another_clone_verifies_and_carries_on_and_hands_back(ours, searched):
    assert [ours.campaign.push()["outcome"] for _ in range(2)] == ["pushed", "same"]
    theirs = clone(ours)
    assert pulled(theirs) == ["pulled"] and pulled(theirs) == ["same"]
    git(theirs.repo, "gc", "-q", "--prune=now")
    assert theirs.campaign.status()["attempts"] == ours.campaign.status()["attempts"]

    paid = len(searched.played())
    assert verdicts(theirs.configure(budget={"attempts": 2}).campaign.search()) == ["KEEP", "REJECT"]
    assert len(searched.played()) - paid <= 16
    assert theirs.campaign.seal()["seal"]["decision"] == "ELIGIBLE"
    assert pulled(theirs) == ["ahead"] and theirs.campaign.push()["outcome"] == "pushed"

    with pytest.raises(crucible.UserError, match="Another clone has gone on"):
        ours.campaign.seal()
    assert ours.campaign.push()["outcome"] == "behind" and pulled(ours) == ["pulled"]
    assert crucible.verify(ours.repo) == {"ok": True, "verdicts": 3, "problems": []}
    assert ours.refs()["refs/crucible/eligible/demo"] == theirs.campaign.status()["head"]
    everything = git(ours.folder.parent / "remote.git", "cat-file", "--batch-all-objects", "--batch")
    assert "seal_decided" in everything and f"{MARKER} " not in everything


def test_two_clones_that_both_went_on_are_told_and_lose_nothing(ours):
    ours.campaign.push()
    pulled(theirs := clone(ours))
    theirs.configure(budget={"attempts": 2}).campaign.search()
    sealed = ours.campaign.seal()
    theirs.campaign.push()
    done = ours.cli("push", "--json")
    said = json.loads(done.stdout)
    assert (done.returncode, said["outcome"]) == (1, "parted") and pulled(ours) == ["parted"]
    assert ours.campaign.status()["seal"] == sealed["seal"] and pulled(theirs) == ["same"]
    with pytest.raises(crucible.UserError, match="already spent"):
        theirs.campaign.seal()
    assert pulled(third := clone(ours, "third"), fork=said["fork"]) == ["pulled"]
    assert third.campaign.status()["seal"] == sealed["seal"]


def test_records_that_do_not_hold_are_not_taken(ours):
    ours.campaign.push()
    theirs, ref = clone(ours), "refs/crucible/shared/demo"
    git(theirs.repo, "fetch", "-q", "origin", ref)
    git(theirs.repo, "checkout", "-q", "FETCH_HEAD")
    rows = (theirs.repo / "episodes/00000.jsonl").read_text()
    commit(theirs.repo, {"episodes/00000.jsonl": rows.replace('reward\\":0.0', 'reward\\":1.0', 1)})
    git(theirs.repo, "push", "-q", "origin", f"HEAD:{ref}")
    assert pulled(theirs) == ["refused"] and not theirs.database.exists()


def test_a_push_publishes_none_of_the_users_own_commits(ours):
    commit(ours.repo, {"private.txt": "not yet"})
    ours.configure(name="second").campaign.search()
    with pytest.raises(crucible.UserError, match="on no branch of the remote"):
        ours.campaign.push()
    git(ours.repo, "push", "-q", "origin", "main")
    assert ours.campaign.push()["outcome"] == "pushed"


def test_no_key_that_an_evaluator_can_reach_is_stored_or_pushed(tmp_path, monkeypatch):
    keys = ["named-under-a-plain-name-1", "from/the+env=file", "sk-proj-" + "Zx81" * 8]
    monkeypatch.setenv("SERVICE_LOGIN", keys[0])
    monkeypatch.setenv("MODEL", "a-model-2027-01-01")
    world = World.make(tmp_path, PLAN[:1], assay={"env": ["SERVICE_LOGIN", "MODEL"]}, sandbox="none")
    said = f"{keys} ?key=from%2Fthe%2Benv%3Dfile a-model-2027-01-01 later-known-as-a-key"
    (tmp_path / "outside/said").write_text(said)
    script = (world.repo / "evaluate.py").read_text()
    words = 'said = open(folder + "/said").read(); answer["trajectory"] = [{"role": "tool", "content": said}]'
    commit(world.repo, {"evaluate.py": script.replace("    played =", f"    {words}\n    played =")})
    (world.repo / ".env").write_text(
        f'# Keys\nexport SEARCH_API_KEY="{keys[1]}"\nDEBUG=later-known-as-a-key\n'
    )
    world.campaign.search()
    with closing(sqlite3.connect(world.database)) as database:
        (stored,) = {
            zlib.decompress(row) for (row,) in database.execute("SELECT zlib_json FROM trajectories")
        }
    assert stored.count(b"[redacted]") == 4 and b"a-model-2027-01-01" in stored

    git(tmp_path, "clone", "-q", "--bare", world.repo, "remote.git")
    monkeypatch.setenv("OTHER_TOKEN", "later-known-as-a-key")
    with pytest.raises(crucible.UserError, match="holds a key"):
        world.campaign.push(str(tmp_path / "remote.git"))


def test_the_next_campaign_has_the_new_branch_the_last_head_and_its_open_edits(tmp_path):
    world = screened(tmp_path, [add("fix 1", "fix 2"), add("fix 3", "noise")], budget={"attempts": 1})
    commit(world.repo, {"policy.md": "# Rules\n\nBe kind.\n\n## More\n"})
    first = world.configure(budget={"attempts": 1, "episodes": 200}).campaign.search()
    assert verdicts(first) == ["KEEP"]
    world.configure(budget={"attempts": 2, "episodes": 2000}).control(outage_at=len(world.played()))
    assert world.configure(rule={"retries": 1}).campaign.search()["stop_reason"] == "outage"

    branch = commit(
        world.repo, {"policy.md": "# Our rules\n\nBe kind.\n\n## More\n", "train.jsonl": tasks(24, "t")}
    )
    with pytest.raises(crucible.UserError, match="crucible next"):
        world.control().campaign.search()
    asked = len(world.requests())
    world.configure(budget={"attempts": 1, "episodes": 300})
    before = (world.repo / "crucible.toml").read_text()
    status = world.campaign.next()
    assert (status["campaign"], status["previous"], verdicts(status)) == ("demo-2", "demo", ["KEEP"])
    assert (world.repo / "crucible.toml").read_text() == before.replace('"demo"', '"demo-2"')
    assert {"# Our rules", "- fix 1", "- fix 2"} <= set(policy_at(world, status["start"]))
    assert "- fix 3" in policy_at(world, status["head"]) and len(world.requests()) == asked

    seal = world.campaign.seal()["seal"]
    assert (seal["decision"], seal["baseline"], seal["baseline_mean"]) == ("ELIGIBLE", branch, 0.25)
    assert git(world.repo, "rev-parse", "HEAD") == branch and crucible.verify(world.repo)["ok"]


def test_a_conflict_with_the_branch_changes_nothing_and_a_merge_settles_it(ours):
    head = ours.campaign.status()["head"]
    commit(ours.repo, {"policy.md": '{"rate": 0.5}'})
    with pytest.raises(crucible.UserError, match=f"same lines of policy.md. Run `git merge {head[:12]}`"):
        ours.campaign.next()
    assert ours.campaign.home.campaign == "demo" and not (ours.repo / ".git/crucible/demo-2").exists()
    git(ours.repo, "merge", "-q", "-X", "ours", "--no-edit", head)
    status = ours.campaign.next("later")
    assert (status["campaign"], status["start"]) == ("later", git(ours.repo, "rev-parse", "HEAD"))


def test_a_next_that_was_cut_short_carries_on_under_the_same_name(ours):
    class Interrupt(crucible.Progress):
        def played(self, spend):
            raise KeyboardInterrupt

    commit(ours.repo, {"plan.json": json.dumps(PLAN[1:])})
    with pytest.raises(KeyboardInterrupt):
        ours.campaign.next(progress=Interrupt())
    status = ours.campaign.next()
    assert (status["campaign"], verdicts(status)) == ("demo-2", ["REJECT"])
