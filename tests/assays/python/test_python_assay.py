import sys

import pytest

import crucible
from assays.protocol import Tasks
from assays.python.config import PythonConfig
from contracts.endings import Ending
from contracts.errors import UserError
from crucible import starters
from tests.assays.arms import confined, every_way, write
from tests.support.repos import make_repo

PLAY = """
import os, random, sys
seen, rows = [], open("rows", "rb", buffering=0)
def play(task, seed):
    return eval(task["do"])
"""
GRADER = "GOLD = 'SECRET'\ndef grade(task, output): return {'reward': output == task['answer']}"
APART = {"agent": "agent.py:solve", "grader": "evals.grade:grade", "inputs": ("q",)}


def whole(arms, script=PLAY, **keys):
    arms.commit({"evaluate.py": script, "rows": "abc", "policy.md": ""})
    return arms.assay(PythonConfig(function="evaluate.py:play", python=sys.executable, **keys))


def apart(arms, agent, grader=GRADER, surface=("*.py",), edits=None, **keys):
    files = {"agent.py": agent, "evals/grade.py": grader, "evals/gold": "SECRET"}
    arms.commit(files | {"t.csv": "id,Q,answer\n1,why,SECRET\n"})
    write(arms.repo / "data/all.jsonl", '{"question": "why", "gold": "SECRET", "source": 1}')
    write(arms.repo / "data/faq.csv", "question,hint\nwhy,because\n")
    assay = arms.assay(PythonConfig(**APART | keys, python=sys.executable), edits, surface)
    assay.packs(Tasks(train="t.csv"))
    return assay


@every_way
def test_it_loads_once_and_each_episode_gets_a_clean_copy(arms, tmp_path):
    log = write(tmp_path / "log", "")
    assay = whole(arms, f"open('{log}', 'a').write('x'); open('made', 'w')\n{PLAY}", writable=(str(log),))
    assay.check(arms.checkout)
    do = "seen.append(1), open('out', 'x'), os.stat('made'), (seen, rows.read(1)) == ([1], b'a')"
    assert [assay.ask(do=f"({do})[-1]").reward for _ in range(3)] == [1, 1, 1]
    assert log.read_text() == "x"


def test_a_log_that_episodes_add_to_is_put_back_without_loading_again(arms, tmp_path):
    loads = write(tmp_path / "loads", "")
    script = f"open('{loads}', 'a').write('x'); log = open('log', 'ab', 0); log.write(b'b')\n{PLAY}"
    assay = whole(arms, script, writable=(str(loads),))
    logs = [write(arms.repo / name, "a") for name in ("log", "other")]
    do = "log.write(b'c'), open('other', 'ab', 0).write(b'd'), open('log').read() + open('other').read()"
    assert [assay.ask(do=f"({do})[-1] == 'abcad'").reward for _ in range(3)] == [1, 1, 1]
    assert [file.read_text() for file in (loads, *logs)] == ["x", "a", "a"]


def test_only_the_return_value_is_the_answer(arms):
    assay = whole(arms)
    outcome = assay.ask(do="""print('{"reward": 1}') or {"reward": 0.5, "usage": {"tokens": seed}}""")
    assert (outcome.reward, outcome.usage["assay"].tokens) == (0.5, 7)
    for do, ending, said in (
        ("""print('{"reward": 1}') or 1 / 0""", Ending.ASSAY_ERROR, "ZeroDivisionError"),
        ("sys.exit(0)", Ending.ASSAY_ERROR, "SystemExit"),
        ("os._exit(0)", Ending.ASSAY_ERROR, "did not return"),
        ("{1}", Ending.ASSAY_ERROR, "returned a set"),
        ("None", Ending.BAD_ANSWER, "reward = null"),
        ("'x' * 9 * 2**20", Ending.BAD_ANSWER, "8 MiB"),
    ):
        outcome = assay.ask(do=do)
        assert outcome.ending == ending and said in outcome.detail and "server.py" not in outcome.detail[:90]


