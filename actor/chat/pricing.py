"""What tokens cost."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from contracts.base import Frozen

Price = Annotated[float, Field(ge=0, le=1e6)]
_COLUMNS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}
_PROVIDERS = {"fireworks_ai": "fireworks", "azure_ai": "azure", "cohere_chat": "cohere"}
"""LiteLLM's names that the table spells otherwise."""


class Prices(Frozen):
    """US dollars per million tokens."""

    input: Price
    output: Price
    cached_input: Price | None = None
    """Input that was read from the provider's cache. By default, the input price."""
    cache_write: Price | None = None
    """Input that was written to the provider's cache. By default, the input price."""
    above: dict[int, "Prices"] = Field(default_factory=dict)
    """The prices of a call with more than so many input tokens."""
    listed: bool = False
    """A list price, which gives way to a cost that the provider reports."""

    def cost(self, input_tokens: int, output_tokens: int, cached: int = 0, written: int = 0) -> float:
        if passed := [size for size in self.above if input_tokens > size]:
            return self.above[max(passed)].cost(input_tokens, output_tokens, cached, written)
        return (
            max(0, input_tokens - cached - written) * self.input
            + cached * (self.input if self.cached_input is None else self.cached_input)
            + written * (self.input if self.cache_write is None else self.cache_write)
            + output_tokens * self.output
        ) / 1e6


@cache
def list_prices(name: str, service_tier: str | None = None, url: str | None = None) -> Prices | None:
    """The prices of `provider/NAME` in the table that genai-prices ships. It fetches nothing.

    A `url` that the table knows names the provider. Of prices that change by the hour, the highest counts.
    """
    from genai_prices.data_snapshot import get_snapshot

    table, (provider, _, bare) = get_snapshot(), name.partition("/")
    provider = next((p.id for p in table.providers if url and re.match(p.api_pattern, url)), provider)
    if provider == "openai" and bare.startswith("gpt-oss"):  # Open weights, which OpenAI does not serve.
        return None
    try:
        model = table.find_provider_model(bare, None, _PROVIDERS.get(provider, provider), None)[1]
    except LookupError:
        return None
    now, tier = datetime.now(UTC), {"service_tier": service_tier} if service_tier else None
    rows = [model.get_prices(now.replace(hour=hour), tier) for hour in range(24)]
    row = max(rows, key=lambda row: _columns(row, 0).get("input", 0))
    if not {"input", "output"} <= (base := _columns(row, 0)).keys():
        return None
    sizes = {
        tier.start for column in _COLUMNS.values() for tier in getattr(getattr(row, column), "tiers", ())
    }
    above = {size: _columns(row, size) for size in sorted(sizes)}
    return Prices.model_validate(base | {"above": above, "listed": True})


def _columns(row: Any, size: int) -> dict[str, Any]:
    """The prices of a call with just over `size` input tokens."""
    found = {}
    for ours, theirs in _COLUMNS.items():
        if (price := getattr(row, theirs)) is not None:
            passed = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= size]
            found[ours] = float(passed[-1] if passed else getattr(price, "base", price))
    return found
