import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
import venv
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import psutil
import pytest

from actor.sandbox import Confinement, pick, run, spawn
from contracts.errors import UserError
from tests.support.waiting import until

confining = pytest.mark.parametrize("mechanism", ["bubblewrap", "namespaces", "sandlock"])
every = pytest.mark.parametrize("mechanism", ["bubblewrap", "namespaces", "sandlock", "none"])
own_root = pytest.mark.parametrize("mechanism", ["bubblewrap", "namespaces"])
views = pytest.mark.parametrize("view", ["listed", "whole"])


@cache
def working(mechanism):
    try:
        return pick(mechanism)
    except UserError as error:
        pytest.skip(str(error))


def write(path, text="SECRET"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def work(tmp_path):
    return write(tmp_path / "scratch/work/own", "own").parent


@pytest.fixture
def shell(mechanism, work):
    def go(script, **keys):
        confinement = Confinement(working(mechanism), writable=(work,), **keys)
        return run(["sh", "-c", script], work, confinement, timeout=60)

    return go


def marked(mark):
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if mark in (process.info["cmdline"] or ())]


@pytest.fixture
def mark():
    """A time for `sleep` that identifies this test's processes."""
    return f"90.{uuid.uuid4().int}"


@confining
@views
def test_hidden_paths_hold_and_a_longer_path_wins(shell, work, tmp_path, view):
    repo = tmp_path / "repo"
    write(repo / "shown", "shown")
    secrets = [write(repo / ".git/ledger"), write(repo / "sealed"), write(work.parent / "other/file")]
    write(repo / ".git/tools/tool", "tool")
    reads = [
        f"cat {path} /proc/self/root{path}; ln -s {path} s{n}; ln {path} h{n}; cat s{n} h{n}; tee {path}"
        for n, path in enumerate(secrets)
    ]
    done = shell(
        "; ".join([*reads, f"cat own {repo}/shown {repo}/.git/tools/tool; echo new > made"]),
        view=view,
        readable=(repo, repo / ".git/tools"),
        hidden=(repo / ".git", repo / "sealed", work.parent),
    )
    assert done.stdout == "ownshowntool"
    assert (work / "made").read_text() == "new\n"
    assert [path.read_text() for path in secrets] == ["SECRET"] * 3


@confining
def test_a_folder_around_a_hidden_path_can_be_listed(shell, tmp_path):
    write(tmp_path / "site/tau2/data/tasks.json")
    done = shell(
        f"ls {tmp_path}/site {tmp_path}/site/tau2; cat {tmp_path}/site/tau2/data/*",
        readable=(tmp_path / "site",),
        hidden=(tmp_path / "site/tau2/data",),
    )
    assert "data" in done.stdout and "SECRET" not in done.stdout


