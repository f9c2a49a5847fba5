"""The actor as a Harbor agent. It thinks in this process, and acts only through the trial's environment."""

import asyncio
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from shlex import quote
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field

from actor import atif, chat
from actor.agent import INSTRUCTIONS, Agent, Limits
from actor.calls.plan import Plan
from actor.judges import JudgeConfig
from actor.memory.conversation import Conversation
from actor.outcome import Outcome, Stop, StopReason
from actor.verification.verifier import Verifier
from artifacts import durable
from artifacts.checkout import remove
from artifacts.settings import validated
from assays.harbor.remote import Remote, shell_tool
from assays.harbor.results import REPORT, AgentEnded
from contracts.base import Frozen
from contracts.endings import Ending
from contracts.usage import FREE, Usage

SETTLE_SECONDS = 2
"""How long a run that Harbor has stopped gets to finish its bill."""
_ENDINGS = {
    StopReason.ROUND_LIMIT: Ending.STEP_LIMIT,
    StopReason.NO_PROGRESS: Ending.STEP_LIMIT,
    StopReason.TIME_LIMIT: Ending.AGENT_TIMEOUT,
    StopReason.NEEDS_RECONCILIATION: Ending.ASSAY_ERROR,
    StopReason.CHECKPOINT_FAILED: Ending.ASSAY_ERROR,
}
"""An answer that was held is not here: the tests grade what the run left."""


class ActorOptions(Frozen):
    model: chat.ChatModel
    judge: JudgeConfig | None = None
    """With one, an answer is checked, and sent back for repair if it is not supported."""
    rounds: int = Field(default=Limits.rounds, ge=1)
    repairs: int = Field(default=Limits.repairs, ge=0)
    call_retries: int = Field(default=4, ge=0, le=20)


@dataclass(frozen=True)
class _RecordingRetry(chat.Retry):
    retried: list[Ending] = field(default_factory=list)

    def wait(self, error: chat.CallError, retried: int) -> float | None:
        if (seconds := super().wait(error, retried)) is not None:
            self.retried.append(error.ending)
        return seconds


