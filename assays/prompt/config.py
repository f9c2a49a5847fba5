"""The `[assay]` table for `kind = "prompt"`."""

import re
from typing import ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from actor.chat import ChatModel
from actor.judges import ChatJudge, Judge, JudgeConfig
from assays.protocol import AssayConfig, AssumedUse

_NEEDS = {
    "pattern": "pattern",
    "field": "json",
    "judge": "judge",
    "criterion": "judge",
    "cascade": "cascade",
    "passing": "cascade",
}
"""Each key that belongs to one grader."""


class PromptConfig(AssayConfig):
    version: ClassVar[int] = 1

    kind: Literal["prompt"] = "prompt"
    model: ChatModel
    """The model that gets the prompt."""
    prompt: str = "prompt.md"
    """The prompt file, from the repository's root."""
    input: str = "input"
    """The column that the model is asked."""
    expected: str = "expected"
    """The column with the right answer."""
    grader: Literal["exact", "contains", "pattern", "json", "judge", "cascade"] = "exact"
    """How a reply is compared with the right answer: exact, contains, pattern, json, judge or cascade."""
    pattern: str | None = None
    """For the pattern grader: a regular expression, whose last match or its group is the answer."""
    field: str | None = None
    """For the json grader: the dotted key of the answer."""
    judge: JudgeConfig | ChatModel | None = None
    """For the judge grader: a model's name, or a judge's table."""
    criterion: str | None = None
    """For the judge grader: what is true of a good reply. By default, that it gives the right answer."""

    cascade: str | None = None
    """For the cascade grader: a file that `jev-eval handover` wrote."""
    passing: tuple[str, ...] | None = None
    """For the cascade grader: the labels that mean a good reply."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            groups = re.compile(pattern or "").groups
        except re.error as error:
            raise ValueError(f"this is not a regular expression ({error.msg})") from None
        if groups > 1:
            raise ValueError("keep one group, around the answer, and write the others as (?:...)")
        return pattern

    @model_validator(mode="after")
    def _fits_grader(self) -> Self:
        for key, grader in _NEEDS.items():
            if getattr(self, key) is not None and self.grader != grader:
                raise ValueError(f'{key} needs grader = "{grader}"')
            if getattr(self, key) is None and self.grader == grader and key != "criterion":
                raise ValueError(f'grader = "{grader}" needs the key {key}')
        return self

    def built_judge(self) -> Judge | None:
        return ChatJudge(model=self.judge) if isinstance(self.judge, ChatModel) else self.judge

    def assumed_use(self) -> dict[str, AssumedUse]:
        uses = {"agent": AssumedUse(self.model, (100, 3000))}
        if isinstance(judge := self.built_judge(), ChatJudge):
            uses["judge"] = AssumedUse(judge.model, (300, 3000))
        return uses
