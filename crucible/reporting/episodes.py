"""`crucible show`: stored episodes, whole. It reads them through the tables, so none is ever sealed."""

import shlex
from collections.abc import Collection
from difflib import get_close_matches

from contracts.errors import UserError
from crucible.campaign.home import Home
from crucible.reporting.columns import (
    Column,
    attempt_columns,
    changes,
    failures,
    mixes,
    practice,
    subject,
    vetoes,
)
from crucible.reporting.heads import Document, shown
from crucible.reporting.sources import Source, open_campaign
from crucible.reporting.steps import as_json
from crucible.reporting.warehouse import Tables, open_warehouse
from crucible.reporting.words import ARMS


def show(
    home: Home,
    task: str | None = None,
    *,
    attempt: int | None = None,
    arm: str | None = None,
    edit: int | None = None,
    trial: int | None = None,
    id: int | None = None,
) -> Document:
    """The episodes of a task, or one by its id. With neither, the tasks that are worth a look."""
    if arm not in (None, *ARMS, "screen", "practice"):
        raise UserError(f"There is no arm {arm!r}. Choose baseline, candidate, screen or practice.")
    if id is not None and {task, attempt, arm, edit, trial} != {None}:
        raise UserError("An id names one episode. Give it with no task, attempt, arm, edit or trial.")
    with open_campaign(home) as source, open_warehouse([source]) as db:
        if id is not None:
            columns = [Column(source, "", "", f"Episode {id}", "", "id = ?", (min(id, 2**62),))]
            if not (task := next(iter(columns[0].episodes(db, "task")), None)):
                raise UserError(f"The table `episodes` has no id {id}. Sealed episodes are never shown.")
        else:
            columns = _chosen(source, attempt, arm, edit)
            if task is None:
                return {"campaign": home.campaign} | _listing(db, columns[-1], trial)
            task = task_named(task, columns[0].episodes(db, "task") if arm == "practice" else source.tasks)
        episodes = [
            each | {"of": column.title, "trajectory": as_json(source.trajectory(each["id"]))}
            for column in columns
            for each in column.episodes(db, task=task).get(task, ())
            if trial in (None, each["trial"])
        ]
    if len(columns) > 1:
        episodes.sort(key=lambda each: each["trial"])
    return {"campaign": home.campaign, "task": task, "episodes": episodes}


def task_named(name: str, tasks: Collection[str]) -> str:
    """By its id, or by a part that only one id has. A sealed task gets the same answer as an unknown one."""
    found = [name] if name in tasks else [task for task in tasks if name.casefold() in task.casefold()]
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(
            "\n  ".join(
                [f"{len(found):,} train tasks have {name!r} in their id. Name one, such as:", *found[:8]]
            )
        )
    near = get_close_matches(name[:200], list(tasks)[:5000], 3) or list(tasks)[:3]
    raise UserError(
        "\n  ".join(
            [
                f"No train task is named {name!r}. Sealed tasks are never shown. Train tasks include:",
                *near,
            ]
        )
    )


def _chosen(source: Source, number: int | None, arm: str | None, edit: int | None) -> list[Column]:
    """An arm with no attempt means that of the latest one."""
    if edit is not None or arm in ("screen", "practice"):
        if number is not None or (edit is not None and arm not in (None, "screen")):
            raise UserError("Screening and practice belong to no attempt or its arms. Choose one of them.")
        if edit is not None and edit not in source.state.screening.edits:
            raise UserError(f"There is no edit {edit}. `crucible status` lists them.")
        return [practice(source) if arm == "practice" else mixes(source, edit)]
    if number is None and arm is None:
        return [subject(source)]
    measured = [each.number for each in source.state.attempts if each.measured]
    if number is None and measured:
        number = measured[-1]
    if number is None or number not in measured:
        others = (
            f"The latest that did: {', '.join(map(str, measured[-10:]))}." if measured else "None has so far."
        )
        raise UserError(f"No attempt{'' if number is None else f' {number}'} played an episode. {others}")
    both = attempt_columns(source, [shown(source.status["attempts"][number - 1])])
    return [both[ARMS.index(arm)]] if arm else both


def _listing(db: Tables, column: Column, trial: int | None) -> Document:
    if trial is not None:
        raise UserError("Name a task to see one of its trials.")
    fields = "task, trial, reward, failure_code, ending"
    played = column.episodes(db, fields)
    found: Document = {
        "of": column.title,
        "tasks": len(played) if column.note == "practice" else len(column.source.tasks),
        "played": len(played),
        "failures": failures(played),
    }
    if column.against:
        gains = changes(column.against.episodes(db, fields), played)
        found |= {
            "fixed": sorted(task for task in gains if gains[task] > 0),
            "broken": sorted(task for task in gains if gains[task] < 0),
            "vetoes": vetoes(db, column),
        }
    worst = found["failures"][0]["task"] if found["failures"] else next(iter(played), None)
    return found | {"next": worst and f"{column.command} {argument(worst)}"}


def argument(task: str) -> str:
    """A task's id as the last word of a command."""
    return ("-- " if task.startswith("-") else "") + shlex.quote(task)
