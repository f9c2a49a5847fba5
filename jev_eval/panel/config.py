"""The study file of a panel."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from actor.cascade import EngineConfig
from contracts.base import Frozen, Unit
from contracts.decisions import Choice, Question, Score, Text
from jev_eval.execution.config import Name, StudyLimits, Tolerant, known
from jev_eval.inbox.stand_in import StandIn
from jev_eval.panel.logged import LoggedEngine

Engine = Annotated[EngineConfig | LoggedEngine | StandIn, Field(discriminator="kind")]
Variant = Literal["repeat", "reordered", "paraphrase"]


class Columns(Frozen):
    id: str = "id"
    """Without such a column, the items are numbered."""
    cluster: str | None = None
    """Items that are not independent, such as those of one customer. By default `cluster`, if it exists."""
    split: str | None = None
    """`selection` or `test`. By default `split`, if it exists."""
    gold: dict[str, str] = Field(default_factory=dict)
    """Each question's column of right answers. By default its name, or `gold` for a single question."""
    options: dict[str, str] = Field(default_factory=dict)
    """For a Choice, a column with more labels for each item: a list, or text separated by `|`."""
    weight: str | None = None
    """How much traffic each item stands for."""
    slices: tuple[str, ...] = ()
    """Columns by whose values accuracy is also given."""
    family: str | None = None
    """Items with the same value are asked in one call, and a refusal fails them all."""
    pool: str | None = None
    """Items with the same value are candidates, of which the best-scored is selected."""


class Stability(Frozen):
    variants: tuple[Variant, ...] = ()
    """Ask again: the same, with the labels reversed, or in other words."""
    requests: int = Field(default=50, ge=1)
    """How many of the test split's requests are asked again."""
    paraphrases: dict[str, Text] = Field(default_factory=dict)
    """Other instructions for each question."""


class PanelDesign(Tolerant):
    """What is asked and how it is judged."""

    name: Name
    kind: Literal["panel"] = "panel"
    state: tuple[Text, ...] = Field(min_length=1)
    """The columns that engines see."""
    questions: dict[Name, Question] = Field(min_length=1, max_length=64)
    baseline: str | None = None
    """The engine that the others are compared with. By default the first."""
    margin: float = Field(default=0.05, ge=0, lt=1)
    """The loss of accuracy that you would accept."""
    cascade_tolerance: float = Field(default=0.02, ge=0, lt=1)
    """The same, for asking the baseline only when the other engine is unsure."""
    thresholds: dict[str, Unit] = Field(default_factory=dict)
    """By engine: a cascade's threshold that is set in advance, and so is not fitted."""
    selection: float | None = Field(default=None, gt=0, lt=1)
    """Without a split column: the share of clusters on which thresholds are fitted."""
    seed: int = Field(default=0, ge=0, lt=2**53)
    replacements: int = Field(default=4, ge=0, le=10)
    """How often one run repeats a call after an infrastructure fault."""
    columns: Columns = Columns()
    stability: Stability = Stability()

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        choices = {name for name, question in self.questions.items() if isinstance(question, Choice)}
        known("columns.gold", self.columns.gold, self.questions, "question")
        known("columns.options", self.columns.options, choices, "Choice question")
        known("stability.paraphrases", self.stability.paraphrases, self.questions, "question")
        if "paraphrase" in self.stability.variants and not self.stability.paraphrases:
            raise ValueError("the paraphrase variant needs other instructions under [stability.paraphrases]")
        if self.columns.pool:
            if [type(question) for question in self.questions.values()] != [Score]:
                raise ValueError("columns.pool needs exactly one question, of the type score")
            if self.columns.family or self.selection or self.stability.variants or self.thresholds:
                raise ValueError(
                    "a study of pools has no family, selection, thresholds or stability: remove them"
                )
        return self


class PanelStudy(PanelDesign):
    items: str
    """A CSV, JSONL or Parquet file, relative to the study file."""
    engines: dict[Name, Engine] = Field(min_length=1, max_length=16)
    limits: StudyLimits = StudyLimits()

    @model_validator(mode="after")
    def _names_engines(self) -> Self:
        known("baseline", [self.baseline] if self.baseline else [], self.engines, "engine")
        known("thresholds", self.thresholds, self.engines.keys() - {self.design().baseline}, "other engine")
        known("limits.requests_per_minute", self.limits.requests_per_minute, self.engines, "engine")
        grouped = self.columns.family or self.columns.pool
        for name, engine in self.engines.items():
            if engine.kind in ("prompt", "python", "log") and (grouped or self.stability.variants):
                raise ValueError(
                    f"engines.{name} takes one item at a time, as it is: remove family, pool and stability"
                )
            if engine.kind == "prompt" and len(self.questions) > 1:
                raise ValueError(f"engines.{name} is a prompt, which answers one question")
            if engine.kind == "prompt" and (unused := set(self.state) - engine.places()):
                raise ValueError(f"the prompt of engines.{name} never shows {{{min(unused)}}}: add it")
        return self

    def design(self) -> PanelDesign:
        values = {name: getattr(self, name) for name in PanelDesign.model_fields}
        return PanelDesign(**values | {"baseline": self.baseline or next(iter(self.engines))})