@confining
def test_a_checkout_made_later_is_hidden_too(mechanism, work):
    confinement = Confinement(working(mechanism), "whole", writable=(work,), hidden=(work.parent,))
    script = ["sh", "-c", "echo up; read _; cat ../later/file own"]
    with spawn(script, work, confinement, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        write(work.parent / "later/file")
        assert process.communicate(b"\n")[0] == b"own"


@confining
def test_a_producer_reads_and_writes_nothing_else(shell, tmp_path):
    other = write(tmp_path / "other")
    done = shell(
        f'cat {other} /etc/shadow; echo x > {other}; touch {tmp_path}/new; mktemp && touch "$HOME/a"'
    )
    assert done.returncode == 0 and "SECRET" not in done.stdout and "root:" not in done.stdout
    assert other.read_text() == "SECRET" and not (tmp_path / "new").exists()
    assert not Path(done.stdout.strip()).exists()


@confining
def test_what_is_guarded_in_a_writable_folder_cannot_be_moved_or_changed(mechanism, work, tmp_path):
    log, sealed, code = (
        write(tmp_path / "log", ""),
        write(tmp_path / "a/b/sealed"),
        write(tmp_path / "repo/code"),
    )
    moves = "; ".join(
        f"mv {path} {path}.moved" for path in (sealed, sealed.parent, tmp_path / "a", code.parent)
    )
    confinement = Confinement(working(mechanism), "whole", (tmp_path,), (code.parent,), (sealed,))
    run(["sh", "-c", f"echo x > {log}; rm {code}; {moves}"], work, confinement)
    assert (log.read_text(), sealed.read_text(), code.read_text()) == ("x\n", "SECRET", "SECRET")


@confining
def test_an_evaluator_in_the_temp_folder_cannot_rewrite_itself(mechanism, work, tmp_path):
    script = write(tmp_path / "evaluate.sh", text := 'echo ran; echo >> "$0"')
    assert run(["sh", str(script)], work, Confinement(working(mechanism), "whole")).stdout == "ran\n"
    assert script.read_text() == text


@confining
def test_a_device_listed_as_writable_can_be_opened(mechanism, work):
    confinement = Confinement(working(mechanism), "whole", writable=(Path("/dev/zero"),))
    assert run(["head", "-c1", "/dev/zero"], work, confinement).stdout == "\0"


@every
def test_only_named_variables_pass(shell, monkeypatch):
    monkeypatch.setenv("GIVEN", "yes")
    monkeypatch.setenv("KEPT_BACK", "no")
    assert shell('echo "$GIVEN$KEPT_BACK"', env=("GIVEN",)).stdout == "yes\n"
    with pytest.raises(UserError, match="NO_SUCH_VARIABLE"):
        shell("true", env=("NO_SUCH_VARIABLE",))


@confining
@views
def test_no_capabilities_and_no_view_of_another_process(shell, view):
    with subprocess.Popen([shutil.which("sleep"), "60"], env={"KEY": "SECRET"}) as other:
        done = shell(f"grep CapEff /proc/self/status; cat /proc/{other.pid}/environ", view=view)
        other.kill()
    assert done.stdout.split() == ["CapEff:", "0" * 16]


@confining
@pytest.mark.parametrize("network", [True, False])
def test_the_network_can_be_cut(shell, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = shell(f"bash -c ': > /dev/tcp/127.0.0.1/{server.getsockname()[1]}'", network=network)
    assert (done.returncode == 0) == network


@own_root
def test_with_the_network_cut_a_command_still_reaches_its_own_servers(mechanism, work):
    script = "import socket as s; s.create_connection((k := s.create_server(('127.0.0.1', 0))).getsockname())"
    done = run([sys.executable, "-c", script], work, Confinement(working(mechanism), network=False))
    assert (done.returncode, done.stderr) == (0, "")


@own_root
def test_the_mode_and_time_of_guarded_files_hold(shell, tmp_path):
    files = code, ledger = write(tmp_path / "repo/code"), write(tmp_path / "repo/.git/ledger")
    before = [(path.stat().st_mode, path.stat().st_mtime) for path in files]
    script = f"chmod 0 {code} {ledger}; touch -cd 2001-01-01 {code} {ledger}; echo ran"
    done = shell(script, view="whole", readable=(code.parent,), hidden=(ledger.parent,))
    assert done.stdout == "ran\n"
    assert [(path.stat().st_mode, path.stat().st_mtime) for path in files] == before


@own_root
@views
def test_the_kernels_settings_are_read_only_even_for_root(shell, view):
    script = "for at in /proc/sys/kernel/core_pattern /proc/sysrq-trigger .; do [ -w $at ] && echo $at; done"
    assert shell(script, view=view).stdout == ".\n"


@views
def test_our_launcher_builds_what_bubblewrap_builds(work, view):
    script = """
    id -u; id -g; pwd; ls -A /; ls /proc | grep -c '^1$'
    grep -E '^(Cap|NoNewPrivs|SigIgn|SigBlk)' /proc/self/status
    ls /proc/self/fd /dev/pts /dev/shm; echo piped > /dev/stdout
    for path in / /etc /usr /dev/null /dev/shm /tmp .; do [ -w $path ] && echo $path is writable; done
    awk '$5 !~ "^/(proc|dev)/" { gsub(/,[a-z]*atime/, "", $6); print $5, $6 }' /proc/self/mountinfo | sort -u
    """
    theirs, ours = (
        run(["sh", "-c", script], work, Confinement(working(mechanism), view, writable=(work,)))
        for mechanism in ("bubblewrap", "namespaces")
    )
    assert ". is writable" in ours.stdout
    assert ours.stdout.splitlines() == theirs.stdout.splitlines()


@confining
def test_a_venv_in_a_hidden_repository_runs_a_script_named_by_its_path(mechanism, work, tmp_path):
    repo = tmp_path / "repo"
    venv.create(repo / ".venv", symlinks=True)
    write(next(repo.glob(".venv/lib/*/site-packages")) / "library.py", "print('library')")
    script = write(tmp_path / "tools/propose.py", f"import library; open({str(write(repo / 'gold'))!r})")
    confinement = Confinement(working(mechanism), hidden=(repo,))
    done = run([str(repo / ".venv/bin/python"), str(script)], work, confinement)
    assert done.stdout == "library\n" and "Errno" in done.stderr


@confining
def test_tools_under_the_home_folder_work_and_the_rest_of_it_is_absent(shell, tmp_path, monkeypatch):
    home = tmp_path / "home"
    package = home / ".npm-global/lib/node_modules/agent"
    write(package / "cli.js", f"#!/bin/sh\ncat {write(package / 'data', 'data')} {write(home / '.ssh/key')}")
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/agent").symlink_to(package / "cli.js")
    write(home / ".pyenv/shims/python9", '#!/bin/sh\nexec "$PYENV_ROOT/versions/$PYENV_VERSION/python"')
    write(home / ".pyenv/versions/9.1/python", "#!/bin/sh\necho 9.1")
    monkeypatch.chdir(write(home / "project/.python-version", "9.1\n").parent)
    for name in ("PYENV_ROOT", "PYENV_VERSION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/.pyenv/shims:{home}:{os.environ['PATH']}")
    assert shell("agent; python9").stdout == "data9.1\n"


@every
def test_run_bounds_output_and_passes_input_and_status(mechanism, work):
    confinement = Confinement(working(mechanism))
    done = run(["sh", "-c", "cat; exit 3"], work, confinement, input=b"x" * 10**6 + b"end", limit=5)
    assert done == (3, "xxend", "", True)


@every
def test_a_deadline_kills_a_command_that_never_reads(mechanism, work, mark):
    done = run(["sleep", mark], work, Confinement(working(mechanism)), input=b"x" * 10**6, timeout=0.2)
    assert done.returncode is None
    until(lambda: not marked(mark))


@every
def test_a_daemon_ends_with_its_command(shell, mark):
    done = shell(f"(setsid sh -c 'touch up; exec sleep {mark}' &); until [ -e up ]; do sleep 0.01; done")
    assert done.returncode == 0
    until(lambda: not marked(mark))


@every
def test_a_command_outlives_the_thread_that_started_it(mechanism, work):
    def begin():
        process = spawn(["cat"], work, confinement, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdin.write(b"a")
        assert process.stdout.read(1) == b"a"
        return process

    confinement = Confinement(working(mechanism))
    with ThreadPoolExecutor(1) as pool:
        process = pool.submit(begin).result()
    time.sleep(0.05)
    assert process.communicate(b"b")[0] == b"b"


@every
@pytest.mark.parametrize("moment", ["at once", "later"])
def test_nothing_outlives_a_killed_parent(mechanism, work, mark, moment):
    command = ["sh", "-c", '(setsid sleep "$0" &); echo; sleep "$0"', mark]
    stdout = subprocess.PIPE if moment == "later" else subprocess.DEVNULL
    parent = f"""
import os, pathlib
from actor.sandbox import Confinement, spawn
confinement = Confinement({working(mechanism)!r})
process = spawn({command}, pathlib.Path.cwd(), confinement, stdout={stdout})
assert not process.stdout or process.stdout.readline()
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-P", "-c", parent], cwd=work).returncode == -9
    until(lambda: not marked(mark))


def test_with_no_working_mechanism_the_error_names_the_fix(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "bwrap"), "#!/bin/sh\necho 'no user namespaces' >&2; exit 1")
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        with pytest.raises(UserError, match=r'(?s)no user namespaces.*sandbox = "none"'):
            pick("bubblewrap")
