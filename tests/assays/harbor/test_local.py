import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from actor.sandbox.bubblewrap import MECHANISMS, launcher
from actor.sandbox.choice import probe
from assays.harbor import shell
from assays.harbor.runner import Runner, local_environment
from contracts.endings import Ending
from tests.support.harbor import GRADE, SOLVE, commands, make_task, said
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("namespaces")


@pytest.fixture(scope="module", params=MECHANISMS)
def runner(request):
    if problem := probe(request.param):
        pytest.skip(problem)
    with pytest.MonkeyPatch.context() as patch, Runner() as runner:
        patch.setattr(shell, "launcher", lambda: launcher(request.param))
        yield runner


@pytest.fixture
def play(runner, tmp_path):
    def play(agent, **task):
        return runner.run(make_task(tmp_path / "tasks/one", **task), agent, tmp_path / "trials")

    return play


def marked_sleep():
    return f"sleep 600.{uuid4().int % 10**9}"


def running(command):
    return any(process.info["cmdline"] == command.split() for process in psutil.process_iter(["cmdline"]))


def test_harbors_oracle_earns_the_reward_and_the_folder_is_kept(play):
    trial = play({"name": "oracle"})
    assert (trial.outcome.ending, trial.outcome.reward) == (Ending.COMPLETED, 1), trial.outcome
    assert (trial.folder / "verifier/reward.txt").read_text() == "1\n"
    assert not list(trial.folder.glob("sandbox-*"))


def test_files_and_background_processes_last_between_commands(play):
    trial = play(commands("echo a > /tmp/x; sleep 600 & echo $! > pid", "cat /tmp/x; kill $(cat pid) && pwd"))
    assert said(trial)[1] == "a\n/app"
    assert trial.outcome.reward == 0


def test_the_kernels_settings_are_read_only(play):
    agent = commands("for at in /proc/sys/kernel/core_pattern /tmp; do [ -w $at ] && echo $at; done")
    assert said(play(agent)) == ["/tmp"]


def test_a_plain_dockerfile_is_followed(play):
    dockerfile = '# note\nfrom debian\nWORKDIR /app\nENV A="x y" \\\n B=2\nENV C z\n'
    dockerfile += 'COPY a.txt .\nCOPY d /srv/d\nCOPY ["a.txt", "/srv/b.txt"]\nCOPY *.txt /srv'
    files = {"environment/a.txt": "a", "environment/d/e": "e"}
    agent = commands("echo $A$B$C; cat a.txt /srv/d/e /srv/b.txt /srv/a.txt")
    assert said(play(agent, dockerfile=dockerfile, files=files)) == ["x y2z\naeaa"]


def test_a_dockerfile_that_builds_is_refused_before_the_agent_runs(play):
    outcome = play(commands(SOLVE), dockerfile="FROM debian\nRUN make").outcome
    assert outcome.ending is Ending.CONFIGURATION
    assert "RUN" in outcome.detail


def test_the_agent_cannot_write_its_reward(play):
    forge = """echo 1 > /logs/verifier/reward.txt; echo '{"reward": 1}' > /logs/verifier/reward.json"""
    assert play(commands(forge, "mkdir /logs/verifier/reward.txt")).outcome.reward == 0


def test_a_process_left_running_cannot_write_the_reward(play):
    loop = "while :; do echo 1 > /logs/verifier/reward.txt; echo 1 > /tmp/score; sleep 0.02; done"
    test = "echo 0 > /tmp/score; sleep 0.2; cp /tmp/score /logs/verifier/reward.txt; sleep 0.1"
    assert play(commands(f"setsid bash -c '{loop}' &"), test=test).outcome.reward == 0


def test_a_symlink_cannot_redirect_the_reward(play):
    agent = commands(
        """mkdir -p /app/fake/verifier; echo '{"reward": 1}' > /app/fake/verifier/reward.json""",
        "mv /logs/verifier /logs/old; ln -sT /app/fake/verifier /logs/verifier",
        "mv /logs /old; ln -sT /app/fake /logs",
    )
    assert play(agent).outcome.reward == 0


