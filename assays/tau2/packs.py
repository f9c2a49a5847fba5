"""Train and sealed packs from a domain's task file."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from assays.protocol import Case, apart
from contracts.base import digest, sha256
from contracts.errors import UserError

Choice = str | int | tuple[str, ...]
DEFAULT_SEALED = 40
"""Tasks to seal when the `test` split has none that is apart from train."""
WRITTEN_BY_HAND = ("airline", "retail")
"""Domains whose steps say little of which tasks are alike. Telecom's tasks are generated from their steps."""
NEAR_COPY = 0.45
"""The share of their words that two reasons for calling have in common, from which on they are one family."""


def scenario_families(tasks: Sequence[dict[str, Any]]) -> dict[str, str]:
    """By id. Near copies are one family, named for the first of them."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    words = [set(re.findall(r"\w+", _reason(task["user_scenario"]).lower())) for task in tasks]
    near = [[len(mine & theirs) >= NEAR_COPY * len(mine | theirs) > 0 for theirs in words] for mine in words]
    groups = dict(zip((task["id"] for task in tasks), connected_components(csr_array(near))[1], strict=True))
    first = {groups[name]: name for name in sorted(groups, reverse=True)}
    return {name: digest(["scenario", first[group]])[:12] for name, group in groups.items()}


def _reason(scenario: Any) -> str:
    told = scenario.get("instructions") if isinstance(scenario, dict) else scenario
    return str((told.get("reason_for_call") if isinstance(told, dict) else told) or "")


def case_of(task: dict[str, Any]) -> Case:
    """Tasks that the same steps solve are one family. Content is what the customer wants, and finds."""
    actions = (task.get("evaluation_criteria") or {}).get("actions") or []
    steps = [[action.get("requestor", "assistant"), action["name"]] for action in actions]
    content = digest([task["user_scenario"], task.get("initial_state")])
    return Case(task["id"], digest(steps)[:12], content, task)


def _distinct(cases: Iterable[Case]) -> list[Case]:
    first: dict[str, Case] = {}
    for case in cases:
        first.setdefault(case.content, case)
    return list(first.values())


class Tau2Tasks:
    """A domain's tasks and splits. No message names a task of the sealed pack."""

    def __init__(self, folder: Path, by_scenario: bool = False) -> None:
        try:
            self._tasks = {task["id"]: task for task in json.loads((folder / "tasks.json").read_bytes())}
            self._splits: dict[str, list[str]] = json.loads((folder / "split_tasks.json").read_bytes())
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read tau2's tasks in {folder}: {error}. Install it again.") from error
        self._families = scenario_families(list(self._tasks.values())) if by_scenario else {}

    def train(self, choice: Choice) -> list[Case]:
        if isinstance(choice, int):
            cases = self._draw("train", choice, self._splits["train"], [])
        elif isinstance(choice, str):
            cases = self._split("train", choice)
        else:
            cases = self._listed("train", choice)
        if not cases:
            raise UserError('tasks.train names no task. Try train = "train".')
        return cases

    def sealed(self, choice: Choice | None, train: list[Case]) -> list[Case]:
        """Tasks that share no id, family or content with train. Empty only for `sealed = 0` or `[]`."""
        if isinstance(choice, int):
            return self._draw("sealed", choice, self._splits["test"], train)
        if isinstance(choice, tuple):
            listed = self._listed("sealed", choice)
            if shared := len(listed) - len(apart(listed, train)):
                raise UserError(
                    f"tasks.sealed: {shared} of the {len(listed)} ids share an id, a family or their content "
                    "with train. Give a split name or a count, which are kept apart for you."
                )
            return listed
        cases = apart(self._split("sealed", choice or "test"), train)
        if choice is None:
            cases = cases or self._available([], train, DEFAULT_SEALED)
        if not cases:
            raise UserError(
                "tasks.sealed: every task shares an id, a family or its content with train. "
                'Train on fewer tasks, such as train = "train", or set sealed = 0 to search without a seal.'
            )
        return cases

    def practice(self, choice: Choice | None, others: list[Case]) -> list[Case]:
        """A split or a count is kept apart from the other packs."""
        if isinstance(choice, int):
            return self._draw("practice", choice, self._splits["train"], others)
        if isinstance(choice, str):
            return apart(self._split("practice", choice), others)
        return self._listed("practice", choice or ())

    def _cases(self, ids: Iterable[str]) -> list[Case]:
        cases = (case_of(self._tasks[name]) for name in ids)
        return [case._replace(family=self._families.get(case.id, case.family)) for case in cases]

    def _split(self, key: str, name: str) -> list[Case]:
        if name not in self._splits:
            raise UserError(
                f"tasks.{key}: no split is called {name!r}. "
                f"Use one of {', '.join(sorted(self._splits))}, a count, or a list of ids."
            )
        return _distinct(self._cases(self._splits[name]))

    def _listed(self, key: str, ids: tuple[str, ...]) -> list[Case]:
        for place, name in enumerate(ids, 1):
            if name not in self._tasks:
                raise UserError(f"tasks.{key}: id number {place} is not in this domain. Check its spelling.")
        return self._cases(ids)

    def _draw(self, key: str, count: int, preferred: list[str], train: list[Case]) -> list[Case]:
        if count < 0:
            raise UserError(f"tasks.{key} is {count}. A count of tasks cannot be negative.")
        cases = self._available(preferred, train, count)
        if len(cases) < count:
            beside = f" apart from {'train' if key == 'sealed' else 'the other packs'}" if train else ""
            raise UserError(f"tasks.{key} asks for {count} tasks, but only {len(cases)} exist{beside}.")
        return cases

    def _available(self, preferred: list[str], train: list[Case], count: int) -> list[Case]:
        """Up to `count` tasks in a fixed shuffle, so that a larger count keeps a smaller one's tasks."""
        first, test = set(preferred), set(self._splits["test"])
        ids = sorted(self._tasks, key=lambda name: (name not in first, name in test, sha256(name.encode())))
        cases = _distinct(apart(self._cases(ids[: len(first)]), train))
        if len(cases) < count:
            cases = _distinct(cases + apart(self._cases(ids[len(first) :]), train))
        return cases[:count]
