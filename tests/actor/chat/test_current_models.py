"""Today's models, against a server that keeps their providers' published rules."""

import json
from datetime import date
from importlib.util import find_spec
from pathlib import Path

import pytest

from actor.agent import Agent
from actor.calls.plan import Plan, Safety, ToolSpec
from actor.chat import (
    CallError,
    ChatModel,
    Exchange,
    Image,
    Message,
    Tool,
    catalogue,
    complete,
    parse,
    prices,
    responses,
)
from actor.chat.catalogue import CLAUDE, LARGE, SHUTDOWNS, retirement
from actor.judges import ChatJudge, ask
from actor.memory.steps import Step
from contracts.decisions import Choice
from tests.support.model_server import ModelServer, error, in_turn, tool_call, tool_calls
from tests.support.providers import Providers

HELLO = [Message(role="system", content="Be kind."), Message(role="user", content="Hello")]
NAMED = [catalogue.LARGE, catalogue.SMALL, catalogue.SMALLEST, catalogue.CLAUDE, catalogue.GEMINI]


@pytest.fixture
def serve(monkeypatch, request):
    def serve(*answers, **settings):
        server = Providers(in_turn(*answers), **settings).__enter__()
        request.addfinalizer(server.__exit__)
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        return server

    return serve


def reader(name):
    tool = ToolSpec(
        name="read", description="", schema=Tool(name="").parameters, handler=json.dumps, safety=Safety.READ
    )
    return Agent(model=ChatModel(name=name), verifier=None, plan=Plan([tool]))


def reads(count):
    return [tool_call("read", {"page": page}) for page in range(count)]


def test_reasoning_is_carried_from_turn_to_turn(serve):
    server = serve(tool_calls(("read", {}), ("read", {"a": 1}), content="Looking."), *reads(1), "Done.")
    outcome = reader(LARGE).run("Read it.")
    assert (outcome.text, server.refused) == ("Done.", [])
    assert outcome.usage.cost_usd == pytest.approx(3 * prices(ChatModel(name=LARGE)).cost(10, 5))
    last = server.sent[-1].body
    turn, result = ["reasoning", "message", "function_call", "function_call"], ["function_call_output"]
    assert [item["type"] for item in last["input"][2:]] == [*turn, *result * 2, *turn[::2], *result]
    assert (last["store"], last["input"][3]["phase"]) == (False, "final_answer")
    assert last["input"][0]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert len({request.body["prompt_cache_key"] for request in server.sent}) == 1


def test_settings_in_their_chat_form_reach_the_responses_api(serve):
    server = serve("Hi")
    schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {}}}
    parameters = {"reasoning_effort": "low", "verbosity": "low", "response_format": schema}
    picture = Message(role="user", content="Look", images=(Image.of(b"png"),))
    chosen = {"type": "function", "function": {"name": "f"}}
    model = ChatModel(name=LARGE, max_tokens=99, parameters=parameters)
    complete(model, [picture], [Tool(name="f")], seed=1, tool_choice=chosen)
    body = server.sent[0].body
    assert (body["max_output_tokens"], body["reasoning"]) == (99, {"effort": "low"})
    assert (body["text"]["format"]["name"], body["tools"][0]["strict"]) == ("a", False)


@pytest.mark.parametrize("extra", [{"seed": 1}, {"tools": [{"type": "function", "name": "f"}]}])
def test_the_server_refuses_what_the_sdks_types_do_not_allow(serve, extra):
    import openai

    client = openai.OpenAI(base_url=serve("Hi").url, max_retries=0, _strict_response_validation=True)
    assert client.responses.create(model="a", input=[{"role": "user", "content": "Hi"}]).output_text == "Hi"
    with pytest.raises(openai.BadRequestError, match="parameter at body"):
        client.responses.create(model="a", input=[], extra_body=extra)


def test_a_judge_reads_a_response(serve):
    serve('{"q": {"choice": "yes"}}')
    questions = {"q": Choice(instructions="Is it?", criteria={"yes": "It is.", "no": "It is not."})}
    judgment = ask(ChatJudge(model=ChatModel(name=LARGE)), "state", questions)
    assert (judgment.admitted, judgment.input_tokens) == (True, 10)


def test_a_model_of_unknown_name_moves_when_the_server_says_so(serve):
    server = serve(*reads(1), "Done.")
    assert reader("openai/our-deployment").run("Read it.").text == "Done."
    assert [request.path for request in server.sent] == ["/v1/chat/completions", *["/v1/responses"] * 2]


def test_a_gateway_without_the_responses_api_gets_chat_completions():
    with ModelServer(lambda request: error(404) if "input" in request.body else "Hi") as server:
        assert [complete(server.model(LARGE), HELLO).text for _ in range(2)] == ["Hi", "Hi"]
    assert [request.path for request in server.requests] == ["/v1/responses", *["/v1/chat/completions"] * 2]


