"""Mistakes that new users make, and what they are told."""

import os
import shutil
import subprocess
import sys

import pytest

from contracts.errors import UserError
from crucible import Campaign
from tests.support.campaigns import EVALUATOR, World
from tests.support.model_server import ModelServer, in_turn, text, tool_call
from tests.support.repos import commit, git


@pytest.fixture
def world(tmp_path):
    return World.make(tmp_path, [{"rate": 1.0}], rule={"retries": 0})


def start_evaluator_with(world, line):
    commit(world.repo, {"evaluate.py": f"{line}\n{EVALUATOR}"})


def refusal(world):
    with pytest.raises(UserError, match="before it was given a task") as caught:
        world.campaign.plan()
    return str(caught.value)


def test_a_key_that_env_leaves_out_is_named(world, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "not-to-be-shown")
    start_evaluator_with(world, "import os; os.environ['SHOP_API_KEY']")
    detail = refusal(world)
    assert "SHOP_API_KEY is set, but the evaluator gets only what assay.env names. Add it there." in detail
    assert "not-to-be-shown" not in detail


@pytest.mark.parametrize(("line", "file"), [("import agent", "agent.py"), ("open('faq.txt')", "faq.txt")])
def test_a_file_that_was_not_committed_is_found_as_in_the_shell(world, line, file):
    start_evaluator_with(world, line)
    (world.repo / file).touch()
    assert world.campaign.search()["attempts"][0]["verdict"] == "KEEP"


def test_a_producer_mended_in_mid_campaign_is_told_how_to_take_effect(tmp_path):
    world = World.make(tmp_path, [{"rate": 1.0}, {"file": "plan.json"}], budget={"consecutive_invalid": 1})
    assert "no later commit is used" in " ".join(world.cli("search").stdout.split())
    commit(world.repo, {"propose.py": "open('policy.md', 'w').write('{\"rate\": 0}')"})
    assert "move it out of the repository" in " ".join(world.cli("search").stderr.split())
    copy = shutil.copy(world.repo / "propose.py", tmp_path)
    world.configure(producer={"command": [sys.executable, copy]}, budget={"attempts": 3})
    assert world.campaign.search()["attempts"][2]["verdict"] == "REJECT"


def test_a_crash_of_its_own_gets_no_hint(world, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "not-to-be-shown")
    world.configure(assay={"env": ["SHOP_API_KEY"]})
    start_evaluator_with(world, "open('SHOP_API_KEY')")
    assert "directory: 'SHOP_API_KEY'\nMend that" in refusal(world)


@pytest.mark.parametrize("role", ["assay", "producer"])
def test_a_key_is_not_handed_over_without_the_address_that_it_is_for(world, monkeypatch, role):
    monkeypatch.setenv("SHOP_API_KEY", "not-to-be-shown")
    monkeypatch.setenv("SHOP_BASE_URL", "http://127.0.0.1")
    with pytest.raises(UserError, match="Add SHOP_BASE_URL to `env`"):
        world.configure(**{role: {"env": ["SHOP_API_KEY"]}}).campaign.search()
    assert world.played() == world.requests() == []
    world.configure(**{role: {"env": ["SHOP_API_KEY", "SHOP_BASE_URL"]}})
    assert world.campaign.search()["attempts"][0]["verdict"] == "KEEP"


def test_rewards_that_are_all_zero_are_pointed_out_once(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.0, "try": 1}, {"rate": 0.0, "try": 2}], train=40)
    assert world.cli("search").stderr.count("check the grading") == 1


def test_the_campaign_file_is_found_from_a_subfolder_but_not_above_the_repository(world, monkeypatch):
    (world.repo / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(world.repo / "a" / "b")
    assert Campaign().home.file.samefile(world.repo / "crucible.toml")
    (world.repo / "crucible.toml").rename(world.folder / "crucible.toml")
    with pytest.raises(UserError, match="no campaign file"):
        Campaign()


def test_a_merged_candidate_has_the_models_subject_and_shows_in_recent_history(world):
    edit = tool_call("write_file", {"path": "policy.md", "content": '{"rate": 1.0}'})
    with ModelServer(in_turn(edit, text("Always succeed\n\nIt seemed best."))) as server:
        del world.config["producer"]
        world.configure(**{"producer.model": {"name": "openai/scripted", "base_url": server.url}})
        head = world.campaign.search()["head"]
    git(world.repo, "merge", head)
    assert git(world.repo, "log", "--since=1.day", "--format=%s").splitlines() == ["Always succeed", "Start"]


def test_a_demo_whose_python3_is_broken_says_so_without_a_traceback(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python3").write_text("#!/bin/sh\necho no such version >&2; exit 127\n")
    (tmp_path / "bin" / "python3").chmod(0o755)
    variables = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    command = [sys.executable, "-P", "-m", "crucible", "demo"]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (done.returncode, "no such version" in done.stdout, "Traceback" in done.stderr) == (3, True, False)