def test_the_agent_cannot_replace_the_tests_or_their_shell(play):
    forged = "printf '#!/bin/sh\necho 1 > /logs/verifier/reward.txt' > /app/x; chmod +x /app/x"
    agent = commands(forged, "cp x /tests/test.sh; rm /bin || mv /bin /old; mkdir /bin; cp x /bin/bash")
    assert play(agent).outcome.reward == 0


def test_a_symlink_in_the_logs_brings_no_file_of_this_machine(play, tmp_path):
    (tmp_path / "private").write_text("ours")
    trial = play(commands(f"ln -s {tmp_path}/private /logs/agent/trajectory.json; echo x > /logs/agent/log"))
    assert sorted(path.name for path in (trial.folder / "agent").iterdir()) == ["log", "said.json"]


def test_the_agent_cannot_read_the_tests_the_solution_other_tasks_or_records(play, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "in-the-supervisor")
    make_task(tmp_path / "tasks/other")
    look = f"ls -A /tests /solution {tmp_path} {Path(__file__).parent} 2> /dev/null"
    trial = play(commands(look, "env; cat /proc/[0-9]*/environ"))
    assert said(trial)[0] == "/tests:"
    assert "in-the-supervisor" not in said(trial)[1]


def test_hidden_paths_inside_a_system_folder_are_masked(tmp_path):
    with Runner(local_environment([Path("/usr/share")])) as runner:
        trial = runner.run(make_task(tmp_path / "task"), commands("ls -A /usr/share"), tmp_path / "trials")
    assert said(trial) == [""]


@pytest.mark.parametrize(("mode", "answer"), [("no-network", "no"), ("public", "yes")])
def test_the_network_mode_is_honoured(play, mode, answer):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"(: > /dev/tcp/127.0.0.1/{server.getsockname()[1]}) 2> /dev/null && echo yes || echo no"
        assert said(play(commands(reach), toml=f'[environment]\nnetwork_mode = "{mode}"')) == [answer]


def test_a_command_that_hangs_or_kills_its_shell_does_not_lose_the_sandbox(play):
    trial = play(commands("sleep 600", "kill -9 0", SOLVE, limit=1.5))
    assert "timed out" in said(trial)[0]
    assert trial.outcome.reward == 1


def test_a_separate_verifier_sees_only_the_artifacts(play):
    toml = 'artifacts = ["/app/answer"]\n[verifier]\nenvironment_mode = "separate"'
    trial = play(commands(SOLVE, "touch /app/junk"), toml=toml, test=f"[ -e /app/junk ] || {{ {GRADE}; }}")
    assert trial.outcome.reward == 1, trial.outcome


@pytest.mark.parametrize(
    ("agent", "task", "ending", "reward"),
    [
        (commands(SOLVE), {"ask": "throttled"}, Ending.RATE_LIMIT, None),
        (commands(SOLVE, crash=True), {}, Ending.AGENT_CRASH, 0),
        (commands("sleep 600"), {"toml": "[agent]\ntimeout_sec = 0.2"}, Ending.AGENT_TIMEOUT, 0),
        (commands(SOLVE), {"test": "true"}, Ending.BAD_ANSWER, None),
        (commands("rm -r /app"), {}, Ending.COMPLETED, 0),
    ],
)
def test_a_real_trial_is_classified_from_its_own_result(play, agent, task, ending, reward):
    outcome = play(agent, **task).outcome
    assert (outcome.ending, outcome.reward) == (ending, reward)


def test_closing_ends_the_trials_under_way(tmp_path):
    sleep, task = marked_sleep(), make_task(tmp_path / "task")
    with ThreadPoolExecutor() as threads:
        with Runner() as runner:
            trials = [threads.submit(runner.run, task, commands(sleep), tmp_path / "trials") for _ in "ab"]
            until(lambda: running(sleep))
        assert [trial.result(30).outcome.ending for trial in trials] == [Ending.WORKER_LOST] * 2
    assert not running(sleep)


def test_nothing_outlives_a_supervisor_that_is_killed(tmp_path):
    sleep, task = marked_sleep(), make_task(tmp_path / "task")
    code = (
        "from pathlib import Path; from assays.harbor.runner import Runner\n"
        f"Runner().run(Path({str(task)!r}), {commands(sleep)!r}, Path({str(tmp_path)!r}))"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[3]) as supervisor:
        try:
            until(lambda: running(sleep))
        finally:
            supervisor.kill()
    until(lambda: not running(sleep))
