"""Against a scripted loopback server, which is no model."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import crucible
from actor.cascade import CascadeFile, FittedEngine
from actor.judges import ChatJudge
from assays import kinds
from assays.prompt.config import PromptConfig
from assays.prompt.graders import failure
from assays.protocol import Episode, Site, Tasks
from contracts.decisions import Noul
from contracts.endings import Ending
from contracts.errors import UserError
from tests.support.model_server import ModelServer, error, in_turn, text
from tests.support.repos import make_repo
from tests.support.waiting import until


def build(folder, server, prompt="Be brief.", rows="Input,Expected\n  2+2?,4\n", **keys):
    (folder / "prompt.md").write_text(prompt)
    (folder / "t.csv").write_text(rows)
    site = Site(folder, folder, folder, (), (), "none")
    assay = kinds.build(PromptConfig(model=server.model(), **keys), site)
    assay.cases = assay.packs(Tasks(train="t.csv")).train
    assay.once = lambda: assay.play(folder, Episode("c", "train", assay.cases[0], 0, 0))
    return assay


@pytest.mark.parametrize(
    ("keys", "reply", "expected", "code"),
    [
        ({}, " Billing.\n", "billing", None),
        ({}, "not billing", "billing", "wrong_answer"),
        ({}, "", "billing", "no_answer"),
        ({}, "4", 4.0, None),
        ({"grader": "contains"}, "It is 5.", "5", None),
        ({"grader": "contains"}, "15, 0.5 or 5.1", "5", "wrong_answer"),
        ({"grader": "contains"}, "I do not know", "no", "wrong_answer"),
        ({"grader": "contains"}, "答案是北京。", "北京", None),
        ({"grader": "pattern", "pattern": r"Answer: (\d+)"}, "Answer: 3? No. Answer: 4", "4", None),
        ({"grader": "pattern", "pattern": r"\d+"}, "four", "4", "no_answer"),
        ({"grader": "json", "field": "a.b"}, '```json\n{"a": {"b": false}}\n```', "FALSE", None),
        ({"grader": "json", "field": "a.b"}, '{"a": 1}', "1", "no_answer"),
        ({"grader": "json", "field": "a"}, "a: 1", "1", "no_answer"),
    ],
)
def test_graders(keys, reply, expected, code):
    assert failure(PromptConfig(model="openai/m", **keys), reply, expected) == code


@pytest.mark.parametrize(
    "keys",
    [{"grader": "json"}, {"field": "a"}, *({"grader": "pattern", "pattern": p} for p in ("(", "()()"))],
)
def test_keys_must_fit_the_grader(keys):
    with pytest.raises(ValueError, match=r"needs|regular|one group"):
        PromptConfig(model="openai/m", **keys)


def test_the_model_gets_the_input_as_saved_and_never_the_answer(tmp_path):
    with ModelServer(in_turn(error(429, headers={"Retry-After": "0"}), "4")) as server:
        outcome, trajectory = build(tmp_path, server).once()
        build(tmp_path, server, "{{input}} {{expected}}").once()
    assert (outcome.reward, outcome.retried_calls, outcome.usage["agent"].calls) == (1, ("rate_limit",), 2)
    assert [turn["content"] for turn in trajectory] == ["Be brief.", "  2+2?", "4", "Right. Expected: 4"]
    assert server.requests[1].messages == trajectory[:2]
    assert server.requests[2].messages == [{"role": "user", "content": "  2+2? {{expected}}"}]


@pytest.mark.parametrize(
    ("response", "ending", "reward"),
    [(error(401), Ending.AUTHENTICATION, None), (error(400, "context length"), Ending.CONTEXT_OVERFLOW, 0)],
)
def test_only_the_prompts_own_failures_are_scored(tmp_path, response, ending, reward):
    with ModelServer(lambda _: response) as server:
        outcome = build(tmp_path, server).once().outcome
    assert (outcome.ending, outcome.reward) == (ending, reward)


@pytest.mark.parametrize(
    ("verdict", "reward"),
    [
        ('{"good": {"noul": 0.9}}', 1),
        ('{"good": {"noul": 0.1}}', 0),
        ("Hm.", None),
        (error(400, "context length"), None),
    ],
)
def test_a_judge_grades_and_its_failure_is_no_score(tmp_path, verdict, reward):
    with ModelServer(in_turn("four", verdict)) as server:
        outcome = build(tmp_path, server, grader="judge", judge=server.model()).once().outcome
    assert (outcome.reward, set(outcome.usage)) == (reward, {"agent", "judge"})
    assert json.loads(server.requests[1].messages[1]["content"])["state"]["expected"] == "4"


def test_a_cascade_grades_and_is_frozen(tmp_path):
    def fitted(threshold, passing=("true",)):
        engines = {
            name: FittedEngine.of(name, None, ChatJudge(model=server.model()))
            for name in ("engine", "baseline")
        }
        shares = dict.fromkeys(("coverage", "disagreement", "loss_upper", "tolerance"), 0.5)
        CascadeFile(
            threshold=threshold,
            labels={"good": ("true", "false")},
            questions={"good": Noul(instructions="The reply is right.")},
            evidence={"items": 9, "effective_items": 9, **shares},
            **engines,
        ).write(tmp_path / "c.json")
        return build(tmp_path, server, grader="cascade", cascade="c.json", passing=passing)

    said = [json.dumps({"good": {"noul": p}}) for p in (0.95, 0.6, 0.1)]
    with ModelServer(in_turn("4", said[0], "5", *said[1:])) as server:
        assay = fitted(0.9)
        outcomes = [assay.once().outcome for _ in range(2)]
        assert [(each.reward, each.usage["judge"].calls) for each in outcomes] == [(1, 1), (0, 2)]
        assert assay.identity() != fitted(0.8).identity()
        with pytest.raises(UserError, match="false, true"):
            fitted(0.9, passing=("good",))


def test_tasks_need_no_id_but_do_need_an_answer(tmp_path):
    with ModelServer(str) as server:
        a, b, copy = build(tmp_path, server, rows="input,expected\na,1\nb,2\na,1\n").cases
        assert build(tmp_path, server, rows="input,expected\nb,2\n").cases == [b]
        assert a.id != copy.id and a.content == copy.content
        with pytest.raises(UserError, match="line 2: expected is empty"):
            build(tmp_path, server, rows="input,expected\na,\n")
        with pytest.raises(UserError, match="no file of the commit"):
            build(tmp_path, server).check(tmp_path / "other")


def test_close_does_not_wait_for_the_provider(tmp_path):
    with ModelServer(lambda _: text("4").after(600)) as server, ThreadPoolExecutor(1) as pool:
        with closing(build(tmp_path, server)) as assay:
            playing = pool.submit(assay.once)
            until(lambda: server.requests)
        assert playing.result(30).outcome.ending == Ending.WORKER_LOST


def test_a_campaign_with_no_code(tmp_path):
    def answer(request):
        prompt, asked = (message["content"] for message in request.messages)
        return asked + "!" * ("Shout" in prompt)

    with ModelServer(answer) as server:
        campaign = f"""
            name = "c"
            surface = ["prompt.md"]
            producer.command = ["sh", "-c", "echo Shout >> prompt.md"]
            assay = {{ kind = "prompt", model = {{ name = "openai/m", base_url = "{server.url}" }} }}
            tasks = {{ train = "t.csv", trials = 1 }}
            budget.attempts = 1
        """
        rows = "input,expected\n" + "".join(f"w{n},w{n}!\n" for n in range(8))
        repo = make_repo(tmp_path, {"prompt.md": "Repeat.\n", "t.csv": rows, "crucible.toml": campaign})
        (attempt,) = crucible.Campaign(repo / "crucible.toml").search()["attempts"]
    assert (attempt["verdict"], attempt["improvement"]) == ("KEEP", 1)
