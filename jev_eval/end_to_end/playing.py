"""Plays one trial. All that depends on the arm is the route that judgments take."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from shlex import quote

from pydantic import JsonValue

from actor import judges
from actor.agent import INSTRUCTIONS, Agent
from actor.calls.plan import Plan, Result, Safety, ToolSpec
from actor.outcome import Outcome
from actor.redaction import redacted
from actor.retry import CallError, Retry
from actor.verification.verifier import Verifier
from artifacts.durable import require_room
from assays.harbor.agent import ActorAgent
from assays.harbor.agents import ACTOR
from assays.harbor.remote import Remote
from assays.harbor.results import AgentEnded
from assays.harbor.runner import Runner
from contracts.base import Frozen
from contracts.decisions import Questions
from contracts.errors import InfrastructureError
from contracts.evidence import Outcome as Played
from jev_eval.end_to_end import stand_ins
from jev_eval.end_to_end.config import EndToEndStudy
from jev_eval.end_to_end.folder import RESULT, TRIALS, EndToEndRun
from jev_eval.end_to_end.inboxes import LOOKUP, LOOKUP_SCRIPT
from jev_eval.end_to_end.notes import Helper
from jev_eval.end_to_end.plan import Purpose
from jev_eval.end_to_end.tasks import StudyTask
from jev_eval.end_to_end.trial import StudyTrial, settles
from jev_eval.execution.journal import Sent


@dataclass(frozen=True)
class Recorded:
    """A judge whose every call is on disk before it is read."""

    inner: judges.Judge
    frozen_reader: judges.Reader
    pace: Callable[[], object]
    keep: Callable[[judges.JudgeCall, float], object]
    keys: Sequence[str]

    def check(self) -> None:
        self.inner.check()

    def identity(self) -> dict[str, JsonValue]:
        return self.inner.identity()

    def reader(self) -> judges.Reader:
        return self.frozen_reader

    def send(self, state: judges.State, questions: Questions) -> judges.JudgeCall:
        self.pace()
        at = time.time()
        self.keep(call := self.inner.send(redacted(state, self.keys), questions), at)
        return call


@dataclass
class TrialRunner:
    run: EndToEndRun
    study: EndToEndStudy
    task: StudyTask
    trial: StudyTrial
    turn: Callable[[str], float]
    """The seconds until an engine may be called."""
    _agent: ActorAgent = field(init=False)
    _over: bool = False
    _unwritten: OSError | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def play(self, runner: Runner) -> Played:
        """A full disk decides nothing: the trial is left without a result, as if it had been interrupted."""
        try:
            played = self._play(runner)
            if self._unwritten:
                raise self._unwritten
            if not played.reward:
                require_room(self.run.folder)
        except (OSError, InfrastructureError):
            (self.run.folder_of(self.trial.name) / RESULT).unlink(missing_ok=True)
            raise
        return played

    def _play(self, runner: Runner) -> Played:
        """Harbor stores an agent's settings, so it is given only the model's name."""
        design = self.run.design
        kwargs = {"model": self.study.actor.name} | design.model_dump(
            include={"rounds", "repairs", "call_retries"}
        )
        agent, trials = {"name": ACTOR, "kwargs": kwargs}, self.run.folder / TRIALS
        try:
            return runner.run(
                self.task.folder, agent, trials, self.trial.name, equip=self._equip, reward=design.reward
            ).outcome
        finally:
            with self._lock:  # A thread that Harbor has timed out may still be waiting for a judge.
                self._over = True

    def _equip(self, agent: ActorAgent) -> None:
        self._agent = agent
        agent.adapt, agent.opening, agent.finish = self._adapt, self.task.notes.opening, self._finish

    def _adapt(self, agent: Agent, remote: Remote) -> Agent:
        notes, design = self.task.notes, self.run.design
        route = self.run.plan.route(self.trial.place.arm, "judge")
        verifier = Verifier(
            self._judge(route.engine, "judge"),
            form=design.form,
            reflect_every=0,
            fallback=self._judge(route.fallback, "judge") if route.fallback else None,
            threshold=route.threshold or 0,
            tolerance=self.run.plan.tolerance,
            retry=agent.retry,
            questions=self.run.plan.questions,
        )
        advice = self._advice(notes.helper, agent.retry) if notes.helper else None
        return replace(
            agent,
            model=self.study.actor,
            complete=None if self.run.plan.real_actor else stand_ins.act,
            plan=Plan([_lookup_tool(remote)]) if notes.tools == "inbox" else agent.plan,
            instructions="\n\n".join(filter(None, [agent.instructions, notes.contract, advice])),
            contract=notes.contract or INSTRUCTIONS,
            verifier=verifier,
        )

    def _advice(self, helper: Helper, retry: Retry) -> str | None:
        """The actor is told it, and the final judge is not: a helper's guess is no evidence."""
        route = self.run.plan.route(self.trial.place.arm, "helper")

        def ask(engine: str) -> judges.Judgment:
            judge, tolerance = self._judge(engine, "helper"), self.run.plan.tolerance
            try:
                return judges.ask(judge, helper.state, helper.questions, tolerance=tolerance, retry=retry)
            except CallError as fault:
                raise AgentEnded(fault.ending, str(fault)) from None

        if not settles(route, judgment := ask(route.engine)):
            judgment = ask(str(route.fallback))
        said = {
            name: {"question": helper.questions[name].instructions, "answer": answer.label}
            for name, answer in judgment.answers.items()
        }
        return stand_ins.ADVICE + json.dumps(said, ensure_ascii=False) if said else None

    def _judge(self, engine: str, purpose: Purpose) -> Recorded:
        def keep(call: judges.JudgeCall, at: float) -> None:
            sent = Sent.of(call, group=self.trial.name, variant=purpose, engine=engine, at=at)
            try:
                with self._lock:
                    if not self._over:
                        self.run.add(sent)
            except OSError as error:  # Harbor would take it for the agent's ending.
                self._unwritten = error
                raise

        def pace() -> None:
            self._agent.hold_back(self.turn(engine))

        reader = self.run.plan.engines[engine].reader
        return Recorded(self.study.engines[engine], reader, pace, keep, self.study.secrets())

    def _finish(self, outcome: Outcome, remote: Remote) -> None:
        """A held answer is graded too: that is how a judge is caught holding a right one."""
        answer = outcome.text if outcome.delivered else outcome.pending_text
        if self.task.notes.answer_file and answer is not None:
            remote.write(self.task.notes.answer_file, answer)


class _Order(Frozen):
    order_id: str


def _lookup_tool(remote: Remote) -> ToolSpec:
    def look_up(given: _Order) -> Result:
        done = remote.exec(f"sh {LOOKUP_SCRIPT} {quote(given.order_id[:100])}")
        return Result((done.stdout or "").strip(), error=done.return_code != 0)

    # As an effect, a lookup that the sandbox loses stops the trial, and is not held against the actor.
    about = "The current status of one order."
    return ToolSpec(name=LOOKUP, description=about, schema=_Order, handler=look_up, safety=Safety.EXECUTE)
