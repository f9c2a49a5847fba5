"""Comparing a reply with the right answer. Case, spacing and a closing full stop never count."""

import json
import re
import unicodedata
from typing import Any

from actor.judges.reading import json_in
from assays.prompt.config import PromptConfig


def failure(config: PromptConfig, reply: str, expected: Any) -> str | None:
    """The failure code of a reply, or None if it is right."""
    if config.grader == "contains":
        return None if _contains(_plain(reply), _plain(expected)) else "wrong_answer"
    answer: Any = reply
    if config.pattern is not None:
        answer = next(reversed(re.findall(config.pattern, reply)), None)
    elif config.field is not None:
        answer = json_in(reply)
        for key in config.field.split("."):
            answer = answer.get(key) if isinstance(answer, dict) else None
    if answer is None or not as_text(answer).strip():
        return "no_answer"
    return None if _plain(answer) == _plain(expected) else "wrong_answer"


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _plain(value: Any) -> str:
    text = " ".join(unicodedata.normalize("NFC", as_text(value)).casefold().split())
    return text.removesuffix(".") or text


def _contains(reply: str, expected: str) -> bool:
    """As whole words or numbers, in scripts that space them: `no` is not in `not`, nor 5 in 15 or 0.5."""
    letter = r"[0-9_a-z\u00c0-\u052f]"
    before = rf"(?<!{letter})" * bool(re.match(letter, expected[0])) + r"(?<!\d[.,])" * expected[0].isdigit()
    after = rf"(?!{letter})" * bool(re.match(letter, expected[-1])) + r"(?![.,]\d)" * expected[-1].isdigit()
    return re.search(before + re.escape(expected) + after, reply) is not None
