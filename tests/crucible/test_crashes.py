"""After any crash the same command carries on, and ends as if nothing had happened."""

import itertools
import json
import shutil
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest

import crucible
from actor.sandbox.choice import probe
from tests.support.campaigns import MARKER, World, tasks, verdicts
from tests.support.crashes import crash
from tests.support.repos import commit, files_in, git
from tests.support.waiting import until

GOOD = {"rate": 1.0}
PLAN = [{"rate": 1.0, "file": "evaluate.py"}, GOOD, {"rate": 0.0}]
SHARES = 4
"""The crash points are dealt out over this many tests."""


def make(folder):
    return World.make(folder, PLAN, train=5, sealed=5, budget={"cost_usd": 100}).control(cost=0.25)


def outcome(status):
    keys = "number", "verdict", "reasons", "improvement", "episodes", "summary"
    spend = {key: value for key, value in status["spend"].items() if key != "wall_seconds"}
    return (
        [{key: attempt[key] for key in keys} for attempt in status["attempts"]],
        spend,
        status["stop_reason"],
    )


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    world = make(tmp_path_factory.mktemp("undisturbed"))
    status = world.campaign.search()
    assert verdicts(status) == ["INVALID", "KEEP", "REJECT"]
    return world, status


@pytest.mark.parametrize("share", range(SHARES))
def test_a_search_survives_a_crash_at_every_write_and_another_while_it_recovers(tmp_path, undisturbed, share):
    reference, expected = undisturbed
    for at in itertools.count(1 + share, SHARES):
        world = make(tmp_path / str(at))
        first, second = ("kill", "full") if at // SHARES % 2 else ("full", "kill")
        if not crash(world, "search", at, first):
            break
        crash(world, "search", 1 + at % 3, second)
        status = world.campaign.search()
        assert outcome(status) == outcome(expected), at
        assert world.refs()["refs/crucible/search/demo"] == status["head"] == status["attempts"][1]["commit"]
        repeated = Counter(world.scored()) - Counter(reference.scored())
        assert set(world.scored()) == set(reference.scored()) and repeated.total() <= 2, at
        assert {json.dumps(r) for r in world.requests()} == {json.dumps(r) for r in reference.requests()}
        assert crucible.verify(world.repo)["ok"], at
    assert at > 30


def test_a_seal_never_plays_a_task_twice_wherever_it_crashes(tmp_path, undisturbed):
    reference, decisions = undisturbed[0], []
    for at in itertools.count(1):
        shutil.copytree(reference.repo, tmp_path / str(at) / "repo")
        shutil.copy(reference.folder / "sealed.jsonl", tmp_path / str(at))
        world, before = World(tmp_path / str(at), reference.config), len(reference.played())
        if not crash(world, "seal", at, "kill" if at % 2 else "full"):
            break
        crash(world, "seal", 1, "kill")
        seal = world.campaign.seal()["seal"]
        decisions.append(seal["decision"])
        sealed = [
            (row["policy"]["rate"], row["task"])
            for row in reference.played()[before:]
            if MARKER in row["task"]
        ]
        assert len(sealed) == len(set(sealed)), at
        assert sum("/spent/" in name for name in world.refs()) == 5
        assert ("refs/crucible/eligible/demo" in world.refs()) == (seal["decision"] == "ELIGIBLE")
        assert crucible.verify(world.repo)["ok"], at
        # With five families, one episode that is lost in flight could have changed the verdict.
        assert seal["decision"] == ("INVALID" if seal["lost"] else "ELIGIBLE") and len(sealed) == 10, at
    assert decisions.count("INVALID") == 10 and len(decisions) > 15


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_stopped_supervisor_and_none_runs_beside_it(tmp_path, sign):
    world = World.make(tmp_path, [GOOD], train=20).control(sleep=0.01)
    command = [sys.executable, "-m", "crucible", "search", "--jobs", "3"]
    with subprocess.Popen(
        command, cwd=world.repo, stderr=subprocess.PIPE, text=True, preexec_fn=hear_sigint
    ) as search:
        until(lambda: len(world.played()) >= 4)
        search.send_signal(signal.SIGSTOP)
        children = psutil.Process(search.pid).children(recursive=True)
        assert world.campaign.status()["running"]
        with pytest.raises(crucible.UserError, match="already running"):
            world.campaign.search()
        search.send_signal(sign)
        search.send_signal(signal.SIGCONT)
        assert "Traceback" not in search.communicate()[1]
    assert search.returncode == (-sign if sign == signal.SIGKILL else 130)
    until(lambda: not any(map(alive, children)) and not list(world.database.parent.glob("scratch*")))
    assert verdicts(world.campaign.search()) == ["KEEP"]
    assert 40 <= len(world.scored()) <= 43


