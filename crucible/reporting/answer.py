"""Did it improve, can I trust that, what did it cost, and what next?

The terminal, the page and the Markdown all give this one answer. `status` loads it, so it needs no library.
"""

from collections import Counter

from artifacts.page.figures import counted
from crucible.reporting import edits
from crucible.reporting.heads import Document, train_score
from crucible.reporting.words import (
    achieved,
    arm_use,
    change,
    command_for,
    cost,
    finding,
    interval,
    mean,
    scale,
    size,
    why,
)

QUESTIONS = {
    "improved": "Did it improve?",
    "trust": "Can I trust that?",
    "cost": "What did it cost?",
    "next": "What next?",
}
_SEAL_ANEW = "Its sealed tasks are spent. To seal it with no new search, put unseen ones at tasks.sealed."
_ADVICE = {
    "running": ("Wait", "It is still running."),
    "eligible": ("Review and merge", "Release is your decision: nothing was released."),
    "merged": (
        "Start the next campaign",
        "Your branch has the change already. A new seal needs unseen tasks.",
    ),
    "branch_moved": (
        "Carry it over",
        "Your branch has changed the same files since, and the seal did not test the two together.",
    ),
    "conflict": ("Review, then merge by hand", "Your branch has changed the same lines since the start."),
    "continued": ("See the next campaign", "It went on from this one."),
    "uncommitted": ("Commit or stash your edits", "They are in files that the merge would change."),
    "unconfirmed": ("See what still fails", _SEAL_ANEW),
    "spent": ("Review the change", _SEAL_ANEW),
    "seal_open": ("Carry on with the seal", "No sealed episode is played twice."),
    "unsealed": ("Run the sealed test", "It spends the sealed tasks, so finish searching first."),
    "no_sealed_tasks": ("Review the change", "To confirm it, name tasks.sealed and run crucible seal."),
    "no_file": (
        "See what still fails",
        "No campaign file here names it. To carry on, give its file with -c.",
    ),
    "bundle": ("Check it yourself", "Its verdicts were recomputed for this report. A bundle holds no seal."),
}
"""By the reason that `crucible.campaign.advice` gives."""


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


def _screened(status: Document) -> bool:
    return any(edit["effect"] is not None for edit in status["edits"])


def _headline(status: Document) -> str:
    seal, verdicts = status["seal"] or {}, _verdicts(status)
    if seal.get("decision") == "ELIGIBLE":
        return f"{achieved(seal)} on sealed tasks that the search never saw"
    if seal.get("decision") == "REJECT":
        return {
            "Worse": f"Worse by {size(seal)} on sealed tasks that the search never saw",
            "Vetoed": "The sealed test vetoed the kept changes",
            "Could not tell": "The sealed test could not tell whether the kept changes help",
        }.get(finding(seal).word, "The sealed test did not confirm the kept changes")
    if verdicts["KEEP"]:
        kept = sum(map(edits.in_head, status["edits"]))
        count = counted(kept, "edit") if kept else counted(verdicts["KEEP"], "change")
        return f"{count} kept, not yet confirmed on sealed tasks"
    if drafted := edits.unconfirmed(status):
        return f"{counted(drafted, 'edit')} on a draft that no verdict has kept"
    if not verdicts["REJECT"] and _screened(status):
        return f"No edit has been adopted{' so far' if status['running'] else ''}"
    if verdicts["REJECT"]:
        return f"No candidate has been shown to be better{' so far' if status['running'] else ''}"
    refused = status["edits"] and all(edit["state"] == "invalid" for edit in status["edits"])
    return (
        "No candidate could be measured"
        if verdicts["INVALID"] or refused
        else "Nothing has been measured yet"
    )


def _improved(status: Document) -> Document:
    """Only the seal gives a gain: see `heads`."""
    seal, verdicts = status["seal"] or {}, _verdicts(status)
    tally = (
        f"Attempts: {verdicts['KEEP']} kept, {verdicts['REJECT']} rejected, {verdicts['INVALID']} invalid."
    )
    if not verdicts["KEEP"]:
        short = "Not shown" if verdicts["REJECT"] or _screened(status) else "Not measured"
        return _say(short, "The head is still the start.", tally if status["attempts"] else "", tone="plain")
    if seal.get("improvement") is None:
        scored = train_score(status, status["head"])
        return _say(
            "Not known",
            "The train episodes chose what was kept, so only a sealed test can measure the gain.",
            f"The head scores {mean(scored, 'baseline')} on train tasks." if scored else "",
            tally,
            tone="plain",
        )
    base = "the start" if seal["baseline"] == status["start"] else "your branch"
    (word, tone), found = finding(seal), change(seal, unit=True)
    return _say(
        {"Better": found, "Worse": f"Worse: {found}"}.get(word, word),
        f"On sealed tasks {base} scores {mean(seal, 'baseline')} and the head {mean(seal, 'candidate')}:",
        f"{found} ({interval(seal)}).",
        arm_use(seal),
        tone=tone,
    )


