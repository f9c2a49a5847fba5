"""Screening's edits and draft in words. `status` loads this, so it needs no library."""

from collections import Counter

from artifacts.console import DASH
from artifacts.page.figures import counted, points
from contracts.reasons import explain
from crucible.reporting.heads import Document
from crucible.reporting.words import said

ESTIMATE = "An edit's effect is the search's estimate, in points on train tasks. It is no verdict."
_TONES = {"kept": "good", "adopted": "accent", "open": "plain", "dropped": "plain", "invalid": "warn"}
_WHY = {
    "helps": "",
    "no_gain": "It did not look likely to help.",
    "alternative_adopted": "Another edit of the same lines was adopted.",
    "confirmation": "",
    "head_moved": "The head moved on without it.",
    "fails_check": "Checks failed more often with it.",
    "saves": "It lowers the use, within the margin.",
    "within_margin": "",
    "no_saving": "It raises the use that the rule minimizes.",
    "breaks": "Episodes with it broke.",
    "duplicate_candidate": "The same edit was tried before.",
}


def in_head(edit: Document) -> bool:
    return bool(edit["state"] == "adopted" and edit["attempt"])


def tone(edit: Document) -> str:
    """Green is for what a verdict kept, and red for what looks harmful."""
    harmful = edit["state"] == "dropped" and edit["upper"] is not None and edit["upper"] < 0
    return "bad" if harmful else _TONES["kept" if in_head(edit) else edit["state"]]


def why(edit: Document) -> str:
    parts = [_WHY.get(code, explain(code)).replace("The candidate", "It") for code in edit["reasons"]]
    if edit["state"] == "adopted":
        parts.append(f"Kept by attempt {edit['attempt']}." if in_head(edit) else "Only on the draft.")
    elif edit["attempt"]:
        parts.append(f"Attempt {edit['attempt']} did not keep it.")
    return " ".join(filter(None, parts))


def interval(edit: Document) -> str:
    if edit["lower"] is None:
        return DASH
    return f"{100 * edit['level']:g}% interval {points(edit['lower'])} to {points(edit['upper'])}"


def line(edit: Document) -> str:
    effect = "" if edit["effect"] is None else f"{points(edit['effect'])} points ({interval(edit)})"
    unsaid = "" if edit["state"] == "adopted" else f"{why(edit)} {said(edit)}".strip()
    return "  ".join(filter(None, [edit["state"], effect, " ".join(edit["summary"].split()), unsaid]))


def quotes_itself(edit: Document, changed: list[str]) -> bool:
    """Whether its summary, after a word such as "Add:", only repeats its changed lines."""
    quoted = edit["summary"].partition(": ")[2][:30].rstrip("…")
    return bool(quoted) and any(quoted in " ".join(line.split()) for line in changed)


def ranked(edits: list[Document]) -> list[Document]:
    """Adopted, open, dropped and invalid ones, each by their effect."""
    order = list(_TONES)
    return sorted(
        edits, key=lambda edit: (order.index(edit["state"]), -(edit["effect"] or 0), edit["number"])
    )


def reach(edits: list[Document]) -> float:
    """How far from zero to draw their intervals. A huge effect stands at the edge, to flatten no other."""
    spans = sorted(max(-edit["lower"], edit["upper"]) for edit in edits if edit["lower"] is not None)
    return float(max(0.05, min(spans[-1], 2 * spans[len(spans) // 2]) if spans else 0))


def tally(edits: list[Document]) -> str:
    states = Counter(edit["state"] for edit in edits)
    return f"{counted(len(edits), 'edit')}: {', '.join(f'{states[s]:,} {s}' for s in _TONES if states[s])}."


def unconfirmed(status: Document) -> int:
    """How many edits the draft has that the head lacks."""
    return sum(edit["state"] == "adopted" and not in_head(edit) for edit in status["edits"])


def draft(status: Document) -> str:
    if not (count := unconfirmed(status)) or not status["draft"]:
        return ""
    return (
        f"The draft {status['draft'][:12]} adds {counted(count, 'edit')} to the head. "
        "No verdict has kept it, so it is not a gain."
    )
