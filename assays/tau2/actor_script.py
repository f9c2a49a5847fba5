"""The actor as tau2's agent. Each message of the customer is one request of one conversation.

tau2 runs the tools itself, between turns. So the loop runs in a thread, and each handler waits for tau2.
"""

from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any

from actor.agent import Agent, Limits
from actor.calls.plan import Arguments, Plan, Safety, ToolSpec
from actor.chat import CallError
from actor.memory.conversation import Conversation
from actor.outcome import Outcome, StopReason
from actor.verification.verifier import Verifier
from assays.tau2.calls import Calls
from assays.tau2.config import Tau2Config
from assays.tau2.domain import LoadedDomain
from assays.tau2.playbook.participant import Script
from assays.tau2.playbook.rules import ScriptedCall
from contracts.endings import Ending
from contracts.usage import Usage

HELD = "I am sorry, I could not confirm my answer. How would you like to go on?"
"""Said in place of an answer that was not delivered."""


class ActorScript:
    def __init__(self, config: Tau2Config, domain: LoadedDomain, calls: Calls, instructions: str) -> None:
        assert config.actor is not None
        self._calls, self._seconds = calls, config.timeout_seconds
        self._moves = SimpleQueue[ScriptedCall | Future[Outcome]]()
        self._results = SimpleQueue[str]()
        judge = config.verifier()
        self._agent = Agent(
            model=config.models["agent"],
            verifier=Verifier(judge, reflect_every=config.actor.reflect_every) if judge else None,
            plan=Plan(self._tool(tool, name in domain.writes) for name, tool in domain.tools.items()),
            instructions=instructions,
            grants=domain.writes,
            observers=[self._charge],
            limits=Limits(rounds=config.max_steps, repairs=config.actor.repairs),
            complete=lambda history, tools: calls.reply("agent", history, tools, strict=False),
        )

    def converse(self, heard: str) -> Script[None]:
        conversation = Conversation()
        while True:
            Thread(target=self._serve, args=(heard, conversation), daemon=True).start()
            while isinstance(move := self._moves.get(), ScriptedCall):
                (result,) = yield [move]
                self._results.put(result)
            heard = "\n".join((yield _spoken(move.result())))

    def _serve(self, prompt: str, conversation: Conversation) -> None:
        ended = Future[Outcome]()
        try:
            ended.set_result(self._agent.run(prompt, conversation))
        except BaseException as error:
            ended.set_exception(error)
        self._moves.put(ended)

    def _tool(self, tool: Any, writes: bool) -> ToolSpec:
        def through_tau2(arguments: Arguments) -> str:
            self._moves.put(ScriptedCall(tool.name, arguments))
            return self._results.get()

        function = tool.openai_schema["function"]
        return ToolSpec(
            name=tool.name,
            description=function["description"],
            schema=function["parameters"],
            handler=through_tau2,
            safety=Safety.WRITE if writes else Safety.READ,
            deadline=self._seconds,
        )

    def _charge(self, event: dict[str, Any]) -> None:
        if event["event"] == "review":
            self._calls.charge("agent", Usage(**event["usage"]))


def _spoken(outcome: Outcome) -> str:
    """A judge that gave no verdict is a fault, never the candidate's score."""
    if outcome.fault:
        raise CallError(outcome.fault, outcome.detail)
    if outcome.stop_reason in (StopReason.ROUND_LIMIT, StopReason.NO_PROGRESS):
        raise CallError(Ending.STEP_LIMIT, outcome.detail)
    last = outcome.reviews[-1] if outcome.reviews else None
    if last and last.purpose == "final" and last.verdict is None:
        raise CallError(Ending.BAD_ANSWER, outcome.detail)
    return outcome.text if outcome.delivered else HELD
