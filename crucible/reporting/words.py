"""Parts of the status document as text. `status` loads this, so it needs no library."""

from typing import NamedTuple

from artifacts.console import DASH
from artifacts.page.figures import counted, percent, points
from contracts.reasons import explain
from crucible.campaign.advice import command
from crucible.reporting.heads import Document, amended_after, shown

ARMS = ("baseline", "candidate")
FINISH = "An attempt that was stopped early has no figures. To measure one to the end:"
_GIVEN_UP = "The search gave up on the candidate."
_OF_A_PREFIX = ("worse", "not_shown", "margin_not_shown")
_FORMATS = {"calls": "{:,.0f}", "tokens": "{:,.0f}", "cost_usd": "${:,.2f}"}
_STOPS = {
    "attempts": "every attempt of the budget is used. Raise budget.attempts to go on.",
    "consecutive_invalid": "too many attempts in a row were INVALID. Mend the cause and search again.",
    "outage": "something outside it failed. Mend that and search again: only missing episodes will run.",
    "producer_exhausted": "the producer has nothing new to offer.",
}


_RESOURCES = {"tokens": "tokens", "cost_usd": "cost", "seconds": "time"}
_UNSETTLED = (
    "not_shown",
    "unreachable",
    "margin_not_shown",
    "margin_used_up",
    "saving_not_shown",
    "use_unknown",
)


class Finding(NamedTuple):
    word: str
    tone: str


def finding(attempt: Document) -> Finding:
    """What a `shown` attempt or a seal found, at a glance. Only what was shown to be bad is red."""
    verdict = attempt.get("decision") or attempt.get("verdict")
    codes = {code.partition(":")[0] for code in attempt["reasons"]}
    if verdict in ("KEEP", "ELIGIBLE"):
        within = margin(attempt) and attempt["lower"] <= 0
        return Finding("Within the margin" if within else "Better", "good")
    if verdict != "REJECT":
        return Finding("Not measured", "warn") if verdict else Finding("Under way", "plain")
    if "worse" in codes and not attempt.get("stopped_early"):
        return Finding("Worse", "bad")
    if codes & {"check_failed", "task_broken"}:
        return Finding("Vetoed", "bad")
    if attempt.get("stopped_early") or "duplicate_candidate" in codes:
        return Finding("Given up" if attempt.get("stopped_early") else "Judged before", "plain")
    small = codes.isdisjoint(_UNSETTLED) and codes & {"below_min_improvement", "below_min_mean"}
    return Finding("Not good enough" if small else "Could not tell", "plain")


def phase(status: Document) -> str:
    if status.get("bundle"):
        return "a bundle of its train evidence."
    if status["running"]:
        return "running."
    if status["seal"] and status["seal"]["open"]:
        return "its seal is paused."
    if status["stop_reason"] and status["seal"]:
        return "sealed."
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
        return [explain(code) for code in codes if code not in _OF_A_PREFIX] or [_GIVEN_UP]
    return list(map(explain, codes))


def title_of(attempt: Document) -> str:
    """A draft's summary goes on to list its edits."""
    return str(attempt["summary"]).strip().partition("\n")[0]


def why(attempt: Document) -> str:
    """The reasons of a `shown` attempt or of the seal, and where it was stopped."""
    stop = "Stopped at {pairs:,} of {planned_pairs:,} pairs.".format_map
    return " ".join(
        filter(None, [*reasons(attempt), attempt.get("stopped_early") and stop(attempt), losses(attempt)])
    )


def finish_command(status: Document) -> str | None:
    """For the latest candidate on the present head that was given up with no veto, so could still pass."""
    latest = {each["commit"]: shown(each) for each in status["attempts"] if each["improvement"] is not None}
    numbers = [
        each["number"]
        for each in latest.values()
        if each["stopped_early"] and each["baseline"] == status["head"] and reasons(each) == [_GIVEN_UP]
    ]
    if status["seal"] or status["running"] or not status["file"] or not numbers:
        return None
    return command_for(status, "search", "--finish", str(max(numbers)))


def command_for(status: Document, *words: str) -> str:
    return command(status["campaign"], status["file"], *words)


def scale(attempt: Document) -> list[float] | None:
    """The worst and the best score, where scores are not rewards from 0 to 1."""
    return (attempt.get("goal") or {}).get("scale")


def margin(attempt: Document) -> float | None:
    """The gain that a candidate must be shown to beat, where that is not zero."""
    allowed = (attempt.get("goal") or {}).get("margin")
    return -allowed if allowed else None


