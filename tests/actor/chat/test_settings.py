import pytest
from pydantic import ValidationError

from actor.chat import ChatModel
from contracts.errors import UserError


def test_a_string_is_a_name():
    assert ChatModel.model_validate("openai/gpt-5") == ChatModel(name="openai/gpt-5")


def test_a_name_needs_its_provider():
    with pytest.raises(ValidationError, match="provider/NAME"):
        ChatModel(name="gpt-5")


def test_a_key_in_place_of_its_variable_is_refused_unquoted():
    with pytest.raises(ValidationError) as caught:
        ChatModel(name="openai/a", api_key_env="sk-mistake")
    assert "mistake" not in str(caught.value)


@pytest.mark.parametrize("variable", [None, "UNSET_KEY"])
def test_check_names_the_missing_variable(variable):
    with pytest.raises(UserError, match=variable or "OPENAI_API_KEY"):
        ChatModel(name="openai/gpt-5", api_key_env=variable).check()


@pytest.mark.parametrize("url", ["localhost:8000", "http://localhost:port", "ftp://localhost", "http://["])
def test_check_refuses_what_is_no_url(url):
    with pytest.raises(UserError, match="base_url"):
        ChatModel(name="openai/a", base_url=url).check()


def test_identity_holds_no_credential_and_no_loopback_port():
    def endpoint(url):
        return ChatModel(name="openai/a", base_url=url).identity()["endpoint"]

    assert endpoint("http://127.0.0.1:1/v1") == endpoint("http://localhost:2/v1/")
    assert endpoint("https://me:pw@llm.example:8443/v1?key=k") == "https://llm.example:8443/v1"


def test_identity_follows_the_endpoint_in_the_environment(monkeypatch):
    model = ChatModel(name="openai/a")
    before = model.identity()
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost/v1")
    assert model.identity() != before


def test_every_setting_is_in_the_identity_or_cannot_change_a_reply():
    rest = set(ChatModel.model_fields) - set(ChatModel(name="openai/a").identity())
    assert rest == {"base_url", "api_key_env", "timeout", "prices"}
