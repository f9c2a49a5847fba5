"""A real scheduler and two real worker processes, on the loopback address, with Dask's default settings."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

import crucible
from assays.cluster import runner
from tests.support.campaigns import MARKER, World, tasks, verdicts
from tests.support.harbor import SOLVE, make_task
from tests.support.repos import commit, files_in, make_repo
from tests.support.waiting import until

PLAN = [{"rate": 0.2}, {"rate": 0.9, "stalls": "t5"}, {"rate": 0.9, "note": 1}]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        client.folder = folder
        yield client


def decisions(status):
    return [[a[key] for key in ("verdict", "reasons", "pairs", "improvement")] for a in status["attempts"]]


def sleeps(worker):
    with suppress(psutil.Error):
        return any(child.name() == "sleep" for child in worker.children(recursive=True))
    return False


def test_a_worker_killed_mid_run_is_a_fault_on_record_and_changes_no_verdict(tmp_path, cluster):
    undisturbed = World.make(tmp_path / "local", PLAN, rate=0.3, train=24)
    (undisturbed.folder / "outside" / "stalled").symlink_to("already")
    local = undisturbed.campaign.search()
    world = World.make(tmp_path / "far", PLAN, rate=0.3, train=24, scheduler=cluster.scheduler.address)
    workers = list(map(psutil.Process, cluster.run(os.getpid).values()))
    stalled = world.folder / "outside" / "stalled"
    with ThreadPoolExecutor(1) as thread:
        search = thread.submit(world.campaign.search, jobs=4)
        until(stalled.is_symlink)
        until(lambda: any(map(sleeps, workers)))
        next(filter(sleeps, workers)).kill()
        status = search.result()
    assert decisions(status) == decisions(local) and "KEEP" in verdicts(status)
    assert 1 <= status["spend"]["faults"] <= 4
    assert len(world.scored()) - len(set(world.scored())) <= status["spend"]["faults"]
    assert world.campaign.seal()["seal"]["episodes"] == 12
    assert crucible.verify(world.repo)["ok"]


def test_workers_get_the_trees_but_no_sealed_file_and_keep_nothing_of_a_killed_supervisor(tmp_path, cluster):
    world = World.make(
        tmp_path, [{"rate": 1.0}], scheduler=cluster.scheduler.address, tasks={"sealed": "sealed.jsonl"}
    )
    commit(world.repo, {"sealed.jsonl": tasks(6, MARKER)})
    world.control(sleep=1)
    with subprocess.Popen([sys.executable, "-m", "crucible", "search"], cwd=world.repo) as search:
        until(world.played)
        arms = list(cluster.folder.glob("*/worker-*/crucible-*/scratch-*/arm-0"))
        assert arms and all(
            "evaluate.py" in files_in(arm) and "sealed.jsonl" not in files_in(arm) for arm in arms
        )
        search.kill()
    until(lambda: not any(map(Path.exists, arms)))


def test_a_worker_with_other_code_is_refused_before_anything_is_paid(tmp_path, cluster, monkeypatch):
    monkeypatch.setattr(runner, "code_digest", lambda: "another release")
    world = World.make(tmp_path, PLAN, scheduler=cluster.scheduler.address)
    with pytest.raises(crucible.UserError, match="differs from the supervisor in code"):
        world.campaign.search()
    assert not world.requests()


@pytest.fixture
def no_shared_disk(cluster):
    """The workers act as if the supervisor's repository were on another machine."""
    swap = "t.real, t.has_repository = t.has_repository, lambda _: False"
    cluster.run(exec, f"import assays.cluster.tree as t; {swap}", {})
    yield
    cluster.run(exec, "import assays.cluster.tree as t; t.has_repository = t.real", {})


def test_a_worker_of_its_own_takes_absolute_paths_and_refuses_to_lack_data(tmp_path, cluster, no_shared_disk):
    world = World.make(tmp_path, [{"rate": 1.0}], scheduler=cluster.scheduler.address)
    command = [sys.executable, "-S", str(world.repo / "evaluate.py"), str(tmp_path / "outside")]
    world.configure(assay={"command": command})
    (world.repo / "facts.txt").touch()
    with pytest.raises(crucible.UserError, match=r"lacks facts\.txt"):
        world.campaign.search()
    (world.repo / "facts.txt").unlink()
    assert verdicts(world.campaign.search()) == ["KEEP"]


def test_tau2_plays_on_the_cluster(tmp_path, cluster):
    from assays.tau2.playbook.telecom import playbook

    campaign = f"""
        name = "far"
        surface = ["playbook.md"]
        scheduler = "{cluster.scheduler.address}"
        producer.command = ["cp", "whole.md", "playbook.md"]
        assay = {{ kind = "tau2", domain = "telecom", agent = "playbook", user = "scripted" }}
        tasks = {{ train = 8, sealed = 0, trials = 1 }}
        budget.attempts = 1
    """
    repo = make_repo(
        tmp_path, {"playbook.md": playbook([]), "whole.md": playbook(), "crucible.toml": campaign}
    )
    (attempt,) = crucible.Campaign(repo / "crucible.toml").search()["attempts"]
    assert (attempt["verdict"], attempt["improvement"]) == ("KEEP", 1.0)


def test_harbor_plays_on_the_cluster(tmp_path, namespaces, cluster):
    for number in range(5):
        make_task(tmp_path / f"tasks/t{number}")
    skilled = f"grep -rqs Better /runtime/skills && {SOLVE}"
    campaign = f"""
        name = "far"
        surface = ["skills"]
        scheduler = "{cluster.scheduler.address}"
        producer.command = ["sh", "-c", "echo Better >> skills/sums/SKILL.md"]
        tasks = {{ train = "../tasks", trials = 1 }}
        budget.attempts = 1
        [assay]
        kind = "harbor"
        agent = "tests.support.harbor:Commands"
        environment = "local"
        kwargs.commands = ["{skilled}"]
    """
    repo = make_repo(tmp_path / "repo", {"skills/sums/SKILL.md": "Add up.\n", "crucible.toml": campaign})
    status = crucible.Campaign(repo / "crucible.toml").search(jobs=4)
    assert decisions(status) == [["KEEP", [], 5, 1.0]] and not status["spend"]["faults"]
