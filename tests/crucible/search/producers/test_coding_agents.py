"""The real `claude` and `codex`, which .ci/run installs. A scripted server stands in for their models."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from contracts.errors import UserError
from tests.support.campaigns import World, verdicts
from tests.support.coding_agents import KEY, SAID

ROOT = Path(__file__).parents[4]
PATH = f"{ROOT / '.tools/agents/node_modules/.bin'}:{os.environ['PATH']}"
PROGRAMS = {"claude-code": "claude", "codex": "codex"}
PRICE = 0.045
"""Of one scripted call, to either default model."""


def world_of(folder, **producer):
    world = World.make(folder, [{}]).control(cost=0.0)
    world.config["producer"] = producer
    return world.configure(budget={"cost_usd": 5})


def search(folder, agent, script, user=1000, limit=5):
    if not (shutil.which(PROGRAMS[agent], path=PATH) and shutil.which("bwrap")):
        pytest.skip(f"needs {PROGRAMS[agent]} and bwrap")
    world = world_of(folder, agent=agent).configure(budget={"cost_usd": limit})
    apart = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--unshare-user", "--uid", str(user)]
    apart += ["--cap-add", "ALL"] * (user == 0)
    line = [*apart, sys.executable, "-m", "tests.support.coding_agents", world.repo, script]
    done = subprocess.run(line, cwd=ROOT, env=os.environ | {"PATH": PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["user"] == user and KEY not in json.dumps(found["status"])
    return found["status"], found["sent"]


@pytest.mark.parametrize("user", [0, 1000])
@pytest.mark.parametrize("agent", PROGRAMS)
def test_one_line_reaches_a_keep_with_its_cost_on_record(tmp_path, agent, user):
    status, sent = search(tmp_path, agent, "edit", user)
    assert verdicts(status) == ["KEEP"], status
    assert status["attempts"][0]["summary"] == SAID["edit"]
    producer = status["spend"]["roles"]["producer"]
    assert (producer["tokens"], producer["cost_usd"]) == (
        20_500 * len(sent),
        pytest.approx(PRICE * len(sent)),
    )
    assert "Raise the mean reward" in json.dumps(sent[0])


def test_when_it_changes_nothing_its_words_are_shown(tmp_path):
    (attempt,) = search(tmp_path, "codex", "idle")[0]["attempts"]
    assert (attempt["reasons"], attempt["detail"]) == (["no_change"], SAID["idle"])


@pytest.mark.parametrize("agent", PROGRAMS)
def test_spent_credit_stops_the_search_and_uses_no_attempt(tmp_path, agent):
    status, _ = search(tmp_path, agent, "spent")
    assert (status["stop_reason"], status["attempts"]) == ("outage", [])
    assert "(quota)" in status["stop_detail"]


def test_claude_code_stops_at_what_is_left_of_the_budget(tmp_path):
    status, sent = search(tmp_path, "claude-code", "edit", limit=PRICE / 2)
    assert (len(sent), status["spend"]["cost_usd"]) == (1, pytest.approx(PRICE))


@pytest.mark.parametrize(
    ("producer", "words"),
    [({"agent": "codex"}, "set OPENAI_API_KEY"), ({"agent": "codex", "model": "anthropic/a"}, "openai/NAME")],
)
def test_a_mistake_in_the_set_up_is_named(tmp_path, monkeypatch, producer, words):
    (program := tmp_path / "codex").touch(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{PATH}")
    for name in "OPENAI_API_KEY", "CODEX_API_KEY":
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(UserError, match=words):
        world_of(tmp_path, **producer).campaign.search()


def test_a_command_that_reports_its_cost_is_under_the_budget(tmp_path):
    script = (
        """cat >&2; echo '{"usage": {"cost_usd": 1}}'; echo '{"usage": {"cost_usd": 3}}'; echo Nothing."""
    )
    world = world_of(tmp_path, command=["sh", "-c", script]).configure(budget={"attempts": 9})
    status = world.campaign.search()
    assert (status["stop_reason"], status["spend"]["roles"]["producer"]["cost_usd"]) == ("cost_usd", 6)
    assert '"cost_usd_left": 2' in status["attempts"][1]["detail"]
