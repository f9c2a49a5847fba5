"""Did it improve, can I trust that, what did it cost, and what next?

The terminal, the page and the Markdown all give this one answer. `status` loads it, so it needs no library.
"""

from collections import Counter

from artifacts.console import DASH
from artifacts.page.figures import counted, percent, points
from crucible.reporting.heads import Document, train_score
from crucible.reporting.words import duration, interval, used, why

QUESTIONS = {
    "improved": "Did it improve?",
    "trust": "Can I trust that?",
    "cost": "What did it cost?",
    "next": "What next?",
}
_RELEASE = "Release is your decision: nothing was released."


def answer(status: Document) -> Document:
    """A `headline`, and for each of QUESTIONS a `short` answer, its `text` and a `tone`."""
    trust = _trust(status)
    if status["sandbox"] == "none":
        trust["text"] += " No sandbox confined the producer or the candidates."
    return {
        "headline": _headline(status),
        "improved": _improved(status),
        "trust": trust,
        "cost": _cost(status),
        "next": _next(status) | {"command": status["next"]},
    }


def _say(short: str, *sentences: str, tone: str = "") -> Document:
    return {"short": short, "text": " ".join(filter(None, sentences)), "tone": tone}


def _verdicts(status: Document) -> Counter[str | None]:
    return Counter(attempt["verdict"] for attempt in status["attempts"])


def _headline(status: Document) -> str:
    seal, verdicts = status["seal"] or {}, _verdicts(status)
    if seal.get("decision") == "ELIGIBLE":
        return f"Better by {100 * seal['improvement']:.1f} points on sealed tasks that the search never saw"
    if seal.get("decision") == "REJECT":
        return "The sealed test did not confirm the kept changes"
    if verdicts["KEEP"]:
        return f"{counted(verdicts['KEEP'], 'change')} kept, not yet confirmed"
    if verdicts["REJECT"]:
        return f"No candidate has been shown to be better{' so far' if status['running'] else ''}"
    return "No candidate could be measured" if verdicts["INVALID"] else "Nothing has been measured yet"


def _improved(status: Document) -> Document:
    """Only the seal gives a gain: see `heads`."""
    seal, verdicts = status["seal"] or {}, _verdicts(status)
    tally = f"{verdicts['KEEP']} kept, {verdicts['REJECT']} rejected, {verdicts['INVALID']} invalid."
    if not verdicts["KEEP"]:
        short = "Not shown" if verdicts["REJECT"] else "Not measured"
        return _say(short, "The head is still the start.", tally if status["attempts"] else "", tone="plain")
    if seal.get("improvement") is None:
        score = train_score(status, status["head"])
        return _say(
            "Not known",
            "The train episodes chose what was kept, so only a sealed test can measure the gain.",
            "" if score is None else f"The head scores {percent(score)} on train tasks.",
            tally,
            tone="plain",
        )
    eligible, gain = seal["decision"] == "ELIGIBLE", f"{points(seal['improvement'])} points"
    return _say(
        gain if eligible else "Not confirmed",
        f"On sealed tasks, from {percent(seal['baseline_mean'])} to {percent(seal['candidate_mean'])}:",
        f"{gain} ({interval(seal)}).",
        tally,
        tone="good" if eligible else "warn",
    )


def _trust(status: Document) -> Document:
    if status["seal"]:
        return _sealed(status["seal"], status["head"])
    if _verdicts(status)["KEEP"]:
        risk = "A KEEP can be luck, or fit only the train tasks. Only a sealed test confirms a gain."
        return _say("Not confirmed", risk, tone="warn")
    hidden = (
        "A small gain can go unseen. crucible plan tells how small." if _verdicts(status)["REJECT"] else ""
    )
    return _say("No gain is claimed", hidden, tone="plain")


def _sealed(seal: Document, head: str) -> Document:
    if seal["decision"] is None:
        return _say("Being tested", "The sealed test is running.", tone="plain")
    if seal["decision"] == "INVALID":
        return _say("Not confirmed", "The sealed test is INVALID.", why(seal), tone="warn")
    eligible, earlier = seal["decision"] == "ELIGIBLE", seal["commit"] != head
    return _say(
        ("Only an earlier head" if earlier else "Yes: ELIGIBLE") if eligible else "No: sealed REJECT",
        f"It was tested once, on {counted(seal['pairs'], 'sealed pair')} that the search never saw.",
        why(seal),
        f"The seal tested {seal['commit'][:12]}, not what was kept after it." if earlier else "",
        tone=("warn" if earlier else "good") if eligible else "bad",
    )


def _cost(status: Document) -> Document:
    seal = status["seal"]
    spends = [status["spend"], *([seal["spend"], seal["canary"]] if seal else [])]
    episodes, faults, seconds = (
        sum(spend[key] for spend in spends) for key in ("episodes", "faults", "wall_seconds")
    )
    if not any(spend["roles"] for spend in spends):
        return _say("Nothing yet")
    totals = [("cost", used("cost_usd", *spends)), ("tokens", used("tokens", *spends))]
    calls = {use["calls"] for spend in spends for role, use in spend["roles"].items() if role != "producer"}
    unpriced = {role for spend in spends for role, use in spend["roles"].items() if use["cost_usd"] is None}
    return _say(
        counted(episodes, "episode"),
        f"Time {duration(seconds)}"
        + "".join(f", {name} {total}" for name, total in totals if total != DASH)
        + ".",
        f"The cost is unknown for: {', '.join(sorted(unpriced))}." if unpriced else "",
        "No episode called a model." if calls == {0} else "",
        f"The seal took {counted(seal['episodes'], 'episode')} and a canary." if seal else "",
        f"{counted(faults, 'episode')} lost to faults." if faults else "",
    )


def _next(status: Document) -> Document:
    """Words for the command that `crucible.status` chose."""
    if status["running"]:
        return _say("Wait", "It is still running.")
    if seal := status["seal"]:
        if seal["decision"] == "ELIGIBLE":
            return _say("Review and merge", _RELEASE)
        return _say("Start a new campaign", "It needs new sealed tasks: these are spent.", _RELEASE)
    if status["next"].startswith("crucible seal"):
        return _say("Run the sealed test", "It can run only once, so finish searching first.")
    if status["next"].startswith("git"):
        return _say("Review the change", "This campaign has no sealed tasks to confirm it on.")
    if status["stop_reason"] is None:
        return _say("Carry on" if status["head"] else "Start the search")
    means = [each[arm] for each in status["attempts"] for arm in ("baseline_mean", "candidate_mean")]
    if set(means) - {None} == {0}:
        return _say("Check the grading", "Every reward was 0, for the head and for each candidate.")
    if set(_verdicts(status)) == {"INVALID"} and status["stop_reason"] in ("attempts", "producer_exhausted"):
        return _say("Mend the cause", "Every attempt was INVALID. Commit any fix, and allow more attempts.")
    if status["stop_reason"] in status["budget"] and status["stop_reason"] != "consecutive_invalid":
        return _say("Raise the budget", f"Raise budget.{status['stop_reason']}, or try another producer.")
    if status["stop_reason"] == "producer_exhausted":
        return _say("Give it more candidates", "Add to producer.replay, or try another producer.")
    if status["episodes"] == status["spend"]["faults"]:
        return _say("Mend what stopped it", "Commit any fix: until an episode is scored, all may change.")
    return _say("Mend what stopped it", "No finished episode is played again, and no later commit is used.")
