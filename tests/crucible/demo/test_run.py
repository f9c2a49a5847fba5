import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import crucible
from crucible import demo
from crucible.campaign.config import Config
from crucible.demo.folder import prepare
from tests.support.repos import git


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    command = [sys.executable, "-P", "-m", "crucible", "demo", "--json"]
    done = subprocess.run(command, cwd=tmp_path_factory.mktemp("home"), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_demo_shows_every_state_and_leaves_a_working_repository(finished, tmp_path):
    """One test, so that parallel runners play the demo once."""
    edits, folder = {edit["summary"]: edit for edit in finished["edits"]}, finished["folder"]
    assert edits["Hand callers to a human straight away"]["state"] == "dropped"
    assert edits["Switch off the agent's slips"]["reasons"] == ["outside_surface"]
    assert sum(edit["state"] == "adopted" for edit in edits.values()) >= 6
    assert finished["attempts"][-1]["verdict"] == "KEEP" and finished["draft"] == finished["head"]
    assert finished["seal"]["decision"] == "ELIGIBLE"
    assert finished["llm_used"] is False
    assert folder.endswith("/crucible-demo")

    assert git(folder, "status", "--porcelain") == ""
    assert git(folder, "diff", "--name-only", "main", "refs/crucible/search/demo") == "playbook.md"
    assert crucible.verify(folder)["ok"]
    crucible.Campaign(f"{folder}/crucible.toml").bundle(tmp_path / "bundle")
    assert crucible.verify(tmp_path / "bundle")["ok"]

    again = demo.run(Path(folder))
    assert all(again[key] == finished[key] for key in ("head", "attempts", "episodes", "seal"))


def test_the_closing_says_that_no_llm_took_part_and_where_to_go():
    text = demo.closing("/tmp/my demo")
    assert "No LLM took part" in text
    assert "cd '/tmp/my demo'" in text


def test_the_lines_for_a_real_model_make_a_valid_campaign(tmp_path):
    prepare(tmp_path)
    campaign = tomllib.loads((tmp_path / "crucible.toml").read_text())
    del campaign["producer"]["command"]
    for key, change in tomllib.loads(demo.REAL_MODEL).items():
        campaign[key] = campaign[key] | change if isinstance(change, dict) else change
    config = Config.model_validate(campaign)
    assert config.producer.model and {"agent", "user"} <= config.assay.models.keys()
