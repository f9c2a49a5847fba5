"""What a release stored, read through the public commands. `write.py` made the archive with that release.

Never write an archive again: a change that fails here needs a new format, or a new named method.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from pyarrow import parquet

import crucible
from assays.command.config import CommandConfig
from tests.stored.write import EPISODES, TOP
from tests.support.agents import Stage
from tests.support.repos import git
from tests.support.studies import command as jev_eval

SEALED = ["sealed", "loose", "refused"]
UNFINISHED = ["between", "killed", "outage", "replay", "uncommitted"]
FIGURES = ("baseline_mean", "candidate_mean", "improvement", "lower", "upper", "p_value")
WORDS = ("next", "detail", "stop_detail")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def restore(stored, tmp_path, monkeypatch):
    """Gives a copy of the campaign, and what its release said about it."""

    def restored(name):
        shutil.copytree(stored / "campaigns" / name, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path / "repo")
        monkeypatch.setenv("PLAYED", str(tmp_path / "played"))
        return crucible.Campaign(), json.loads((tmp_path / "said.json").read_text())

    return restored


def assert_holds(now, was, where=""):
    """Keys may be added and advice reworded. An attempt that stopped early may withhold its figures."""
    if isinstance(was, dict):
        early = (was.get("pairs") or 0) < (was.get("planned_pairs") or 0)
        for key, value in was.items():
            if key not in WORDS and not (early and key in FIGURES and now[key] is None):
                assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(was, list):
        assert len(now) == len(was), where
        for at, pair in enumerate(zip(now, was, strict=True)):
            assert_holds(*pair, f"{where}[{at}]")
    else:
        assert now == was, where


def rows(frame):
    return json.loads(frame.to_json(orient="records", double_precision=15))


def played():
    """The evaluator's own log of each episode that it answered, as (policy, task, trial, seed)."""
    return Path("../played").read_text().splitlines()


def allow_five_attempts():
    file = Path("crucible.toml")
    file.write_text(file.read_text().replace("attempts = 3", "attempts = 5"))


@pytest.mark.parametrize("name", [*SEALED, *UNFINISHED, "copies", "unsealed", "bootstrap"])
def test_a_campaign_opens_whole_and_verifies(restore, name):
    campaign, said = restore(name)
    assert_holds(campaign.status(), said["status"])
    assert_holds(crucible.verify(), said["verify"])
    assert_holds(rows(campaign.query(EPISODES)), said["episodes"])


@pytest.mark.parametrize("name", ["loose", "killed"])
def test_a_campaign_is_reported_and_exported(restore, name):
    campaign, said = restore(name)
    campaign.report("report.html")
    assert said["status"]["head"][:7] in Path("report.html").read_text()
    campaign.export("tables", format="parquet")
    for table in filter(said.get, ("attempts", "seal")):
        was = [{k: v for k, v in row.items() if k != "decided_at"} for row in said[table]]
        assert_holds(parquet.read_table(f"tables/{table}.parquet").to_pylist(maps_as_pydicts="strict"), was)
    assert parquet.read_table("tables/episodes.parquet").num_rows == sum(
        r["episodes"] for r in said["episodes"]
    )


@pytest.mark.parametrize("name", SEALED)
def test_a_bundle_and_statements_verify_and_the_sealed_tasks_stay_spent(restore, name):
    campaign, _ = restore(name)
    for path in "bundle", "exported/train.intoto.json", "exported/seal.intoto.json":
        assert crucible.verify(f"../{path}")["problems"] == [], path
    paid = played()
    with pytest.raises(crucible.UserError, match=r"sealed|spent"):
        campaign.seal()
    assert played() == paid


@pytest.mark.parametrize(
    ("name", "version"),
    [("unsealed", 1), ("bootstrap", 1), ("bootstrap", 2), ("copies", 1), ("uncommitted", 1)],
)
def test_an_unsealed_keep_can_be_sealed(restore, monkeypatch, name, version):
    campaign, said = restore(name)
    monkeypatch.setattr(CommandConfig, "version", version)
    seal = campaign.seal()["seal"]
    assert (seal["decision"], seal["commit"]) == ("ELIGIBLE", said["status"]["head"])
    assert crucible.verify()["problems"] == []


