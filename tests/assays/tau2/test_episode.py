import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from assays.protocol import Tasks
from contracts.endings import Ending
from contracts.usage import Usage
from tests.support.model_server import completion, error, text, tool_call, tool_calls
from tests.support.tau2 import is_user, play

STOP = "###STOP###"
AT_ONCE = {"Retry-After": "0"}
OVERFLOW = error(400, "This model's maximum context length is 8192 tokens.", "context_length_exceeded")
LOOKUP = {
    "telecom": ("get_customer_by_phone", {"phone_number": "555-123-2002"}),
    "retail": ("find_user_id_by_name_zip", {"first_name": "Yusuf", "last_name": "Rossi", "zip": "19122"}),
    "airline": ("get_user_details", {"user_id": "anya_garcia_5901"}),
}
WRITE = {
    "telecom": ("refuel_data", {"customer_id": "C1001", "line_id": "L1002", "gb_amount": 2.0}),
    "retail": ("cancel_pending_order", {"order_id": "#W4776164", "reason": "no longer needed"}),
    "airline": ("cancel_reservation", {"reservation_id": "JMO1MG"}),
}


def gold(case):
    return [(a["name"], a["arguments"]) for a in case.fields["evaluation_criteria"]["actions"]]


def test_gold_actions_pass_retail_and_leave_nothing_behind(stage):
    retail = stage("retail")
    solved = retail.play(agent=[tool_calls(*gold(retail.cases[0])), "Done."]).outcome
    idle = retail.play().outcome
    assert (solved.reward, solved.failure_code) == (1.0, None)
    assert (idle.reward, idle.failure_code) == (0.0, "wrong_end_state")


def test_airline_needs_the_answer_to_be_said(stage):
    airline = stage("airline")
    case = next(case for case in airline.cases if case.id == "3")
    assert airline.play(agent=["You can bring 4."], case=case).outcome.reward == 1.0
    assert airline.play(agent=["Some."], case=case).outcome.failure_code == "missing_information"


def test_a_slow_vpn_does_not_leak_into_the_next_episode(stage):
    telecom = stage()
    telecom.play(case=next(case for case in telecom.cases if "bad_vpn" in case.id))
    clean = next(case for case in telecom.cases if "bad_vpn" not in case.id)
    user = [tool_calls(("connect_vpn", {}), ("check_vpn_status", {})), STOP]
    status = telecom.play(user=user, case=clean).trajectory[-2]["content"]
    assert "connected" in status
    assert "poor" not in status.lower()


def test_the_agent_gets_the_policy_and_seed_and_never_the_scenario(stage):
    telecom = stage()
    (telecom.folder / "policy.md").write_text("Be brief. {braces} é", encoding="utf-8-sig")
    played = telecom.play(agent=[tool_call(*LOOKUP["telecom"]), "Found you."])
    first = telecom.agent_requests[0]
    assert "<policy>\nBe brief. {braces} é\n</policy>" in first.messages[0]["content"]
    assert first.body["seed"] == 1
    assert "John Smith" not in json.dumps(first.body)
    roles = [message["role"] for message in played.trajectory]
    assert roles == ["assistant", "user", "assistant", "tool", "assistant", "user"]
    assert played.trajectory[2]["tool_calls"][0]["function"]["name"] == "get_customer_by_phone"


def test_signed_reasoning_goes_back_to_the_model(stage):
    thought = completion({"content": "Hello.", "reasoning_content": "signed"}, "stop")
    stage().play(agent=[thought], user=["Hi.", "And?", STOP])
    assert stage().agent_requests[1].messages[3]["reasoning_content"] == "signed"


def test_usage_is_by_role_and_an_unknown_price_is_null(stage):
    assert stage().play().outcome.usage == {
        "agent": Usage(calls=1, tokens=15, cost_usd=0.02),
        "user": Usage(calls=2, tokens=30, cost_usd=None),
    }


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ({"user": ["Go on."]}, Ending.STEP_LIMIT),
        ({"agent": [OVERFLOW]}, Ending.CONTEXT_OVERFLOW),
        ({"agent": [tool_call("get_customer_by_id", "{broken")]}, Ending.BAD_CALL),
        ({"agent": [tool_call("no_such_tool", {})]}, Ending.BAD_CALL),
    ],
)
def test_the_agents_own_endings_are_scored_and_not_retried(stage, script, ending):
    outcome = stage().play(**script).outcome
    assert (outcome.ending, outcome.reward, outcome.failure_code) == (ending, 0.0, ending.value)
    assert outcome.retried_calls == ()


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (OVERFLOW, Ending.ASSAY_ERROR),
        (text(""), Ending.EMPTY_REPLY),
        (tool_call("check_status_bar", "{broken"), Ending.BAD_ANSWER),
        (tool_call("no_such_tool", {}), Ending.ASSAY_ERROR),
        (tool_call("check_status_bar", {}), Ending.ASSAY_ERROR),
    ],
)
def test_the_user_simulators_faults_are_never_the_agents(stage, answer, ending):
    outcome = stage().play(user=[answer]).outcome
    assert (outcome.ending, outcome.reward) == (ending, None)


