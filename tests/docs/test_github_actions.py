"""The example workflow's shell steps, on a repository laid out as GitHub checks out a pull request."""

import shutil
import subprocess

import pytest
import yaml

from tests.docs import reader
from tests.docs.manual import ROOT
from tests.support.repos import commit, git, make_repo

EXAMPLE = ROOT / "examples" / "github-actions"
WORKFLOW = yaml.safe_load((EXAMPLE / "gate.yml").read_text())
STEPS = {step["name"]: step for step in WORKFLOW["jobs"]["gate"]["steps"] if "run" in step}
SURFACE = "my $(touch pwned) prompt.md"
EVALUATOR = f"""\
import json, sys
prompt = open({SURFACE!r}).read()
for line in sys.stdin:
    right = json.loads(line)["task"]["answer"] in prompt
    print(json.dumps({{"error": "HTTP 503"}} if prompt == "outage" else {{"reward": float(right)}}))
"""
CONFIG = """\
assay = { kind = "command", command = ["python3", "evaluate.py"] }
tasks = { train = "cases.csv", trials = 1 }
rule = { retries = 0 }
"""
GENEROUS = "import sys\nfor line in sys.stdin: print('{\"reward\": 1}')"


def step(name, folder, variables):
    script = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]]
    return subprocess.run(script, cwd=folder, env=variables, capture_output=True, text=True)


def pull_request(tmp_path, change):
    """The shallow clone of a merge commit."""
    origin = make_repo(tmp_path / "origin", {SURFACE: "Billing", "evaluate.py": EVALUATOR})
    (origin / "crucible.toml").write_text(CONFIG)
    reader.table(origin / "cases.csv", "ID,Question,Answer", reader.tickets(range(18)))
    commit(origin, {})
    git(origin, "switch", "-c", "change")
    commit(origin, change)
    git(origin, "switch", "main")
    git(origin, "merge", "--no-ff", "change")
    git(tmp_path, "clone", "--depth", "2", origin.as_uri(), "workspace")
    return tmp_path / "workspace"


@pytest.mark.parametrize(
    ("change", "margin", "answer", "exit_code"),
    [
        ({SURFACE: "Billing, Shipping"}, "", "KEEP: Better", 0),
        ({SURFACE: "Billing!", "evaluate.py": GENEROUS}, "", "REJECT: Cannot tell", 1),
        ({SURFACE: "Billing!"}, "0.2", "KEEP: No worse", 0),
        ({SURFACE: "Billing!"}, "0.05", "REJECT: Cannot tell", 1),
        ({SURFACE: "outage"}, "0.2", "INVALID: No answer", 3),
    ],
    ids=["better", "grades itself", "no worse", "too few cases", "unmeasured"],
)
def test_the_gate(tmp_path, change, margin, answer, exit_code):
    workspace, summary = pull_request(tmp_path, change), tmp_path / "step summary"
    with reader.shell(tmp_path) as variables:
        variables |= {"SURFACE": SURFACE, "MARGIN": margin, "GITHUB_STEP_SUMMARY": str(summary)}
        variables["GITHUB_SHA"] = git(workspace, "rev-parse", "HEAD")
        done = [step(name, workspace, variables) for name in list(STEPS)[1:]]
    assert [each.returncode for each in done] == [0, exit_code], done[-1].stderr
    assert summary.read_text().startswith(f"### {answer}")
    assert not list(tmp_path.rglob("pwned"))


def test_install_takes_the_project_from_the_named_source_only(tmp_path):
    with reader.shell(tmp_path) as variables:
        # pip reads PIP_NO_BUILD_ISOLATION the other way round.
        variables |= {
            "PIP_DRY_RUN": "1",
            "PIP_NO_INDEX": "1",
            "PIP_NO_DEPS": "1",
            "PIP_NO_BUILD_ISOLATION": "0",
        }
        assert "CRUCIBLE_SOURCE" in step("Install", tmp_path, variables | {"SOURCE": ""}).stderr
        done = step("Install", tmp_path, variables | {"SOURCE": ROOT.as_uri()})
    assert "Would install crucible-jev" in done.stdout, done.stderr


def test_no_expression_is_pasted_into_a_script():
    assert [name for name, found in STEPS.items() if "${{" in found["run"]] == []


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_passes():
    done = subprocess.run(["actionlint", EXAMPLE / "gate.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
