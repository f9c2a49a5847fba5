"""An engine that has answered already: its logged answers stand in for calls."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import JsonValue, PrivateAttr

from actor.judges import JudgeCall, State
from actor.user_judges import PlainReader, plain_call
from contracts.base import Frozen, digest
from contracts.decisions import Questions, Tolerance
from contracts.errors import UserError
from jev_eval.analysis.panel import choose_engine
from jev_eval.log import FAULT, Log


class LoggedEngine(Frozen):
    kind: Literal["log"] = "log"
    file: str
    """A log, relative to the study file, whose ids are those of the items."""
    engine: str | None = None
    """Its name in the log, if that is not its name here."""
    _answers: dict[str, dict[str, Any]] = PrivateAttr(default_factory=dict)

    def read(
        self, folder: Path, name: str, items: list[str], questions: list[str], tolerance: Tolerance
    ) -> Self:
        """The same, holding its answer to each of these items."""
        log, filled = Log(folder / self.file, tolerance), self.model_copy()
        own = self.engine or (log.engines[0] if len(log.engines) == 1 else name)
        engine = log.engines.index(choose_engine(log.engines, own))
        filled._answers, positions = {}, {item: at for at, item in enumerate(log.items)}
        for question in questions:
            if question not in log.questions and len(questions) + len(log.questions) > 2:
                raise UserError(f"{self.file} has no rows whose question is {question}. Add that column.")
            rows = log.rows(log.questions.index(question) if question in log.questions else 0, engine)
            for item in items:
                if item not in positions or (row := rows[positions[item]]) < 0 or log.status[row] == FAULT:
                    raise UserError(
                        f"{self.file} has no answer of {own} to the item {item}. Add it, or remove the item."
                    )
                said = log.judgment(row)
                used = {key: getattr(said, key) for key in ("input_tokens", "output_tokens", "cost_usd")}
                found = filled._answers.setdefault(item, {"answers": {}, "model": log.model.at(row), **used})
                found.setdefault("seconds", said.latency_s or 0)
                found["answers"][question] = {
                    key: getattr(said, key) for key in ("answer", "confidence", "probabilities")
                }
        return filled

    def replay(self, item: str, state: State) -> JudgeCall:
        return plain_call(state, **self._answers[item])

    def check(self) -> None:
        pass

    def identity(self) -> dict[str, JsonValue]:
        return {"kind": self.kind, "sha256": digest(self._answers)}

    def send(self, state: State, questions: Questions) -> JudgeCall:
        raise UserError("A log cannot answer new items.")

    def reader(self) -> PlainReader:
        return PlainReader(format="plain")
