"""The one table that says which ending a provider's error is.

Statuses alone mislead: a spent quota comes as 400, 402, 403 or 429. And a program that a provider has refused
leaves no status at all, only what it printed.
"""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from contracts.endings import Ending

PRINTED = 0
"""The status of an error that is known only from a program's output."""
OUTPUT_LIMIT = r"max_tokens or model output limit was reached"

_ANY = range(1000)
_BELOW_500 = range(500)
_HTTP = r"(?:HTTP|status|status.code|error.code|API.Error)\W{0,3}"


class _Sign(NamedTuple):
    ending: Ending
    statuses: Container[int]
    words: str = ""


_SIGNS = (
    _Sign(Ending.RATE_LIMIT, _BELOW_500, r"in_flight_budget|current in-flight requests"),
    _Sign(Ending.QUOTA, [402]),
    _Sign(
        Ending.QUOTA,
        _BELOW_500,
        r"insufficient.(quota|credits|balance|funds)|billing_(hard_limit|not_active|error)|credit balance"
        r"|budget.(has been )?exceeded|key limit exceeded|spend(ing)?.limit"
        r"|(specified|reached your) (workspace )?api usage limits",
    ),
    _Sign(Ending.QUOTA, range(200, 500), r"per.?day"),
    _Sign(
        Ending.QUOTA, [PRINTED], r"hit your usage limit|no credits remaining|quota exceeded\. check your plan"
    ),
    # One request that is over the account's limit for a whole minute will never pass.
    _Sign(Ending.QUOTA, [429], r"request too large for"),
    _Sign(Ending.RATE_LIMIT, [429]),
    _Sign(Ending.RATE_LIMIT, [413], r"rate.?limit"),
    _Sign(Ending.AUTHENTICATION, [401]),
    _Sign(Ending.EMPTY_REPLY, _BELOW_500, OUTPUT_LIMIT),
    _Sign(Ending.CONTEXT_OVERFLOW, [413]),
    _Sign(
        Ending.CONTEXT_OVERFLOW,
        _ANY,
        r"context.?(length|window|size|limit)|(prompt|input) is too long|maximum (model|prompt|input) length"
        r"|exceeds the maximum number of tokens|input tokens exceed|request_too_large"
        r"|input too long|`max_new_tokens` must be|reduce the length of the messages",
    ),
    _Sign(
        Ending.BAD_CALL,
        _ANY,
        r"tool_use_failed|(failed to parse|error parsing) tool call|malformed_function_call",
    ),
    _Sign(Ending.EMPTY_REPLY, [200, 400, 403], r"content.?(filter|policy|management)|invalid_prompt|flagged"),
    _Sign(Ending.AUTHENTICATION, [403, 407]),
    _Sign(
        Ending.AUTHENTICATION,
        _BELOW_500,
        r"api.?key.(not valid|invalid|expired|is invalid)|(invalid|incorrect).(x-)?api.?key"
        r"|authentication.?error",
    ),
    _Sign(Ending.AUTHENTICATION, [PRINTED], rf"not logged in|{_HTTP}40[13]\b"),
    _Sign(Ending.TIMEOUT, [408, 504, 524]),
    _Sign(Ending.RATE_LIMIT, [200], r"rate.?limit"),
    _Sign(
        Ending.RATE_LIMIT,
        [PRINTED],
        rf"rate.?limit(.?error|.?exceeded|.?reached|ed)|too many requests|{_HTTP}429\b|\(429\)",
    ),
    _Sign(Ending.CONFIGURATION, [501]),
    _Sign(Ending.CONFIGURATION, [200], r"invalid_request_error|model_not_found"),
    _Sign(
        Ending.CONFIGURATION,
        [PRINTED],
        r"model_not_found|issue with the selected model|model \S+ does not exist",
    ),
    _Sign(Ending.SERVER_ERROR, [409, 424, 425, 498, 499, *range(500, 1000)]),
    _Sign(Ending.SERVER_ERROR, [PRINTED], rf"overloaded_error|{_HTTP}5\d\d\b"),
    _Sign(
        Ending.TRANSPORT,
        [PRINTED],
        r"API Error: (unable to connect|connection|no internet)|error sending request|stream disconnected",
    ),
)
"""The first row that fits decides."""

_WINDOW = r"maximum context length is (\d{1,12})"
_PROMPT = r"(\d{1,12}) (?:input tokens|in the messages)"


def classify(status: int, error: str) -> Ending:
    """The ending for an HTTP status and the text of its error. 200 is an error that names no status."""
    ending = next(_fitting(status, error), Ending.SERVER_ERROR if status == 200 else Ending.CONFIGURATION)
    return Ending.CONFIGURATION if ending is Ending.CONTEXT_OVERFLOW and _is_short(error) else ending


def recognise(output: str) -> Ending | None:
    """The provider's refusal or outage that a program's output tells of, if any."""
    return next((ending for ending in _fitting(PRINTED, output) if not ending.scored), None)


def _fitting(status: int, text: str) -> Iterator[Ending]:
    return (s.ending for s in _SIGNS if status in s.statuses and re.search(s.words, text, re.IGNORECASE))


def _is_short(overflow: str) -> bool:
    """Whether the prompt takes under a quarter of the window, so that `max_tokens` is what does not fit."""
    window, prompt = re.search(_WINDOW, overflow), re.search(_PROMPT, overflow)
    return bool(window and prompt and 4 * int(prompt[1]) < int(window[1]))


def asked_wait(error: str) -> float | None:
    """The seconds that an error's body asks us to wait. Gemini says so there, and not in a header."""
    found = re.search(r"retryDelay\W+(\d{1,9}(?:\.\d+)?)s", error)
    return float(found[1]) if found else None
