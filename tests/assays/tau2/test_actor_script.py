import json

import pytest

from assays.protocol import Tasks
from assays.tau2.actor_script import HELD
from contracts.endings import Ending
from tests.support.agents import Stage
from tests.support.model_server import ModelServer, error, in_turn, tool_call, tool_calls
from tests.support.tau2 import opened, play


@pytest.fixture(scope="module")
def episode(tmp_path_factory):
    """Plays retail's first task on the actor. `replies` is given that task's gold calls."""
    folder, current = tmp_path_factory.mktemp("actor"), {}
    with Stage("unused") as stage, ModelServer(lambda request: current["user"](request)) as user:
        players = {"agent": stage.model(), "user": user.model(), "actor": {"repairs": 1}}
        with opened(folder, "Be brief.", domain="retail", call_retries=0, **players) as assay:
            case = assay.packs(Tasks(train="base", sealed=0)).train[0]
            gold = [(a["name"], a["arguments"]) for a in case.fields["evaluation_criteria"]["actions"]]

            def run(replies, verdicts=("supported",)):
                stage.scripts |= {None: in_turn(*replies(gold)), "verdict": in_turn(*verdicts)}
                stage.requests.clear()
                current["user"] = in_turn("Hi.", "Go ahead.", "###STOP###")
                return play(assay, folder, case), stage

            assert assay.identity()["verifier"]["kind"] == "chat"
            yield run


def test_the_actor_passes_a_real_task_and_its_judge_is_on_the_agents_bill(episode):
    played, stage = episode(lambda gold: ["Shall I?", tool_call("unknown", {}), tool_calls(*gold), "Done."])
    assert (played.outcome.reward, played.outcome.checks["tool_contract"]) == (1.0, True)
    assert played.outcome.usage["agent"].calls == len(stage.requests) == 6
    assert "Be brief." in stage.states[1]["task_contract"] and stage.turns[0].body["seed"] == 1
    assert "yusuf_rossi" in json.dumps(stage.states[1]["tool_observations"])


def test_the_customer_never_hears_a_held_answer(episode):
    played, _ = episode(lambda _: ["Made up."], verdicts=["contradicted"])
    assert played.outcome.reward == 0 and "Made up" not in json.dumps(played.trajectory)
    assert played.trajectory[2]["content"] == HELD


@pytest.mark.parametrize(
    ("reply", "verdict", "ending"),
    [
        (error(429), "supported", Ending.RATE_LIMIT),
        ("Hello.", "nonsense", Ending.BAD_ANSWER),
        (tool_call("unknown", {}), "supported", Ending.STEP_LIMIT),
    ],
)
def test_each_ending_has_its_place_in_the_fault_table(reply, verdict, ending, episode):
    assert episode(lambda _: [reply], [verdict])[0].outcome.ending == ending
