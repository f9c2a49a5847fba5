import os
import socket
import stat
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from actor import sandbox, terminal
from actor.doors import wire
from actor.doors.daemon import ClientConnection, _listening
from actor.home import socket_file
from actor.tools.files import file_tools
from actor.tools.shell import shell_tool
from actor.tools.workspace import Workspace
from contracts.errors import UserError
from tests.support.agents import Stage, results_of
from tests.support.chat_services import SlackServer, TelegramServer
from tests.support.doors import MODEL, daemon, daemon_context, echo
from tests.support.model_server import text, tool_call, tool_calls
from tests.support.waiting import until


def write(name):
    return "write_file", {"path": name, "content": "x"}


@contextmanager
def connected(home, stage):
    """A client's end of one request, and what the daemon says to it."""
    agent = stage.agent(*file_tools(Workspace(Path())), labels={"workspace": str(Path.cwd())})
    ours, theirs = socket.socketpair()
    with daemon_context(home, agent) as context, ours:
        connection = threading.Thread(target=ClientConnection(theirs, context).serve)
        connection.start()
        yield ours, wire.received(ours)
        ours.shutdown(socket.SHUT_RDWR)
        connection.join(60)


def test_a_chat_with_the_daemon(home, command, monkeypatch):
    replies = (tool_calls(write("yes"), write("no")), "One.", tool_call(*write("alone")), "Two.")
    with Stage(*replies) as stage, daemon(stage) as process:
        code, second = command("serve", *MODEL)
        assert code == 2 and "already running" in second["error"]
        with monkeypatch.context() as patch:
            patch.setattr(terminal, "has_human", lambda: True)
            patch.setattr(terminal, "approve", lambda call, _: call.arguments["path"] == "yes")
            code, first = command("chat", "Write.")
        assert (code, first["text"]) == (0, "One.")
        assert command("chat", "More.", "--resume", first["id"])[1]["text"] == "Two."
        assert len(stage.results) == 3 and [file.name for file in Path().iterdir()] == ["yes"]
        process.terminate()
        assert process.wait(60) == 0 and not socket_file(home).exists()
    code, document = command("chat", "Hello?")
    assert code == 2 and "crucible agent serve" in document["error"]


def test_the_socket_is_its_owners_alone_from_the_start_and_a_stale_one_is_replaced(home, monkeypatch):
    home.folder.chmod(0o777)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(file := socket_file(home)))
    modes, bind = [], socket.socket.bind
    monkeypatch.setattr(
        socket.socket, "bind", lambda *given: bind(*given) or modes.append(file.stat().st_mode)
    )
    usual = os.umask(0)
    try:
        with _listening(file), socket.socket(socket.AF_UNIX) as client:
            client.connect(str(file))
    finally:
        os.umask(usual)
    assert [stat.S_IMODE(mode) for mode in (*modes, file.parent.stat().st_mode)] == [0o600, 0o700]


def test_when_the_client_goes_away_its_approvals_are_denied(home):
    with (
        Stage(tool_calls(write("a"), write("b")), "Done.") as stage,
        connected(home, stage) as (client, heard),
    ):
        wire.send(client, version=1, prompt="Go.", conversation=None)
        assert next(message for message in heard if "approve" in message)["approve"]["name"] == "write_file"
    assert stage.results == ["Refused: the user did not approve it."] * 2
    assert not list(Path().iterdir())


def test_a_client_can_stop_its_request(home):
    with (
        Stage(tool_calls(write("a"), write("b")), "Done.") as stage,
        connected(home, stage) as (client, heard),
    ):
        wire.send(client, version=1, prompt="Go.", conversation=None)
        next(message for message in heard if "approve" in message)
        wire.send(client, stop=True)
        rest = list(heard)
    assert rest[-1]["outcome"]["stop_reason"] == "interrupted"
    assert len(stage.turns) == 1 and not any("approve" in message for message in rest)


