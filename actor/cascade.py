"""A cascade in production: a cheap engine where it is sure, and the baseline everywhere else.

A threshold holds for one question and one pair of model versions. Its file names them, and serves no others.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from actor.judges import ChatJudge, JevJudge, Judge, Judgment, NliJudge, State, ask
from actor.redaction import redacted
from actor.retry import CallError, Retry
from actor.user_judges import PlainReader, PromptJudge, PythonJudge
from artifacts import durable
from artifacts.inputs import MIB, read_json, validate
from contracts.base import Frozen, Unit, differences
from contracts.decisions import ROUNDED, Answer, Choice, Question, Questions, Tolerance, exact, plain_label
from contracts.errors import UserError
from contracts.usage import Usage

EngineConfig = JevJudge | ChatJudge | NliJudge | PromptJudge | PythonJudge
type GivenEngine = Judge | Callable[[Any], Any]


class FittedEngine(Frozen):
    name: str
    model: str | None = None
    """The version that its replies reported, if they named one."""
    identity: dict[str, JsonValue] | None = None
    """All that can change its answers. Unknown for an engine that is known only from a log."""
    settings: Annotated[EngineConfig, Field(discriminator="kind")] | None = None
    """How to call it."""

    @classmethod
    def of(cls, name: str, model: str | None, judge: Any) -> "FittedEngine":
        """Settings that may hold a credential are left out, and must then be given to `load_cascade`."""
        if not isinstance(judge, EngineConfig):
            return cls(name=name, model=model)
        text = judge.model_dump_json()
        private = redacted(text) != text or re.search(r'"extra_headers"|"base_url":"[^"]*[@?]', text)
        return cls(
            name=name, model=model, identity=_anywhere(judge.identity()), settings=None if private else judge
        )

    def objection(self, reported: str | None) -> str | None:
        """A router may put its own name before the model's, and a date after it."""
        fitted, found = ((name or "").rpartition("/")[2].casefold() for name in (self.model, reported))
        if not fitted or re.fullmatch(rf"{re.escape(fitted)}(-\d{{4}}-?\d\d-?\d\d)?", found):
            return None
        said = f"it answered as {reported}" if reported else "it does not say which it is"
        fix = "Use that version, or fit the cascade again" if reported else "Give versions= to load_cascade"
        return f"The cascade was fitted with {self.name} as {self.model}, and {said}. {fix}."


class CascadeEvidence(Frozen):
    """What the threshold rests on. Shares are of all traffic."""

    items: int
    effective_items: float
    coverage: Unit
    disagreement: Unit
    """Where the cheap engine's answer stands and is not the baseline's."""
    loss_upper: float | None
    tolerance: Unit
    refuted: bool = False
    """Whether a test on other items showed that it loses too much."""


class CascadeFile(Frozen):
    format: Literal[1] = 1
    kind: Literal["cascade"] = "cascade"
    threshold: Unit
    engine: FittedEngine
    baseline: FittedEngine
    labels: dict[str, tuple[str, ...]] = Field(min_length=1)
    """By question. A log that does not name its question has the name ""."""
    questions: dict[str, Question] | None = None
    """Their wording, if it is known."""
    state: tuple[str, ...] = ()
    admission: Tolerance = ROUNDED
    evidence: CascadeEvidence

    @classmethod
    def read(cls, path: Path) -> "CascadeFile":
        document = read_json(path, 16 * MIB)
        if not isinstance(document, dict) or document.get("kind") != "cascade":
            raise UserError(f"{path} is not a cascade file. Write one with `jev-eval handover LOG -o FILE`.")
        if document.get("format") != 1:
            raise UserError(f"{path} is from a newer release. Upgrade crucible-jev.")
        return validate(document, cls, path)

    def write(self, path: Path) -> None:
        durable.write(path, self.model_dump_json(indent=2) + "\n")

    def objection(self, questions: Questions, wording: bool = True) -> str | None:
        """Why it does not serve these questions. A log need not show every label, or name its question."""
        named = dict(zip(questions, self.labels.values(), strict=False)) if "" in self.labels else self.labels
        fits = named.keys() == questions.keys() and all(
            set(map(plain_label, named[name])) <= set(map(plain_label, each.labels))
            for name, each in questions.items()
        )
        if fits and self.questions:
            fits = all(
                self.questions[name] == each if wording else set(named[name]) == set(each.labels)
                for name, each in questions.items()
            )
        shown = "; ".join(
            f"{name or 'one'} with {', '.join(of[:4])}" + "…" * (len(of) > 4)
            for name, of in self.labels.items()
        )
        return None if fits else f"The cascade was fitted for another question ({shown}). Fit one for this."


@dataclass(frozen=True)
class CascadeAnswer:
    answers: dict[str, Answer]
    """By question. Empty if the baseline's reply was refused."""
    engine: str
    """The one that decided."""
    fell_back: bool
    confidence: float | None
    """The cheap engine's."""
    usage: Usage

    @property
    def answer(self) -> str | None:
        """The label, where there is one question."""
        return next((each.label for each in self.answers.values()), None)


