"""One trial, read from its own result and from its judges' bytes. It needs no Harbor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import Field

from actor.cascade import is_sure
from actor.judges import Judgment
from actor.verification.questions import SUPPORTED, verdict_of
from assays.harbor.results import Stored
from contracts.endings import Blame, Ending
from contracts.usage import FREE, Usage
from jev_eval.analysis.delivery import Round, TrialOutcome
from jev_eval.end_to_end.config import Route
from jev_eval.end_to_end.plan import PlannedTrial, Purpose
from jev_eval.execution.journal import EngineReply, Sent

type Spent = tuple[float | None, Usage]
"""Seconds, and what was used in them."""


class _Candidate(Stored):
    rounds: int
    seconds: float
    usage: Usage


class _Review(Stored):
    verdict: str | None
    fallback: bool


class ActorSummary(Stored):
    """What counts of the actor's own outcome. It holds no text."""

    delivered: bool
    stop_reason: str
    candidates: list[_Candidate] = Field(min_length=1)
    reviews: list[_Review]


@dataclass
class RouteDecision:
    """One question to a route, over all its calls."""

    replies: list[EngineReply] = field(default_factory=list)
    judgment: Judgment | None = None
    """The one that decided."""

    @property
    def judgments(self) -> list[Judgment]:
        """A second one is the fallback's."""
        return [reply.judgment for reply in self.replies if reply.judgment]

    @property
    def seconds(self) -> float:
        return sum(reply.seconds for reply in self.replies)

    @property
    def usage(self) -> Usage:
        return sum((reply.usage for reply in self.replies), FREE)


def settles(route: Route, judgment: Judgment) -> bool:
    """Whether the first engine's answer stands."""
    return route.fallback is None or is_sure(judgment, route.threshold or 0)


def decisions(replies: Sequence[EngineReply], route: Route) -> list[RouteDecision]:
    """Replays the route. Raises `ValueError` for a call that it would not have made."""
    found: list[RouteDecision] = []
    for reply in replies:
        if not found or found[-1].judgment:
            found.append(RouteDecision())
        decision = found[-1]
        if reply.engine != (due := route.fallback if decision.judgments else route.engine):
            raise ValueError(f"a call went to {reply.engine}, where the frozen route leads to {due}")
        if reply.judgment and (decision.judgments or settles(route, reply.judgment)):
            decision.judgment = reply.judgment
        decision.replies.append(reply)
    return found


@dataclass
class StudyTrial:
    name: str
    place: PlannedTrial
    calls: list[Sent] = field(default_factory=list)
    files: dict[str, str] | None = None
    """The hash of each, once it has ended."""
    interrupted: bool = False
    ending: Ending = Ending.WORKER_LOST
    detail: str = ""
    reward: float | None = None
    acted: ActorSummary | None = None
    asked: dict[Purpose, list[RouteDecision]] = field(default_factory=dict)

    @property
    def excused(self) -> bool:
        """It was stopped from outside the study, so playing its cell again is no replacement."""
        return self.interrupted or self.ending.blame is Blame.OPERATOR

    def every_decision(self) -> list[RouteDecision]:
        return [decision for each in self.asked.values() for decision in each]

    def replies(self) -> list[EngineReply]:
        return [reply for decision in self.every_decision() for reply in decision.replies]

    def verdicts(self) -> list[str | None]:
        """Of each deciding judgment. None where it was refused."""
        return [_verdict(each.judgment) for each in self.asked.get("judge", ()) if each.judgment]

    def outcome(self, cascade: bool) -> TrialOutcome:
        """Harbor's verifier sees only the last candidate, delivered or not."""
        repairs = self.acted.candidates[1:] if self.acted else []
        correct, verdicts = self.reward == 1, self.verdicts()
        rounds = [
            Round(
                correct=correct,
                passed=verdict == SUPPORTED and self.ending is Ending.COMPLETED,
                admitted=verdict is not None,
                feedback_consumed=at < len(repairs) and repairs[at].rounds > 0,
            )
            for at, verdict in enumerate(verdicts)
        ]
        found = TrialOutcome.of(rounds or [Round(correct=correct, passed=False)])
        helped = all(each.judgment and each.judgment.admitted for each in self.asked.get("helper", ()))
        fallbacks = sum(len(each.judgments) > 1 for each in self.every_decision())
        return replace(
            found,
            strict_success=found.strict_success and helped,
            judgments=len(verdicts),
            fallbacks=fallbacks if cascade else None,
        )

    def phases(self) -> dict[str, Spent]:
        """Without the actor's own account, a call may have been under way, and nothing is known."""
        judged, made = self.asked.get("judge", []), self.acted.candidates if self.acted else []
        parts: dict[str, Sequence[RouteDecision | _Candidate]] = {
            **({"helper": self.asked["helper"]} if "helper" in self.asked else {}),
            "preparation": made[:1],
            "first_judgment": judged[:1],
            "repair": made[1:],
            "repeated_judgments": judged[1:],
        }
        if self.acted is None or self.acted.stop_reason == "time_limit":
            return dict.fromkeys(parts, (None, Usage()))
        return {
            phase: (sum((each.seconds for each in part), 0.0), sum((each.usage for each in part), FREE))
            for phase, part in parts.items()
        }

    def usage(self) -> Usage:
        return sum((usage for _, usage in self.phases().values()), FREE)

    def disagreement(self) -> str | None:
        """Between what the actor says that it was told, and what the stored responses say."""
        if self.ending is not Ending.COMPLETED:
            return None
        if self.acted is None:
            return "its result holds no outcome of the actor"
        told = [(review.verdict, review.fallback) for review in self.acted.reviews]
        read = [(_verdict(j), at > 0) for each in self.asked["judge"] for at, j in enumerate(each.judgments)]
        if told != read:
            return f"the actor was told {[v for v, _ in told]}, but the responses say {[v for v, _ in read]}"
        if self.acted.delivered != self.outcome(False).delivered:
            return f"delivered is {self.acted.delivered}, but the last verdict says otherwise"
        return None


def _verdict(judgment: Judgment) -> str | None:
    return verdict_of(judgment.answers) if judgment.admitted else None
