import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from assays.tau2.playbook.telecom import playbook
from tests.support.model_server import tool_call
from tests.support.providers import KEY, Providers
from tests.support.tau2 import playbook_answer

EXAMPLE = Path(__file__).parents[3] / "examples" / "tau2"
SMALLER = {
    'train = "train"': "train = 8",
    'sealed = "test"': "sealed = 8",
    "trials = 2": "trials = 1",
    "attempts = 10": "attempts = 1",
}


def answer(request):
    if request.body["model"] != "gpt-6.2-sol":
        return playbook_answer(request)
    if request.messages[-1]["role"] == "tool":
        return "Added a rule for each fault."
    return tool_call("write_file", {"path": "policy.md", "content": playbook()})


def test_the_example_searches_and_seals_against_a_loopback_server(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "telecom")
    campaign = (folder / "crucible.toml").read_text()
    for full, small in SMALLER.items():
        assert full in campaign
        campaign = campaign.replace(full, small)
    (folder / "crucible.toml").write_text(campaign)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True)

    with Providers(answer) as server:

        def crucible(command):
            environment = os.environ | server.environment
            line = [sys.executable, "-P", "-m", "crucible", command, "--json"]
            done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            return json.loads(done.stdout)

        (attempt,) = crucible("search")["attempts"]
        assert (attempt["verdict"], attempt["baseline_mean"], attempt["candidate_mean"]) == ("KEEP", 0, 1)
        assert crucible("seal")["seal"]["decision"] == "ELIGIBLE"
        assert crucible("verify")["ok"]

    assert server.refused == []
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert not any(KEY.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())
