import json
import shutil
from types import SimpleNamespace

import pytest

import crucible
from tests.support.campaigns import MARKER, World, tasks
from tests.support.repos import files_in

GOOD = {"rate": 1.0}


def sealed_episodes(world):
    return [row for row in world.played() if row["task"].startswith(MARKER)]


@pytest.fixture
def world(tmp_path):
    world = World.make(tmp_path, [GOOD])
    world.campaign.search()
    return world


def test_the_seal_compares_the_head_with_the_start_and_writes_only_the_eligible_ref(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.5}, GOOD], train=40)
    head, before = world.campaign.search()["head"], world.refs()
    done = world.cli("seal", "--json")
    seal = json.loads(done.stdout)["seal"]
    assert (done.returncode, seal["decision"], seal["release_authority"]) == (0, "ELIGIBLE", "none")
    assert {row["policy"]["rate"] for row in sealed_episodes(world)} == {0.0, 1.0}
    moved = {name: sha for name, sha in world.refs().items() if before.get(name) != sha}
    assert moved.pop("refs/crucible/eligible/demo") == head
    assert {name.split("/")[2] for name in moved} == {"spent", "ledger"}
    assert crucible.verify(world.repo) == {"ok": True, "verdicts": 3, "problems": []}
    assert MARKER not in done.stdout + done.stderr


def test_a_gain_that_does_not_hold_is_rejected_with_code_1(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.3}], train=60, sealed=5)
    world.campaign.search()
    done = world.cli("seal", "--json")
    assert (done.returncode, json.loads(done.stdout)["seal"]["decision"]) == (1, "REJECT")
    assert "refs/crucible/eligible/demo" not in world.refs()


def test_spent_tasks_stay_spent_in_any_order_and_under_any_name(world):
    world.campaign.seal()
    spent = len(sealed_episodes(world))
    with pytest.raises(crucible.UserError, match="6 of the 6 sealed tasks are already spent"):
        world.campaign.seal()
    disguised = [{"ask": f"{MARKER} {n}", "id": f"{MARKER}-new-{n}"} for n in (5, 3)]
    lines = "".join(json.dumps(task) + "\n" for task in disguised)
    (world.folder / "sealed.jsonl").write_text(lines + tasks(5, MARKER + "x"))
    world.configure(name="other").campaign.search()
    with pytest.raises(crucible.UserError, match="2 of the 7"):
        world.campaign.seal()
    assert len(sealed_episodes(world)) == spent == 12


def test_a_failed_canary_spends_nothing(world):
    with pytest.raises(crucible.InfrastructureError, match="canary"):
        world.control(outage_at=0).campaign.seal()
    assert not sealed_episodes(world) and not any("/spent/" in name for name in world.refs())
    assert world.control().campaign.seal()["seal"]["decision"] == "ELIGIBLE"


def test_a_fault_after_the_claim_is_not_retried_and_tells_nothing_of_the_task(world):
    done = world.control(down=[f"{MARKER}2"]).cli("seal", "--json")
    seal = json.loads(done.stdout)["seal"]
    assert (done.returncode, seal["decision"], seal["improvement"]) == (3, "INVALID", None)
    assert "too_many_lost" in seal["reasons"]
    assert sum(row["task"] == f"{MARKER}2" for row in world.played()) == 2
    assert MARKER not in done.stdout + done.stderr
    assert not any(MARKER.encode() in data for data in files_in(world.repo).values())
    with pytest.raises(crucible.UserError, match="already spent"):
        world.control().campaign.seal()


