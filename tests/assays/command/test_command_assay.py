import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from assays import kinds
from assays.command.config import CommandConfig
from assays.command.listener import Listener
from assays.isolation.answers import MAX_ANSWER
from assays.isolation.pool import Pool
from assays.protocol import Site
from contracts.endings import Ending
from contracts.errors import UserError
from tests.assays.arms import write
from tests.support.repos import git
from tests.support.waiting import until

LOOP = """
import json, os, sys, time
def say(**answer): print(json.dumps(answer))
for line in sys.stdin:
    request = json.loads(line); task = request["task"]
    exec(task.get("do", "say(reward=task['n'] / 1000, trajectory=os.getpid())"))
"""


@pytest.fixture
def start(arms):
    def build(script=LOOP, command=(sys.executable, "-S", "evaluate.py"), **keys):
        arms.commit({"evaluate.py": script, "policy.md": ""})
        return arms.assay(CommandConfig(command=command, **{"timeout_seconds": 60} | keys))

    return build


def test_an_answer_becomes_an_outcome(start):
    outcome = start().ask(
        do="say(reward=request['trial'], checks={'safe': True}, usage={'tokens': request['seed']},"
        " failure_code='late')"
    )
    assert (outcome.reward, outcome.checks, outcome.failure_code) == (
        1,
        {"safe": True, "frozen_files": True},
        "late",
    )
    assert (outcome.usage["assay"].tokens, outcome.usage["assay"].cost_usd) == (7, None)


def test_a_count_may_be_written_with_a_decimal_point(start):
    assert start().ask(do="say(reward=1, usage={'tokens': 12.0})").usage["assay"].tokens == 12


COUNT = "calls = globals().get('calls', 0) + 1; say(reward=calls / 10, episode=request['episode'])"


def test_by_default_no_process_plays_twice(start):
    assay = start()
    assert [assay.ask(do=COUNT).reward for _ in range(3)] == [0.1, 0.1, 0.1]


def test_a_warm_process_stays_until_its_checkout_is_released(start, arms):
    assay = start(warm=True)
    assert [assay.ask(do=COUNT).reward for _ in range(3)] == [0.1, 0.2, 0.3]
    assay.release(arms.checkout)
    assert assay.ask(do=COUNT).reward == 0.1


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    ("then", "reward"),
    [
        ("raise OSError(429)", None),
        ("time.sleep(0.1); say(error='429')", None),
        ("time.sleep(0.1); say(reward=0)", None),
        ("time.sleep(0.1); say(reward=0, episode=request['episode'])", 0),
    ],
)
def test_a_debug_line_is_never_scored(start, warm, then, reward):
    assay = start(warm=warm)
    assert assay.ask(do=f"say(reward=0.9); {then}").reward == reward
    assert assay.ask(n=3).reward == 0.003


def test_a_late_answer_of_a_warm_process_never_reaches_the_next_episode(start):
    assay, marked = start(warm=True), "say(reward={}, episode=request['episode'])"
    assert assay.ask(do=f"{marked.format(0)}; time.sleep(0.1); {marked.format(1)}").reward == 0
    assert assay.ask(n=3).reward == 0.003


@pytest.mark.parametrize("read", ["json.loads(input())", "json.load(sys.stdin)"])
def test_a_one_shot_evaluator_has_no_fault(start, read):
    assay = start(f"import json, sys; print(json.dumps({{'reward': {read}['task']['n']}}), end='')")
    assert [assay.ask(n=n).reward for n in (0.1, 0.2, 0.3)] == [0.1, 0.2, 0.3]


def test_bad_rewards_are_refused_by_name(start):
    assay = start()
    for value in ("NaN", "true", '"1"', "null", "Infinity"):
        outcome = assay.ask(do=f"""print('{{"reward": {value}, "usage": {{"calls": 2}}}}')""")
        assert (outcome.ending, outcome.reward) == (Ending.BAD_ANSWER, None)
        assert f"reward = {value}" in outcome.detail
        assert outcome.usage["assay"].calls == 2


def test_free_text_and_unknown_keys_are_refused(start):
    assay = start()
    for extra in ("failure_code='the answer was 42'", "check={'safe': False}", "checks={'safe': 1}"):
        assert assay.ask(do=f"say(reward=1, {extra})").ending == Ending.BAD_ANSWER


