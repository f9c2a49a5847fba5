import json

import pytest

import crucible
from tests.crucible.test_screening import add, screened
from tests.support.campaigns import MARKER, tasks
from tests.support.model_server import ModelServer, in_turn, text, tool_call
from tests.support.repos import git

READER = """\
import json, sys
request = json.load(sys.stdin)
open(sys.argv[1] + "/requests.jsonl", "a").write(json.dumps(open(request["practice"]).read()) + "\\n")
failed = [line for line in map(json.loads, open(request["practice"])) if line["reward"] == 0]
fixes = {int(line["task"]["ask"].split()[1]) % 4 for line in failed}
open("policy.md", "a").write("".join(f"- fix {number}\\n" for number in sorted(fixes)))
"""


def practising(folder, **config):
    (folder / "practice.jsonl").write_text(tasks(8, "p"))
    return screened(folder, [add("nothing")], tasks={"practice": "../practice.jsonl"}, **config)


@pytest.mark.parametrize("strategy", ["screen", "single"])
def test_a_confined_producer_learns_from_practice_episodes_and_sees_no_other_task(tmp_path, strategy):
    world = practising(tmp_path, search={"strategy": strategy}, sandbox="auto", budget={"episodes": 130})
    (world.repo / "propose.py").write_text(READER)
    git(world.repo, "commit", "-qam", "Read the failures")
    status = world.campaign.search()
    assert status["attempts"][-1]["candidate_mean"] == 1 and crucible.verify(world.repo)["ok"]
    (shown,) = world.requests()
    lines = [json.loads(line) for line in shown.splitlines()]
    assert [line["reward"] for line in lines] == [0] * 6 + [1] * 2 and all(line["current"] for line in lines)
    assert MARKER not in shown and {line["id"][0] for line in lines} == {"p"}
    assert status["episodes"] == len(world.played()) <= 130


@pytest.mark.parametrize("pack", ["train.jsonl", "../sealed.jsonl"])
def test_practice_may_share_no_task_with_another_pack(tmp_path, pack):
    with pytest.raises(crucible.UserError, match=r"The practice and \w+ tasks overlap"):
        practising(tmp_path).configure(tasks={"practice": pack}).campaign.search()


@pytest.mark.parametrize("path", ["train.jsonl", "../sealed.jsonl", ".", "private"])
def test_a_readable_path_that_would_show_nothing_is_refused(tmp_path, path):
    world = screened(tmp_path, [add("nothing")])
    (world.repo / "private").mkdir()
    (world.repo / "private" / "answers.txt").write_text("42")
    world.configure(producer={"readable": [path], "hidden": ["private/answers.txt"]})
    with pytest.raises(crucible.UserError, match=r"hidden from producers.*tasks\.practice"):
        world.campaign.search()


def test_a_model_is_asked_for_many_edits_and_shown_the_practice_failures(tmp_path):
    write = tool_call("write_file", {"path": "policy.md", "content": "# Rules\n- fix 1\n- fix 2\n"})
    with ModelServer(in_turn(write, text("Two rules."))) as server:
        world = practising(tmp_path, budget={"episodes": 90})
        world.config |= {
            "producer": {},
            "producer.model": {"name": "openai/scripted", "base_url": server.url},
        }
        status = world.configure().campaign.search()
    asked = "".join(str(message["content"]) for message in server.requests[0].body["messages"])
    assert "Make 8 small edits" in asked and '"ask": "p 1"' in asked and '"ask": "t' not in asked
    assert [edit["summary"] for edit in status["edits"]] == ["Add: fix 1", "Add: fix 2"]
