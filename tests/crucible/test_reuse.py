"""Rows are never reused across splits, trials, models or assay versions, even when ids are equal."""

import json

import pytest

import crucible
from assays.command.config import CommandConfig
from tests.support.campaigns import MARKER, World
from tests.support.repos import commit

GOOD = {"rate": 1.0}


def test_no_row_crosses_from_train_to_the_seal(tmp_path):
    world = World.make(tmp_path, [GOOD], train=6)
    like_masked = (json.dumps({"id": f"sealed-{n}", "ask": n}) + "\n" for n in range(1, 7))
    commit(world.repo, {"train.jsonl": "".join(like_masked)})
    world.campaign.search()
    assert world.campaign.seal()["seal"]["episodes"] == 12
    sealed = [row for row in world.played() if MARKER in row["task"]]
    assert len(sealed) == 12
    assert {row["seed"] for row in sealed}.isdisjoint(r["seed"] for r in world.played() if r not in sealed)


def test_no_row_stands_for_another_trial(tmp_path):
    world = World.make(tmp_path, [GOOD], train=5, tasks={"trials": 3})
    world.campaign.search()
    assert len(set(world.scored())) == 30 and len({row["seed"] for row in world.played()}) == 15


def assert_played_afresh(world, named):
    with pytest.raises(crucible.UserError, match=named):
        world.campaign.search()
    assert world.configure(name="second").campaign.search()["episodes"] == 10 == len(world.played()) - 10


def test_no_row_stands_for_another_model(tmp_path):
    world = World.make(tmp_path, [GOOD], train=5)
    command = world.config["assay"]["command"]
    world.configure(assay={"command": [*command, "--model=small"]}).campaign.search()
    assert_played_afresh(world.configure(assay={"command": [*command, "--model=large"]}), "model=large")


def test_after_a_new_assay_version_the_head_is_measured_again_and_all_still_verifies(tmp_path, monkeypatch):
    plan = [{"rate": 0.0, "note": 1}, GOOD, {"rate": 1.0, "note": 1}, {"rate": 1.0, "note": 2}]
    world = World.make(tmp_path, plan, train=5, rule={"early_stop": False}, budget={"attempts": 3})
    before = world.campaign.search()
    monkeypatch.setattr(CommandConfig, "version", CommandConfig.version + 1)
    after = world.configure(budget={"attempts": 4}).campaign.search()
    assert after["attempts"][:3] == before["attempts"] and after["attempts"][3]["episodes"] == 10
    assert after["head"] == before["head"] and after["contract"] != before["contract"]
    assert world.campaign.seal()["seal"]["decision"] == "ELIGIBLE"
    assert crucible.verify(world.repo) == {"ok": True, "verdicts": 5, "problems": []}


def test_a_bundle_holds_the_keeps_of_both_assay_versions(tmp_path, monkeypatch):
    world = World.make(tmp_path, [{"rate": 0.5}, GOOD], train=30, budget={"attempts": 1})
    world.campaign.search()
    monkeypatch.setattr(CommandConfig, "version", CommandConfig.version + 1)
    world.configure(budget={"attempts": 2}).campaign.search()
    world.campaign.bundle(tmp_path / "bundle")
    assert crucible.verify(tmp_path / "bundle") == {"ok": True, "verdicts": 2, "problems": []}