def hear_sigint():
    signal.signal(signal.SIGINT, signal.default_int_handler)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_really_full_disk_decides_nothing(tmp_path, undisturbed):
    if problem := probe("bubblewrap"):
        pytest.skip(problem)
    world = make(tmp_path)
    script = f"""
        cp -a repo small/repo && cp sealed.jsonl small && cd small/repo
        for room in 0 60 200 1100; do
            rm -f ../filler; head -c 9M /dev/zero > ../filler 2> /dev/null; truncate -s -${{room}}K ../filler
            {sys.executable} -m crucible search > /dev/null; echo $?
        done
        rm ../filler; {sys.executable} -m crucible search --json
    """
    small = ["--size", str(8 * 2**20), "--tmpfs", tmp_path / "small"]
    command = ["bwrap", "--dev-bind", "/", "/", *small, "sh", "-c", script]
    done = subprocess.run(command, cwd=world.folder, capture_output=True, text=True)
    if "Unknown option --size" in done.stderr:
        pytest.skip("this bubblewrap cannot make a small file system")
    *codes, document = done.stdout.splitlines()
    assert codes == ["3"] * 4 and "Traceback" not in done.stderr
    assert outcome(json.loads(document)) == outcome(undisturbed[1])


def test_a_leftover_lock_garbage_collection_a_move_and_a_worktree(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.0, "note": 1}, GOOD], budget={"attempts": 1})
    world.campaign.search()
    git(world.repo, "gc", "-q", "--prune=now")
    for kind in "search", "ledger":
        lock = world.repo / f".git/refs/crucible/{kind}/demo.lock"
        lock.parent.mkdir(parents=True, exist_ok=True)
        lock.touch()
    world.configure(budget={"attempts": 2})
    moved, linked = world.repo.rename(tmp_path / "moved"), tmp_path / "linked"
    git(moved, "worktree", "add", "-q", str(linked))
    shutil.copy(moved / "crucible.toml", linked)
    assert verdicts(crucible.Campaign(linked / "crucible.toml").search()) == ["REJECT", "KEEP"]
    assert crucible.Campaign(moved / "crucible.toml").seal()["seal"]["decision"] == "ELIGIBLE"
    assert len(world.scored()) == len(set(world.scored()))
    assert crucible.verify(linked)["ok"]


def test_spent_tasks_travel_with_push_and_fetch(tmp_path):
    ours, theirs = (World.make(tmp_path / name, [GOOD]) for name in ("ours", "theirs"))
    ours.campaign.search()
    ours.campaign.seal()
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    spec = "refs/crucible/spent/*:refs/crucible/spent/*"
    git(ours.repo, "push", "-q", str(tmp_path / "remote.git"), spec)
    git(theirs.repo, "fetch", "-q", str(tmp_path / "remote.git"), spec)
    theirs.campaign.search()
    with pytest.raises(crucible.UserError, match="6 of the 6 sealed tasks are already spent"):
        theirs.campaign.seal()


def test_a_candidate_that_calls_its_failures_errors_is_not_kept(tmp_path):
    (attempt,) = World.make(tmp_path, [{"rate": 0.0, "ducks": True}]).campaign.search()["attempts"]
    assert (attempt["verdict"], attempt["reasons"]) == ("REJECT", ["rests_on_faults"])


def test_neither_producer_nor_evaluator_finds_a_tracked_sealed_file(tmp_path):
    world = World.make(tmp_path, [GOOD], tasks={"sealed": "sealed.jsonl"})
    places = f"'.', '{world.repo}', '{tmp_path}/linked'"
    snoop = f"""\
import subprocess, sys
found = subprocess.run(["grep", "-rs", "{MARKER[:2]}" + "{MARKER[2:]}", {places}], capture_output=True).stdout
open(sys.argv[1] + "/found", "ab").write(b"looked\\n" + found)
"""
    scripts = {name: snoop + (world.repo / name).read_text() for name in ("evaluate.py", "propose.py")}
    commit(world.repo, scripts | {"sealed.jsonl": tasks(6, MARKER)})
    git(world.repo, "worktree", "add", "-q", str(tmp_path / "linked"))
    status = world.campaign.search()
    assert verdicts(status) == ["KEEP"]
    assert set((tmp_path / "outside" / "found").read_text().splitlines()) == {"looked"}
    assert git(world.repo, "show", f"{status['head']}:sealed.jsonl") == tasks(6, MARKER).strip()
    assert not any(MARKER.encode() in data for data in files_in(world.database.parent).values())
