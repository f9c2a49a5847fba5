import pytest

from actor.chat import CallError, ChatModel, Retry, Tool, complete, via_litellm
from actor.chat.catalogue import CLAUDE
from contracts.errors import UserError
from tests.support.model_server import ModelServer, Response, error, in_turn, text, tool_call

HELLO = [{"role": "user", "content": "Hello"}]


def test_the_official_sdk_accepts_the_servers_replies():
    import openai

    with ModelServer(in_turn(text("Hi"), tool_call("f", {"a": 1}))) as server:
        client = openai.OpenAI(base_url=server.url, api_key="none", _strict_response_validation=True)
        first, second = (client.chat.completions.create(model="a", messages=HELLO) for _ in range(2))
    assert first.choices[0].message.content == "Hi"
    assert second.choices[0].message.tool_calls[0].function.arguments == '{"a": 1}'


def test_litellm_accepts_the_servers_replies():
    with ModelServer(in_turn(tool_call("f", {"a": 1}))) as server:
        reply = complete(server.model("hosted_vllm/a"), HELLO, [Tool(name="f")])
    assert reply.tool_calls[0].parsed() == {"a": 1}
    assert (reply.usage.tokens, reply.usage.cost_usd) == (15, None)


@pytest.mark.parametrize("tokens", [1000, 300_000])
def test_anthropics_own_protocol_costs_what_litellm_says(tokens, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    usage = {"input_tokens": tokens, "output_tokens": 50}
    usage |= {"cache_read_input_tokens": 400, "cache_creation_input_tokens": 200}
    body = {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn", "usage": usage}
    with ModelServer(in_turn(Response(body | {"model": CLAUDE.partition("/")[2]}))) as server:
        reply = complete(server.model(CLAUDE), HELLO, seed=1)
        litellm = via_litellm.library()
        theirs = litellm.completion_cost(litellm.completion(CLAUDE, HELLO, base_url=server.url))
    assert (reply.text, reply.input_tokens) == ("Hi", tokens + 600)
    assert reply.usage.cost_usd == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("response", "ending", "wait"),
    [
        (error(429, headers={"retry-after": 9}), "rate_limit", 9),
        (error(529, "Overloaded"), "server_error", None),
        (error(429, "You have reached your API usage limits: your organization..."), "quota", None),
        (error(401), "authentication", None),
        (error(400, "Your credit balance is too low"), "quota", None),
        (error(400, "prompt is too long"), "context_overflow", None),
    ],
)
def test_a_failure_is_one_call_with_its_ending(response, ending, wait, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    with ModelServer(in_turn(response)) as server, pytest.raises(CallError) as caught:
        complete(server.model(CLAUDE), HELLO, retry=Retry(retries=0))
    assert (caught.value.ending, caught.value.retry_after, len(server.requests)) == (ending, wait, 1)


@pytest.mark.parametrize(("name", "cause"), [(CLAUDE, "ANTHROPIC_API_KEY"), ("antropic/a", "no provider")])
def test_check_names_the_cause(name, cause):
    with pytest.raises(UserError, match=cause):
        ChatModel(name=name).check()


@pytest.mark.parametrize(
    ("response", "ending", "wait"),
    [
        (
            Response({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL", "content": {}}]}),
            "bad_call",
            None,
        ),
        (Response({"error": {"code": 429, "details": [{"retryDelay": "45s"}]}}, 429), "rate_limit", 45),
    ],
)
def test_geminis_own_failures(response, ending, wait, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "none")
    response.body["usageMetadata"] = {"promptTokenCount": 5, "totalTokenCount": 5}
    with ModelServer(in_turn(response)) as server, pytest.raises(CallError) as caught:
        complete(server.model("gemini/gemini-3.8-flash"), HELLO, [Tool(name="f")], retry=Retry(retries=0))
    assert (caught.value.ending, caught.value.retry_after) == (ending, wait)
