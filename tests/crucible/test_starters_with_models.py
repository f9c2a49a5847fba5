"""What `crucible init` writes, with its own models, against a server that keeps the providers' rules."""

import re
import subprocess

import pytest

import crucible
from actor.chat.catalogue import CLAUDE, SHUTDOWNS
from crucible import starters
from tests.docs.manual import ROOT
from tests.support.campaigns import verdicts
from tests.support.harbor import SOLVE, make_task
from tests.support.model_server import tool_call
from tests.support.providers import Providers
from tests.support.repos import make_repo
from tests.support.tau2 import is_user

RULE = "Follow the rule."


@pytest.fixture
def search(tmp_path, monkeypatch):
    """The producer adds a rule to the surface, and `play` answers for every other model."""

    def search(kind, play, **smaller):
        def answer(request):
            shown = re.search(
                r'<file path="(.*?)">\n(.*?)</file>', request.messages[1]["content"] or "", re.S
            )
            if not shown:
                return play(request)
            edit = tool_call("write_file", {"path": shown[1], "content": f"{shown[2]}\n{RULE}\n"})
            return "Added a rule." if request.messages[-1]["role"] == "tool" else edit

        starters.write(kind, tmp_path)
        text = (file := tmp_path / "crucible.toml").read_text()
        for key, value in ({"attempts": 1} | smaller).items():
            text = re.sub(rf"(?m)^(# )?{key} = (?!.*for example).*", f"{key} = {value}", text)
        if kind != "prompt":  # Screening would play several times as many of these slow episodes.
            text = re.sub(r"(?m)^\[search\].*", "", text) + '\n[search]\nstrategy = "single"\n'
        file.write_text(text)
        make_repo(tmp_path, {})
        with Providers(answer) as server:
            for name, value in server.environment.items():
                monkeypatch.setenv(name, value)
            status = crucible.Campaign(file).search()
        assert server.refused == []
        assert all(role["cost_usd"] > 0 for role in status["spend"]["roles"].values())
        return verdicts(status), {request.path for request in server.sent}

    return search


def test_tau2_with_claude_as_the_customer(search):
    def play(request):
        if is_user(request):
            return "###STOP###" if "Try again." in str(request.messages[-1]) else "My phone is broken."
        return (
            "Try again."
            if len(request.messages) > 3
            else tool_call("get_customer_by_id", {"customer_id": "C1"})
        )

    smaller = {"train": 6, "sealed": 0, "trials": 1, "user": f'"{CLAUDE}"'}
    assert search("tau2", play, **smaller) == (["REJECT"], {"/v1/responses", "/v1/messages"})


def test_harbor(search, tmp_path, namespaces):
    def play(request):
        acts = RULE in request.messages[-1]["content"]
        return tool_call("shell", {"command": SOLVE}) if acts else "Done."

    for number in range(5):
        make_task(tmp_path / f"private/train/t{number}")
    smaller = {"sealed": "[]", "trials": 1, "environment": '"local"'}
    assert search("harbor", play, **smaller) == (["KEEP"], {"/v1/responses"})


def test_prompt(search):
    found, routes = search("prompt", lambda request: "billing")
    assert "KEEP" not in found and routes == {"/v1/responses"}


def test_nothing_that_users_read_names_a_model_that_is_being_retired():
    names = "|".join(re.escape(name.partition("/")[2]) for name in SHUTDOWNS)
    line = [
        "git",
        "grep",
        "--no-index",
        "--exclude-standard",
        "-InE",
        rf'(/|")({names})([^-.a-z0-9]|$)',
        ":!tests",
        ":!actor/chat",
        ":!CHANGELOG.md",
    ]
    found = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert (found.stdout, found.returncode) == ("", 1)
