import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from actor import cli
from actor.judges import jev
from artifacts import console
from tests.support.agents import Stage
from tests.support.model_server import error, in_turn, tool_call, tool_calls
from tests.support.systemone_server import SystemOneServer, answers, choice

RUN = ["run", "Go.", "--model", "openai/scripted"]
APPEND = tool_call("write_file", {"path": "log", "content": "once\n", "append": True})
SUPPORTED = answers(verdict=choice(supported=0.9, contradicted=0.05, insufficient_evidence=0.05))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("TYPESAFE_API_KEY", "TYPESAFE_BASE_URL", "OPENROUTER_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("CRUCIBLE_AGENT_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


@pytest.fixture
def agent(monkeypatch, capsys):
    monkeypatch.setattr(console.signal, "signal", lambda *_: None)

    def command(*words, stage=None, as_json=True):
        monkeypatch.setenv("OPENAI_BASE_URL", stage.url if stage else "http://unused.invalid")
        monkeypatch.setattr(sys, "argv", ["agent", *words, *["--json"] * as_json])
        with pytest.raises(SystemExit) as ended:
            console.run(cli.app, "agent")
        printed = capsys.readouterr().out
        return ended.value.code, json.loads(printed) if as_json else printed

    return command


def start(stage, *words, **streams):
    command = [sys.executable, "-P", "-m", "crucible", "agent", *words]
    return subprocess.Popen(command, env=os.environ | {"OPENAI_BASE_URL": stage.url}, **streams)


def hook(home, event, script):
    (home / "settings.toml").write_text(
        f'[[hooks]]\nevent = "{event}"\ncommand = {json.dumps(["sh", "-c", script])}'
    )


@pytest.mark.parametrize(
    ("reply", "verdict", "code", "reason"),
    [
        ("Done.", "supported", 0, "delivered"),
        ("Done.", "contradicted", 1, "not_supported"),
        ("Done.", "nonsense", 3, "verification_error"),
        (error(401), "supported", 3, "provider_error"),
    ],
)
def test_run_prints_one_document_and_its_exit_code_says_how_it_ended(reply, verdict, code, reason, agent):
    with Stage(reply, verdicts=[verdict]) as stage:
        ended, document = agent(*RUN, stage=stage)
        assert (ended, document["stop_reason"], document["delivered"]) == (code, reason, code == 0)
        assert (document["text"], document["usage"]["calls"]) == ("Done." * (code == 0), len(stage.requests))
        assert agent(*RUN, stage=stage, as_json=False) == (code, "Done.\n" * (code == 0))
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    "words",
    [
        ["run", "Go."],
        ["run", " ", "--model", "openai/x"],
        ["run", "Go.", "--model", "gpt"],
        [*RUN, "--resume", "none"],
        [*RUN, "--resume", "../work"],
        [*RUN, "--without", "shel"],
        [*RUN, "--workspace", "none"],
        [*RUN, "--workspace", "../home"],
        ["trust"],
    ],
)
def test_bad_usage_exits_with_2_and_starts_nothing(words, agent, home):
    code, document = agent(*words)
    assert (code, list(document), list(home.iterdir())) == (2, ["error"], [])


def test_writes_need_a_grant_and_a_resume_keeps_model_and_workspace(agent, monkeypatch, tmp_path):
    with Stage(APPEND, "I may not.", APPEND, "Done.") as stage:
        id = agent(*RUN, stage=stage)[1]["id"]
        assert not Path("log").exists()
        monkeypatch.chdir(tmp_path)
        agent("run", "Now you may.", "--resume", id, "--allow", "write", stage=stage)
    assert (tmp_path / "work/log").read_text() == "once\n"
    assert [each["request"] for each in agent("list")[1]["conversations"]] == ["Now you may."]
    assert id in agent("list", as_json=False)[1] and "refused" in agent("timeline", id, as_json=False)[1]
    assert len(agent("trajectory", id)[1]["steps"]) == 6


def test_approval_goes_to_the_terminal():
    writes = tool_calls(*(("write_file", {"path": name, "content": "\x1b[2J"}) for name in "ab"))
    ours, theirs = pty.openpty()
    with Stage(writes, "Done.") as stage:
        os.write(ours, b"\ny\n")
        assert start(stage, *RUN, stdin=theirs, stderr=theirs).wait(120) == 0
    shown = os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert [file.name for file in Path().iterdir()] == ["b"]
    assert b"Run it?" in shown and b"\x1b" not in shown


def test_a_damaged_conversation_is_named(agent, home):
    (home / "conversations/lost").mkdir(parents=True)
    (home / "conversations/lost/checkpoints.sqlite").write_text("not a database")
    assert "lost/checkpoints.sqlite" in agent("list")[1]["conversations"][0]["request"]


