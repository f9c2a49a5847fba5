"""The `usage` that a provider reports. A figure that is absent or makes no sense is unknown."""

from typing import Annotated, Any, Self

from pydantic import AliasChoices, AliasPath, ConfigDict, Field, ValidationError, field_validator
from pydantic.functional_validators import ModelWrapValidatorHandler

from actor.chat.pricing import Prices
from contracts.base import Frozen
from contracts.usage import Usage

Tokens = Annotated[int, Field(ge=0, le=10**8, strict=True)] | None
Dollars = Annotated[float, Field(ge=0, le=1e6, strict=True)] | None
NOTHING_BILLED = Usage(calls=1, tokens=0, cost_usd=0.0)
"""A call that the provider refused or never received."""


class ReportedUsage(Frozen):
    model_config = ConfigDict(extra="ignore")

    prompt_tokens: Tokens = Field(
        default=None, validation_alias=AliasChoices("prompt_tokens", "input_tokens")
    )
    completion_tokens: Tokens = Field(
        default=None, validation_alias=AliasChoices("completion_tokens", "output_tokens")
    )
    total_tokens: Tokens = None
    cached: Tokens = Field(
        default=None,
        validation_alias=AliasChoices(
            AliasPath("prompt_tokens_details", "cached_tokens"),
            AliasPath("input_tokens_details", "cached_tokens"),
            "prompt_cache_hit_tokens",
            "cached_input_tokens",
        ),
    )
    written: Tokens = Field(
        default=None,
        validation_alias=AliasChoices(
            "cache_creation_input_tokens",
            AliasPath("prompt_tokens_details", "cache_write_tokens"),
            AliasPath("input_tokens_details", "cache_write_tokens"),
            "cache_write_input_tokens",
        ),
    )
    cost: Dollars = None
    is_byok: bool | None = None
    """OpenRouter, on the user's own provider key: `cost` is then only its fee."""
    upstream_cost: Dollars = Field(
        default=None, validation_alias=AliasPath("cost_details", "upstream_inference_cost")
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _nonsense_is_unknown(cls, value: Any, handler: ModelWrapValidatorHandler[Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            return None

    @classmethod
    def of(cls, body: object) -> Self:
        """From the body of a response, of either API."""
        usage = body.get("usage") if isinstance(body, dict) else None
        return cls.model_validate(usage if isinstance(usage, dict) else {})

    @property
    def input_tokens(self) -> int | None:
        """No prompt is empty: a server that counts nothing writes 0."""
        return self.prompt_tokens or None

    @property
    def output_tokens(self) -> int | None:
        """With reasoning, which Gemini and xAI count only in the total."""
        if self.input_tokens is None or self.completion_tokens is None:
            return self.completion_tokens or None
        return max(self.completion_tokens, (self.total_tokens or 0) - self.input_tokens)

    def usage(self, prices: Prices | None) -> Usage:
        tokens, cost = self.total_tokens or None, self.cost
        if self.is_byok and cost is not None:
            cost = None if self.upstream_cost is None else cost + self.upstream_cost
        if (given := self.input_tokens) is not None and (made := self.output_tokens) is not None:
            tokens = given + made
            if prices and (cost is None or not prices.listed):
                cost = prices.cost(given, made, self.cached or 0, self.written or 0)
        return Usage(calls=1, tokens=tokens, cost_usd=cost)
