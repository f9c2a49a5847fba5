"""One call to an OpenAI-compatible endpoint: no redirect, no cookie, no retry."""

import os
import re
import ssl
import sys
import time
from base64 import b64encode
from functools import cache
from typing import Any
from urllib.parse import SplitResult, unquote
from urllib.request import getproxies, proxy_bypass

import httpx2

from actor.chat import claude, responses
from actor.chat.messages import ITEMS, PREFIX, without
from actor.chat.metering import NOTHING_BILLED
from actor.chat.replies import Exchange, encode, scrub
from actor.chat.settings import ChatModel, is_loopback
from actor.redaction import redact
from actor.retry import CallError, retry_after
from contracts.endings import Ending

MAX_RESPONSE_BYTES = 16 * 2**20
CONNECT_SECONDS = 15.0
CHAT, RESPONSES = "chat/completions", "responses"

_SERVED: dict[tuple[SplitResult, str], str] = {}
"""By endpoint and model, the route that the server asked for in place of our first choice."""


def send(model: ChatModel, body: dict[str, Any]) -> Exchange:
    """The model's name decides the API, unless the server refuses that one, which costs nothing."""
    base = base_of(model)
    body = _for_endpoint(body, base)
    usual = RESPONSES if responses.is_needed(body["model"]) else CHAT
    route = _SERVED.get((base, model.name), usual)
    exchange = _post(model, route, body)
    if _is_refused(route, exchange):
        route = CHAT if route == RESPONSES else RESPONSES
        exchange = _post(model, route, body)
        if exchange.status == 200:
            _SERVED[base, model.name] = route
    if exchange.status == 400 and claude.STALE_THINKING in exchange.response:  # Claude, behind a gateway.
        exchange = _post(model, route, body | {"messages": without(claude.THINKING, body["messages"])})
    return exchange


def _is_refused(route: str, exchange: Exchange) -> bool:
    if route == CHAT:
        return exchange.status in (400, 404) and b"v1/responses" in exchange.response
    return exchange.status in (404, 405, 501) and b"model_not_found" not in exchange.response


def _post(model: ChatModel, route: str, body: dict[str, Any]) -> Exchange:
    base, key, body = base_of(model), model.key(), dict(body)
    headers = {"Content-Type": "application/json", "User-Agent": "crucible-jev"}
    headers |= body.pop("extra_headers", {}) | _authorization(base, key)
    if route == CHAT:
        content = encode(body | {"messages": without((ITEMS, PREFIX), body["messages"])})
    else:
        content = encode(responses.request(body))
    timeout = httpx2.Timeout(model.timeout, connect=min(model.timeout, CONNECT_SECONDS))
    started = time.monotonic()
    try:
        request = httpx2.Request(
            "POST",
            _url(base, route),
            headers=headers,
            content=content,
            extensions={"timeout": timeout.as_dict()},
        )
        response = transport_for(base, os.getpid()).handle_request(request)
        received = read_body(response, started + model.timeout)
    except (httpx2.RequestError, httpx2.InvalidURL) as error:
        raise failure_of(error, model, key) from None
    return Exchange(
        request=content,
        response=scrub(received, response.status_code, key),
        status=response.status_code,
        seconds=time.monotonic() - started,
        retry_after=retry_after(response.headers),
    )


def warm(model: ChatModel) -> None:
    base = base_of(model)
    _url(base, CHAT)
    transport_for(base, os.getpid())
    "localhost".encode("idna")  # The resolver imports this codec at the first connection.


def base_of(model: ChatModel) -> SplitResult:
    base = model.endpoint()
    assert base is not None
    return base


def _for_endpoint(body: dict[str, Any], base: SplitResult) -> dict[str, Any]:
    """OpenAI's reasoning models refuse `max_tokens`, and some other servers ignore its successor."""
    body["model"] = body["model"].removeprefix("openai/")
    openai = (base.hostname or "").endswith(("api.openai.com", ".openai.azure.com"))
    if "max_tokens" in body and (openai or re.match(r"o\d|gpt-[5-9]", body["model"])):
        body.setdefault("max_completion_tokens", body.pop("max_tokens"))
    if base.hostname == "openrouter.ai" and claude.is_claude(body["model"]):
        body = claude.with_caching(body, "openrouter")
    extra: dict[str, Any] = body.pop("extra_body", {})
    return body | extra


def _authorization(base: SplitResult, key: str | None) -> dict[str, str]:
    if base.username or base.password:
        pair = unquote(f"{base.username}:{base.password or ''}")
        return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}
    return {"Authorization": f"Bearer {key}"} if key else {}


@cache
def _url(base: SplitResult, route: str) -> httpx2.URL:
    host = base.netloc.rpartition("@")[2]
    return httpx2.URL(base._replace(netloc=host, path=f"{base.path}/{route}").geturl())


@cache
def transport_for(base: SplitResult, process: int) -> httpx2.HTTPTransport:
    """One pool for each process: a forked child must never touch its parent's connections."""
    proxies = {} if is_loopback(base) or proxy_bypass(_url(base, CHAT).netloc.decode()) else getproxies()
    proxy = proxies.get(base.scheme) or proxies.get("all")
    return httpx2.HTTPTransport(
        verify=_trust(base.scheme),
        proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"),
        # Shorter than the five seconds after which uvicorn and llama.cpp drop an idle connection.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=256, keepalive_expiry=4),
    )


@cache
def _trust(scheme: str) -> ssl.SSLContext:
    """Shared with forks. On Linux, httpx2's own context would load every root again for each connection."""
    if scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if sys.platform == "linux" and any(ssl.get_default_verify_paths()[:2]):
        return ssl.create_default_context()
    return httpx2.create_ssl_context()


def read_body(response: httpx2.Response, deadline: float) -> bytes:
    received = bytearray()
    try:
        for chunk in response.iter_bytes():
            received += chunk
            if len(received) > MAX_RESPONSE_BYTES:
                raise CallError(Ending.BAD_ANSWER, f"The response is over {MAX_RESPONSE_BYTES >> 20} MiB.")
            if time.monotonic() > deadline:
                raise httpx2.ReadTimeout("the response was still arriving")
    finally:
        response.close()
    return bytes(received)


def failure_of(error: Exception, model: ChatModel, key: str | None) -> CallError:
    cause = redact(f"{base_of(model).netloc.rpartition('@')[2]}: {error}", also=[key or ""])
    if isinstance(error, httpx2.InvalidURL | httpx2.LocalProtocolError) or "CERTIFICATE_VERIFY" in cause:
        return CallError(Ending.CONFIGURATION, f"Cannot call {cause}", NOTHING_BILLED)
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return CallError(Ending.TRANSPORT, f"Cannot connect to {cause}", NOTHING_BILLED)
    if isinstance(error, httpx2.TimeoutException):
        return CallError(Ending.TIMEOUT, f"No reply within the `timeout` of {model.timeout:g} s from {cause}")
    return CallError(Ending.TRANSPORT, f"Lost the connection to {cause}")