def test_an_error_is_a_billed_fault(start):
    outcome = start().ask(do="say(error='503', usage={'cost_usd': 0.25})")
    assert (outcome.ending, outcome.usage["assay"].cost_usd) == (Ending.ASSAY_ERROR, 0.25)
    assert "503" in outcome.detail


def test_a_crash_shows_the_bounded_and_redacted_end_of_stderr(start, monkeypatch):
    monkeypatch.setenv("LOGIN", "opensesame42")
    assay = start(env=("LOGIN",))
    outcome = assay.ask(do="sys.stderr.write('x' * 10**6); raise KeyError(os.environ['LOGIN'])")
    assert outcome.ending == Ending.ASSAY_ERROR
    assert outcome.detail.endswith("KeyError: '[redacted]'") and len(outcome.detail) < 2200
    assert assay.ask(n=5).reward == 0.005


def test_no_detail_quotes_a_sealed_task(start):
    assay = start()
    for do in ("raise KeyError('MARKER')", "say(error='MARKER')", "say(reward='MARKER')"):
        outcome = assay.ask(stage="sealed", do=do)
        assert not outcome.ending.scored and "MARKER" not in outcome.model_dump_json()


def test_noise_is_skipped(start):
    noise = r"""os.write(1, b'\xff\n{"reward"\n[1]\n{"level": 1, "error": "x"}\n' + b'y\n' * 10**5)"""
    assert start().ask(do=f"{noise}; say(reward=0.5); print('bye')").reward == 0.5


@pytest.mark.parametrize(
    "output",
    [
        b'50%|##\r100%|####{"reward": 0.5}',
        b'{"reward": 0.5}bye',
        b'{"step": 3, "reward": 0.9}\n{"reward": 0.5}\nINFO {"reward": 1}',
        b'{"log": {"reward": 1}}{"reward": 0.5}',
        b"x" * 3 * MAX_ANSWER + b'\n{"reward": 0.5}',
    ],
    ids=range(5),
)
def test_stray_output_neither_hides_nor_replaces_the_answer(output):
    listener = Listener()
    for at in range(0, len(output), 2**16):
        listener.add(output[at : at + 2**16])
        assert len(listener._line) <= MAX_ANSWER
    listener.add(b"\n")
    assert listener.answer() == {"reward": 0.5}


def test_an_answer_over_the_limit_is_refused_by_name(start):
    outcome = start().ask(do="say(reward=1, trajectory='x' * 9 * 2**20)")
    assert outcome.ending == Ending.BAD_ANSWER and "8 MiB" in outcome.detail


@pytest.mark.parametrize("script", ["sleep 600", "yes", "yes >&2"])
def test_a_hang_or_flood_that_never_reads_times_out(start, script):
    outcome = start(command=("sh", "-c", script), timeout_seconds=0.3).ask(text="x" * 10**6)
    assert outcome.ending == Ending.TIMEOUT and len(outcome.detail) < 2200


def test_an_answer_printed_at_start_up_is_not_scored(start):
    assert start("print('{\"reward\": 1}')" + LOOP).ask(n=3).ending == Ending.BAD_ANSWER


def test_a_missing_answer_does_not_wait_for_the_timeout(start):
    assert start().ask(do="print('done')").ending == Ending.ASSAY_ERROR


def test_a_large_task_arrives_whole(start):
    assert start().ask(text="é\u2028" * 10**5, do="say(reward=len(task['text']) / 4e5)").reward == 0.5


def test_parallel_jobs_get_their_own_answers(start):
    script = 'read -r line; n=${line#*: *: }; echo "{\\"reward\\": ${n%%\\}*}}"'
    assay = start(command=("sh", "-c", script))
    wanted = [n / 1000 for n in range(100)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: assay.ask(n=n).reward, wanted)) == wanted


