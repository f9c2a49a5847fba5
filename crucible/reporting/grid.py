"""What the page's script needs for the grid of tasks, and for the episodes behind each cell."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from artifacts.page.figures import clipped
from crucible.reporting.columns import Column, cause, changes, mean_reward
from crucible.reporting.heads import Document
from crucible.reporting.steps import Step, steps
from crucible.reporting.warehouse import Tables
from crucible.reporting.words import facts, finding

TASKS, CELLS = 20_000, 300_000
EPISODES, CHARACTERS = 30_000, 20_000_000
"""What a page holds of episodes. A step that several of them share counts once."""
FAULT = -1
"""In place of a cell's mean reward, where no episode was scored."""

Cell = tuple[int, str]
"""The place of a column, and a task."""


def grid(db: Tables, columns: Sequence[Column], families: dict[str, str]) -> Document:
    """The first column is the one that the page is about: its failures come first, and are never left out."""
    played = [each.episodes(db, "id, task, trial, reward, failure_code, ending") for each in columns]
    means = [{task: mean_reward(episodes) for task, episodes in column.items()} for column in played]
    first = {task: FAULT if mean is None else mean for task, mean in means[0].items()}
    tasks = sorted(families, key=lambda task: (first.get(task, 1), task not in first, task))[:TASKS]
    against = [columns.index(each.against) if each.against else None for each in columns]
    gains = [
        {} if at is None else changes(played[at], mine) for at, mine in zip(against, played, strict=True)
    ]

    def rank(cell: Cell) -> tuple[int, bool]:
        at, task = cell
        fails = first.get(task, 1) < 1
        changed = task in gains[at] or any(task in gains[other] for other in rivals[at])
        return 0 if fails and not at else 1 if changed else 2, not fails

    rivals = [[other for other, head in enumerate(against) if head == at] for at in range(len(columns))]
    cells = sorted(((at, task) for task in tasks for at, each in enumerate(played) if task in each), key=rank)
    wanted = ((cell, [episode["id"] for episode in played[cell[0]][cell[1]]]) for cell in cells)
    sizes = Counter(families.values())
    places = {task: place for place, task in enumerate(tasks)}
    held, texts = _episodes(db, columns, wanted)
    packed = {"cells": {f"{at}:{places[task]}": each for (at, task), each in held.items()}, "steps": texts}
    return {
        "tasks": tasks,
        "asks": _asks(held, texts),
        "families": [families[task] if sizes[families[task]] > 1 else "" for task in tasks],
        "codes": [
            sorted({cause(each) for each in played[0].get(task, ()) if each["reward"] != 1} - {""})
            for task in tasks
        ],
        "columns": [
            {name: getattr(column, name) for name in ("name", "note", "title")}
            | {
                "tone": finding(column.attempt).tone if column.attempt else "accent",
                "against": against[at],
                "command": column.command,
                "means": [_number(means[at][task]) if task in means[at] else None for task in tasks],
                "fixed": [places[task] for task, gain in gains[at].items() if gain > 0 and task in places],
                "broken": [places[task] for task, gain in gains[at].items() if gain < 0 and task in places],
            }
            for at, column in enumerate(columns)
        ],
        "left_out": {"tasks": len(families) - len(tasks), "cells": len(cells) - len(held)},
        "episodes": json.dumps(packed).encode(),
    }


def _asks(held: dict[Cell, list[Document]], texts: list[Step]) -> dict[str, str]:
    """A short id says little, so the start of the user's first message goes with it, unless all are alike."""
    asks: dict[str, str] = {}
    for (_, task), episodes in held.items():
        said = (texts[step] for episode in episodes for step in episode["steps"])
        if (
            len(task) <= 40
            and task not in asks
            and (ask := next((w for who, w in said if who == "user"), ""))
        ):
            asks[task] = clipped(" ".join(ask[:1000].split()), 120)
    asks = {task: ask for task, ask in asks.items() if ask != task}
    return asks if len(set(asks.values())) > 1 else {}


def _number(mean: float | None) -> float:
    """Short, and whole only where it is exactly that."""
    if mean is None or mean in (0, 1):
        return FAULT if mean is None else int(mean)
    return min(max(round(mean, 3), 0.001), 0.999)


def _episodes(
    db: Tables, columns: Sequence[Column], wanted: Iterable[tuple[Cell, list[int]]]
) -> tuple[dict[Cell, list[Document]], list[Step]]:
    """Each cell whole or not at all, until the page is full. An episode names its steps by their place."""
    held: dict[Cell, list[Document]] = {}
    places: dict[Step, int] = {}
    count = size = 0
    for cell, episodes in _rows(db, columns, wanted):
        said = [steps(columns[cell[0]].source.trajectory(episode["id"])) for episode in episodes]
        new = dict.fromkeys(step for each in said for step in each if step not in places)
        count += len(episodes)
        size += sum(len(who) + len(what) for who, what in new) + 4 * sum(map(len, said))
        if count > EPISODES or size > CHARACTERS:
            break
        places |= {step: place for place, step in enumerate(new, len(places))}
        held[cell] = [
            {key: episode[key] for key in ("id", "trial", "seed", "reward", "detail")}
            | {"facts": facts(episode), "steps": [places[step] for step in each]}
            for episode, each in zip(episodes, said, strict=True)
        ]
    return held, list(places)


def _rows(
    db: Tables, columns: Sequence[Column], wanted: Iterable[tuple[Cell, list[int]]]
) -> Iterator[tuple[Cell, list[Document]]]:
    for batch in batched(wanted, 2000):
        ids = json.dumps([each for _, ids in batch for each in ids])
        found = db.sql(
            """FROM episodes WHERE id IN (SELECT unnest(from_json(?, '["BIGINT"]')))""", params=[ids]
        )
        rows = {
            (row["campaign"], row["id"]): row
            for row in found.to_arrow_table().to_pylist(maps_as_pydicts="strict")
        }
        for cell, those in batch:
            yield cell, [rows[columns[cell[0]].source.status["campaign"], each] for each in those]