def carry_on(campaign, said):
    """The fourth candidate of each unfinished campaign is a large gain."""
    allow_five_attempts()
    status = campaign.search()
    assert_holds(status["attempts"][:3], said["status"]["attempts"][:3])
    assert [attempt["verdict"] for attempt in status["attempts"][3:]] == ["KEEP", "REJECT"]
    assert json.loads(git(".", "show", f"{status['head']}:policy.json"))["skill"] == 1.3
    assert crucible.verify()["problems"] == []


@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_campaign_carries_on_and_pays_for_no_episode_twice(restore, monkeypatch, name):
    campaign, said = restore(name)
    monkeypatch.setattr(CommandConfig, "version", 1)
    paid = played()
    carry_on(campaign, said)
    new = played()[len(paid) :]
    assert new and set(new).isdisjoint(paid)


def test_a_campaign_that_counted_copies_of_a_task_apart_carries_on(restore):
    carry_on(*restore("copies"))


@pytest.mark.parametrize("name", ["between", "killed", "outage"])
def test_after_a_new_assay_version_the_head_is_measured_again(restore, name):
    campaign, said = restore(name)
    paid = len(played())
    carry_on(campaign, said)
    of_head = [line for line in played()[paid:] if json.loads(line)[0] == {"skill": 0.6}]
    assert len(set(of_head)) == said["status"]["attempts"][1]["planned_pairs"]
    campaign.bundle("../bundle")
    assert campaign.seal("../bundle")["seal"]["decision"] == "ELIGIBLE"
    assert crucible.verify()["problems"] == crucible.verify("../bundle")["problems"] == []


@pytest.mark.parametrize("name", ["verdict", "verdict-public", "delivery", "delivery-public"])
def test_a_study_recomputes_to_its_stored_results(stored, name):
    done = jev_eval("recompute", name, "--json", cwd=stored / "studies")
    assert done.returncode == 0, done.stdout + done.stderr
    was = json.loads((stored / "studies" / name.removesuffix("-public") / "results.json").read_text())
    assert was["comparisons"]
    assert_holds(json.loads(done.stdout)["comparisons"], was["comparisons"])


@pytest.fixture
def conversations(stored, tmp_path, monkeypatch):
    home = shutil.copytree(stored / "agent", tmp_path / "agent")
    monkeypatch.setenv("CRUCIBLE_AGENT_HOME", str(home))
    return json.loads((home / "said.json").read_text())


def agent(*words):
    argv = [sys.executable, "-P", "-m", "crucible", "agent", *map(str, words), "--json"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_conversations_open_whole(conversations):
    assert_holds(agent("list"), conversations["list"])
    for name, word in ("delivered", "trajectory"), ("held", "timeline"):
        now, was = agent(word, conversations[name]["id"]), conversations[name][word]
        part = "steps" if word == "trajectory" else "events"
        assert_holds(now[part], was[part])


def move_workspace(file, folder):
    """A conversation keeps its workspace, and the stored one is not on this machine."""
    with closing(sqlite3.connect(file)) as database, database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for _, column, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
                change = f"UPDATE {table} SET [{column}] = replace([{column}], :a, :b)"
                database.execute(
                    f"{change} WHERE instr([{column}], :a)", {"a": f"{TOP}/work", "b": str(folder)}
                )


def test_an_unfinished_conversation_resumes_without_repeating_its_effect(
    conversations, tmp_path, monkeypatch
):
    (work := tmp_path / "work").mkdir()
    key = conversations["unfinished"]["id"]
    move_workspace(tmp_path / "agent" / "conversations" / key / "checkpoints.sqlite", work)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Stage("It is written.") as stage:
        monkeypatch.setenv("OPENAI_BASE_URL", stage.url)
        outcome = agent("run", "--resume", key)
    assert outcome["text"] == "It is written."
    assert stage.results == ["Appended 5 characters to log."]
    assert not (work / "log").exists()
