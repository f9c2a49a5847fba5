"""Calling a model. Every function is safe in threads and across a fork."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from actor.chat import via_litellm
from actor.chat.messages import History, Message, Tool, Wire
from actor.chat.pricing import Prices, list_prices
from actor.chat.replies import Exchange, Reply, parse
from actor.chat.settings import ChatModel
from actor.retry import Retry


def complete(
    model: ChatModel,
    messages: Sequence[Message | Wire],
    tools: Sequence[Tool | Wire] = (),
    *,
    retry: Retry | None = None,
    accept_empty: bool = False,
    **parameters: Any,
) -> Reply:
    """Send, parse and retry. The reply, or the `CallError`, lists and bills every try."""
    reply, failures = (retry or Retry()).run(
        lambda: parse(send(model, messages, tools, **parameters), prices(model), accept_empty=accept_empty)
    )
    return replace(
        reply,
        usage=sum((failure.usage for failure in failures), reply.usage),
        retried=tuple(failure.ending for failure in failures),
    )


def send(
    model: ChatModel, messages: Sequence[Message | Wire], tools: Sequence[Tool | Wire] = (), **parameters: Any
) -> Exchange:
    """Make one call and return its bytes, whatever its status. No response raises `CallError`."""
    settings = {"temperature": model.temperature, "max_tokens": model.max_tokens}
    if not (model.direct and isinstance(messages, History)):
        messages = [item.wire() if isinstance(item, Message) else item for item in messages]
    body: dict[str, Any] = {
        "model": model.name,
        "messages": messages,
        "tools": [item.wire() if isinstance(item, Tool) else item for item in tools] or None,
    }
    body = {k: v for k, v in (body | settings | model.parameters | parameters).items() if v is not None}
    if model.direct:
        from actor.chat import direct

        return direct.send(model, body)
    return via_litellm.send(model.name, body, model.key(), model.base_url, model.timeout)


def prices(model: ChatModel) -> Prices | None:
    """The model's own prices, or else its list prices. Store them to recompute a cost."""
    if model.prices:
        return model.prices
    url, tier = model.endpoint(), model.parameters.get("service_tier")
    return list_prices(model.name, str(tier) if tier else None, url.geturl() if url else None)


def warm(model: ChatModel) -> None:
    """Do the imports and set-up of a first call now, with no call, so that forked children inherit them."""
    if model.direct:
        from actor.chat import direct

        direct.warm(model)
    else:
        via_litellm.library()
    sample = b'{"choices":[{"message":{"tool_calls":[{"function":{}}]}}]}'
    parse(Exchange(response=sample), prices(model))