class ActorAgent(BaseAgent):  # type: ignore[misc]
    """For other tools or another judge, set `adapt` in `Runner.run(equip=...)`."""

    capabilities = AgentCapabilities(atif=True, skills=True)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        ours = {name: kwargs.pop(name) for name in ActorOptions.model_fields if name in kwargs}
        super().__init__(*args, **kwargs)
        self._options = validated(ActorOptions, {"model": self.model_name} | ours)
        self.adapt: Callable[[Agent, Remote], Agent] = lambda agent, _: agent
        """Given the standard agent, returns the one to run. It is called in the run's own thread."""
        self.opening: Sequence[chat.Message] = ()
        self.finish: Callable[[Outcome, Remote], object] = lambda *_: None
        """Called after the run and before the tests, as to put the delivered answer where they look."""
        self._stopped = threading.Event()
        self._retry = _RecordingRetry(retries=self._options.call_retries, sleep=self._pause)
        self._conversation: Conversation | None = None
        self._served = Future[Outcome]()

    @staticmethod
    def name() -> str:
        return "crucible-actor"

    def version(self) -> str:
        return version("crucible-jev")

    @classmethod
    def preflight(cls, kwargs: dict[str, Any] | None = None, env: Mapping[str, str] | None = None) -> None:
        if "model" in (kwargs or {}):  # Harbor's own --model does not come here.
            options = validated(ActorOptions, kwargs or {})
            options.model.check()
            if options.judge:
                options.judge.check()

    async def setup(self, environment: BaseEnvironment) -> None:
        """Nothing is installed."""

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        remote, self._served = Remote(environment), Future[Outcome]()
        self._stopped.clear()
        self._retry.retried.clear()
        threading.Thread(target=self._serve, args=(instruction, remote, self._served), daemon=True).start()
        served = asyncio.wrap_future(self._served)
        try:
            outcome = await asyncio.shield(served)
        finally:
            self._stopped.set()
            remote.close()
            await asyncio.wait([served], timeout=SETTLE_SECONDS)
        if ending := outcome.fault or _ENDINGS.get(outcome.stop_reason):
            raise AgentEnded(ending, outcome.detail)

    def populate_context_post_run(self, context: AgentContext) -> None:
        """Harbor calls this after it has fetched the environment's logs, so no command can forge ours."""
        outcome = self._served.result() if self._served.done() and not self._served.exception() else None
        cut_off = outcome is None or (outcome.stop_reason is StopReason.TIME_LIMIT and self._retry.retried)
        steps, usage = [], FREE
        if self._conversation:
            steps, usage = self._conversation.steps, self._conversation.state.request.usage
        usage = outcome.usage if outcome and not cut_off else usage + Usage()
        report = {
            "usage": usage.model_dump(),
            "retried_calls": [*self._retry.retried],
            "replied": any(step.kind == "reply" for step in steps),
        }
        context.metadata = {REPORT: report, "outcome": outcome and outcome.model_dump(mode="json")}
        context.cost_usd = usage.cost_usd
        remove(file := self.logs_dir / "trajectory.json")
        if self._conversation and self._conversation.steps:
            durable.write(file, json.dumps(document := atif.trajectory(self._conversation)))
            context.n_input_tokens = document["final_metrics"]["total_prompt_tokens"]
            context.n_output_tokens = document["final_metrics"]["total_completion_tokens"]

    def _serve(self, instruction: str, remote: Remote, served: Future[Outcome]) -> None:
        try:
            with Conversation() as self._conversation:
                agent = self._stoppable(self.adapt(self._standard(remote), remote))
                outcome = agent.run(instruction, self._conversation, opening=self.opening)
            if not self._stopped.is_set():
                self.finish(outcome, remote)
            served.set_result(outcome)
        except AgentEnded as ended:
            served.set_exception(ended)
        except Exception as error:  # The loop returns every failure of the model's, so this one is ours.
            served.set_exception(AgentEnded(Ending.ASSAY_ERROR, f"{type(error).__name__}: {error}"))

    def _standard(self, remote: Remote) -> Agent:
        options = self._options
        return Agent(
            model=options.model,
            verifier=Verifier(options.judge, reflect_every=0, retry=self._retry) if options.judge else None,
            plan=Plan([shell_tool(remote)]),
            instructions=INSTRUCTIONS + self._skills(remote),
            approver=lambda *_: True,  # The environment is the boundary.
            limits=Limits(rounds=options.rounds, repairs=options.repairs),
            retry=self._retry,
        )

    def _skills(self, remote: Remote) -> str:
        if not self.skills_dir:
            return ""
        each = 'echo "$file" "$(grep -m1 ^description: "$file")"'
        listing = remote.exec(f"for file in {quote(self.skills_dir)}/*/SKILL.md; do {each}; done").stdout
        return (
            f"\n\nYou have these skills. Before you start, read each one that bears on the task.\n{listing}"
        )

    def _stoppable(self, agent: Agent) -> Agent:
        """A thread cannot be cancelled, so it asks before each call that costs money."""

        def complete(messages: chat.History, tools: list[dict[str, Any]]) -> chat.Reply:
            self._pause(0)
            if agent.complete:
                return agent.complete(messages, tools)
            done_is_an_answer = agent.verifier is None and len(messages) > 2
            return chat.complete(
                agent.model, messages, tools, retry=agent.retry, accept_empty=done_is_an_answer
            )

        return replace(agent, complete=complete)

    def hold_back(self, seconds: float) -> None:
        """Wait for a rate limit of the caller's own. Running out of time is then not the agent's failure."""
        if seconds > 0:
            self._retry.retried.append(Ending.RATE_LIMIT)
        self._pause(seconds)

    def _pause(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise Stop(StopReason.TIME_LIMIT, "Harbor stopped the trial.")
