"""What to do next, and campaigns by name, side by side and in a bundle."""

import json
import shlex
import shutil
import subprocess

import pytest

import crucible
from crucible.reporting.report import report_on
from tests.support.campaigns import MARKER, World, tasks
from tests.support.repos import commit, git

ELIGIBLE = "refs/crucible/eligible/demo"


def copy(world, folder, monkeypatch):
    """Its contract names the original's folder, so only a new campaign may run in it."""
    config = json.loads(json.dumps(world.config).replace(str(world.folder), str(folder / "copy")))
    copied = World(shutil.copytree(world.folder, folder / "copy"), config)
    monkeypatch.chdir(copied.repo)
    return copied


@pytest.fixture
def world(sealed, tmp_path, monkeypatch):
    return copy(sealed, tmp_path, monkeypatch)


def advised(world, name=None):
    """The reason of the advice, once its command has worked."""
    found = crucible.Campaign(name=name).report()
    program, *words = shlex.split(found["next"])
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    done = world.cli(*words) if program == "crucible" else subprocess.run(["git", *identity, *words])
    assert done.returncode == 0 and found["answer"]["next"]["short"]
    return found["next_reason"]


def test_a_merge_is_advised_until_it_is_done(world):
    commit(world.repo, {"plan.json": '[{"rate": 0.0}]'})
    assert advised(world) == "eligible"
    world.configure(budget={"attempts": 1})
    assert [advised(world), advised(world, "demo")] == ["merged", "continued"]


def test_a_squashed_change_counts_as_merged(world):
    commit(world.repo, {"policy.md": git(world.repo, "show", f"{ELIGIBLE}:policy.md")})
    assert crucible.Campaign().status()["next_reason"] == "merged"


def test_no_merge_is_advised_over_other_edits_of_the_same_file(world):
    (world.repo / "policy.md").write_text("{}")
    assert advised(world) == "uncommitted"
    commit(world.repo, {"policy.md": "{}"})
    assert advised(world) == "conflict"


def test_a_search_is_advised_only_once_the_budget_allows_one(vetoed, tmp_path, monkeypatch):
    world = copy(vetoed, tmp_path, monkeypatch)
    assert crucible.Campaign().status()["next_reason"] == "nothing_kept"
    world.configure(budget={"attempts": 2})
    assert crucible.Campaign().status()["next"] == "crucible search"
    world.configure(name="other")
    assert advised(world, "demo") == "no_file"


def test_no_seal_is_advised_on_tasks_that_another_campaign_has_spent(tmp_path, monkeypatch):
    world = World.make(tmp_path, [{"rate": 1.0}], train=6)
    monkeypatch.chdir(world.repo)
    assert world.campaign.search()["next_reason"] == "unsealed"
    (tmp_path / "more.jsonl").write_text(tasks(7, MARKER))
    (world.repo / "crucible.toml").rename(world.repo / "first.toml")
    world.configure(name="second", tasks={"sealed": "../more.jsonl"}).campaign.search()
    world.campaign.seal()
    assert advised(world, "demo") == "spent"


def test_campaigns_are_named_listed_and_compared(world, tmp_path):
    world.configure(name="second", budget={"attempts": 1}).campaign.search()
    assert json.loads(world.cli("status", "demo", "--json").stdout)["seal"]["decision"] == "ELIGIBLE"
    demo, second = world.cli("status", "--all").stdout.splitlines()[1:3]
    assert "ELIGIBLE" in demo and "+100.0 points" in demo and "points" not in second
    sql = "SELECT campaign, count(*) AS n FROM attempts GROUP BY ALL ORDER BY 1"
    counts = json.loads(world.cli("query", sql, "demo", "second", "--json").stdout)
    assert counts == [{"campaign": "demo", "n": 4}, {"campaign": "second", "n": 1}]
    found = report_on(world.repo / "crucible.toml", [], True, tmp_path / "all.html", None)
    assert "`second`" in found["markdown"] and "second: The head now" in (tmp_path / "all.html").read_text()
    with pytest.raises(crucible.UserError, match="has: demo, second"):
        crucible.Campaign(name="third")


def test_a_bundle_is_reported_outside_any_repository_unless_it_was_changed(sealed, tmp_path, monkeypatch):
    sealed.campaign.bundle(tmp_path / "bundle")
    monkeypatch.chdir(tmp_path)
    arguments = tmp_path / "crucible.toml", ["bundle"], False, tmp_path / "bundle.html", None
    found = report_on(*arguments)
    assert found["attempts"] == sealed.campaign.status()["attempts"][:1]
    assert (found["answer"]["cost"]["short"], found["next"]) == ("Not known", "crucible verify bundle")
    assert "<ins>+" in (tmp_path / "bundle.html").read_text()
    rows = tmp_path / "bundle/attempts/0001/baseline.jsonl"
    rows.write_text(rows.read_text().replace('"reward":0.0', '"reward":1.0', 1))
    with pytest.raises(crucible.RecordError, match="does not hold"):
        report_on(*arguments)
