"""Parts of the status document as text. `status` loads this, so it needs no library."""

from artifacts.console import DASH
from artifacts.page.figures import points
from contracts.reasons import explain
from crucible.reporting.heads import Document, shown

TONES = {"KEEP": "good", "ELIGIBLE": "good", "REJECT": "bad", "INVALID": "warn", None: "plain"}
FINISH = "An attempt that was stopped early has no figures. To measure one to the end:"
_GIVEN_UP = "The search gave up on the candidate."
_FORMATS = {"calls": "{:,.0f}", "tokens": "{:,.0f}", "cost_usd": "${:,.2f}"}
_STOPS = {
    "attempts": "every attempt of the budget is used. Raise budget.attempts to go on.",
    "consecutive_invalid": "too many attempts in a row were INVALID. Mend the cause and search again.",
    "outage": "something outside it failed. Mend that and search again: only missing episodes will run.",
    "producer_exhausted": "the producer has nothing more to replay.",
}


def phase(status: Document) -> str:
    if status["running"]:
        return "running."
    if status["stop_reason"] and status["seal"]:
        return f"sealed. The search's stop reason was {status['stop_reason']}."
    if status["stop_reason"]:
        return f"stopped, as {_stop_sentence(status['stop_reason'])}"
    return "interrupted. The same command carries on." if status["head"] else "not started."


def _stop_sentence(reason: str) -> str:
    if reason.endswith("_unknown"):
        unit = reason.removesuffix("_unknown")
        return f"the assay reports no {unit}, so budget.{unit} cannot hold. Report it or drop the limit."
    return _STOPS.get(reason) or f"budget.{reason} is used up. Raise it to go on."


def reasons(attempt: Document) -> list[str]:
    """In plain words. Missing episodes go unsaid where their cause is given."""
    codes = [code for code in attempt["reasons"] if code != "coverage_incomplete"] or attempt["reasons"]
    if attempt.get("stopped_early"):
        # How the arms compared on a chosen prefix is not how they compare on the pack.
        return [explain(code) for code in codes if code not in ("worse", "not_shown")] or [_GIVEN_UP]
    return list(map(explain, codes))


def why(attempt: Document) -> str:
    """The reasons of a `shown` attempt or of the seal, and where it was stopped."""
    stop = "Stopped at {pairs:,} of {planned_pairs:,} pairs.".format_map
    return " ".join([*reasons(attempt), *([stop(attempt)] if attempt.get("stopped_early") else [])])


def finish_command(status: Document) -> str | None:
    """For the latest candidate on the present head that was given up with no veto, so could still pass."""
    latest = {each["commit"]: shown(each) for each in status["attempts"] if each["improvement"] is not None}
    numbers = [
        each["number"]
        for each in latest.values()
        if each["stopped_early"] and each["baseline"] == status["head"] and reasons(each) == [_GIVEN_UP]
    ]
    if status["seal"] or status["running"] or not numbers:
        return None
    _, option, file = status["next"].partition(" -c ")
    return f"crucible search --finish {max(numbers)}{option}{file}"


def interval(attempt: Document) -> str:
    if attempt["lower"] is None:
        return DASH
    return f"{100 * attempt['level']:g}% interval {points(attempt['lower'])} to {points(attempt['upper'])}"


def used(unit: str, *spends: Document) -> str:
    """A total over spends or roles. Where a part is unknown, it is only a lower bound, or a dash."""
    known = sum(spend["at_least"][unit] for spend in spends)
    text = f"${known:.2g}" if 0.0001 <= known < 0.01 else _FORMATS[unit].format(known)
    if all(spend[unit] is not None for spend in spends):
        return text
    return f"at least {text}" if known else DASH


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"
