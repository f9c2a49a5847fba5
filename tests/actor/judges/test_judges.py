import json

import pytest

from actor.chat import CallError, Retry
from actor.judges import ChatJudge, JevJudge, NliJudge, ask, jev_from_keys
from contracts.decisions import Choice, Noul
from contracts.errors import InfrastructureError, UserError
from tests.support.model_server import HANG_UP, ModelServer, Response, error, in_turn, text
from tests.support.systemone_server import SystemOneServer, answers, choice

QUESTIONS = {"v": Choice(instructions="Which?", criteria={"a": "The first.", "b": None})}
GOOD = answers(v=choice(a=0.9, b=0.1))
SAID = '{"v": {"choice": "a", "probabilities": {"a": 0.9, "b": 0.1}}}'
TYPESAFE, OPENROUTER = "typesafe-secret-0123456789", "openrouter-secret-0123456789"


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("TYPESAFE_API_KEY", "OPENROUTER_API_KEY", "TYPESAFE_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def test_jev_pins_its_model_and_keeps_the_bytes_that_were_sent(monkeypatch):
    monkeypatch.setenv("TYPESAFE_DEFAULT_MODEL", "jev-latest")
    calls = []
    with SystemOneServer(lambda request: GOOD) as server:
        judgment = ask(server.judge(), {"text": "주문"}, QUESTIONS, keep=calls.append)
    assert json.loads(calls[0].request) == server.requests[0].body
    assert (server.requests[0].path, server.requests[0].body["model"]) == ("/v1/systemone", "jev-1.13.0")
    assert (judgment.answers["v"].confidence, judgment.input_tokens, judgment.usage.cost_usd) == (
        0.9,
        100,
        None,
    )


@pytest.mark.parametrize(
    ("response", "ending"),
    [
        (error(429), "rate_limit"),
        (error(529), "server_error"),
        (error(401), "authentication"),
        (error(402), "quota"),
        (Response(b"", 307, {"Location": "/elsewhere"}), "configuration"),
        (Response(b"<html>\xff"), "bad_answer"),
        (Response(b""), "empty_reply"),
        (HANG_UP, "transport"),
        (GOOD.after(5), "timeout"),
    ],
)
def test_a_fault_is_one_call_with_its_request_kept(response, ending):
    calls = []
    with SystemOneServer(lambda request: response) as server, pytest.raises(CallError) as fault:
        ask(server.judge(timeout=0.5 if ending == "timeout" else 30), "state", QUESTIONS, keep=calls.append)
    assert (fault.value.ending, len(server.requests)) == (ending, 1)
    assert json.loads(calls[0].request)["state"] == "state"


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (answers({"model": "jev-1.14.0"}, v=choice(a=0.9, b=0.1)), "wrong_model"),
        (answers(), "questions"),
        (answers(v=choice(a=0.9, b=0.09)), "sum"),
        (error(400, code="max_tokens_exceeded"), "context_overflow"),
    ],
)
def test_a_refused_answer_is_no_fault_and_is_not_asked_again(response, code):
    with SystemOneServer(lambda request: response) as server:
        judgment = ask(server.judge(), "state", QUESTIONS, retry=Retry())
    assert (judgment.refusal.code, judgment.answers, len(server.requests)) == (code, {}, 1)


@pytest.mark.parametrize(
    ("response", "tokens"),
    [
        (error(400, "The request exceeds the available context size."), (0, 0)),
        (text("", "length", usage={"prompt_tokens": 70, "completion_tokens": 5}), (70, 5)),
        (text("", "length", usage=None), (None, None)),
    ],
)
def test_a_refusal_without_text_keeps_what_is_known_of_its_tokens(response, tokens):
    with ModelServer(lambda request: response) as server:
        judgment = ask(ChatJudge(model={"name": "openai/m", "base_url": server.url}), "state", QUESTIONS)
    assert (judgment.admitted, judgment.input_tokens, judgment.output_tokens) == (False, *tokens)


def test_retries_are_asked_for_and_billed():
    with SystemOneServer(in_turn(error(503), GOOD)) as server:
        assert ask(server.judge(), "state", QUESTIONS, retry=Retry(first_wait=0)).usage.calls == 2