def test_close_ends_an_episode_under_way(start, tmp_path):
    log = write(tmp_path / "log", "")
    assay = start(writable=(str(log),))
    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(assay.ask, do=f"open({str(log)!r}, 'w').write('began'); time.sleep(600)")
        until(lambda: log.read_text() or playing.done())
        assay.close()
        assert playing.result(30).ending == Ending.WORKER_LOST


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": ("sh", "draft.sh")}, "draft.sh.*Commit it"),
        ({"command": ("sh", "evaluate.py", "--config=draft.sh")}, "draft.sh.*Commit it"),
        ({"command": ("sh", "missing.py")}, "missing.py, which does not exist"),
        ({"command": ("no-such-program",)}, "not found"),
        ({"env": ("NO_SUCH_VARIABLE",)}, "NO_SUCH_VARIABLE"),
        ({"writable": ("cache",)}, "Create it"),
        ({"writable": ("policy.md",)}, "both arms would share"),
        ({"script": "import nothing"}, "No module named 'nothing'"),
        ({"script": "def broken(:"}, "SyntaxError"),
        ({"script": "def main(): pass"}, "status 0 before it was given a task"),
    ],
)
def test_check_names_what_is_missing(start, arms, keys, message):
    assay = start(**keys)
    write(arms.repo / "draft.sh", "")
    with pytest.raises(UserError, match=message):
        assay.check(arms.checkout)


@pytest.mark.parametrize("read", ["input()", "sys.stdin.read()"])
def test_check_gives_the_evaluator_no_task(start, arms, tmp_path, read):
    log = write(tmp_path / "log", "")
    start(f"import sys; {read}; open({str(log)!r}, 'w').write('paid')", writable=(str(log),)).check(
        arms.checkout
    )
    assert not log.read_text()


def test_identity_holds_the_values_of_variables_but_not_of_secrets(start, monkeypatch):
    def identity(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return assay.identity()

    assay = start(env=("MODEL", "A_API_KEY", "LOGIN"))
    first = identity(MODEL="mini", A_API_KEY="first-key", LOGIN="opensesame")
    assert "opensesame" not in str(first)
    assert identity(A_API_KEY="second-key") == first != identity(MODEL="large")


@pytest.fixture
def site(arms):
    arms.commit({"evaluate.py": "", "policy.md": ""})
    return Site(arms.repo, arms.repo, arms.scratch, (), ("policy.md",), "none")


def test_identity_follows_outside_code_but_not_working_copies_a_log_or_the_machine(site, tmp_path):
    files = [site.repository / "evaluate.py", tmp_path / "grader.py", site.repository / "policy.md"]
    for file in files:
        file.write_text("1")

    def identity(python="/a/bin/python3", site=site):
        command = (
            python,
            "evaluate.py",
            str(files[1]),
            "--policy=policy.md",
            str(tmp_path / "log"),
            "x" * 999,
        )
        return kinds.build(CommandConfig(command=command), site).identity()

    first = identity()
    assert str(tmp_path) not in json.dumps(first)
    for file in (files[0], files[2], tmp_path / "log"):
        file.write_text("2")
    moved = shutil.copytree(site.repository, tmp_path / "moved")
    assert identity("/b/bin/python3", replace(site, repository=moved)) == first
    files[1].write_text("2")
    assert identity() != first


def test_identity_hashes_a_file_of_the_repository_only_if_its_working_copy_runs(site, tmp_path):
    top = site.repository
    (top / "venv/bin").mkdir(parents=True)
    for name in "tracked.py", "loose.py", "venv/pyvenv.cfg", "venv/bin/tool", "../outside.py":
        (top / name).write_text("1")
    (top / "link.py").symlink_to(tmp_path / "outside.py")
    (top / "inner.py").symlink_to("tracked.py")
    git(top, "add", "tracked.py", "link.py", "inner.py")
    git(top, "commit", "-m", "Add")
    (top / "inner.py").unlink()
    (top / "inner.py").symlink_to("loose.py")
    tracked = "tracked.py", str(top / "tracked.py"), "inner.py"
    command = ("venv/bin/tool", *tracked, str(top / "loose.py"), "link.py")
    hashed = kinds.build(CommandConfig(command=command), site).identity()["files"]
    assert set(hashed) == {"venv/bin/tool", "loose.py", "link.py"}


def test_an_episode_keeps_its_answer_when_the_next_takes_its_warm_process_at_once(start, monkeypatch):
    assay, take_back, later = start(warm=True), Pool._take_back, []

    def then_another(*arguments):
        take_back(*arguments)
        monkeypatch.setattr(Pool, "_take_back", take_back)
        later.append(assay.ask(do=COUNT).reward)

    monkeypatch.setattr(Pool, "_take_back", then_another)
    assert (assay.ask(do=COUNT).reward, later) == (0.1, [0.2])