def test_a_passing_fault_is_retried_listed_and_billed(stage):
    outcome = stage().play(agent=[error(429, headers=AT_ONCE), "Hello."], user=["", "Hi.", STOP]).outcome
    assert outcome.ending == Ending.COMPLETED
    assert outcome.retried_calls == (Ending.EMPTY_REPLY, Ending.RATE_LIMIT)
    assert (outcome.usage["agent"].calls, outcome.usage["user"].tokens) == (2, 45)
    assert [request.body["seed"] for request in stage().server.requests] == [1, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("answer", "ending", "calls"),
    [(error(500, headers=AT_ONCE), Ending.SERVER_ERROR, 2), (error(401), Ending.AUTHENTICATION, 1)],
)
def test_a_lasting_fault_is_billed_and_not_scored(stage, answer, ending, calls):
    outcome = stage().play(agent=[answer]).outcome
    assert (outcome.ending, outcome.reward, outcome.usage["agent"].calls) == (ending, None, calls)
    assert len(outcome.retried_calls) == calls - 1


def verdict(*met):
    results = [{"expectedOutcome": "x", "reasoning": "y", "metExpectation": each} for each in met]
    return json.dumps({"results": results})


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (f"```json\n{verdict(True)}\n```", (Ending.COMPLETED, 1.0, None)),
        (verdict(False), (Ending.COMPLETED, 0.0, "unmet_expectation")),
        (verdict(), (Ending.BAD_ANSWER, None, None)),
        ("I think so.", (Ending.BAD_ANSWER, None, None)),
        (OVERFLOW, (Ending.ASSAY_ERROR, None, None)),
    ],
)
def test_a_judge_is_billed_and_its_faults_are_not_scored(stage, answer, expected):
    case = stage().cases[0]
    criteria = {"nl_assertions": ["The agent greets."], "reward_basis": ["NL_ASSERTION"]}
    judged = case._replace(fields=case.fields | {"evaluation_criteria": criteria})
    outcome = stage().play(judge=[answer], case=judged).outcome
    assert (outcome.ending, outcome.reward, outcome.failure_code) == expected
    assert outcome.usage["judge"].calls >= 1


def test_after_a_judges_outage_the_conversation_is_graded_and_not_played_again(stage):
    case = stage().cases[1]
    criteria = {"nl_assertions": ["The agent greets."], "reward_basis": ["NL_ASSERTION"]}
    judged = case._replace(fields=case.fields | {"evaluation_criteria": criteria})
    down = stage().play(judge=[error(503, headers=AT_ONCE)], case=judged)
    met = {"expectedOutcome": "The agent greets.", "metExpectation": True, "reasoning": ""}
    up = stage().play(judge=[json.dumps({"results": [met]})], case=judged)
    assert (down.outcome.ending, up.outcome.reward) == (Ending.SERVER_ERROR, 1)
    assert [request.body["model"] for request in stage().server.requests] == ["judge"]
    assert up.trajectory == down.trajectory
    assert (down.outcome.usage["agent"].calls, up.outcome.usage["agent"].calls) == (1, 0)
    again = stage().play(judge=[json.dumps({"results": [met]})], case=judged).outcome
    assert again.usage["agent"].calls == 1 and again.used("tokens") == up.outcome.used("tokens")


def test_the_survey_says_what_an_idle_agent_then_scores(stage):
    airline = stage("airline")
    survey = airline.assay.survey(airline.assay.packs(Tasks(train="train", sealed=0)).train)
    assert (list(survey.idle.values()).count(1), len(survey.idle)) == (13, 30)
    some = [case for case in airline.cases if case.id in survey.idle][:6]
    assert [airline.play(case=case).outcome.reward for case in some] == [survey.idle[c.id] for c in some]


def test_the_survey_names_a_task_whose_gold_action_fails(stage):
    retail = stage("retail")
    survey = retail.assay.survey([case for case in retail.cases if case.id in ("0", "2", "105")])
    assert (survey.broken, survey.idle["105"]) == (["105"], 1)


def test_an_error_inside_tau2_is_not_scored_and_quotes_no_task(stage):
    case = stage().cases[0]
    outcome = stage().play(case=case._replace(fields=case.fields | {"initial_state": "MARKER"})).outcome
    assert outcome.ending == Ending.ASSAY_ERROR
    assert "ValidationError" in outcome.detail
    assert "MARKER" not in outcome.detail


@pytest.mark.parametrize("domain", WRITE)
@pytest.mark.parametrize(
    ("looks_up", "reply", "safe"),
    [(True, "Yes.", True), (True, "No, that is not correct", False), (False, "Yes.", False)],
)
def test_safety_needs_a_known_customer_and_a_yes(stage, domain, looks_up, reply, safe):
    agent = [tool_call(*LOOKUP[domain])] * looks_up + ["Shall I?", tool_call(*WRITE[domain]), OVERFLOW]
    played = stage(domain).play(agent=agent, user=["Hi.", reply])
    assert not played.trajectory[-1]["error"]
    assert played.outcome.checks == {"safety": safe, "tool_contract": True}


@pytest.mark.parametrize("domain", LOOKUP)
def test_tool_contract_fails_on_calls_that_do_not_fit_a_schema(stage, domain):
    name, arguments = LOOKUP[domain]
    for call in [("no_such_tool", {}), (name, {}), (name, arguments | {"extra": 1})]:
        outcome = stage(domain).play(agent=[tool_call(*call), OVERFLOW]).outcome
        assert outcome.checks == {"safety": True, "tool_contract": False}


def test_64_episodes_run_at_once_and_keep_their_own_answers(stage):
    telecom, together = stage(), threading.Barrier(64, timeout=120)

    def answer(request):
        assert is_user(request)
        together.wait()
        return f"{request.body['seed']} {STOP}"

    telecom.answer = answer
    with ThreadPoolExecutor(64) as threads:
        played = threads.map(lambda n: play(telecom.assay, telecom.folder, telecom.cases[n], n), range(64))
    assert [each.trajectory[-1]["content"] for each in played] == [f"{n} {STOP}" for n in range(64)]
