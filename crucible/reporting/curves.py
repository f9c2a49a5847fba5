"""The report's charts."""

from collections.abc import Sequence
from itertools import accumulate

from artifacts.page.chart import Axis, Chart, Series
from crucible.reporting.heads import Document, Head, heads
from crucible.reporting.warehouse import Tables
from crucible.reporting.words import scale


def charts(db: Tables, status: Document) -> list[Chart]:
    """By attempts, and by money where every episode has a price. Otherwise episodes stand for spend."""
    found, attempts = heads(status), status["attempts"]
    ends = next(filter(None, map(scale, attempts)), None)
    score = (
        Axis("Mean score on the train pack", "{:,g}", (min(ends), max(ends)))
        if ends
        else Axis("Mean reward on the train pack", "{:.0%}", (0, 1))
    )
    spent = db.sql("SELECT episodes, cost_usd FROM attempts ORDER BY number").fetchall()
    episodes, dollars = [count or 0 for count, _ in spent], [cost for _, cost in spent]
    if None not in dollars and any(dollars):
        axis, amounts = Axis("Spent on episodes", "${:,g}", (0, None)), dollars
    else:
        axis, amounts = Axis("Episodes played", "{:,.0f}", (0, None), "whole"), episodes
    by_attempt = Axis("Attempt", "{:,.0f}", (0, max(len(attempts), 1)), "whole")
    return [
        Chart(
            "The head's score over attempts",
            by_attempt,
            score,
            _scores(found, range(len(attempts) + 1)),
            "Luck helps to decide each KEEP, so the distance between two heads is no measure of the gain.",
        ),
        Chart(
            "The head's score over spend",
            axis,
            score,
            _scores(found, list(accumulate(amounts, initial=0))),
            "Only measurements of the whole pack are drawn. The producer and the seal are not counted.",
        ),
    ][: 2 if status["spend"] else 1]


def gains(attempts: list[Document]) -> Chart:
    """Every verdict at a glance, for a campaign with more attempts than a screen of rows."""
    series, unit = [], 1 if any(map(scale, attempts)) else 100
    for verdict in "REJECT", "KEEP":
        those = [each for each in attempts if each["verdict"] == verdict and each["improvement"] is not None]
        places = [(each["number"], unit * each["improvement"]) for each in those]
        ends = [(unit * each["lower"], unit * each["upper"]) for each in those if verdict == "KEEP"]
        levels = ", ".join({f"{100 * each['level']:g}%": None for each in those})
        label = f"{verdict}, with its {levels} interval" if ends else verdict
        series.append(Series(label, places, "dots", "good" if ends else "muted", ends))
    return Chart(
        "Each candidate's gain over the head that it met",
        Axis("Attempt", "{:,.0f}", (0, None), "whole"),
        Axis("Gain" if unit == 1 else "Points", "{:,g}"),
        series,
        "A candidate that was stopped early has no gain to draw. The gain of a KEEP runs high.",
    )


def _scores(found: list[Head], position: Sequence[float]) -> list[Series]:
    """A level for each head, with no line from one to the next. `position` places each attempt's end."""
    ends = [position[head.attempt] for head in found[1:]] + [position[-1]]
    *replaced, present = (
        [] if head.score is None else [(position[head.attempt], head.score), (end, head.score)]
        for head, end in zip(found, ends, strict=True)
    )
    winners = [(position[head.attempt], head.winning) for head in found if head.winning is not None]
    return [
        *(
            Series("" if number else "Replaced head: likely too poor", level, "dashes", "muted")
            for number, level in enumerate(replaced)
        ),
        Series("Won a KEEP: likely too good", winners, "rings", "muted"),
        Series("Present head", present),
    ]