@pytest.mark.parametrize(
    "line",
    [
        b"nonsense",
        b'{"version": 2, "prompt": "Go.", "conversation": null}',
        b'{"version": 1, "prompt": " ", "conversation": null}',
        b'{"version": 1, "prompt": "Go.", "conversation": "../elsewhere"}',
    ],
)
def test_a_bad_request_gets_an_error(home, line):
    with Stage("Done.") as stage, connected(home, stage) as (client, heard):
        client.sendall(line + b"\n")
        assert [list(message) for message in heard] == [["error"]]
    assert not stage.requests


def test_a_daemon_killed_mid_reply_does_not_send_twice(home, command):
    with echo(Stage("")) as stage, TelegramServer() as telegram, SlackServer() as slack:
        (home.folder / "settings.toml").write_text(
            f'[telegram]\nchats = [1]\nurl = "{telegram.root}"\n'
            f'[slack]\nchannels = ["C1"]\npoll_seconds = 0.1\nurl = "{slack.root}"\n'
        )
        for service, method in ((telegram, "sendMessage"), (slack, "chat.postMessage")):
            service.plan(method, lambda usual: usual().after(600))
        with daemon(stage):
            telegram.say(1, "a" * 4096 + "tail")
            thread = slack.say("C1", "a")
            until(lambda: telegram.sent and slack.sent)
        slack.say("C1", "b", thread)
        with daemon(stage):
            until(lambda: str(command("inbox")).count("'sent'") == 2)
        assert (telegram.texts, slack.texts) == (["a" * 4096, "tail"], ["a", "a+b"])
        assert len(stage.turns) == 3
    states = [[reply["state"] for reply in job["replies"]] for job in command("inbox")[1]["messages"]]
    assert sorted(states) == [["sent"], ["uncertain"], ["uncertain", "sent"]]


def test_a_killed_run_carries_on_without_repeating_its_effect_and_a_slow_one_runs_out_of_time(home):
    append = tool_call("write_file", {"path": "log", "content": "once\n", "append": True})
    slow = text("Too late.").after(600)
    with Stage(append, slow, "Done.", slow) as stage, TelegramServer() as telegram:
        (home.folder / "settings.toml").write_text(f'[telegram]\nchats = [1]\nurl = "{telegram.root}"')
        with daemon(stage, "--allow", "write"):
            telegram.say(1, "Append.")
            until(lambda: len(stage.turns) == 2)
        with daemon(stage, "--allow", "write"):
            until(lambda: telegram.sent)
        with daemon(stage, "--max-seconds", "1"):
            telegram.say(1, "Take your time.")
            until(lambda: len(telegram.sent) == 2)
    assert Path("log").read_text() == "once\n"
    assert telegram.texts[0] == "Done." and "time_limit" in telegram.texts[1]


def test_too_long_a_path_for_a_socket_names_the_fix(home, command, monkeypatch):
    monkeypatch.setenv("CRUCIBLE_AGENT_HOME", str(home.folder / ("long" * 30)))
    code, document = command("serve", *MODEL)
    assert code == 2 and "CRUCIBLE_AGENT_HOME" in document["error"]


@pytest.mark.parametrize("mechanism", ["bubblewrap", "namespaces", "sandlock"])
def test_the_shell_cannot_reach_the_socket_to_approve_for_itself(home, mechanism):
    try:
        sandbox.pick(mechanism)
    except UserError as error:
        pytest.skip(str(error))
    shell = shell_tool(Workspace(Path(), protected=(home.folder,)), mechanism, True)
    with _listening(file := socket_file(home)):
        code = f"import socket; socket.socket(socket.AF_UNIX).connect('{file}')"
        (result,) = results_of(
            [shell], tool_call("shell", {"command": f'python3 -c "{code}"'}), grants={"shell"}
        )
    assert "FileNotFoundError" in result or "PermissionError" in result