def reach(*attempts: Document) -> float:
    """How far from zero a drawing of these intervals must go."""
    ends = [each[end] for each in attempts for end in ("lower", "upper", "improvement")]
    return max([0.1, *(abs(end) for end in [*ends, *map(margin, attempts)] if end)])


def score(attempt: Document, value: float | None) -> str:
    """A mean of this attempt: in percent, or in the score's own units."""
    return _short(value) if scale(attempt) else percent(value)


def gain(attempt: Document, value: float | None, unit: bool = False) -> str:
    """A difference of this attempt: in points, or in the score's own units. More is always better."""
    if scale(attempt):
        return _short(value, "+")
    return points(value) + (" points" if unit and value is not None else "")


def _short(value: float | None, sign: str = "") -> str:
    return DASH if value is None else format(value, f"{sign}z,.{'0f' if abs(value) >= 1000 else '4g'}")


def change(attempt: Document, unit: bool = False) -> str:
    """The gain or, with lost episodes, the least and the most that it can be."""
    *least, most = _bounds(attempt, "improvement")
    return " to ".join([*(gain(attempt, value) for value in least), gain(attempt, most, unit)])


def size(attempt: Document) -> str:
    """How large a gain or a loss is, with no sign."""
    *least, most = sorted(abs(end or 0) for end in _bounds(attempt, "improvement"))
    return " to ".join([*(gain(attempt, end) for end in least), gain(attempt, most, True)]).replace("+", "")


def level(attempt: Document, arm: str) -> str:
    """An arm's mean by family, or its bounds."""
    return " to ".join(score(attempt, value) for value in _bounds(attempt, f"{arm}_mean"))


def _bounds(attempt: Document, figure: str) -> list[float | None]:
    lost = attempt[figure] is not None and attempt.get("lost")
    return list(dict.fromkeys(lost[figure])) if lost else [attempt[figure]]


def losses(attempt: Document) -> str:
    if not (lost := attempt.get("lost")):
        return ""
    where = f", on {named_tasks(lost['tasks'])}" if lost["tasks"] else ""
    counts = " and ".join(f"{lost[arm]:,} of the {arm}" for arm in ARMS if lost[arm])
    holds = "" if attempt["improvement"] is None else " The verdict holds however they would have ended."
    return f"Episodes lost: {counts}{where}.{holds}"


def interval(attempt: Document) -> str:
    if attempt["lower"] is None:
        return DASH
    ends = (gain(attempt, attempt[end]) for end in ("lower", "upper"))
    return f"{100 * attempt['level']:g}% interval {' to '.join(ends)}"


def mean(attempt: Document, arm: str) -> str:
    """A verdict weighs families equally. Where every episode's mean is another, that stands beside it."""
    text, figures = level(attempt, arm), (attempt.get("arms") or {}).get(arm)
    if not figures or (plain := score(attempt, figures["plain_mean"])) == score(
        attempt, attempt[f"{arm}_mean"]
    ):
        return text
    return f"{text} by family ({plain} of all episodes{_case(attempt)})"


def _case(attempt: Document) -> str:
    return ", with the lost ones against the candidate" if attempt.get("lost") else ""


def plain_means(attempt: Document) -> str:
    """For a table that has only the means by family."""
    if not (arms := attempt.get("arms")):
        return ""
    plain = [score(attempt, arms[arm]["plain_mean"]) for arm in ARMS]
    if plain == [score(attempt, attempt[f"{arm}_mean"]) for arm in ARMS]:
        return ""
    return f"Families weigh equally here. Over all episodes{_case(attempt)}: {' → '.join(plain)}."


def amount(unit: str, value: float | None) -> str:
    """What one episode used."""
    if value is None:
        return DASH
    if unit == "seconds":
        return duration(value) if value >= 10 else f"{value:.2g} s"
    return f"${value:.2g}" if unit == "cost_usd" and 0.0001 <= value < 0.1 else _FORMATS[unit].format(value)


def arm_use(attempt: Document) -> str:
    """Tokens, cost and time of an episode, from the baseline's to the candidate's, where they are known."""
    arms, parts = attempt.get("arms") or {}, []
    for unit, name in _RESOURCES.items() if arms else ():
        before, after = (arms[arm][unit] for arm in ARMS)
        if before or after:
            grew = before and after and after >= max(1.5 * before, unit == "seconds")
            times = f" ({after / before:,.1f} times)" if grew else ""
            parts.append(f"{name} {amount(unit, before)} → {amount(unit, after)}{times}")
    return f"Per episode: {', '.join(parts)}." if parts else ""


