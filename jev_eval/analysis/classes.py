"""What accuracy hides: each class and each slice by itself, and agreement beyond chance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jev_eval.analysis.bounds import clearly_lost
from jev_eval.analysis.panel import Answers, Outcomes, Panel
from jev_eval.analysis.records import Booleans, Document, Floats, share

GROUP_MARGIN = 0.2
"""A class or slice is lost if it is shown to be right this much less often than under the baseline."""
MOST_LISTED = 255


class LostGroup(NamedTuple):
    name: str
    items: int
    ours: int
    theirs: int


def class_figures(answers: Answers) -> Document:
    """A refusal misses its item's class, and is no class's false alarm."""
    if not answers.complete:
        return dict.fromkeys(("macro_f1", "kappa", "classes"))
    names = sorted({*answers.gold, *filter(None, answers.answer)})
    code = {name: at for at, name in enumerate(names)}
    gold, said = (
        np.array([code.get(name or "", len(names)) for name in each])
        for each in (answers.gold, answers.answer)
    )
    true, called, right = (
        np.bincount(of, weight, len(names) + 1)[:-1]
        for of, weight in (
            (gold, answers.weight),
            (said, answers.weight),
            (gold, answers.weight * answers.correct),
        )
    )
    f1, whole, items = (
        2 * right / (true + called),
        float(answers.weight.sum()),
        np.bincount(gold, None, len(names)),
    )
    chance = float(true @ called) / whole**2
    classes = {
        name: {
            "items": int(items[at]),
            "recall": share(float(right[at]), float(true[at])),
            "precision": share(float(right[at]), float(called[at])),
            "f1": float(f1[at]),
        }
        for at, name in enumerate(names)
    }
    return {
        "macro_f1": float(f1.mean()),
        "kappa": share(float(right.sum()) / whole - chance, round(1 - chance, 12)),
        "classes": classes if len(classes) <= MOST_LISTED else None,
    }


def slice_figures(panel: Panel, outcomes: Outcomes) -> Document:
    """By column, then by value: the largest slices."""
    found: Document = {}
    for column, values in panel.slices.items():
        names, of, items = np.unique(values, return_inverse=True, return_counts=True)
        whole, right, faults = (
            np.bincount(of, each) for each in (panel.weight, panel.weight * outcomes.correct, outcomes.fault)
        )
        found[column] = {
            str(names[at]): {
                "items": int(items[at]),
                "accuracy": None if faults[at] else right[at] / whole[at],
            }
            for at in np.argsort(-items, kind="stable")[:MOST_LISTED]
        }
    return found


def lost_groups(
    groups: Sequence[str], ours: Booleans, theirs: Booleans, margin: float
) -> Iterator[LostGroup]:
    names, of, items = np.unique(groups, return_inverse=True, return_counts=True)

    def count(marked: Booleans) -> Floats:
        return np.bincount(of, marked, len(names)).astype(float)

    lost, won = count(theirs & ~ours) / items, count(ours & ~theirs) / items
    for at in np.flatnonzero(clearly_lost(lost, won, items, len(names), max(margin, GROUP_MARGIN))):
        yield LostGroup(str(names[at]), int(items[at]), int(count(ours)[at]), int(count(theirs)[at]))