def _trust(status: Document) -> Document:
    if status["seal"]:
        return _sealed(status["seal"], status["head"])
    if _verdicts(status)["KEEP"]:
        risk = "A KEEP can be luck, or fit only the train tasks. Only a sealed test confirms a gain."
        return _say("Not confirmed", risk, tone="warn")
    hidden = (
        "A small gain can go unseen. crucible plan tells how small."
        if _verdicts(status)["REJECT"] or _screened(status)
        else ""
    )
    return _say("No gain is claimed", hidden, tone="plain")


def _sealed(seal: Document, head: str) -> Document:
    if seal["decision"] is None:
        return _say("Being tested", "The sealed test has not ended.", tone="plain")
    if seal["decision"] == "INVALID":
        return _say("Not confirmed", "The sealed test is INVALID.", why(seal), _seals(seal), tone="warn")
    eligible, earlier = seal["decision"] == "ELIGIBLE", seal["commit"] != head
    tone, once = finding(seal).tone, "once, " if seal["seals"] == 1 else ""
    if not eligible:
        short = "No gain is claimed" if tone == "plain" else "Yes: sealed REJECT"
    elif earlier:
        short, tone = "Only an earlier head", "warn"
    elif once:
        short = "Yes: ELIGIBLE"
    else:
        short, tone = f"ELIGIBLE at seal {seal['seals']}", "warn"
    return _say(
        short,
        f"It was tested {once}on {counted(seal['pairs'], 'sealed pair')} that the search never saw.",
        why(seal),
        _seals(seal),
        f"The seal tested {seal['commit'][:12]}, not what was kept after it." if earlier else "",
        tone=tone,
    )


def _seals(seal: Document) -> str:
    if seal["seals"] == 1:
        return "These tasks took the place of spent ones." if seal["replaced"] else ""
    before = ", ".join(each["decision"] for each in seal["earlier"] if each["commit"] == seal["commit"])
    return (
        f"This head has had {seal['seals']} seals, and the earlier ones found: {before}. "
        "Each is one more chance of a false ELIGIBLE."
    )


def _cost(status: Document) -> Document:
    if status["spend"] is None:
        return _say("Not known", "A bundle holds only the episodes behind its KEEPs.", tone="plain")
    seal = status["seal"]
    spends = [status["spend"], *([seal["spend"], seal["canary"]] if seal else [])]
    faults = sum(spend["faults"] for spend in spends)
    if not any(spend["roles"] for spend in spends):
        return _say("Nothing yet")
    calls = {use["calls"] for spend in spends for role, use in spend["roles"].items() if role != "producer"}
    unpriced = {role for spend in spends for role, use in spend["roles"].items() if use["cost_usd"] is None}
    return _say(
        *cost(spends),
        f"The cost is unknown for: {', '.join(sorted(unpriced))}." if unpriced else "",
        "No episode called a model." if calls == {0} else "",
        f"Sealing took {seal['spend']['episodes'] + seal['canary']['episodes']:,} of the episodes."
        if seal
        else "",
        f"{counted(faults, 'episode')} ended in faults." if faults else "",
    )


def _next(status: Document) -> Document:
    if status["next_reason"] in _ADVICE:
        return _say(*_ADVICE[status["next_reason"]])
    if status["next_reason"] == "unfinished":
        return _say("Carry on" if status["head"] else "Start the search")
    means = [each[arm] for each in status["attempts"] for arm in ("baseline_mean", "candidate_mean")]
    if set(means) - {None} == {0} and not any(map(scale, status["attempts"])):
        return _say("Check the grading", "Every reward was 0, for the head and for each candidate.")
    if status["next_reason"] == "nothing_kept":
        limit, again = status["stop_reason"], f"Then run {command_for(status, 'search')} again."
        more = f"raise budget.{limit}" if limit in status["budget"] else "give the producer more to offer"
        if set(_verdicts(status)) == {"INVALID"}:
            return _say("Mend the cause", f"Every attempt was INVALID. Commit any fix, and {more}.", again)
        return _say("See what fails", f"To search on, {more}.", again)
    if status["episodes"] == status["spend"]["faults"]:
        return _say("Mend what stopped it", "Commit any fix: until an episode is scored, all may change.")
    return _say("Mend what stopped it", "No finished episode is played again, and no later commit is used.")
