"""One POST to `/v1/systemone` through TypeSafe's SDK: no retry, no redirect, and the bytes kept."""

import os
import time
from contextlib import suppress
from typing import Any

import httpx2
from typesafe_sdk import RetryPolicy, TypeSafeClient, TypeSafeError

from actor.chat import CallError, ChatModel, Exchange
from actor.chat.direct import base_of, failure_of, read_body, transport_for
from actor.chat.replies import scrub
from actor.judges.protocol import State
from actor.judges.reading import JudgeCall
from actor.retry import retry_after
from contracts.errors import UserError

NO_KEY = "none"
"""The SDK refuses an empty key."""


def send(access: ChatModel, model: str, state: State, questions: dict[str, Any]) -> JudgeCall:
    recorder = _Recorder(access)
    try:
        with suppress(_Recorded):
            _client(access, recorder).system_one(state, questions, model=model)
    except TypeSafeError as error:
        raise UserError(f"The request to {model} cannot be made: {error}") from None
    return recorder.call


def warm(access: ChatModel) -> None:
    transport_for(base_of(access), os.getpid())
    try:
        _client(access, _Recorder(access))
    except TypeSafeError as error:
        raise UserError(f"{access.api_key_env}: {error}") from None


def _client(access: ChatModel, transport: httpx2.BaseTransport) -> TypeSafeClient:
    return TypeSafeClient(
        api_key=access.key() or NO_KEY,
        base_url=access.base_url,
        retry=RetryPolicy(max_retries=0),
        compression=False,
        http_client=httpx2.Client(transport=transport, timeout=access.timeout, trust_env=False),
    )


class _Recorded(Exception):
    """Ends the SDK's part, so that nothing is parsed before it is stored."""


class _Recorder(httpx2.BaseTransport):
    """Sends on the chat client's connections, within its limits of size and time."""

    call: JudgeCall

    def __init__(self, access: ChatModel) -> None:
        self.access = access

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        content, key, started = request.read(), self.access.key(), time.monotonic()
        try:
            response = transport_for(base_of(self.access), os.getpid()).handle_request(request)
            received = read_body(response, started + self.access.timeout)
        except (httpx2.RequestError, CallError) as error:
            failure = error if isinstance(error, CallError) else failure_of(error, self.access, key)
            self.call = JudgeCall.unanswered(content, failure, time.monotonic() - started)
        else:
            exchange = Exchange(
                request=content,
                response=scrub(received, response.status_code, key),
                status=response.status_code,
                seconds=time.monotonic() - started,
                retry_after=retry_after(response.headers),
            )
            self.call = JudgeCall.answered(exchange)
        raise _Recorded
