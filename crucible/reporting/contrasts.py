"""Pairs of train episodes, on the same task and seed, in which the head and a candidate differ."""

import json
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from artifacts.page.figures import clipped
from crucible.reporting.heads import Document
from crucible.reporting.warehouse import Warehouse

STEPS, SHARED_STEPS, STEP_LENGTH = 24, 2, 400

# The largest gain and the largest loss.
_PAIRS = """
WITH played AS (
    SELECT id, commit, task, trial, reward, coalesce(failure_code, nullif(ending, 'completed')) AS failure
    FROM episodes WHERE stage = 'train' AND arm <> 'probe' AND reward IS NOT NULL
    AND commit IN ($head, $commit) AND generation = (SELECT generation FROM attempts WHERE number = $number))
SELECT task, trial, count(*) OVER alike,
    (head.id, head.reward, head.failure), (candidate.id, candidate.reward, candidate.failure)
FROM played head JOIN played candidate USING (task, trial)
WHERE head.commit = $head AND candidate.commit = $commit AND head.reward <> candidate.reward
WINDOW alike AS (PARTITION BY candidate.reward > head.reward)
QUALIFY row_number() OVER (alike ORDER BY abs(candidate.reward - head.reward) DESC, task, trial) = 1
ORDER BY candidate.reward - head.reward DESC
"""

Turn = tuple[str, str]
"""Who, and what they said or did."""


@dataclass(frozen=True)
class Side:
    reward: float
    failure: str | None
    steps: list[Turn]
    """From the first step that differs."""
    left_out: int


@dataclass(frozen=True)
class Contrast:
    attempt: Document
    task: str
    trial: int
    alike: int
    """The attempt's pairs that differ in the same direction, this one included."""
    recorded: bool
    shared: int
    lead_in: list[Turn]
    """The last of the steps that both arms share."""
    head: Side
    candidate: Side


def contrasts(warehouse: Warehouse, attempt: Document) -> list[Contrast]:
    asked = {"head": attempt["baseline"], "commit": attempt["commit"], "number": attempt["number"]}
    found = []
    for task, trial, alike, *arms in warehouse.db.execute(_PAIRS, asked).fetchall():
        both = [_steps(warehouse.records.trajectory(episode)) for episode, _, _ in arms]
        same = [step for step, _ in takewhile(lambda two: two[0] == two[1], zip(*both, strict=False))]
        sides = [
            Side(reward, failure, _short(steps[len(same) :][:STEPS]), len(steps[len(same) + STEPS :]))
            for (_, reward, failure), steps in zip(arms, both, strict=True)
        ]
        found.append(
            Contrast(attempt, task, trial, alike, any(both), len(same), _short(same[-SHARED_STEPS:]), *sides)
        )
    return found


def _steps(trajectory: Any) -> list[Turn]:
    """A trajectory is any JSON. Chat messages are shown as a conversation, and a mapping key by key."""
    match trajectory:
        case None:
            return []
        case {"messages": list(messages)} | list(messages):
            return [_step(message) for message in messages]
        case dict():
            return [(key, _text(value)) for key, value in trajectory.items()]
    return [("", line) for line in _text(trajectory).splitlines()]


def _step(message: Any) -> Turn:
    match message:
        case {"role": str(role), "tool_calls": [_, *_] as calls}:
            return role, "\n".join(filter(None, [_text(message.get("content") or ""), *map(_call, calls)]))
        case {"role": str(role), "content": content}:
            return role, _text(content)
    return "", _text(message)


def _call(call: Any) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"→ {name}({_text(arguments)})"
    return f"→ {_text(call)}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _short(steps: list[Turn]) -> list[Turn]:
    return [(clipped(who, 40), clipped(what, STEP_LENGTH)) for who, what in steps]
