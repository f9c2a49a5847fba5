"""Which figures of the status document people may see. `status` loads this, so it needs no library.

Two kinds mislead. An attempt that stopped early played tasks picked to be telling, so its figures are
never shown. The rows on both sides of a KEEP were picked by it: the winner's run high and the replaced
head's run low. A replaced head, the start among them, is never measured again, so no gain over it on
train tasks is fair.
"""

from dataclasses import dataclass
from typing import Any

Document = dict[str, Any]

_FIGURES = (
    "baseline_mean",
    "candidate_mean",
    "improvement",
    "lower",
    "upper",
    "level",
    "p_value",
    "arms",
    "saving",
    "saving_p_value",
)


@dataclass
class Head:
    commit: str
    attempt: int = 0
    """The attempt that kept it, or 0 for the start."""
    winning: float | None = None
    """Its mean on the rows that won that KEEP."""
    score: float | None = None
    """Its mean on the whole pack as the head, on new seeds."""
    scored_in: Document | None = None
    """The attempt that gave that score."""


def shown(attempt: Document) -> Document:
    """With `stopped_early`, and no figures where that is true. It is null if no pair was judged."""
    if attempt["improvement"] is None:
        return {"stopped_early": None} | attempt
    early = attempt["pairs"] < attempt["planned_pairs"]
    return attempt | dict.fromkeys(_FIGURES if early else ()) | {"stopped_early": early}


def heads(status: Document) -> list[Head]:
    """The start, then each kept commit. Scores from before an upgrade amended the contract are left out."""
    found = [Head(status["start"])]
    for attempt in map(shown, status["attempts"]):
        counts = attempt["improvement"] is not None and attempt["contract"] == status["contract"]
        if counts:
            found[-1].score, found[-1].scored_in = attempt["baseline_mean"], attempt
        if attempt["verdict"] == "KEEP":
            found.append(
                Head(attempt["commit"], attempt["number"], attempt["candidate_mean"] if counts else None)
            )
    return found


def train_score(status: Document, commit: str) -> Document | None:
    """The attempt that measured the present head on rows that chose no KEEP. No other commit has any."""
    head = heads(status)[-1]
    return head.scored_in if head.commit == commit else None


def amended_after(status: Document) -> int | None:
    """The last attempt that was decided under an earlier contract."""
    earlier = [each for each in status["attempts"] if each.get("contract") not in (None, status["contract"])]
    return earlier[-1]["number"] if earlier else None