def test_a_conversation_can_change_its_model(serve):
    server = serve("Hi")
    history = list(HELLO)
    for name in LARGE, "openai/local", CLAUDE, LARGE, CLAUDE:
        history += [complete(ChatModel(name=name), history).message, HELLO[1]]
    assert server.refused == []


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        (
            {"status": "incomplete", "output": [{"type": "reasoning", "encrypted_content": "x"}]},
            "empty_reply",
        ),
        ({"status": "failed", "output": [], "error": {"code": "server_error"}}, "server_error"),
        ({"status": "failed", "output": [], "error": {"code": "rate_limit_exceeded"}}, "rate_limit"),
        ({"status": "completed", "output": [{"type": "message", "content": 3}]}, "empty_reply"),
    ],
)
def test_a_response_that_is_no_reply(body, ending):
    with pytest.raises(CallError) as caught:
        parse(Exchange(response=json.dumps(body).encode()))
    assert caught.value.ending == ending


def test_several_messages_go_back_apart_and_a_key_in_one_is_not_stored():
    words = ["One.\n\nTwo.", "sk-proj-" + "A1" * 20]
    output = [{"type": "message", "id": "m", "content": [{"text": said}]} for said in words]
    reply = parse(Exchange(response=json.dumps({"output": output}).encode()))
    items = responses.request({"model": "m", "messages": [reply.message.wire()]})["input"]
    assert [item["content"][0]["text"] for item in items] == words
    assert words[1] not in json.dumps(Step.replied(reply, "m", 0).stored())


@pytest.mark.parametrize("window", [99, 8])
def test_claudes_thinking_goes_back_only_after_what_it_came_after(serve, window):
    server = serve(*reads(6), "Done.", window=window)
    assert reader(CLAUDE).run("Read it.").text == "Done."
    assert all("too long" in refusal for refusal in server.refused)
    assert bool(server.refused) == (window == 8)
    assert any('"signature"' in json.dumps(request.body) for request in server.sent[-3:])


def test_behind_a_gateway_thinking_that_claude_refuses_is_left_out():
    stale = error(400, "Invalid `signature`. The block is bound to a different conversation.")
    thought = Message(role="assistant", content="Hi", state={"reasoning_details": [{"signature": "s"}]})
    with ModelServer(lambda request: stale if "signature" in str(request.body) else "Yes") as server:
        assert complete(server.model("openai/claude"), [*HELLO, thought, HELLO[1]]).text == "Yes"


def test_claude_is_asked_to_cache_a_conversation_but_not_a_lone_question(serve):
    server = serve(*reads(8), "Done.")
    usage = reader(CLAUDE).run("Read it. " * 4000).usage
    assert usage.cost_usd < prices(ChatModel(name=CLAUDE)).cost(usage.tokens, 0) / 4
    complete(ChatModel(name=CLAUDE), HELLO)
    body = server.sent[-1].body
    assert ("cache_control" in body, "cache_control" in body["system"][0]) == (False, True)


def litellms_table():
    file = Path(find_spec("litellm").origin).with_name("model_prices_and_context_window_backup.json")
    table = json.loads(file.read_bytes())
    return lambda name: table.get(name) or table[name.partition("/")[2]]


def test_our_dates_and_the_prices_of_our_models_agree_with_litellms_table():
    row = litellms_table()
    assert {n: str(day) for n, (day, _) in SHUTDOWNS.items()} == {
        n: row(n)["deprecation_date"] for n in SHUTDOWNS
    }
    for name in NAMED[:-1]:
        ours, theirs = prices(ChatModel(name=name)), row(name)
        assert "deprecation_date" not in theirs
        assert ours.input == pytest.approx(theirs["input_cost_per_token"] * 1e6)
        assert ours.output == pytest.approx(theirs["output_cost_per_token"] * 1e6)


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize("tokens", [5000, 400_000])
def test_a_call_costs_what_the_price_tables_own_library_says(name, tokens):
    from genai_prices import Usage, calc_price

    provider, _, bare = name.partition("/")
    usage = Usage(input_tokens=tokens, cache_read_tokens=3000, output_tokens=700)
    theirs = calc_price(usage, bare, provider_id=provider).total_price
    assert prices(ChatModel(name=name)).cost(tokens, 700, 3000) == pytest.approx(float(theirs))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("openai/gpt-5-mini-2025-08-07", "was retired by its provider on 2026-12-11"),
        ("anthropic/claude-sonnet-4-5-20250929", "was retired"),
        ("openai/gpt-4.1", "will be retired by its provider on 2027-01-14"),
        ("gemini/gemini-3.1-flash-lite", None),
        (LARGE, None),
    ],
)
def test_a_model_near_its_end_is_named(name, words):
    said = retirement(name, date(2027, 1, 4))
    assert words in said if words else said is None
