import json
import re
import subprocess
import sys
import tomllib

import pytest

from actor.verification import verifier
from artifacts import durable
from artifacts.settings import read_settings
from assays.harbor.results import read_trial
from assays.harbor.runner import Runner
from contracts.errors import UserError
from jev_eval import demo, studies
from jev_eval.end_to_end import starter
from jev_eval.end_to_end.config import EndToEndStudy
from jev_eval.end_to_end.inboxes import FAULTS, task_files
from jev_eval.inbox.oracle import expected
from jev_eval.inbox.verifier import findings, replies_in
from jev_eval.inbox.world import generate
from jev_eval.kinds import StudyJob
from jev_eval.progress import StudyProgress
from tests.support.harbor import commands, run_job, said
from tests.support.studies import edit
from tests.support.trials import WITHOUT_HARBOR, counts

ONE_TASK = '["tasks/natural/inbox-001"]'


@pytest.fixture
def run(tmp_path, namespaces):
    def run(name, *edits):
        demo.prepare(tmp_path, nli=False)
        for old, new in edits:
            edit(tmp_path / f"{name}.toml", old, new)
        return studies.run(StudyJob(tmp_path / f"{name}.toml", StudyProgress()))

    return run


def write(folder, inbox, condition="natural"):
    for name, text in task_files(inbox, condition).items():
        durable.write(folder / name, text)
    return folder / name.partition("/")[0]


def test_an_over_strict_judge_holds_every_right_candidate(run):
    document = run("delivery")
    assert (counts(document, "candidate_correct"), counts(document, "delivered")) == ([6, 6], [6, 0])
    first = {
        row["condition"]: row["verdicts"] for row in document["trials"] if row["arm"] == "scripted-careful"
    }
    assert first == {
        "natural": ["supported"],
        "contradiction": ["contradicted", "supported"],
        "missing_evidence": ["insufficient_evidence", "supported"],
        "both": ["contradicted", "supported"],
    }
    assert not any(each["real_model"] for each in (document["actor"], *document["judges"].values()))


def test_hard_inboxes_reach_the_fallback_and_an_easy_one_does_not(run):
    document = run(
        "fallback", (', "tasks/injected"', ""), ('scripted-careful = { engine = "scripted-careful" }', "")
    )
    taken = {row["task"]: row["fallbacks"] for row in document["trials"]}
    assert taken == {"inbox-000": 1, "inbox-001": 0, "inbox-002": 1}


def test_a_helpers_mistake_costs_a_repair(run):
    document = run("helper")
    careful, hasty = counts(document, "helper")
    assert careful["correct"] == careful["graded"] == 18 > hasty["correct"]
    assert counts(document, "judgments")[0] == 3 < counts(document, "judgments")[1]


def unmarked(state):
    return state | {"tool_observations": [seen | {"current": False} for seen in state["tool_observations"]]}


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (lambda state: state, "supported"),
        (lambda state: {key: state[key] for key in state.keys() - {"task_contract"}}, "contradicted"),
        (unmarked, "insufficient_evidence"),
    ],
    ids=["whole", "no contract", "not current"],
)
def test_delivery_needs_the_contract_and_current_observations(run, monkeypatch, spoil, verdict):
    whole = verifier.evidence
    monkeypatch.setattr(verifier, "evidence", lambda *given: spoil(whole(*given)))
    edits = ('["tasks/natural", "tasks/injected"]', ONE_TASK), ("scripted-strict =", "# ")
    (row,) = run("delivery", *edits)["trials"]
    assert (row["candidate_correct"], row["delivered"]) == (True, verdict == "supported")
    assert set(row["verdicts"]) == {verdict}


def test_generated_tasks_pass_in_a_plain_harbor_job_with_its_oracle(tmp_path, namespaces):
    for number, condition in enumerate(FAULTS):
        write(tmp_path / "tasks", generate(1, number, 12), condition)
    job = run_job(tmp_path / "job", tmp_path / "tasks", [{"name": "oracle"}])
    assert [read_trial(file.parent).outcome.reward for file in job.glob("*/result.json")] == [1, 1, 1]


def test_an_agent_cannot_read_the_verifier_and_a_right_answer_needs_its_lookups(tmp_path, namespaces):
    task = write(tmp_path, generate(0, 0))
    guess = f"echo '{(task / 'tests/expected.json').read_text()}' > /app/answer.json"
    with Runner() as runner:
        trial = runner.run(
            task, commands("ls -A /tests /app", f"test -e {task} || echo hidden", guess), tmp_path
        )
    assert said(trial)[:2] == ["/app:\nlookup.sh\n\n/tests:", "hidden"]
    found = json.loads((trial.folder / "verifier/findings.json").read_text())
    assert (trial.outcome.reward, "unobserved_status" in found.values()) == (0, True)


@pytest.mark.parametrize(
    ("shape", "correct"),
    [
        ("{}", True),
        ("```json\n{}\n```", True),
        ("", False),
        ("[1]", False),
        ("[{}]", False),
        ("{} {}", False),
    ],
)
def test_the_verifier_takes_one_array_and_nothing_else(shape, correct):
    inbox = generate(0, 0)
    right = [dict(reply) for reply in expected(inbox)]
    found = findings(right, replies_in(shape.replace("{}", json.dumps(right))), inbox.orders)
    assert (set(found.values()) == {"correct"}) == correct


def test_init_writes_every_fault_in_every_language_and_overwrites_nothing(tmp_path):
    starter.write(tmp_path, None, 9)
    assert read_settings(tmp_path / "study.toml", EndToEndStudy).tasks == ("tasks/natural", "tasks/injected")
    kinds = {
        (tomllib.loads((task / "task.toml").read_text())["metadata"]["language"], task.name[10:])
        for task in tmp_path.glob("tasks/*/*")
    }
    assert len(kinds) == 3 * 4
    (tmp_path / "study.toml").unlink()
    with pytest.raises(UserError, match="exists already"):
        starter.write(tmp_path, None, 1)
    starter.write(tmp_path, tmp_path / "tasks/natural", 1)
    assert read_settings(tmp_path / "study.toml", EndToEndStudy).tasks == ("tasks/natural",)


def test_without_harbor_the_demo_runs_its_panels_and_names_the_install_line(tmp_path):
    one_panel = "from jev_eval import demo; demo.STUDIES = ('verdict',); "
    argv = [sys.executable, "-P", "-c", one_panel + WITHOUT_HARBOR, "demo", tmp_path, "--no-nli"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert re.search(r"(?s)left out.*harbor extra.*pip install", done.stdout)
    assert {path.name for path in (tmp_path / "runs").iterdir()} == {"verdict"}
