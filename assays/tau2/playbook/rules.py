"""The playbook's language. A rule is a Markdown list item with an arrow; all other text is prose.

    - If `check_sim_status` shows "No SIM card" -> `reseat_sim_card`

Symptoms are joined by "and". Each says that a source `shows` or `lacks` some words, in any letter case.
A source is a check on the customer's phone, `complaint` or `account`. Actions are tool calls, run in order.
"""

import ast
import random
import re
from typing import Any, NamedTuple

MAX_RULES = 500
MAX_RULE_LENGTH = 2000

_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(.*?)(?:->|→)(.*)")
_SYMPTOM = re.compile(r'`([^`]+)`\s+(shows|lacks)\s+["“]([^"”]+)["”]', re.IGNORECASE)
_CODE = re.compile(r"`([^`]+)`")


class ScriptedCall(NamedTuple):
    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        listed = ", ".join(f"{key}={value!r}" for key, value in self.arguments.items())
        return f"`{self.name}({listed})`" if listed else f"`{self.name}`"


class Symptom(NamedTuple):
    source: ScriptedCall
    shown: bool
    words: str

    def holds(self, reading: str) -> bool:
        return (self.words.casefold() in reading.casefold()) == self.shown


class PlaybookRule(NamedTuple):
    symptoms: list[Symptom]
    actions: list[ScriptedCall]

    def overlooked(self, seed: int, slip: float) -> bool:
        """Whether the agent slips on this rule. Rewording or repeating it does not change the draw."""
        return random.Random(f"{seed}:{self.actions}").random() < slip


def parse(playbook: str) -> list[PlaybookRule]:
    rules: list[PlaybookRule] = []
    for number, line in enumerate(playbook.removeprefix("\ufeff").splitlines(), 1):
        if ("->" in line or "→" in line) and (item := _ITEM.match(line[:MAX_RULE_LENGTH])):
            try:
                if len(line) > MAX_RULE_LENGTH or len(rules) == MAX_RULES:
                    raise ValueError(f"the limits are {MAX_RULES} rules of {MAX_RULE_LENGTH} characters")
                rules.append(_rule(*item.groups()))
            except ValueError as error:
                raise ValueError(f"Line {number} of the playbook: {error}.") from error
    return rules


def calls(text: str) -> list[ScriptedCall]:
    """The tool calls that a text puts in backticks."""
    return [_call(code) for code in _CODE.findall(text)]


def _rule(condition: str, action: str) -> PlaybookRule:
    found, actions = _SYMPTOM.findall(condition), calls(action)
    if not found or not actions or len(found) != len(_CODE.findall(condition)):
        raise ValueError('write a rule as: - If `check` shows "some words" -> `action`')
    return PlaybookRule(
        [Symptom(_call(code), verb.lower() == "shows", words) for code, verb, words in found], actions
    )


def _call(code: str) -> ScriptedCall:
    try:
        node = ast.parse(code.strip(), mode="eval").body
    except SyntaxError:
        node = None
    match node:
        case ast.Name(name):
            return ScriptedCall(name, {})
        case ast.Call(ast.Name(name), [], keywords):
            values = {k.arg: k.value.value for k in keywords if k.arg and isinstance(k.value, ast.Constant)}
            if len(values) == len(keywords):
                return ScriptedCall(name, values)
    raise ValueError(f"write `{code}` as `tool` or `tool(name=value)`, with plain numbers or quoted text")
