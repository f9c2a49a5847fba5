"""The requests of a study. Every engine gets each of them, and they follow from the frozen files alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from contracts.decisions import Choice, Question, Score
from jev_eval.execution.config import shuffled
from jev_eval.panel.config import PanelDesign
from jev_eval.panel.items import Item, Split


@dataclass(frozen=True, slots=True)
class PanelRequest:
    design: PanelDesign
    items: tuple[Item, ...]
    """In the order shown."""
    variant: str
    """`base`, a variant of stability, or `reversed` for a pool."""

    @property
    def key(self) -> tuple[str, str]:
        return self.items[0].group, self.variant

    def state(self) -> dict[str, Any]:
        if self._heading is None:
            return self.items[0].state or {}
        return {self._heading: {self._position(at): item.state for at, item in enumerate(self.items)}}

    def slots(self) -> Iterator[tuple[str, Item, str]]:
        """Each question's name in the request, its item, and its name in the study."""
        for at, item in enumerate(self.items):
            for name in self.design.questions:
                yield (f"{self._position(at)}_{name}" if self._heading else name), item, name

    def questions(self) -> dict[str, Question]:
        asked = {slot: self._question(slot, item, name) for slot, item, name in self.slots()}
        return dict(reversed(asked.items())) if self.variant == "reordered" else asked

    def _question(self, slot: str, item: Item, name: str) -> Question:
        question = self.design.questions[name]
        if self.variant == "base" and not self._heading and not item.options:
            return question
        instructions, criteria = question.instructions, question.criteria
        if self.variant == "paraphrase":
            instructions = self.design.stability.paraphrases.get(name, instructions)
        if self._heading:
            instructions = f"About {self._heading}.{slot.partition('_')[0]} only: {instructions}"
        if isinstance(question, Choice):
            criteria = dict.fromkeys(item.options.get(name, ())) | question.criteria
        if self.variant == "reordered" and not isinstance(question, Score) and isinstance(criteria, dict):
            criteria = dict(reversed(criteria.items()))
        return question.model_copy(update={"instructions": instructions, "criteria": criteria})

    @property
    def _heading(self) -> str | None:
        columns = self.design.columns
        return "candidates" if columns.pool else "items" if columns.family else None

    def _position(self, at: int) -> str:
        """Engines see positions, as an id may give the answer away."""
        return f"{'c' if self.design.columns.pool else 'i'}{at}"


def requests(design: PanelDesign, split: Split, items: list[Item]) -> list[PanelRequest]:
    """In the order of dispatch."""
    groups: dict[str, list[Item]] = {}
    for item in sorted(items, key=lambda item: shuffled(design.seed + 1, item.group)):
        groups.setdefault(item.group, []).append(item)
    base = [PanelRequest(design, tuple(members), "base") for members in groups.values()]
    if design.columns.pool:
        return base + [PanelRequest(design, request.items[::-1], "reversed") for request in base]
    again = base[: design.stability.requests] if split == "test" else []
    variants = dict.fromkeys(design.stability.variants)
    return base + [PanelRequest(design, request.items, variant) for variant in variants for request in again]
