import json

import pytest
from harbor.models.trial.error_policy import ERROR_POLICIES
from hypothesis import given, settings
from hypothesis import strategies as st

from assays.harbor.results import ENDINGS, TrialRecord, outcome_of, read_trial
from assays.harbor.transcript import read_transcript
from contracts.endings import Ending
from contracts.usage import Usage


def at(second):
    return f"2026-01-01T00:00:0{second}Z"


def raised(name, message="", second=2):
    return {"exception_type": name, "exception_message": message, "occurred_at": at(second)}


def outcome(rewards=None, key="reward", **fields):
    graded = {"verifier": {"started_at": at(3)}, "verifier_result": {"rewards": rewards}} if rewards else {}
    acted = {"agent_setup": {"started_at": at(0)}, "agent_execution": {"started_at": at(1)}}
    return outcome_of(TrialRecord(task_name="t", **acted | graded | fields), key)


def test_every_exception_whose_reward_harbor_doubts_is_unscored_here():
    doubted = [name for name, policy in ERROR_POLICIES.items() if not policy.has_valid_reward]
    assert [name for name in doubted if name not in ENDINGS or ENDINGS[name].scored] == []


@pytest.mark.parametrize("rewards", [None, {"reward": 1}], ids=["as in 0.22", "as in 0.26"])
@pytest.mark.parametrize(
    ("exception", "ending", "reward"),
    [
        (raised("KeyError"), Ending.AGENT_CRASH, 0),
        (raised("AgentTimeoutError"), Ending.AGENT_TIMEOUT, 0),
        (raised("ContextLengthExceededError"), Ending.CONTEXT_OVERFLOW, 0),
        (raised("RateLimitError"), Ending.RATE_LIMIT, None),
        (raised("RateLimitError", "insufficient_quota"), Ending.QUOTA, None),
        (raised("RetryError", "RetryError[<Future state=finished raised Timeout>]"), Ending.TIMEOUT, None),
        (raised("NonZeroAgentExitCodeError", "exit 1: rate_limit_error"), Ending.RATE_LIMIT, None),
        (raised("AgentEnded", "step_limit: 30 rounds"), Ending.STEP_LIMIT, 0),
    ],
)
def test_an_ending_does_not_depend_on_whether_the_tests_ran(rewards, exception, ending, reward):
    found = outcome(rewards, exception_info=exception)
    assert (found.ending, found.reward) == (ending, reward)


def test_an_unknown_exception_is_the_agents_only_while_it_acts():
    assert outcome({"reward": 1}, exception_info=raised("OSError", second=4)).ending is Ending.ASSAY_ERROR
    assert outcome(exception_info=raised("OSError"), agent_execution=None).ending is Ending.ASSAY_ERROR
    unstarted = outcome(exception_info=raised("OSError"), agent_execution=None, agent_setup=None)
    assert unstarted.ending is Ending.SANDBOX


def test_a_fault_in_any_step_leaves_the_trial_unscored():
    steps = [{"exception_info": raised("AgentTimeoutError")}, {"exception_info": raised("ApiRateLimitError")}]
    assert outcome({"reward": 0.5}, step_results=steps).ending is Ending.RATE_LIMIT


def test_several_rewards_need_a_name():
    assert outcome({"passed": 1}).reward == 1
    assert outcome({"a": 1, "b": 0.5}, "b").reward == 0.5
    assert outcome({"a": 1, "b": 0.5}).ending is Ending.BAD_ANSWER


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.floats())
def test_only_a_reward_from_0_to_1_is_scored(value):
    assert outcome({"reward": value}).reward == (value if 0 <= value <= 1 else None)


def test_usage_that_was_not_reported_is_null():
    assert outcome({"reward": 1}, agent_result={"n_input_tokens": 5}).usage == {"agent": Usage()}
    reported = {"n_input_tokens": 5, "n_output_tokens": 2, "cost_usd": 0.5}
    assert outcome({"reward": 1}, agent_result=reported).usage == {"agent": Usage(tokens=7, cost_usd=0.5)}


