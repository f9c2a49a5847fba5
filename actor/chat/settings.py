"""Which model to call, and how."""

import os
import re
from ipaddress import ip_address
from typing import Any
from urllib.parse import SplitResult, urlsplit

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from actor.chat import via_litellm
from actor.chat.catalogue import LARGE
from actor.chat.pricing import Prices
from actor.redaction import redact
from contracts.base import Frozen
from contracts.errors import UserError

OPENAI_URL = "https://api.openai.com/v1"
_OWN_PARAMETERS = {"model", "messages", "input", "tools", "stream", "n", "api_key", "api_base", "base_url"}


class ChatModel(Frozen):
    """A table with `name`, or just the name."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: str
    """`openai/NAME` for any OpenAI-compatible endpoint, or LiteLLM's `provider/NAME`."""
    base_url: str | None = None
    """By default `OPENAI_BASE_URL`, or else the provider's own."""
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the variable that holds the key, never the key."""
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    """The most tokens in one reply, reasoning included."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request, such as `reasoning_effort`."""
    timeout: float = Field(default=300, gt=0, le=86_400)
    """Seconds for one call."""
    prices: Prices | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _names_provider(cls, name: str) -> str:
        if not re.fullmatch(r"[\w.-]+/\S.*", name):
            raise ValueError(f"write the model as provider/NAME, such as {LARGE}")
        return name

    @field_validator("parameters")
    @classmethod
    def _leaves_ours(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(_OWN_PARAMETERS & parameters.keys()):
            raise ValueError(f"the client sets {', '.join(taken)} itself: remove it from parameters")
        return parameters

    @property
    def direct(self) -> bool:
        """Whether calls go straight to an OpenAI-compatible endpoint, without LiteLLM."""
        return self.name.startswith("openai/")

    def endpoint(self) -> SplitResult | None:
        """The base URL in force. None leaves it to LiteLLM."""
        url = self.base_url
        if self.direct:
            url = url or os.getenv("OPENAI_BASE_URL") or os.getenv("OPENAI_API_BASE") or OPENAI_URL
        if url is None:
            return None
        try:
            parts = urlsplit(url.strip())
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return parts._replace(
                    path=re.sub(r"/(chat/completions|responses)$", "", parts.path.rstrip("/"))
                )
        except ValueError:
            pass
        source = "base_url" if self.base_url else "OPENAI_BASE_URL"
        raise UserError(f"{source} of {self.name} must be a URL such as http://localhost:8000/v1.")

    def key(self) -> str | None:
        """The key to send. OpenAI's is not sent to another `base_url` unless `api_key_env` names it."""
        endpoint = self.endpoint()
        official = self.direct and endpoint is not None and endpoint.hostname == "api.openai.com"
        implied = official or (self.direct and not self.base_url)
        variable = self.api_key_env or ("OPENAI_API_KEY" if implied else None)
        key = os.getenv(variable, "").strip() if variable else ""
        if not key and (self.api_key_env or official):
            raise UserError(f"{self.name} needs a key: set the environment variable {variable}.")
        if not re.fullmatch(r"[ -~]*", key):
            raise UserError(f"{variable} holds a line break or a character that no key has. Set it again.")
        return key or None

    def check(self) -> None:
        """Raise `UserError` if a call could not even be sent. It makes none."""
        self.key()
        if not self.direct:
            via_litellm.check(self.name, bool(self.api_key_env or self.base_url))

    def identity(self) -> dict[str, JsonValue]:
        """All that can change a reply, for a contract. It holds no credential and no loopback port."""
        identity = self.model_dump(mode="json", include={"name", "temperature", "max_tokens", "parameters"})
        identity["parameters"].pop("extra_headers", None)
        if (url := self.endpoint()) is None:
            return identity | {"endpoint": None}
        host = "loopback" if is_loopback(url) else url.netloc.rpartition("@")[2].lower()
        return identity | {"endpoint": redact(f"{url.scheme}://{host}{url.path}")}


def is_loopback(url: SplitResult) -> bool:
    try:
        address = ip_address(url.hostname or "")
    except ValueError:
        return url.hostname == "localhost"
    return address.is_loopback or address.is_unspecified
