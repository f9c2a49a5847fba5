"""Train tasks by attempts. Each head has a column of its own, before the candidates that met it."""

from dataclasses import dataclass
from itertools import groupby

from crucible.reporting.heads import Document, heads
from crucible.reporting.warehouse import Warehouse

TASKS = 150

_MEASURED = """
FROM episodes WHERE stage = 'train' AND arm <> 'probe' AND contract = $contract
"""
# Where there are too many tasks, those whose rewards varied most have most to tell.
_TASKS = f"""
SELECT task FROM (
    SELECT task, avg(reward) AS mean {_MEASURED} GROUP BY task
    ORDER BY round(var_pop(reward), 9) DESC NULLS FIRST, task LIMIT {TASKS}
) ORDER BY round(mean, 9), task
"""
_CELLS = f"""
SELECT generation, commit, task, avg(reward) {_MEASURED}
AND task IN (SELECT unnest($tasks)) AND commit IN (SELECT unnest($commits)) GROUP BY ALL
"""


@dataclass(frozen=True)
class Column:
    generation: int
    commit: str | None
    attempt: Document | None
    """None for a head."""


@dataclass(frozen=True)
class GridCell:
    state: str
    """`passed`, `partly`, `failed`, `fault` or `unplayed`."""
    reward: float | None = None


@dataclass(frozen=True)
class Grid:
    columns: list[Column]
    rows: dict[str, list[GridCell]]


def grid(warehouse: Warehouse, attempts: list[Document]) -> Grid:
    columns, scope = _columns(warehouse, attempts), {"contract": warehouse.status["contract"]}
    tasks = [task for (task,) in warehouse.db.execute(_TASKS, scope).fetchall()]
    if not tasks:
        return Grid(columns, {})
    scope |= {"tasks": tasks, "commits": [column.commit for column in columns]}
    cells = {tuple(key): _cell(mean) for *key, mean in warehouse.db.execute(_CELLS, scope).fetchall()}
    unplayed = GridCell("unplayed")
    return Grid(
        columns,
        {
            task: [cells.get((each.generation, each.commit, task), unplayed) for each in columns]
            for task in tasks
        },
    )


def _columns(warehouse: Warehouse, attempts: list[Document]) -> list[Column]:
    generations = dict(warehouse.db.sql("SELECT number, generation FROM attempts").fetchall())
    commits, columns = [head.commit for head in heads(warehouse.status)], []
    for generation, met in groupby(attempts, lambda attempt: generations[attempt["number"]]):
        columns.append(Column(generation, commits[generation], None))
        columns += [Column(generation, _own_commit(attempt), attempt) for attempt in met]
    return columns


def _own_commit(attempt: Document) -> str | None:
    """A duplicate can be the very commit of an earlier attempt, whose episodes are not its own."""
    return None if "duplicate_candidate" in attempt["reasons"] else attempt["commit"]


def _cell(mean: float | None) -> GridCell:
    return GridCell({None: "fault", 0.0: "failed", 1.0: "passed"}.get(mean, "partly"), mean)