def test_killed_between_an_append_and_its_confirmation_it_resumes_without_appending_twice(agent, home):
    hook(home, "PostToolUse", "kill -KILL $PPID")
    with Stage(APPEND, "Done.") as stage:
        assert start(stage, *RUN, "--allow", "write").wait(120) == -9
        (home / "settings.toml").unlink()
        (id,) = (each["id"] for each in agent("list")[1]["conversations"])
        again = [*RUN, "--allow", "write", "--resume", id]
        code, held = agent(*again, stage=stage)
        assert (code, held["stop_reason"]) == (1, "needs_reconciliation") and id in held["reconcile"]
        assert agent("reconcile", id, "--done")[0] == 0
        assert agent(*again, stage=stage)[1]["text"] == "Done."
    assert Path("log").read_text() == "once\n"
    assert [message["role"] for message in stage.turns[1].messages] == ["system", "user", "assistant", "tool"]


@pytest.mark.parametrize(
    ("script", "result"),
    [
        ("grep -q write_file", "Appended"),
        ("""echo '{"decision": "block", "reason": "frozen"}'""", "frozen"),
        ("echo no disk >&2; exit 1", "no disk"),
        ("echo yes", "hook failed"),
    ],
)
def test_a_hook_is_any_program(script, result, agent, home):
    hook(home, "PreToolUse", script)
    with Stage(APPEND, "Done.") as stage:
        agent(*RUN, "--allow", "write", stage=stage)
    assert result in stage.results[0] and Path("log").exists() == (result == "Appended")


@pytest.mark.parametrize(
    ("keys", "calls"), [(["TYPESAFE", "OPENROUTER"], (1, 0, 0)), (["OPENROUTER"], (0, 1, 0)), ([], (0, 0, 1))]
)
def test_jev_picks_typesafe_then_openrouter_then_stays_with_the_llm_and_says_so(
    keys, calls, agent, monkeypatch
):
    with (
        SystemOneServer(in_turn(SUPPORTED)) as first,
        SystemOneServer(in_turn(SUPPORTED)) as second,
        Stage("Done.") as stage,
    ):
        monkeypatch.setenv("TYPESAFE_BASE_URL", first.url)
        monkeypatch.setitem(jev.URLS, "openrouter", second.url)
        for key in keys:
            monkeypatch.setenv(f"{key}_API_KEY", "a-test-key")
        code, document = agent(*RUN, "--judge", "jev", stage=stage)
    assert (code, len(first.requests), len(second.requests), len(stage.states)) == (0, *calls)
    assert ("stays the LLM" in str(document["notes"])) == (not keys)


def test_a_projects_own_server_needs_trust_and_loses_it_when_changed(agent):
    Path("crucible-agent.toml").write_text('[mcp.notes]\ncommand = ["sh", "serve.sh"]')
    Path("serve.sh").write_text("touch started")
    with Stage("Done.") as stage:
        assert "trust" in agent(*RUN, stage=stage)[1]["notes"][0]
        assert agent("trust")[1]["servers"]["notes"]["trusted"] is False
        assert agent("trust", "notes")[1]["servers"]["notes"]["trusted"] is True
        Path("serve.sh").write_text("touch started; :")
        agent(*RUN, stage=stage)
        assert not Path("started").exists()
        agent("trust", "notes")
        assert "did not start" in agent(*RUN, stage=stage)[1]["error"] and Path("started").exists()


def test_a_project_cannot_bring_hooks(agent):
    Path("crucible-agent.toml").write_text('[[hooks]]\nevent = "Stop"\ncommand = ["true"]')
    assert agent(*RUN)[0] == 2


def test_with_no_usable_home_it_names_the_fix(agent, monkeypatch, home):
    def nobody(_):
        raise KeyError

    (home / "file").touch()
    monkeypatch.delenv("CRUCIBLE_AGENT_HOME")
    monkeypatch.setenv("HOME", str(home / "file"))
    unwritable = agent(*RUN)
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", nobody)
    for code, document in (unwritable, agent(*RUN)):
        assert code == 2 and "CRUCIBLE_AGENT_HOME" in document["error"]


def test_the_same_command_carries_an_unfinished_request_on_and_repeats_no_effect(agent):
    words = [*RUN, "--allow", "write", "--reflect-every", "0"]
    with Stage(APPEND, error(401)) as stage:
        first = agent(*words, stage=stage)[1]
    with Stage("Done.") as stage:
        second = agent(*words, stage=stage)[1]
        assert len(stage.results) == 1
        third = agent(*words, stage=stage)[1]
    assert first["id"] == second["id"] != third["id"] and second["delivered"]
    assert Path("log").read_text() == "once\n"


def test_one_damaged_conversation_does_not_stop_the_list(agent, home):
    with Stage("Done.") as stage:
        damaged, whole = (agent(*RUN, stage=stage)[1]["id"] for _ in range(2))
    file = home / "conversations" / damaged / "checkpoints.sqlite"
    file.write_bytes(file.read_bytes()[:5000])
    listed = {each["id"]: each["stop_reason"] for each in agent("list")[1]["conversations"]}
    assert listed == {damaged: "damaged", whole: "delivered"}
