"""Takes keys out of text before it is stored or shown."""

import json
import os
import re
from collections.abc import Iterable
from functools import cache
from typing import Any
from urllib.parse import quote

MARK = "[redacted]"
SHORTEST_SECRET = 8
"""Shorter values are placeholders such as `EMPTY`, and would match ordinary words."""

_SECRET_NAME = r"""(?ix) PASSW(?:OR)?D
    | (?:^|_) (?:API)? (?:KEYS?|TOKEN|SECRET|CREDENTIALS?|CREDS|PAT|PASS|PASSPHRASE|AUTH|COOKIE) (?:_|$)"""
_PUBLIC_NAME = r"(?i)_(?:FILE|PATH|DIR|URL|ENDPOINT|NAME|ENV|TYPE|SOCK|MODE|METHOD)$"
_SETTING_NAME = (
    r"(?i)MODEL|DEPLOYMENT|REGION|VERSION|PATH|HOME|HOST|(?:BASE|ENDPOINT|DIR|FILE|NAME|BASE_URL)$"
)

# A shape starts only at the start of a word and never backtracks, which keeps the search linear.
_SHAPES = r"""(?x)
    (?: (?<![\w-]) | (?<=\\[nt]) ) (?:
        (?:sk|xai|pplx|nvapi|glpat|xox[abprs]) - (?=[a-z-]*+[A-Z0-9_]) [\w-]{20,}+
      | (?:gsk|hf|r8|gh[pousr]|npm|[sr]k_live) _ [A-Za-z0-9]{20,}+
      | github_pat_ \w{20,}+
      | AIza [\w-]{30,}+
      | (?:AKIA|ASIA) [A-Z0-9]{16} \b
      | eyJ [\w-]{8,}+ \. [\w-]{8,}+ \. [\w-]++
    )
  | (?<=[Bb]earer\ ) (?=[a-z-]*+[A-Z0-9_]) [\w.~+/=-]{16,}+
  | (?<=://) [^\s/:@"]*+ : [^\s/@"]++ (?=@)
  | -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY----- (?:[\w\s+/=\\:,]|-(?!-))*+ (?:-----END\ [A-Z\ ]{0,40}-----)?
"""


def redact(text: str, also: Iterable[str] = ()) -> str:
    """Replace the values of secret-looking variables, well-known key shapes, and the secrets in `also`."""
    return _without(text, _secrets(also))


def redacted(value: Any, also: Iterable[str] = ()) -> Any:
    """A JSON value with every text in it redacted."""
    secrets = _secrets(also)

    def clean(part: Any) -> Any:
        if isinstance(part, dict):
            return {clean(key): clean(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return [clean(item) for item in part]
        return _without(part, secrets) if isinstance(part, str) else part

    return clean(value)


def clip(text: str, limit: int) -> str:
    """The start and the end of a text, within about `limit` bytes. Redact first: a cut key has no shape."""
    data = text.encode(errors="replace")
    if len(data) > limit:
        gap = f"\n[{len(data) - limit:,} bytes left out]\n".encode()
        data = data[: limit - limit // 3] + gap + data[len(data) - limit // 3 :]
    return data.decode(errors="ignore")


def _without(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MARK)
    return re.sub(_SHAPES, MARK, text, flags=re.ASCII)


def _secrets(also: Iterable[str]) -> list[str]:
    values = (*also, *(os.environ.get(name, "") for name in filter(is_secret, os.environ)))
    secrets = {value.strip() for value in values if len(value.strip()) >= SHORTEST_SECRET}
    return sorted({form for secret in secrets for form in _forms(secret)}, key=len, reverse=True)


@cache
def _forms(secret: str) -> tuple[str, ...]:
    """As it stands in plain text, in an address, and in JSON that is quoted as text."""
    return secret, quote(secret, safe="", errors="replace"), json.dumps(secret)[1:-1]


def may_be_secret(name: str, value: str) -> bool:
    """Of a variable that was handed to a program. Whatever its name, one word with digits may be a key."""
    opaque = bool(re.fullmatch(r"(?=.*\d)\S{12,}|[^\s/]{24,}", value.strip()))
    return is_secret(name) or (opaque and not re.search(_SETTING_NAME, name))


@cache
def is_secret(name: str) -> bool:
    name = re.sub(r"-|(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(re.search(_SECRET_NAME, name)) and not re.search(_PUBLIC_NAME, name)
