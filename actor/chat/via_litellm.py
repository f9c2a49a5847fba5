"""Every other provider, through LiteLLM. The bytes are its OpenAI form of the call, not the wire's."""

import os
import time
from copy import deepcopy
from functools import cache
from typing import Any

from actor.chat import claude
from actor.chat.messages import ITEMS, PREFIX, without
from actor.chat.replies import Exchange, encode, scrub
from actor.retry import CallError, retry_after
from contracts.endings import Ending
from contracts.errors import UserError, needs_extra


@cache
def library() -> Any:
    """LiteLLM, kept from fetching its tables, reading `.env` files and printing."""
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
        LITELLM_MODE="PRODUCTION",
    )
    with needs_extra("litellm"):
        import litellm

    litellm.telemetry = False
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    # A forked child must never touch its parent's connections.
    os.register_at_fork(after_in_child=litellm.in_memory_llm_clients_cache.flush_cache)
    return litellm


def check(name: str, own_access: bool) -> None:
    """A model with its `own_access`, a key or a URL, needs none of the provider's variables."""
    litellm = library()
    provider = name.partition("/")[0]
    if provider not in litellm.provider_list:
        raise UserError(
            f"LiteLLM knows no provider {provider!r}. For an OpenAI-compatible endpoint, write "
            f"openai/{name} and set base_url."
        )
    if own_access:
        return
    missing = litellm.validate_environment(name)["missing_keys"]
    if keys := [variable for variable in missing if variable.endswith("_API_KEY")]:
        raise UserError(f"{name} needs a key: set the environment variable {' or '.join(keys)}.")


def send(name: str, body: dict[str, Any], key: str | None, base_url: str | None, timeout: float) -> Exchange:
    litellm, prefix = library(), None
    body["messages"] = without([ITEMS], body["messages"])
    if claude.is_claude(name):
        body["messages"], prefix = claude.with_valid_thinking(body["messages"], body.get("tools"))
        body = claude.with_caching(body, name.partition("/")[0])
    body["messages"] = deepcopy(without([PREFIX], body["messages"]))  # LiteLLM edits what it is given.
    request = encode({field: value for field, value in body.items() if field != "extra_headers"})
    if "seed" in body and "seed" not in (litellm.get_supported_openai_params(name) or ()):
        del body["seed"]
    access = {"api_key": key, "base_url": base_url, "timeout": timeout}
    started = time.monotonic()
    try:
        result = litellm.completion(**body | access | {"num_retries": 0, "max_retries": 0})
        reply = result.model_dump(mode="json", warnings=False)
        for choice in reply["choices"] if prefix else ():
            choice["message"][PREFIX] = prefix
        status, response, wait = 200, encode(reply), None
    except Exception as error:
        status, response = getattr(error, "status_code", 400), encode({"error": {"message": str(error)}})
        wait = retry_after(getattr(error, "litellm_response_headers", None) or {})
        if isinstance(error, litellm.Timeout | litellm.APIConnectionError):
            ending = Ending.TIMEOUT if isinstance(error, litellm.Timeout) else Ending.TRANSPORT
            raise CallError(ending, scrub(str(error).encode(), status, key).decode()) from None
    return Exchange(
        request=request,
        response=scrub(response, status, key),
        status=status,
        seconds=time.monotonic() - started,
        retry_after=wait,
    )
