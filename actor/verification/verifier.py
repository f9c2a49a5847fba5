"""Asks the judge, and puts each answer on record. Only an admitted answer is a verdict."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, cast

from actor import judges
from actor.cascade import Cascade, CascadeFile
from actor.chat import ChatModel
from actor.memory.conversation import Conversation
from actor.memory.steps import Step
from actor.outcome import Review, Stop, StopReason
from actor.redaction import redact
from actor.retry import CallError, Retry
from actor.verification.evidence import FINAL_FIELDS, evidence
from actor.verification.questions import CONTRADICTED, FINAL, INSUFFICIENT, RECONSIDER, REFLECTION, verdict_of
from contracts.decisions import RUNTIME, Questions, Refusal, Tolerance, exact
from contracts.errors import UserError


def form_of(file: CascadeFile) -> Literal["choice", "noul"]:
    """Which form of the final check a cascade was fitted on."""
    if not file.objection(FINAL["noul"], wording=False):
        return "noul"
    if objection := file.objection(FINAL["choice"], wording=False):
        labels = ", ".join(FINAL["choice"]["verdict"].labels)
        raise UserError(f"{objection} The final check is a question named verdict, with {labels}.")
    return "choice"


@dataclass(frozen=True)
class _Timed:
    """A judge each of whose calls ends by a deadline. One that runs in this process cannot be cut short."""

    judge: judges.Judge
    until: float

    def __getattr__(self, name: str) -> Any:
        judge, left = self.judge, max(self.until - time.monotonic(), 0.001)
        if isinstance(model := getattr(judge, "model", None), ChatModel) and left < model.timeout:
            judge = cast(Any, judge).model_copy(update={"model": model.model_copy(update={"timeout": left})})
        elif isinstance(judge, judges.JevJudge) and left < judge.timeout:
            judge = judge.model_copy(update={"timeout": left})
        return getattr(judge, name)


@dataclass(frozen=True)
class Verifier:
    judge: judges.Judge
    form: Literal["choice", "noul"] = "choice"
    reflect_every: int = 1
    """Tool rounds between reflections. 0 turns reflection off."""
    fallback: judges.Judge | None = None
    """Decides where an answer is not admitted, or is below `threshold`. Never after a failed call."""
    threshold: float = 0.0
    tolerance: Tolerance = RUNTIME
    retry: Retry = field(default_factory=lambda: Retry(retries=2))
    """For the faults of a provider, in the final check. It calls the same provider again."""
    questions: Questions | None = None
    """The final check in other words than ours: those that a threshold was fitted on."""
    fitted: CascadeFile | None = None
    until: float = float("inf")
    """By `time.monotonic`. No call to a provider outlasts it."""

    @classmethod
    def of(cls, cascade: Cascade, reflect_every: int = 1) -> Self:
        """A cascade that was fitted on verdicts as the judge. Any other is refused."""
        file = cascade.file
        form = form_of(file)
        if unknown := set(file.state) - set(FINAL_FIELDS):
            raise UserError(
                f"The cascade was fitted on states with {min(unknown)}, which no answer's evidence has."
            )
        return cls(
            cascade.engine,
            form,
            reflect_every,
            cascade.baseline,
            file.threshold,
            file.admission.with_rounding(),
            questions=file.questions,
            fitted=file,
        )

    def verify(self, conversation: Conversation, contract: str) -> str:
        """The verdict on the candidate. Without one, it raises `Stop`."""
        request = conversation.state.request
        if request.cut_short:
            detail = "A token limit or a filter cut the answer short. Go on with a new prompt."
            raise Stop(StopReason.VERIFICATION_ERROR, detail)
        state = evidence(conversation.steps, request.start, contract, request.candidate)
        review = self._decide(conversation, "final", state, self.questions or FINAL[self.form])
        if review.verdict is None:
            detail = f"The judge gave no verdict. {review.problem}"
            late = time.monotonic() >= self.until
            raise Stop(StopReason.TIME_LIMIT if late else StopReason.VERIFICATION_ERROR, detail, review.fault)
        if review.verdict == INSUFFICIENT and any(
            "images_not_shown" in o for o in state["tool_observations"]
        ):
            raise Stop(StopReason.VERIFICATION_ERROR, "The evidence needs images, which a judge cannot see.")
        return review.verdict

    def reflect(self, conversation: Conversation, contract: str) -> bool:
        """Whether the judge was asked."""
        request = conversation.state.request
        if not self.reflect_every or request.rounds % self.reflect_every:
            return False
        state = evidence(conversation.steps, request.start, contract, None)
        verdict = self._decide(conversation, "reflection", state, REFLECTION).verdict
        if verdict == CONTRADICTED != request.reflection:
            conversation.add(Step.told("note", RECONSIDER))
        request.reflection = verdict or request.reflection
        return True

    def _decide(self, conversation: Conversation, purpose: str, state: Any, questions: Questions) -> Review:
        facts = {"purpose": purpose, "round": conversation.state.request.rounds}
        retry = replace(self.retry, until=self.until) if purpose == "final" else Retry(retries=0)
        conversation.add_review(review := self._ask(self.judge, state, questions, retry, facts))
        sure = review.verdict is not None and exact(review.confidence or 0) >= exact(self.threshold)
        if self.fallback is not None and review.fault is None and not sure:
            review = self._ask(self.fallback, state, questions, retry, facts | {"fallback": True})
            conversation.add_review(review)
        return review

    def _ask(
        self, judge: judges.Judge, state: Any, questions: Questions, retry: Retry, facts: dict[str, Any]
    ) -> Review:
        calls: list[judges.JudgeCall] = []
        started = time.monotonic()
        found: dict[str, Any]
        try:
            judgment = judges.ask(
                cast(judges.Judge, _Timed(judge, self.until)),
                state,
                questions,
                tolerance=self.tolerance,
                retry=retry,
                keep=calls.append,
            )
        except CallError as error:
            found = {"verdict": None, "problem": str(error), "fault": error.ending, "usage": error.usage}
        else:
            fitted = self.fitted and (self.fitted.baseline if "fallback" in facts else self.fitted.engine)
            if fitted and judgment.admitted and (objection := fitted.objection(judgment.model)):
                judgment = replace(judgment, answers={}, refusal=Refusal("wrong_model", objection))
            found = {
                "verdict": verdict_of(judgment.answers) if judgment.admitted else None,
                "problem": None if judgment.admitted else redact(f"Not admitted ({judgment.refusal})."),
                "confidence": judgment.confidence,
                "model": judgment.model,
                "usage": judgment.usage,
            }
        responses = tuple(redact(call.response.decode(errors="replace")) for call in calls)
        return Review(seconds=time.monotonic() - started, responses=responses, **facts, **found)
