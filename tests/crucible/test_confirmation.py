"""What the search may not bend: stops, levels, copies of a task, feedback and trajectories."""

import json
import sqlite3
import zlib
from contextlib import closing
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crucible
from contracts.contract import Contract, Task, join_copies
from crucible.search.single.strategy import Single
from tests.support.campaigns import EVALUATOR, World, verdicts
from tests.support.evidence import contract_of
from tests.support.repos import commit, git

GOOD = {"rate": 1.0}


class GiveUp:
    looks = (2,)

    def add(self, baseline, candidate):
        self.seen = getattr(self, "seen", 0) + 1
        return "not_shown" if self.seen == 2 else None


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(Single, "watch", lambda *_: GiveUp())
    return monkeypatch


def test_a_stop_verifies_under_any_later_search_and_can_be_measured_to_the_end(tmp_path, impatient):
    world = World.make(tmp_path, [GOOD])
    assert world.campaign.search()["attempts"][0]["pairs"] == 2
    impatient.undo()
    world.configure(budget={"attempts": 9})
    for _ in range(2):
        status = world.campaign.search(finish=1)
        assert verdicts(status) == ["REJECT", "KEEP"] and status["attempts"][1]["finishes"] == 1
    assert len(world.played()) == 16 and len(world.requests()) == 1
    assert crucible.verify(world.repo) == {"ok": True, "verdicts": 2, "problems": []}
    with pytest.raises(crucible.UserError, match="Those that were: 1"):
        world.campaign.search(finish=2)


def test_finishing_after_the_head_has_moved_measures_the_change_on_the_new_head(tmp_path, impatient):
    world = World.make(tmp_path, [GOOD, {"rate": 0.5}], train=30, budget={"attempts": 1})
    world.campaign.search()
    impatient.undo()
    head = world.configure(budget={"attempts": 2}).campaign.search()["head"]
    last = world.campaign.search(finish=1)["attempts"][-1]
    assert (last["verdict"], last["baseline"], last["candidate_mean"]) == ("KEEP", head, 1)


def test_a_field_that_the_stored_contract_lacks_does_not_change_its_id():
    fields = json.loads(contract_of(5).text)
    del fields["seal_alpha"]
    text = json.dumps(fields)
    contract = Contract.model_validate_json(text).stored_as(text)
    assert contract.id == sha256(text.encode()).hexdigest() != contract_of(5).id


@pytest.mark.parametrize(("seal", "level"), [({}, 0.9), ({"alpha": 0.1}, 0.8)])
def test_the_seal_has_its_own_level(tmp_path, seal, level):
    world = World.make(tmp_path, [GOOD], rule={"alpha": 0.3}, seal=seal)
    world.campaign.search()
    status = world.campaign.seal()
    assert (status["attempts"][0]["level"], status["seal"]["level"]) == (0.4, level)
    assert crucible.verify(world.repo)["ok"]


def test_five_ids_for_one_task_are_one_family(tmp_path):
    world = World.make(tmp_path, [GOOD])
    commit(world.repo, {"train.jsonl": "".join(f'{{"id": "t{n}", "ask": "same"}}\n' for n in range(5))})
    with pytest.raises(crucible.UserError, match="form 1 famil"):
        world.campaign.search()


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1))
def test_families_are_joined_exactly_where_a_chain_of_copies_links_them(rows):
    tasks = [Task(id=str(n), family=str(family), content=str(text)) for n, (family, text) in enumerate(rows)]
    linked = {0}
    for _ in rows:
        linked |= {
            n for n, (a, b) in enumerate(rows) if any(a == rows[m][0] or b == rows[m][1] for m in linked)
        }
    joined = join_copies(tasks)
    assert {n for n, task in enumerate(joined) if task.family == joined[0].family} == linked


def test_feedback_describes_the_head_and_what_the_last_candidate_changed(tmp_path):
    world = World.make(tmp_path, [GOOD, {"rate": 0.0}, GOOD], rule={"early_stop": False})
    world.campaign.search()
    _, kept, rejected = (request["feedback"] for request in world.requests())
    everything = [f"t{n}" for n in range(8)]
    assert kept["last_attempt"]["fixed_task_ids"] == rejected["last_attempt"]["broken_task_ids"] == everything
    assert kept["failed_task_ids"] == rejected["failed_task_ids"] == []


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_misspelt_absolute_check_is_named_and_can_be_mended(tmp_path, jobs):
    world = World.make(tmp_path, [GOOD], rule={"absolute_checks": ["save"]}, jobs=jobs)
    status = world.campaign.search()
    assert "'save'" in status["stop_detail"] and "safe" in status["stop_detail"]
    assert verdicts(world.configure(rule={"absolute_checks": ["safe"]}).campaign.search()) == ["KEEP"]


def test_a_replay_list_that_is_set_later_is_tried_from_its_start(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.0, "note": 1}])
    world.campaign.search()
    git(world.repo, "switch", "-qc", "idea")
    (world.repo / "policy.md").write_text(json.dumps(GOOD))
    git(world.repo, "commit", "-qm", "An idea", "policy.md")
    world.config["producer"] = {"replay": ["idea"]}
    status = world.configure(budget={"attempts": 5}).campaign.search()
    assert (verdicts(status), status["stop_reason"]) == (["REJECT", "KEEP"], "producer_exhausted")
    missing = world.cli("status", "-c", "other/crucible.toml")
    assert missing.returncode == 2 and "no campaign file" in missing.stderr


@pytest.mark.parametrize("packed", [zlib.compress(b'"forged"'), b"junk", None])
def test_a_changed_or_deleted_trajectory_fails_verify(tmp_path, packed):
    world = World.make(tmp_path, [GOOD], train=5)
    commit(world.repo, {"evaluate.py": EVALUATOR.replace('"checks":', '"trajectory": "real", "checks":')})
    world.campaign.search()
    with closing(sqlite3.connect(world.database)) as database, database:
        if packed:
            database.execute("UPDATE trajectories SET zlib_json = ? WHERE episode = 3", [packed])
        else:
            database.execute("DELETE FROM trajectories WHERE episode = 3")
    assert "trajectory of episode 3" in crucible.verify(world.repo)["problems"][0]
