"""The real Inspect plays a task whose solver is scripted: it answers with the words of prompt.md."""

import json

import pytest

import crucible
from tests.support.repos import make_repo

TASK = """
from pathlib import Path
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import includes, match
from inspect_ai.solver import solver

@solver
def repeat():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("scripted", state.input_text)
        return state
    return solve

@task
def letters(count):
    words = Path("../prompt.md").read_text()
    samples = [Sample(input=f"{n} {words}", target="ab"[n > 0]) for n in range(count)]
    return Task(dataset=samples, solver=repeat(), scorer=[includes(), match()])
"""


@pytest.fixture
def project(tmp_path, inspect_python):
    def make(train='"all"', metric="includes", task="evals/letters.py"):
        assay = {"kind": "inspect", "task": task, "model": "mockllm/model", "metric": metric}
        lines = [f"{key} = {json.dumps(value)}" for key, value in assay.items()]
        lines += [f'python = "{inspect_python}"', "task_args = {count = 6}", "network = false"]
        config = "\n".join(["[assay]", *lines, "[tasks]", f"train = {train}", "trials = 1"])
        files = {"evals/letters.py": TASK, "prompt.md": "a", "crucible.toml": config}
        root = make_repo(tmp_path / "repo", files | {"cases.csv": "id,input,target\nx,7 days,7\ny,no,8\n"})
        (root / "prompt.md").write_text("a b")
        return root / "crucible.toml"

    return make


def test_each_arm_plays_the_samples_that_its_own_files_make(project):
    found = crucible.compare("HEAD", file=project(), jobs=1)
    assert (found["verdict"], found["candidate_mean"]) == ("KEEP", 1)
    assert found["baseline_mean"] == pytest.approx(1 / 6)


def test_a_table_takes_the_place_of_the_dataset(project):
    found = crucible.compare("HEAD", file=project('"cases.csv"'), jobs=1, alpha=0.25, early_stop=False)
    assert found["baseline_mean"] == found["candidate_mean"] == 0.5


def test_a_task_that_is_not_there_is_named(project):
    with pytest.raises(crucible.UserError, match="It has: letters"):
        crucible.compare("HEAD", file=project(task="evals/letters.py@leters"))