def is_sure(judgment: Judgment, threshold: float) -> bool:
    """Whether a cheap engine's reply stands. Each of its answers must be admitted, and have a confidence."""
    sure = [each.confidence for each in judgment.answers.values()]
    return judgment.admitted and all(exact(each or 0) >= exact(threshold) for each in sure)


@dataclass(frozen=True)
class Cascade:
    file: CascadeFile
    questions: Questions
    engine: Judge
    baseline: Judge
    worded: bool
    """Whether the questions are known in full, and not only by the labels in a log."""

    def ask(self, state: State, retry: Retry | None = None) -> CascadeAnswer:
        """Safe in threads. Raises `CallError` if the baseline is needed and cannot be reached."""
        file = self.file
        state = {file.state[0]: state} if len(file.state) == 1 and isinstance(state, str) else state
        if lacking := [name for name in file.state if not isinstance(state, dict) or name not in state]:
            raise UserError(
                f"The cascade was fitted on states with {', '.join(lacking)}. Give a dict with them."
            )
        state = (
            {name: state[name] for name in file.state} if file.state and isinstance(state, dict) else state
        )
        try:
            first = self._ask(self.engine, file.engine, state, Retry(retries=0))
        except CallError as fault:
            first = Judgment(answers={}, usage=fault.usage)
        seen = {plain_label(label) for labels in file.labels.values() for label in labels}
        known = self.worded or all(plain_label(each.label) in seen for each in first.answers.values())
        if first.answers and known and is_sure(first, file.threshold):
            return CascadeAnswer(first.answers, file.engine.name, False, first.confidence, first.usage)
        try:
            second = self._ask(self.baseline, file.baseline, state, retry or Retry())
        except CallError as fault:
            fault.usage += first.usage
            raise
        return CascadeAnswer(
            second.answers, file.baseline.name, True, first.confidence, first.usage + second.usage
        )

    def _ask(self, judge: Judge, fitted: FittedEngine, state: State, retry: Retry) -> Judgment:
        tolerance = self.file.admission.with_rounding()
        if self.worded:
            judgment = ask(judge, state, self.questions, tolerance=tolerance, retry=retry)
        else:
            reader = PlainReader(format="plain", any_label=True)
            judgment, _ = retry.run(
                lambda: reader.read(judge.send(state, self.questions), self.questions, tolerance)
            )
        if (judgment.admitted or judgment.model) and (objection := fitted.objection(judgment.model)):
            raise UserError(objection)
        return judgment


def load_cascade(
    path: str | Path,
    *,
    engine: GivenEngine | None = None,
    baseline: GivenEngine | None = None,
    questions: Questions | None = None,
    versions: Mapping[str, str] | None = None,
    folder: Path = Path(),
) -> Cascade:
    """Load a file that `jev-eval handover -o` or a study wrote.

    `engine` and `baseline` are functions of the state, or judges. They are needed where the file does not say
    how to call them. `versions` gives, by engine, the model behind a function. `questions` are what the
    caller means to ask. The functions that a study named are looked for in `folder`.
    """
    file = CascadeFile.read(Path(path))
    if file.evidence.refuted:
        raise UserError(f"{path}: its study's test split showed that it loses too much. Fit another.")
    if questions is not None and (objection := file.objection(questions)):
        raise UserError(f"{path}: {objection}")
    first, second = (
        _engine(fitted, given, (versions or {}).get(fitted.name), folder, f"{path}: ", role)
        for role, fitted, given in (("engine", file.engine, engine), ("baseline", file.baseline, baseline))
    )
    if worded := questions or file.questions:
        return Cascade(file, worded, first, second, worded=True)
    if not isinstance(first, PythonJudge) or not isinstance(second, PythonJudge):
        raise UserError(f"{path} is from a log, and does not say what was asked. Give questions= too.")
    bare = {
        name or "answer": Choice.model_construct(instructions=name, criteria=dict.fromkeys(labels))
        for name, labels in file.labels.items()
    }
    return Cascade(file, bare, first, second, worded=False)


def _engine(
    fitted: FittedEngine, given: Any, version: str | None, folder: Path, place: str, role: str
) -> Judge:
    if given is None and fitted.settings is None:
        raise UserError(
            f"{place}it does not say how to call {fitted.name}. In Python, give {role}= a function. "
            "Elsewhere, write the file with `jev-eval handover --study STUDY`."
        )
    if given is None:
        given = (
            fitted.settings.beside(folder) if isinstance(fitted.settings, PythonJudge) else fitted.settings
        )
    elif not hasattr(given, "send"):
        given = PythonJudge.of(given, version or getattr(fitted.settings, "version", None))
    judge: Judge = given
    if version and (objection := fitted.objection(version)):
        raise UserError(place + objection)
    if fitted.identity and (changed := differences(fitted.identity, _anywhere(judge.identity()))):
        fields = ", ".join(field for field, _, _ in changed[:5])
        raise UserError(f"{place}{fitted.name} is not as it was fitted ({fields}). Fit the cascade again.")
    judge.check()
    return judge


def _anywhere(identity: Any) -> Any:
    """The same model may be served from another address."""
    if not isinstance(identity, dict):
        return identity
    return {key: _anywhere(value) for key, value in identity.items() if key != "endpoint"}
