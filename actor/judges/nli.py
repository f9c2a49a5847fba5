"""A small natural-language-inference model on this machine: a keyless baseline, not a judge to trust.

A Choice among `supported`, `contradicted` and `insufficient_evidence` about a state that has `evidence`
and `claims` is the model's own task. Any other question is put as zero-shot classification: the state is
the premise, and each criterion a hypothesis.
"""

import json
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import JsonValue

from actor.judges.local import local_call, local_reader
from actor.judges.protocol import State
from actor.judges.reading import JudgeCall, Reader
from contracts.base import Frozen
from contracts.decisions import Choice, Noul, Question, Questions
from contracts.errors import UserError

if TYPE_CHECKING:
    from actor.judges.encoder import Encoder

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
DEFAULT_REVISION = "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"
VERDICTS = {"supported", "contradicted", "insufficient_evidence"}
_TURN = threading.Lock()
"""Calls take turns, so that none is timed while it competes with another."""


class NliJudge(Frozen):
    kind: Literal["nli"] = "nli"
    model: str = DEFAULT_MODEL
    """A RoBERTa NLI classifier with safetensors weights: its name on Hugging Face, or a folder."""
    revision: str | None = None
    """A commit of that model. The default model's is pinned."""
    evidence: str = "evidence"
    """The field of the state that holds the evidence."""
    claims: str = "claims"
    """The field that holds the claim, or a list of claims that must all be supported."""

    def at_hand(self) -> bool:
        """Whether the extra and the weights are here, so that nothing would be downloaded."""
        try:
            from actor.judges.encoder import locate

            locate(self.model, self._revision(), download=False)
        except UserError:
            return False
        return True

    def check(self) -> None:
        self._encoder()

    def identity(self) -> dict[str, JsonValue]:
        return self.model_dump(mode="json") | {"model": self._name(), "revision": self._revision()}

    def send(self, state: State, questions: Questions) -> JudgeCall:
        with _TURN:
            encoder, tokens = self._encoder(), list[int]()

            def infer(premise: Any, hypothesis: Any) -> dict[str, float]:
                probabilities, length = encoder.infer(_prose(premise), _prose(hypothesis))
                tokens.append(length)
                return probabilities

            def weigh() -> tuple[dict[str, dict[str, float]], int]:
                return {name: self._weigh(state, q, infer) for name, q in questions.items()}, sum(tokens)

            return local_call(self._name(), state, questions, weigh)

    def reader(self) -> Reader:
        return local_reader(self._name())

    def _weigh(self, state: State, question: Question, infer: Any) -> dict[str, float]:
        own_task = isinstance(question, Choice) and set(question.labels) == VERDICTS
        if own_task and isinstance(state, dict) and state.get(self.claims) and self.evidence in state:
            claims = state[self.claims] if isinstance(state[self.claims], list) else [state[self.claims]]
            found = [infer(state[self.evidence], claim) for claim in claims]
            return {
                "supported": min(p["entailment"] for p in found),
                "contradicted": max(p["contradiction"] for p in found),
                "insufficient_evidence": max(p["neutral"] for p in found),
            }
        if isinstance(question, Noul):
            p = infer(state, (question.criteria or {}).get("true", question.instructions))["entailment"]
            return {"true": p, "false": 1 - p}
        texts = question.criteria.values() if isinstance(question, Choice) else question.criteria
        return {
            label: infer(state, text or f"This is about {label.replace('_', ' ')}.")["entailment"]
            for label, text in zip(question.labels, texts, strict=True)
        }

    def _name(self) -> str:
        return Path(self.model).name if Path(self.model).is_absolute() else self.model

    def _revision(self) -> str | None:
        return self.revision or (DEFAULT_REVISION if self.model == DEFAULT_MODEL else None)

    def _encoder(self) -> "Encoder":
        from actor.judges.encoder import load

        return load(self.model, self._revision())


def _prose(value: Any) -> str:
    if isinstance(value, dict):
        if len(value) == 1:
            return _prose(*value.values())
        return " ".join(f"{key}: {_prose(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return " ".join(map(_prose, value))
    return value if isinstance(value, str) else json.dumps(value)
