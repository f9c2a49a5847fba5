import json
from contextlib import closing
from dataclasses import replace

import pytest
from harbor.models.trajectories import Trajectory

from actor.calls.plan import Plan, Safety, ToolSpec
from assays import kinds
from assays.harbor.agents import ACTOR
from assays.harbor.config import HarborConfig
from assays.harbor.runner import Runner
from assays.protocol import Episode, Site, Tasks
from contracts.endings import Ending
from contracts.errors import UserError
from tests.support.agents import Stage
from tests.support.harbor import SOLVE, make_task
from tests.support.model_server import error, tool_call

pytestmark = pytest.mark.usefixtures("namespaces")


@pytest.fixture
def play(tmp_path):
    def play(stage, equip=None, toml="", **kwargs):
        agent = {"name": ACTOR, "kwargs": {"model": stage.model().model_dump(mode="json"), **kwargs}}
        with Runner() as runner:
            return runner.run(make_task(tmp_path / "task", toml=toml), agent, tmp_path, equip=equip)

    return play


def shell(command):
    return tool_call("shell", {"command": command})


def test_the_actor_acts_in_the_environment_and_its_trajectory_cannot_be_forged(play):
    with Stage(shell(f"{SOLVE}; mkdir /logs/agent/trajectory.json; pwd"), "Done.") as stage:
        trial = play(stage)
    assert (trial.outcome.reward, trial.outcome.usage["agent"].calls) == (1, 2), trial.outcome
    assert stage.results == ["/app\n[exit code 0]"]
    assert (
        len(Trajectory.model_validate_json((trial.folder / "agent/trajectory.json").read_text()).steps) == 3
    )


def test_a_caller_brings_its_own_tools_and_judge(play):
    def equip(harbor_agent):
        def adapt(agent, remote):
            def note(arguments):
                remote.write("/app/note", "seen")
                return "noted"

            tool = ToolSpec(name="note", description="", schema={}, handler=note, safety=Safety.WRITE)
            return replace(agent, plan=Plan([tool]), verifier=stage.agent().verifier)

        harbor_agent.adapt = adapt
        harbor_agent.finish = lambda outcome, remote: remote.write("/app/answer", outcome.text)

    with Stage(tool_call("note", {}), "41", "42", verdicts=("contradicted", "supported")) as stage:
        trial = play(stage, equip)
    assert (trial.outcome.reward, stage.results) == (1, ["noted"])
    assert [candidate["text"] for candidate in trial.metadata["outcome"]["candidates"]] == ["41", "42"]


def test_a_rate_limit_is_not_scored_and_the_round_limit_is(play):
    with Stage(error(429, "slow down")) as stage:
        assert play(stage, call_retries=0).outcome.ending is Ending.RATE_LIMIT
    with Stage(shell(SOLVE)) as stage:
        outcome = play(stage, rounds=1).outcome
    assert (outcome.ending, outcome.reward) == (Ending.STEP_LIMIT, 0)


def test_when_time_is_up_the_model_is_not_called_again(play):
    with Stage(shell("sleep 600")) as stage:
        outcome = play(stage, toml="[agent]\ntimeout_sec = 2").outcome
    assert (outcome.ending, outcome.reward) == (Ending.AGENT_TIMEOUT, 0)
    assert len(stage.turns) <= 1


def test_time_spent_waiting_on_a_rate_limit_is_not_the_agents_failure(play):
    with Stage(error(429, "slow down")) as stage:
        outcome = play(stage, toml="[agent]\ntimeout_sec = 3", call_retries=20).outcome
    assert (outcome.ending, outcome.reward) == (Ending.TIMEOUT, None)


def test_a_campaign_gives_the_actor_its_instructions_skills_and_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("FOR_THE_TASK", "a-private-value")
    (skill := tmp_path / "arm/skills/count/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\ndescription: How to count\n---\n")
    (tmp_path / "arm/rules.md").write_text("Be exact.")
    make_task(tmp_path / "task")
    site = Site(tmp_path, tmp_path, tmp_path / "scratch", (), ("rules.md", "skills"), "namespaces")
    with Stage(shell(f"{SOLVE}; echo $FOR_THE_TASK"), "Done.") as stage:
        config = HarborConfig(model=stage.model(), environment="local", env=("FOR_THE_TASK",))
        with closing(kinds.build(config, site)) as assay:
            case = assay.packs(Tasks(train="task")).train[0]
            assay.check(tmp_path / "arm")
            played = assay.play(tmp_path / "arm", Episode("c", "train", case, 0, 0))
        with (
            closing(kinds.build(config.model_copy(update={"kwargs": {"roundz": 1}}), site)) as assay,
            pytest.raises(UserError, match="roundz"),
        ):
            assay.check(tmp_path / "arm")
    system, request = stage.turns[0].messages[:2]
    assert "How to count" in system["content"]
    assert request["content"].endswith("Be exact.")
    assert (played.outcome.reward, stage.results) == (1, ["a-private-value\n[exit code 0]"])
    assert [message["role"] for message in played.trajectory] == ["user", "assistant", "tool", "assistant"]
    assert "a-private-value" not in json.dumps(played.trajectory)
