"""What is frozen before the first call: the design, the engines and the items."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from actor.judges import Judge
from artifacts import durable
from contracts.base import Frozen, differences, sha256
from jev_eval.execution.engines import FrozenEngine, freeze_engines
from jev_eval.execution.folder import refuse_changes
from jev_eval.kinds import FROZEN
from jev_eval.panel.config import PanelDesign
from jev_eval.panel.items import SPLITS, Item, Split

type Splits = Mapping[Split, list[Item]]


class Part(Frozen):
    items: int
    sha256: str


class PanelPlan(Frozen):
    format: Literal[1, 2] = 2
    """Also the method of its analysis. From 2 on, admission allows for rounding."""
    kind: Literal["panel"] = "panel"
    design: PanelDesign
    engines: dict[str, FrozenEngine]
    splits: dict[Split, Part]
    public: bool = False


def items_file(split: Split) -> str:
    return f"items.{split}.jsonl"


def make_plan(design: PanelDesign, engines: Mapping[str, Judge], splits: Splits) -> PanelPlan:
    return PanelPlan(design=design, engines=freeze_engines(engines), splits=parts(splits))


def parts(splits: Splits) -> dict[Split, Part]:
    return {name: Part(items=len(items), sha256=sha256(_lines(items))) for name, items in splits.items()}


def write_plan(folder: Path, plan: PanelPlan, splits: Splits) -> None:
    """The plan comes last: until it is there, the folder is no run."""
    for split, items in splits.items():
        durable.write(folder / items_file(split), _lines(items))
    durable.write(folder / FROZEN, plan.model_dump_json(indent=2) + "\n")


def changes(frozen: PanelPlan, wanted: PanelPlan) -> list[str]:
    """The fields of the design and the engines that differ."""
    return [path for path, _, _ in differences(_identity(frozen), _identity(wanted))]


def require_unchanged(
    frozen: PanelPlan, wanted: PanelPlan, stored: Splits, splits: Splits, folder: Path
) -> None:
    changed = changes(frozen, wanted)
    if not changed and frozen.splits != wanted.splits:
        changed = list(_changed_items(stored, splits)) or ["the order of the items"]
    refuse_changes(changed, folder)


def _identity(plan: PanelPlan) -> dict[str, Any]:
    """Under the study file's own names. Engines see the order of labels."""
    fields = plan.design.model_dump(mode="json")
    fields["engines"] = {name: engine.fixed() for name, engine in plan.engines.items()}
    for position, (name, question) in enumerate(plan.design.questions.items()):
        fields["questions"][name] |= {"position": position, "order_of_criteria": "\0".join(question.labels)}
    return fields


def _changed_items(stored: Splits, splits: Splits) -> Iterator[str]:
    before, after = (
        {item.id: item.model_dump(mode="json") | {"split": split} for split in SPLITS for item in each[split]}
        for each in (stored, splits)
    )
    return (f"items.{path}" for path, _, _ in differences(before, after))


def _lines(items: list[Item]) -> bytes:
    return "".join(f"{item.model_dump_json()}\n" for item in items).encode()
