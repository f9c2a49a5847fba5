import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actor.chat import CallError, ChatModel, Exchange, Message, Prices, parse, prices
from contracts.usage import Usage
from tests.support.model_server import completion, text, tool_call

PRICES = Prices(input=2, output=10, cached_input=0.5)
VLLM = "'max_tokens' is too large. The maximum context length is 32768 tokens and you have {} input tokens"
MILLION = {"prompt_tokens": 1_000_000, "completion_tokens": 100_000}


def read(body, status=200, prices=None):
    return parse(Exchange(response=json.dumps(body).encode(), status=status), prices)


def failure(body, status=200, prices=None):
    with pytest.raises(CallError) as caught:
        read(body, status, prices)
    return caught.value


@pytest.mark.parametrize(
    ("status", "error", "ending"),
    [
        (429, {"code": "rate_limit_exceeded", "message": "Limit on tokens per min"}, "rate_limit"),
        (429, {"status": "RESOURCE_EXHAUSTED", "message": "You exceeded your current quota"}, "rate_limit"),
        (429, {"code": "insufficient_quota", "message": "You exceeded your current quota"}, "quota"),
        (429, {"code": 429, "message": "Rate limit exceeded: free-models-per-day"}, "quota"),
        (402, {"code": 402, "message": "This request requires more credits"}, "quota"),
        (400, {"type": "invalid_request_error", "message": "Your credit balance is too low"}, "quota"),
        (401, {"code": "invalid_api_key"}, "authentication"),
        (400, {"status": "INVALID_ARGUMENT", "message": "API key not valid."}, "authentication"),
        (404, {"code": "model_not_found"}, "configuration"),
        (400, {"code": "unsupported_value", "param": "temperature"}, "configuration"),
        (400, {"code": "context_length_exceeded"}, "context_overflow"),
        (400, {"message": "This model's maximum context length is 4096 tokens."}, "context_overflow"),
        (400, {"code": 400, "type": "exceed_context_size_error"}, "context_overflow"),
        (400, {"message": "prompt is too long: 210000 tokens > 200000 maximum"}, "context_overflow"),
        (400, {"code": "tool_use_failed"}, "bad_call"),
        (403, {"code": 403, "metadata": {"flagged_input": "..."}}, "empty_reply"),
        (503, {"message": "Loading model", "type": "unavailable_error"}, "server_error"),
        (529, {"type": "overloaded_error"}, "server_error"),
        (504, "gateway", "timeout"),
        (200, {"code": 429, "message": "Slow down"}, "rate_limit"),
        (200, {"code": 502, "message": "Provider returned error"}, "server_error"),
        (200, "It broke", "server_error"),
        (
            429,
            {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
            "quota",
        ),
        (429, {"code": "rate_limit_exceeded", "message": "Request too large for gpt-5.5 in org-x"}, "quota"),
        (402, {"message": "add credits", "metadata": {"reason": "in_flight_budget_exhausted"}}, "rate_limit"),
        (400, {"message": "Could not finish: max_tokens or model output limit was reached."}, "empty_reply"),
        (400, VLLM.format(20), "configuration"),
        (400, VLLM.format(30000), "context_overflow"),
    ],
)
def test_each_error_has_its_ending(status, error, ending):
    assert failure({"error": error}, status).ending == ending


def test_text_cut_off_by_an_error_is_no_reply():
    assert failure(text("prompt is too long", "error").body).ending == "server_error"


def test_a_refused_call_is_free_and_a_timed_out_one_unknown():
    assert failure({}, 429).usage == Usage(calls=1, tokens=0, cost_usd=0.0)
    assert failure({}, 504).usage == Usage(calls=1)


@pytest.mark.parametrize("content", [None, "", " \n"])
def test_an_empty_reply_is_a_billed_fault(content):
    error = failure(text(content, usage=MILLION).body, prices=PRICES)
    assert (error.ending, error.usage.cost_usd) == ("empty_reply", 3)


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", '{"a": NaN}', "[" * 5000])
def test_malformed_arguments_are_kept(arguments):
    (call,) = read(tool_call("f", arguments).body).tool_calls
    assert (call.arguments, call.parsed()) == (arguments, None)


@pytest.mark.parametrize("arguments", ['{"path": "note.', "[1]", ""])
def test_malformed_arguments_go_back_as_an_object_that_a_server_can_parse(arguments):
    (call,) = read(tool_call("f", arguments).body).message.wire()["tool_calls"]
    assert call["function"]["arguments"] == "{}"


def test_signed_reasoning_goes_back_as_it_came():
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}, "extra_content": "s"}
    wire = {"role": "assistant", "content": None, "tool_calls": [call], "reasoning_details": [{"data": "x"}]}
    assert Message.from_wire(wire).wire() == wire


def test_a_refusal_is_text():
    assert read(completion({"content": None, "refusal": "No."}, "stop").body).text == "No."


@pytest.mark.parametrize("tokens", [None, 0, -1, "7", True, 1e99])
def test_unreported_tokens_are_unknown(tokens):
    body = text("a", usage={"prompt_tokens": tokens, "completion_tokens": tokens}).body
    assert read(body, prices=PRICES).usage == Usage(calls=1)


@pytest.mark.parametrize(
    ("more", "given", "cost"),
    [
        ({}, None, None),
        ({}, PRICES, 3),
        ({"prompt_tokens_details": {"cached_tokens": 800_000}}, PRICES, 1.8),
        ({"total_tokens": 1_200_000}, PRICES, 4),
        ({}, Prices(input=1, output=1, above={200_000: PRICES}), 3),
        ({"cost": 7}, None, 7),
        ({"cost": 7}, PRICES, 3),
        ({"cost": 7}, Prices(input=1, output=1, listed=True), 7),
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 20}}, None, 21),
    ],
)
def test_cost(more, given, cost):
    assert read(text("a", usage=MILLION | more).body, prices=given).usage.cost_usd == cost


def test_a_model_that_is_not_listed_has_no_price():
    assert prices(ChatModel(name="openai/my-own")) is None
    assert prices(ChatModel(name="openai/gpt-oss-120b", base_url="http://localhost:8000/v1")) is None


def test_a_known_endpoint_has_its_own_prices():
    assert (
        prices(ChatModel(name="openai/openai/gpt-6-luna", base_url="https://openrouter.ai/api/v1")).input > 0
    )


KEYS = [
    "choices",
    "message",
    "content",
    "tool_calls",
    "function",
    "name",
    "arguments",
    "id",
    "usage",
    "error",
    "code",
    "cost",
    "type",
    "text",
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@given(JSON)
def test_any_json_in_any_place_is_a_reply_or_a_call_error(value):
    messages = [value, {"content": value}, {"tool_calls": value}, {"tool_calls": [{"function": value}]}]
    for body in [value, {"error": value}, *({"choices": [{"message": m}], "usage": value} for m in messages)]:
        try:
            usage = read(body).usage
        except CallError as error:
            usage = error.usage
        assert usage.calls == 1


def test_parsing_and_pricing_import_no_model_library():
    code = (
        "import sys; from actor.chat import *; assert prices(ChatModel(name='openai/gpt-6-luna'));"
        "print({'litellm', 'openai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "set()\n"


def test_a_wait_that_is_asked_for_in_the_body_is_read():
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "45s"}]
    assert failure({"error": {"details": details}}, 429).retry_after == 45