@pytest.mark.parametrize("jobs", [1, 16])
def test_an_outage_pauses_the_seal_and_the_same_command_carries_it_on(tmp_path, jobs):
    world = World.make(tmp_path, [GOOD], sealed=20)
    world.campaign.search()
    with pytest.raises(crucible.InfrastructureError, match="paused"):
        world.control(outage_at=len(world.played()) + 8).campaign.seal(jobs=jobs)
    status = world.campaign.status()
    assert (status["seal"]["decision"], status["seal"]["open"]) == (None, True)
    assert crucible.verify(world.repo)["ok"]
    with pytest.raises(crucible.UserError, match="not finished"):
        world.campaign.search()
    with pytest.raises(crucible.InfrastructureError, match="paused"):
        world.campaign.seal(jobs=jobs)

    seal = world.control().campaign.seal(jobs=jobs)["seal"]
    assert (seal["decision"], seal["lost"]["tasks"]) == ("ELIGIBLE", [])
    assert 1 <= seal["lost"]["baseline"] + seal["lost"]["candidate"] <= min(jobs, 2)
    played = [(row["policy"]["rate"], row["task"]) for row in sealed_episodes(world)]
    assert len(played) == len(set(played)) == 40
    assert crucible.verify(world.repo)["ok"]


def test_an_interrupted_seal_plays_only_what_never_started(world):
    class Interrupt(crucible.Progress):
        def played(self, spend):
            if spend.episodes == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        world.campaign.seal(progress=Interrupt())
    kept = (world.folder / "sealed.jsonl").read_text()
    (world.folder / "sealed.jsonl").write_text(tasks(6, "other"))
    with pytest.raises(crucible.UserError, match="Put those tasks back"):
        world.campaign.seal()
    (world.folder / "sealed.jsonl").write_text(kept)
    seal = world.campaign.seal()["seal"]
    assert (seal["decision"], seal["lost"], len(sealed_episodes(world))) == ("ELIGIBLE", None, 12)


def test_a_disk_too_small_for_the_whole_seal_spends_nothing(world, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2 * 2**20))
    with pytest.raises(crucible.InfrastructureError, match="Free 9 MB"):
        world.campaign.seal()
    assert world.campaign.status()["seal"] is None and not sealed_episodes(world)


def test_a_train_task_that_always_fails_ends_neither_the_search_nor_the_seal(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.0, "note": 1}, GOOD], train=12).control(down=["t0"])
    rejected, kept = world.campaign.search()["attempts"]
    assert (rejected["verdict"], kept["verdict"], kept["lost"]["tasks"]) == ("REJECT", "KEEP", ["t0"])
    assert "t0 lost an episode to assay_error" in kept["detail"] and "HTTP 503" in kept["detail"]
    world.campaign.bundle(tmp_path / "bundle")
    assert world.campaign.seal()["seal"]["decision"] == "ELIGIBLE"
    assert crucible.verify(world.repo)["problems"] == crucible.verify(tmp_path / "bundle")["problems"] == []


def test_a_campaign_with_no_keep_cannot_be_sealed(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.0, "note": 1}])
    world.campaign.search()
    with pytest.raises(crucible.UserError, match="kept no candidate"):
        world.campaign.seal()


def test_swapped_sealed_tasks_are_refused(world):
    (world.folder / "sealed.jsonl").write_text(tasks(6, "easy"))
    with pytest.raises(crucible.UserError, match=r"tasks\.sealed"):
        world.campaign.seal()


def test_a_bundle_stands_alone_and_is_checked_against_the_records(world, tmp_path):
    manifest = world.campaign.bundle(tmp_path / "bundle")
    assert crucible.verify(tmp_path / "bundle") == {"ok": True, "verdicts": 1, "problems": []}
    assert not any(MARKER.encode() in data for data in files_in(tmp_path / "bundle").values())

    stranger = World.make(tmp_path / "stranger", [GOOD], seed=5)
    stranger.campaign.search()
    stranger.campaign.bundle(tmp_path / "foreign")
    with pytest.raises(crucible.UserError):
        world.campaign.seal(tmp_path / "foreign")
    assert not sealed_episodes(world)
    assert world.campaign.seal(tmp_path / "bundle")["seal"]["bundle"] == manifest["id"]


def test_a_bundle_never_overwrites_other_files(world):
    with pytest.raises(crucible.UserError, match="already holds"):
        world.campaign.bundle(world.repo)