def test_a_folder_with_no_result_is_a_fault(tmp_path):
    assert read_trial(tmp_path).outcome.ending is Ending.WORKER_LOST


def test_atif_becomes_chat_messages(tmp_path):
    call = {"tool_call_id": "c", "function_name": "sh", "arguments": {"x": 1}}
    seen = {
        "results": [{"source_call_id": "c", "content": [{"type": "image"}, {"type": "text", "text": "a"}]}]
    }
    steps = [{"source": "agent", "message": "go", "tool_calls": [call], "observation": seen}]
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/trajectory.json").write_text(json.dumps({"steps": steps}))
    asked, answered = read_transcript(tmp_path)
    assert (asked["role"], asked["tool_calls"][0]["function"]["arguments"]) == ("assistant", '{"x": 1}')
    assert answered == {"role": "tool", "content": "[image]\na", "tool_call_id": "c"}
    (tmp_path / "agent/trajectory.json").write_text('{"steps": [1]}')
    assert read_transcript(tmp_path) is None


CLAUDE = {"agent": {"name": "claude-code"}}


def exited(said):
    return raised("NonZeroAgentExitCodeError", f"Command failed (exit 1): claude\nstdout: {said}")


@pytest.mark.parametrize("tokens", [0, None])
@pytest.mark.parametrize(
    ("said", "ending"),
    [
        ("Credit balance is too low", Ending.QUOTA),
        ("There's an issue with the selected model (claude-x). It may not exist.", Ending.CONFIGURATION),
        ('"contextWindow":1000000,"api_error_status":401', Ending.AUTHENTICATION),
        ("Prompt is too long", Ending.ASSAY_ERROR),
        ("Words that nobody has seen yet", Ending.ASSAY_ERROR),
    ],
)
def test_an_agent_that_got_no_reply_is_not_scored_whatever_it_printed(tokens, said, ending):
    used = {"n_input_tokens": tokens, "n_output_tokens": tokens}
    found = outcome({"reward": 0}, exception_info=exited(said), agent_result=used, config=CLAUDE)
    assert (found.ending, found.reward) == (ending, None) and said in found.detail


@pytest.mark.parametrize("exception", [None, raised("AgentTimeoutError")])
def test_nor_is_it_scored_if_it_exits_with_0_or_runs_out_of_time(exception):
    fields = {"exception_info": exception, "agent_result": {"n_output_tokens": 0}}
    assert outcome({"reward": 1}, config=CLAUDE, **fields).reward is None
    assert outcome({"reward": 1}, config={"agent": {"name": "oracle"}}, **fields).reward is not None


def test_after_a_reply_a_crash_is_the_agents_unless_it_tells_of_its_provider():
    fields = {"agent_result": {"n_output_tokens": 9}, "config": CLAUDE}
    assert outcome(exception_info=exited("Segmentation fault"), **fields).reward == 0
    assert outcome(exception_info=exited("Credit balance is too low"), **fields).ending is Ending.ASSAY_ERROR


@pytest.mark.parametrize(
    ("tokens", "turns", "reward"),
    [
        (None, None, 1),
        (None, [], None),
        (None, [{"role": "assistant"}], 1),
        (0, [{"role": "assistant"}], None),
        (0, [{"role": "assistant", "tool_calls": [{}]}], 1),
    ],
)
def test_where_tokens_are_not_counted_the_trajectory_shows_a_reply(tokens, turns, reward):
    graded = {"verifier_result": {"rewards": {"reward": 1}}, "agent_result": {"n_output_tokens": tokens}}
    record = TrialRecord(task_name="t", config=CLAUDE, **graded)
    assert outcome_of(record, transcript=lambda: turns).reward == reward


def test_a_pass_that_a_timeout_zeroed_says_so():
    found = [outcome({"reward": reward}, exception_info=raised("AgentTimeoutError")) for reward in (0, 1)]
    assert [(each.reward, each.failure_code) for each in found] == [
        (0, "agent_timeout"),
        (0, "passed_after_timeout"),
    ]
