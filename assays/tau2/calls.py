"""The model calls of one episode, made for tau2 by our own client and billed by role."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError
from tau2.agent import llm_agent
from tau2.data_model.message import AssistantMessage
from tau2.evaluator import evaluator_nl_assertions
from tau2.user import user_simulator

from actor import chat
from actor.chat import CallError, Message, Reply, Retry
from actor.chat.messages import Wire
from assays.tau2.config import Tau2Config
from assays.tau2.transcript import chat_message
from contracts.endings import Blame, Ending
from contracts.usage import FREE, Usage

Report = Callable[[dict[str, Any]], None]
CUT_OFF = "cut_off"
"""The role of calls whose use is unknown. On their own role's bill they would make all of it unknown."""


class _Assessment(BaseModel):
    expectedOutcome: str
    metExpectation: bool
    reasoning: str


class _Assessments(BaseModel):
    results: list[_Assessment]


class Calls:
    def __init__(self, config: Tau2Config, seed: int, expectations: int, report: Report) -> None:
        self._config, self._models, self._report = config, config.models, report
        self._seed, self._expectations = seed, expectations
        self._usage = {"agent": FREE, "user": FREE}
        self._retried: list[Ending] = []
        self._said: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def take_over(self) -> None:
        """Stand in for tau2's `generate`. Its agent and user are given their role as the model's name."""
        llm_agent.generate = user_simulator.generate = self.generate
        evaluator_nl_assertions.generate = lambda messages, **_: self.generate("judge", messages)

    def bill(self, pending: bool = False) -> dict[str, Any]:
        """The `usage` and `retried_calls` so far. What a pending call costs is not known."""
        usage = self._usage | ({CUT_OFF: self._usage.get(CUT_OFF, FREE) + Usage(calls=1)} if pending else {})
        return {
            "usage": {role: used.model_dump() for role, used in usage.items()},
            "retried_calls": self._retried,
        }

    def generate(self, model: str, messages: list[Any], tools: Sequence[Any] | None = None, **_: Any) -> Any:
        role, schemas = model, [tool.openai_schema for tool in tools or ()]
        message = self.reply(role, self._history(role, messages), schemas).message
        calls = [
            {"id": call.id, "name": call.name, "arguments": call.parsed()} for call in message.tool_calls
        ]
        written = tuple(
            call.model_copy(update={"arguments": json.dumps(call.parsed())}) for call in message.tool_calls
        )
        self._said[role].append(message.model_copy(update={"tool_calls": written}).wire())
        return AssistantMessage(role="assistant", content=message.content, tool_calls=calls or None, cost=0.0)

    def charge(self, role: str, usage: Usage) -> None:
        self._usage[role] = self._usage.get(role, FREE) + usage

    def reply(
        self, role: str, history: Sequence[Wire], schemas: Sequence[Wire], strict: bool = True
    ) -> Reply:
        """Without `strict`, a malformed tool call is left for the caller to refuse."""
        failed: list[Ending] = []

        def attempt() -> Reply:
            self._retried += failed[-1:]
            # With the same seed, a model that gave an unusable answer would give it again.
            seed = self._seed ^ sum(ending in (Ending.EMPTY_REPLY, Ending.BAD_ANSWER) for ending in failed)
            try:
                return self._ask(role, history, schemas, seed, strict)
            except CallError as error:
                if role != "agent" and error.ending == Ending.BAD_CALL:
                    error.ending = Ending.BAD_ANSWER
                failed.append(error.ending)
                raise

        # A whole conversation waits on the judge, and a sealed one cannot be tried again.
        retry = Retry(self._config.call_retries * (2 if role == "judge" else 1))
        try:
            return retry.run(attempt)[0]
        except CallError as error:
            if (wait := error.retry_after or 0) > retry.longest_wait:  # A new episode would not wait either.
                cause = f"the {role}'s provider asks for a wait of {wait:,.0f} s: {error.detail}"
                raise CallError(Ending.QUOTA, cause) from error
            misplaced = role != "agent" and error.ending.blame == Blame.AGENT
            ending = Ending.ASSAY_ERROR if misplaced else error.ending
            raise CallError(ending, f"the {role}'s model: {error.detail}") from error

    def _history(self, role: str, messages: list[Any]) -> list[dict[str, Any]]:
        """A model's own turns go back as it sent them, since tau2 drops the signed reasoning in them."""
        said = list(self._said[role])
        history = [
            said.pop() if said and message.role == "assistant" else chat_message(message)
            for message in reversed(messages)
        ]
        return history[::-1]

    def _ask(
        self, role: str, history: Sequence[Wire], schemas: Sequence[Wire], seed: int, strict: bool
    ) -> Reply:
        model = self._models[role]
        self._report(self.bill(pending=True))
        try:
            exchange = chat.send(model, history, schemas, seed=seed if self._config.send_seed else None)
            reply = chat.parse(exchange, chat.prices(model))
        except CallError as error:
            self.charge(CUT_OFF if error.usage.tokens is None else role, error.usage)
            raise
        self.charge(role, reply.usage)
        for call in reply.tool_calls:
            if strict and call.parsed() is None:
                raise CallError(Ending.BAD_CALL, f"the arguments of {call.name} are not a JSON object")
        return replace(reply, message=self._findings(reply.text)) if role == "judge" else reply

    def _findings(self, text: str) -> Message:
        """tau2 would count an expectation that the judge left out as met."""
        try:
            findings = _Assessments.model_validate_json(re.sub(r"^```\w*|```$", "", text.strip()))
        except ValidationError:
            raise CallError(Ending.BAD_ANSWER, "the verdict is not the JSON that was asked for") from None
        if len(findings.results) != self._expectations:
            raise CallError(Ending.BAD_ANSWER, "the verdict does not have one result for each expectation")
        return Message(role="assistant", content=findings.model_dump_json())
