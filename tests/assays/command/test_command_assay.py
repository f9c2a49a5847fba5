import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from actor.sandbox import pick
from assays import kinds
from assays.command.answers import MAX_LINE, Listener
from assays.command.config import CommandConfig
from assays.protocol import Case, Episode, Site, Tasks
from contracts.endings import Ending
from contracts.errors import UserError

LOOP = """
import json, os, sys, time
def say(**answer): print(json.dumps(answer))
for line in sys.stdin:
    request = json.loads(line); task = request["task"]
    exec(task.get("do", "say(reward=task['n'] / 1000, trajectory=os.getpid())"))
"""


@pytest.fixture(scope="module")
def mechanism():
    return pick()


@pytest.fixture
def site(tmp_path, mechanism):
    repository = tmp_path / "repo"
    for folder in ("repo/.git", "scratch/arm", "scratch/other"):
        (tmp_path / folder).mkdir(parents=True)
    return Site(
        repository, repository, tmp_path / "scratch", (repository / ".git",), ("policy.md",), mechanism
    )


@pytest.fixture
def start(site):
    """Builds an assay on a script, with `assay.ask(**task)` to play one episode."""
    made = []

    def build(script=LOOP, command=(sys.executable, "-S", "evaluate.py"), **keys):
        checkout = site.scratch / "arm"
        (checkout / "evaluate.py").write_text(script)
        assay = kinds.build(CommandConfig(command=command, **{"timeout_seconds": 60} | keys), site)
        assay.played = lambda stage="train", **task: assay.play(
            checkout, Episode("c", stage, Case("t", "t", "h", task), 1, 7)
        )
        assay.ask = lambda **task: assay.played(**task).outcome
        made.append(assay)
        return assay

    yield build
    for assay in made:
        assay.close()


def test_an_answer_becomes_an_outcome(start):
    outcome = start().ask(
        do="say(reward=request['trial'], checks={'safe': True}, usage={'tokens': request['seed']},"
        " failure_code='late')"
    )
    assert (outcome.reward, outcome.checks, outcome.failure_code) == (1, {"safe": True}, "late")
    assert (outcome.usage["assay"].tokens, outcome.usage["assay"].cost_usd) == (7, None)


def test_a_count_may_be_written_with_a_decimal_point(start):
    assert start().ask(do="say(reward=1, usage={'tokens': 12.0})").usage["assay"].tokens == 12


def test_a_process_stays_warm_until_its_checkout_is_released(start, site):
    assay = start()
    count = "calls = globals().get('calls', 0) + 1; say(reward=calls / 10)"
    assert [assay.ask(do=count).reward for _ in range(3)] == [0.1, 0.2, 0.3]
    assay.release(site.scratch / "arm")
    assert assay.ask(do=count).reward == 0.1


@pytest.mark.parametrize("read", ["json.loads(input())", "json.load(sys.stdin)"])
def test_a_one_shot_evaluator_has_no_fault(start, read):
    assay = start(f"import json, sys; print(json.dumps({{'reward': {read}['task']['n']}}), end='')")
    assert [assay.ask(n=n).reward for n in (0.1, 0.2, 0.3)] == [0.1, 0.2, 0.3]


def test_a_one_shot_evaluator_may_read_ahead(start):
    assay = start("import os; input(); print('{\"reward\": 1}'); os.read(0, 1)")
    assert [assay.ask().reward for _ in range(3)] == [1, 1, 1]


def test_bad_rewards_are_refused_by_name(start):
    assay = start()
    for value in ("NaN", "true", '"1"', "1.5", "-0.1", "null", "Infinity"):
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


