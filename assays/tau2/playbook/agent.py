"""An agent that looks up the caller's account and then does only what its playbook says."""

import json
import re
from datetime import date
from itertools import groupby
from typing import Any

from assays.tau2.playbook.customer import BETWEEN_RESULTS, DO_YOU_AGREE, PLEASE_RUN, TRANSFERRED
from assays.tau2.playbook.participant import Script
from assays.tau2.playbook.rules import PlaybookRule, ScriptedCall

_TRANSFER = "transfer_to_human_agents"
_ACCOUNT_TOOLS = ("get_data_usage", "get_bills_for_customer")


class PlaybookAgent:
    def __init__(self, rules: list[PlaybookRule], tools: dict[str, set[str]], today: date) -> None:
        """`tools` gives the parameters of each of the agent's own tools. Any other tool is the phone's."""
        self._rules = rules
        self._tools = tools
        self._today = today
        self._ids: dict[str, str] = {}
        self._known: dict[str, str] = {}
        self._readings: dict[str, str] = {}

    def converse(self, complaint: str) -> Script[None]:
        account = yield from self._look_up(re.findall(r"\d{3}-\d{3}-\d{4}", complaint)[0])
        self._known = {"complaint": complaint, "account": account}
        rules = [rule for rule in self._rules if self._could_apply(rule)]
        yield from self._ask(self._checks(rules))
        for rule in rules:
            if all(s.holds(self._readings[str(s.source)]) for s in rule.symptoms if self._on_phone(s.source)):
                yield from self._apply(rule)
        yield "That is all I can do for you today. Goodbye."

    def _look_up(self, phone: str) -> Script[str]:
        """Find the caller's line, and sum up the account in the words that rules can test."""
        (customer,) = yield from _fetch([ScriptedCall("get_customer_by_phone", {"phone_number": phone})])
        lines = yield from _fetch(
            [ScriptedCall("get_details_by_id", {"id": id}) for id in customer["line_ids"]]
        )
        line = next(line for line in lines if line["phone_number"] == phone)
        self._ids = {"customer_id": customer["customer_id"], "line_id": line["line_id"]}
        usage, bills = yield from _fetch([self._filled(ScriptedCall(name, {})) for name in _ACCOUNT_TOOLS])
        if overdue := [bill["bill_id"] for bill in bills if bill["status"] == "Overdue"]:
            self._ids["bill_id"] = overdue[0]
        allowance = float(usage["data_limit_gb"]) + float(usage["data_refueling_gb"])
        facts = {
            f"line {line['status']}": True,
            "contract ended": (line["contract_end_date"] or "9999") < self._today.isoformat(),
            "bill overdue": bool(overdue),
            "roaming disabled": not line["roaming_enabled"],
            "data used up": float(usage["data_used_gb"]) >= allowance,
        }
        return "; ".join(fact for fact, holds in facts.items() if holds)

    def _on_phone(self, source: ScriptedCall) -> bool:
        return source.name not in self._known

    def _could_apply(self, rule: PlaybookRule) -> bool:
        return all(s.holds(self._known[s.source.name]) for s in rule.symptoms if not self._on_phone(s.source))

    def _checks(self, rules: list[PlaybookRule]) -> list[ScriptedCall]:
        sources = (symptom.source for rule in rules for symptom in rule.symptoms)
        return list({str(source): source for source in sources if self._on_phone(source)}.values())

    def _apply(self, rule: PlaybookRule) -> Script[None]:
        """Run the actions. After a fix on the phone, read the rule's checks again: it may uncover a fault."""
        for mine, actions in groupby(rule.actions, lambda action: action.name in self._tools):
            if mine:
                for action in actions:
                    yield from self._do(self._filled(action))
            else:
                yield from self._ask([*actions, *self._checks([rule])])

    def _do(self, action: ScriptedCall) -> Script[None]:
        if action.name != _TRANSFER:
            yield f"I would like to run {action} on your account. {DO_YOU_AGREE}"
        yield [action]
        if action.name == _TRANSFER:
            yield TRANSFERRED

    def _ask(self, steps: list[ScriptedCall]) -> Script[None]:
        if steps:
            (reply,) = yield f"{PLEASE_RUN} {', '.join(map(str, steps))} and tell me what you see."
            self._readings.update(zip(map(str, steps), reply.split(BETWEEN_RESULTS), strict=True))

    def _filled(self, action: ScriptedCall) -> ScriptedCall:
        ids = {name: value for name, value in self._ids.items() if name in self._tools[action.name]}
        return ScriptedCall(action.name, ids | action.arguments)


def _fetch(lookups: list[ScriptedCall]) -> Script[list[Any]]:
    return [json.loads(result) for result in (yield lookups)]