def test_the_route_follows_the_keys(monkeypatch):
    assert jev_from_keys() is None
    with pytest.raises(UserError, match="TYPESAFE_API_KEY"):
        JevJudge().check()
    monkeypatch.setenv("OPENROUTER_API_KEY", OPENROUTER)
    assert jev_from_keys().identity()["model"] == "typesafe/jev-1.13"
    monkeypatch.setenv("TYPESAFE_API_KEY", TYPESAFE)
    assert jev_from_keys().identity()["endpoint"] == "https://api.typesafe.ai"


def test_a_key_goes_only_where_it_was_meant_to_and_is_not_kept(monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", OPENROUTER)
    with SystemOneServer(lambda request: error(401, request.headers["authorization"])) as server:
        monkeypatch.setenv("TYPESAFE_BASE_URL", server.url)
        JevJudge().send("state", QUESTIONS)
        monkeypatch.setenv("TYPESAFE_API_KEY", TYPESAFE)
        server.judge().send("state", QUESTIONS)
        call = JevJudge().send("state", QUESTIONS)
    sent = [request.headers["authorization"].split()[1] for request in server.requests]
    assert sent == ["none", "none", TYPESAFE]
    assert TYPESAFE not in repr(call)


def test_a_moving_model_is_refused():
    with pytest.raises(UserError, match="Pin"):
        JevJudge(model="jev-latest").check()


@pytest.mark.parametrize(
    "reply",
    [
        SAID,
        f"```json\n{SAID}\n```",
        f"Here {{it}} is:\n```\n{SAID}\n```",
        f"<think>{{}}</think>So: {SAID}",
        f'A draft:\n```json\n{{"v": {{"choice": "b"}}}}\n```\nNo.</think>{SAID}',
        f'{{"answers": {SAID}}}',
        f'{{"reasoning": "After </think>, it is first.", {SAID[1:]}',
        '{"choice": "a", "probabilities": {"a": 0.9, "b": 0.1}}',
        '{"v": "a", "probabilities": {"a": 0.9, "b": 0.1}}',
    ],
)
def test_a_chat_model_gets_jevs_question_and_may_wrap_its_json(reply):
    with ModelServer(lambda request: reply) as chat, SystemOneServer(lambda request: GOOD) as jev:
        judgments = [ask(judge, "state", QUESTIONS) for judge in (ChatJudge(model=chat.model()), jev.judge())]
    assert judgments[0].answers == judgments[1].answers != {}
    assert (
        json.loads(chat.requests[0].messages[1]["content"])["questions"] == jev.requests[0].body["questions"]
    )


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (text("I cannot judge this."), "not_json"),
        (text(f"```json\n{SAID}\n```\n```json\n{SAID}\n```"), "not_json"),
        (text(f'It quotes\n```json\n{SAID}\n```\nbut I say {{"v": {{"choice": "b"}}}}'), "not_json"),
        (text('{"v": "a", "probabilities": {"a": 0.1, "b": 0.9}}'), "not_maximal"),
        (text('{"v": "not a"}'), "labels"),
        (text('{"w": {"choice": "a"}}'), "questions"),
        (text(SAID, "length"), "stopped"),
        (text("", "length"), "stopped"),
        (error(400, code="content_filter"), "stopped"),
    ],
)
def test_a_chat_models_own_failure_is_a_refusal(response, code):
    with ModelServer(lambda request: response) as server:
        assert ask(ChatJudge(model=server.model()), "state", QUESTIONS).refusal.code == code


@pytest.fixture(scope="module")
def nli():
    try:
        NliJudge().check()
    except InfrastructureError as cause:
        pytest.skip(str(cause))
    return NliJudge()


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("Someone is making music.", "supported"),
        ("The man is asleep in bed.", "contradicted"),
        ("The man is famous.", "insufficient_evidence"),
    ],
)
def test_the_local_model_infers(nli, claim, verdict):
    labels = dict.fromkeys(("supported", "contradicted", "insufficient_evidence"))
    state = {"evidence": "A man is playing a guitar on stage.", "claims": claim}
    assert ask(nli, state, {"v": Choice(instructions="So?", criteria=labels)}).answers["v"].label == verdict


def test_the_local_model_takes_other_questions_and_cuts_nothing_off(nli):
    questions = {
        "topic": Choice(instructions="Topic?", criteria={"cooking": None, "football": None}),
        "won": Noul(instructions="The team lost the match."),
    }
    found = ask(nli, "The football team won the match with a late goal.", questions).answers
    assert (found["topic"].label, found["won"].label) == ("football", "false")
    assert ask(nli, "word " * 600, questions).refusal.code == "context_overflow"