def test_an_endless_line_is_not_kept():
    listener = Listener()
    for _ in range(3 * MAX_LINE // 2**16):
        listener.add(b"x" * 2**16)
    assert len(listener._line) <= MAX_LINE + 2**16
    listener.add(b'\n{"reward": 1}\n')
    assert listener.answers == [{"reward": 1}]


@pytest.mark.parametrize("script", ["sleep 600", "yes", "yes >&2"])
def test_a_hang_or_flood_that_never_reads_times_out(start, script):
    outcome = start(command=("sh", "-c", script), timeout_seconds=0.3).ask(text="x" * 10**6)
    assert outcome.ending == Ending.TIMEOUT and len(outcome.detail) < 2200


def test_a_late_second_answer_never_reaches_the_next_episode(start):
    assay = start()
    assert assay.ask(do="say(reward=1); time.sleep(0.1); say(reward=0)").ending == Ending.BAD_ANSWER
    assert assay.ask(do="say(reward=1); time.sleep(0.1); say(reward=1)").reward == 1
    assert assay.ask(n=3).reward == 0.003


def test_an_answer_printed_at_start_up_is_not_scored(start):
    assert start("print('{\"reward\": 1}')" + LOOP).ask(n=3).ending == Ending.BAD_ANSWER


def test_a_missing_answer_does_not_wait_for_the_timeout(start):
    assert start().ask(do="print('done')").ending == Ending.ASSAY_ERROR


def test_a_large_task_arrives_whole(start):
    assert start().ask(text="é\u2028" * 10**5, do="say(reward=len(task['text']) / 4e5)").reward == 0.5


def test_64_jobs_get_their_own_answers(start):
    script = 'while read -r line; do n=${line#*: *: }; echo "{\\"reward\\": ${n%%\\}*}}"; done'
    assay = start(command=("sh", "-c", script))
    wanted = [n / 1000 for n in range(1000)]
    with ThreadPoolExecutor(64) as pool:
        assert list(pool.map(lambda n: assay.ask(n=n).reward, wanted)) == wanted


def test_close_ends_an_episode_under_way(start, site):
    assay = start()
    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(assay.ask, do="open('began', 'w'); time.sleep(600)")
        while not (site.scratch / "arm/began").exists() and not playing.done():
            time.sleep(0.01)
        assay.close()
        assert playing.result(30).ending == Ending.WORKER_LOST


def test_candidate_code_reaches_no_record_sealed_task_or_other_arm(start, site):
    secrets = [site.repository / "sealed.jsonl", site.repository / ".git/ledger", site.scratch / "other/a"]
    for path in (*secrets, site.repository / "train.jsonl"):
        path.write_text('{"id": "a"}')
    assay = start()
    assay.packs(Tasks(train="train.jsonl", sealed="sealed.jsonl"))
    for path, mode in [*((path, "r") for path in secrets), (site.repository / "train.jsonl", "a")]:
        assert "Errno" in assay.ask(do=f"open({str(path)!r}, {mode!r}); say(reward=1)").detail
    assert assay.ask(do=f"open({str(site.repository / 'train.jsonl')!r}); say(reward=1)").reward == 1


def test_an_absolute_path_into_the_repository_means_the_checkout(start, site):
    (site.repository / "evaluate.py").write_text("print('{\"reward\": 0}')")
    assert (
        start(command=(sys.executable, "-S", str(site.repository / "evaluate.py"))).ask(n=500).reward == 0.5
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": ("sh", "draft.sh")}, "draft.sh.*Commit it"),
        ({"command": ("sh", "evaluate.py", "--config=draft.sh")}, "draft.sh.*Commit it"),
        ({"command": ("sh", "missing.py")}, "missing.py, which does not exist"),
        ({"command": ("no-such-program",)}, "not found"),
        ({"env": ("NO_SUCH_VARIABLE",)}, "NO_SUCH_VARIABLE"),
        ({"writable": ("cache",)}, "Create it"),
    ],
)
def test_check_names_what_is_missing(start, site, keys, message):
    (site.repository / "draft.sh").write_text("")
    start().check(site.scratch / "arm")
    with pytest.raises(UserError, match=message):
        start(**keys).check(site.scratch / "arm")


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
    for words in "init", "add tracked.py link.py", "-c user.name=a -c user.email=a@b commit -m Start":
        subprocess.run(["git", *words.split()], cwd=top, check=True, capture_output=True)
    command = ("venv/bin/tool", "tracked.py", str(top / "tracked.py"), str(top / "loose.py"), "link.py")
    hashed = kinds.build(CommandConfig(command=command), site).identity()["files"]
    assert set(hashed) == {"venv/bin/tool", "loose.py", "link.py"}