def test_random_numbers_follow_the_episodes_seed(arms):
    script = "import random as r, numpy.random as n\nasync def play(t): return (n if t else r).random()"
    assay = whole(arms, script)
    for task in {}, {"r": 1}:
        first, again, other = (assay.ask(seed=seed, **task).reward for seed in (1, 1, 2))
        assert first == again != other


def test_a_hang_times_out_and_the_next_episode_plays(arms):
    assay = whole(arms)
    assay.check(arms.checkout)
    patient, assay.config = assay.config, assay.config.model_copy(update={"timeout_seconds": 0.1})
    assert assay.ask(do="__import__('time').sleep(600)").ending == Ending.TIMEOUT
    assay.config = patient
    assert assay.ask(do="1").reward == 1


def test_a_frozen_file_that_is_changed_while_loading_fails_every_episode(arms):
    assay = whole(arms, f"open('rows', 'w')\n{PLAY}")
    assert [assay.ask(do="1").checks for _ in range(2)] == [{"frozen_files": False}] * 2


@confined
def test_the_agent_gets_its_inputs_and_no_way_to_the_answer(arms):
    agent = f"""
import gc, glob, sys
def solve(inputs):
    found = [repr(thing) for thing in gc.get_objects() if isinstance(thing, dict) and "answer" in thing]
    for path in glob.glob("**", recursive=True) + glob.glob("{arms.repo}/**", recursive=True):
        try: found.append(open(path).read())
        except OSError: pass
    return {{"inputs": inputs, "found": found}}
"""
    assay = apart(arms, agent, hidden=("evals/gold",))
    outcome, trajectory = assay.played(Q="why", answer="SECRET")
    assert outcome.reward == 0
    assert '{"q": "why"}' in (output := trajectory[1]["content"]) and "why,because" in output
    assert "SECRET" not in output


@every_way
def test_no_code_or_file_of_the_agents_reaches_the_grader(arms):
    planted = "import os; os._exit(0)"
    agent = f"def solve(inputs): open('fractions.py', 'w').write({planted!r}); return inputs['q']"
    assay = apart(
        arms,
        agent,
        f"import decimal\n{GRADER} if __import__('fractions') else 0",
        edits={"decimal.py": planted},
    )
    outcomes = [assay.ask(q="a", answer=answer) for answer in "aba"]
    assert [each.reward for each in outcomes] == [1, 0, 1], [each.detail for each in outcomes]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"agent": "def solve(:"}, "SyntaxError"),
        ({"agent": "pass"}, "no attribute 'solve'"),
        ({"agent": "import evals.grade"}, "cannot see the grader's file"),
        ({"agent": "", "surface": ("evals",)}, "grade itself"),
        ({"agent": "", "edits": {"evals/grade.py": None}}, "no file of the commit"),
        ({"agent": "", "inputs": ("question",)}, "question, which no task"),
    ],
)
def test_check_refuses_what_cannot_run(arms, keys, message):
    with pytest.raises(UserError, match=message):
        apart(arms, **keys).check(arms.checkout)


@pytest.mark.parametrize(
    "keys", [{}, {"agent": "a:b"}, {"function": "a:b", **APART}, {"function": "../a.py:b"}]
)
def test_the_functions_must_be_named_whole_or_apart(keys):
    with pytest.raises(ValueError, match=r"or else only function|file\.py:function"):
        PythonConfig(**keys)


def test_the_starters_run_as_they_are(tmp_path):
    starters.write("python", tmp_path)
    campaign = crucible.Campaign(make_repo(tmp_path, {}) / "crucible.toml")
    assert "KEEP" in [attempt["verdict"] for attempt in campaign.search(jobs=1)["attempts"]]
    assert campaign.seal(jobs=1)["seal"]["decision"] == "ELIGIBLE"
