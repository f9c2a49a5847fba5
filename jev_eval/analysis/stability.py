"""Whether an answer survives a repeat, reordered criteria or a paraphrase. Each is counted apart."""

from collections import defaultdict
from collections.abc import Sequence

from jev_eval.analysis.records import Document, ItemJudgment


def stability(judgments: Sequence[ItemJudgment]) -> Document:
    """By engine and variant, each varied judgment against the first answer to the same question."""
    varied = [judgment for judgment in judgments if judgment.variant != "base"]
    if not varied:
        return {}
    first = {(j.engine, j.item, j.question): j for j in judgments if j.variant == "base"}
    pairs: dict[str, dict[str, list[tuple[ItemJudgment, ItemJudgment]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for again in varied:
        pairs[again.engine][again.variant].append((first[again.engine, again.item, again.question], again))
    return {engine: {name: _counts(found) for name, found in of.items()} for engine, of in pairs.items()}


def _counts(pairs: list[tuple[ItemJudgment, ItemJudgment]]) -> Document:
    faults = sum("fault" in (first.status, again.status) for first, again in pairs)
    admitted = [(first, again) for first, again in pairs if first.status == again.status == "admitted"]
    same = [first for first, again in admitted if first.answer == again.answer]
    return {
        "planned": len(pairs),
        "faults": faults,
        "both_admitted": len(admitted),
        "same": len(same),
        "flipped": len(admitted) - len(same),
        "both_correct": sum(first.answer == first.gold for first in same),
        "agreement": None if faults else len(same) / len(pairs),
    }