def achieved(attempt: Document) -> str:
    """What a KEEP or ELIGIBLE has shown."""
    goal = attempt.get("goal") or {}
    if finding(attempt).word == "Better":
        text = f"Better by {size(attempt)}"
    else:
        text = f"At most {gain(attempt, goal['margin'], unit=True).lstrip('+')} worse"
    if goal.get("minimize"):
        text += f", saving {attempt['saving']:.0%} of the {_RESOURCES[goal['minimize']]}"
    return text


def facts(episode: Document) -> list[str]:
    """Of a row of the `episodes` table: how it ended, and what it used."""
    failed = [name for name, held in episode["checks"].items() if not held]
    reward = "not scored" if episode["reward"] is None else f"reward {episode['reward']:.3g}"
    parts = [
        reward if episode.get("score") is None else f"score {episode['score']:g}",
        episode["ending"] != "completed" and f"ended in {episode['ending']}",
        episode["failure_code"],
        failed and f"failed the check {', '.join(failed)}",
        episode["tokens"] and counted(episode["tokens"], "token"),
        *(episode[unit] and amount(unit, episode[unit]) for unit in ("cost_usd", "seconds")),
    ]
    if (on := episode.get("edits")) is not None:
        parts.append(f"edits on: {' '.join(map(str, on)) or 'none'}")
    return [str(part) for part in parts if part]


def failing(failures: list[Document], played: int, tasks: int) -> str:
    """Counts of tasks, and no mean: the tasks that it played most are those that the search chose."""
    if not played:
        return "It has played no task yet."
    failed = [each for each in failures if each["scored"]]
    always, lost = sum(each["failed"] == each["scored"] for each in failed), len(failures) - len(failed)
    text = f"It fails {format(len(failed), ',') if failed else 'none'} of the {counted(tasks, 'task')}"
    if always < len(failed):
        text += f": {always:,} in every episode, and {len(failed) - always:,} in some"
    unplayed = f"It has not played {tasks - played:,} of them, so that is no rate of failure."
    never = f"No episode was scored on {counted(lost, 'task')}."
    return " ".join([f"{text}.", *[unplayed] * (played < tasks), *[never] * bool(lost)])


def cautions(status: Document) -> list[str]:
    """What every score of the campaign must be read with."""
    found, idle = [], status["idle"]
    if status["previous"]:
        found.append(f"It goes on from {status['previous']}, so its start has what that campaign kept.")
    if number := amended_after(status):
        found.append(
            f"An upgrade amended the contract after attempt {number}, as it scores or groups the tasks anew. "
            "Earlier verdicts stand, but their scores cannot be compared with later ones."
        )
    if idle and (idle["passed"] or idle["unknown"]):
        found.append(
            f"An agent that does nothing passes {idle['passed']:,} of the {idle['tasks']:,} train tasks, "
            f"a score of {percent(idle['mean'])}"
            + (f", and perhaps {idle['unknown']:,} more that a judge grades." if idle["unknown"] else ".")
        )
    if idle and (broken := idle["broken_tasks"]):
        found.append(f"A gold action fails in {named_tasks(broken)}, so the reward there may mislead.")
    return found


def named_tasks(tasks: list[str], most: int = 5) -> str:
    more = f" and {len(tasks) - most:,} more" if tasks[most:] else ""
    return f"task{'s' * (len(tasks) > 1)} {', '.join(tasks[:most])}{more}"


def said(refused: Document) -> str:
    """The end of an invalid attempt's or edit's detail, which has what the producer or evaluator printed."""
    text = " ".join((refused.get("detail") or "").split())
    return text if len(text) <= 300 else f"…{text[-299:]}"


def used(unit: str, *spends: Document) -> str:
    """A total over spends or roles. Where a part is unknown, it is only a lower bound, or a dash."""
    known = sum(spend["at_least"][unit] for spend in spends)
    text = f"${known:.2g}" if 0.0001 <= known < 0.01 else _FORMATS[unit].format(known)
    if all(spend[unit] is not None for spend in spends):
        return text
    return f"at least {text}" if known else DASH


def cost(spends: list[Document]) -> tuple[str, str]:
    """In short, which is in dollars where any are known, and then the rest."""
    episodes = counted(sum(spend["episodes"] for spend in spends), "episode")
    time, tokens = duration(sum(spend["wall_seconds"] for spend in spends)), used("tokens", *spends)
    rest = time + ("." if tokens in (DASH, "0") else f", with {tokens} tokens.")
    if any(spend["at_least"]["cost_usd"] for spend in spends):
        return used("cost_usd", *spends).capitalize(), f"{episodes} in {rest}"
    return episodes, f"They took {rest}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"
