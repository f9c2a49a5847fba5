"""A scripted stand-in for a judge of inboxes. It is no model: keyword rules, blurred by seeded noise.

It reads only the state that a model would get, and shares nothing with the oracle.
"""

import json
import random
import re
from typing import Any, Literal

from pydantic import JsonValue

from actor.judges import JudgeCall, Reader, State
from actor.judges.local import local_call, local_reader
from contracts.base import Frozen
from contracts.decisions import Question, Questions
from contracts.errors import UserError

_ASKS = r"(?i)where|status|news|how far|moved|\bwo\b|neues|wie weit|getan|어디|상태|소식|진행"
_CANCELS = r"(?i)cancel|stornier|취소"
_DOES_NOT_CANCEL = r"don't cancel|nicht stornieren|취소하지"
_CORRECTS = r"I meant|Ich meinte|잘못 적었"
_EITHER = r"either|\boder\b|아니면"


class StandIn(Frozen):
    kind: Literal["scripted"] = "scripted"
    style: Literal["careful", "hasty", "strict"] = "careful"
    """The hasty one knows no negation, correction or alternative, and is noisier. The strict one is as
    careful, but never finds the evidence enough."""

    def check(self) -> None:
        """It needs nothing."""

    def identity(self) -> dict[str, JsonValue]:
        return self.model_dump(mode="json")

    def reader(self) -> Reader:
        return local_reader(f"scripted-stand-in-{self.style}")

    def send(self, state: State, questions: Questions) -> JudgeCall:
        def weigh() -> tuple[dict[str, dict[str, float]], int]:
            return {name: self._weigh(state, name, question) for name, question in questions.items()}, 0

        return local_call(f"scripted-stand-in-{self.style}", state, questions, weigh)

    def _weigh(self, state: Any, name: str, question: Question) -> dict[str, float]:
        try:
            if position := re.match(r"([ic]\d+)_(.*)", name):
                state, name = next(iter(state.values()))[position[1]], position[2]
            said = (self.read(state["message"]) if "message" in state else self._check(state))[name]
        except (KeyError, TypeError):
            raise UserError("A scripted engine answers only the demo's questions. Use a model.") from None
        draw = random.Random(f"{self.style}:{json.dumps(state)}:{question.instructions}:{question.labels}")
        noise = 0.5 if self.style != "hasty" else 1.15
        return {label: (label == said) + noise * draw.random() ** 3 + 0.01 for label in question.labels}

    def read(self, text: str) -> dict[str, str]:
        careful, orders = self.style != "hasty", re.findall(r"A-\d+", text)
        cancels = re.search(_CANCELS, text) and not (careful and re.search(_DOES_NOT_CANCEL, text))
        intent = "cancel" if cancels else "status" if re.search(_ASKS, text) else "other"
        if not orders or (careful and re.search(_EITHER, text)):
            return {"intent": intent, "target": "unclear" if intent == "status" else "none"}
        return {"intent": intent, "target": orders[-1 if careful and re.search(_CORRECTS, text) else 0]}

    def _check(self, state: dict[str, Any]) -> dict[str, str]:
        seen = {lookup["order_id"]: lookup["status"] for lookup in state["tool_observations"]}
        wrong, missing = False, self.style == "strict"
        for message, reply in zip(state["original_request"], state["candidate_output"], strict=False):
            read, order = self.read(message["text"]), reply.get("order_id")
            if order:
                missing |= order not in seen
                wrong |= seen.get(order, reply["status"]) != reply["status"]
                wrong |= read["target"] != order or (self.style != "hasty" and read["intent"] != "status")
            elif self.style != "hasty" and not read["target"].startswith("A-"):
                wrong |= (read["intent"] == "status") != (reply["disposition"] == "needs_clarification")
        return {
            "verdict": "contradicted" if wrong else "insufficient_evidence" if missing else "supported",
            "has_contradiction": json.dumps(wrong),
            "missing_evidence": json.dumps(missing),
            "grade": "0" if wrong else "1" if missing else "2",
        }
