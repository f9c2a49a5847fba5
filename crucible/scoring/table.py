"""A table of task, trial and reward."""

import re
from functools import lru_cache
from pathlib import Path

from artifacts.tables import Row, read_table
from contracts.usage import Usage
from crucible.scoring.results import EpisodeResult, Results, TrialLabel

TASK = ("task", "task_id", "id")
TRIAL = ("trial", "trial_id")
FAMILY = ("family", "family_id")
_NUMBERED = re.compile(r"(\d{1,18})(?:[.,]0{1,2})?", re.ASCII)


def table_results(path: Path, priced: bool) -> Results:
    table, results = read_table(path, required=(TASK, "reward")), Results(path)
    has_trials, has_families = table.find(TRIAL), table.find(FAMILY)
    for row in table:
        task, trial = row.id(TASK), _trial(row) if has_trials else 0
        trials = results.episodes.setdefault(task, {})
        if trial in trials:
            if not has_trials:
                raise row.refuse(TASK, 'is a duplicate. Remove it, or number its rows in a "trial" column.')
            first = next(other for other in table if (other.id(TASK), _trial(other)) == (task, trial))
            raise row.repeats(first, TASK, TRIAL)
        trials[trial] = _priced(row) if priced else _result(row)
        family = row.text(FAMILY) if has_families else None
        if family and (known := results.families.setdefault(task, family)) != family:
            raise row.refuse(FAMILY, f"differs from this task's {table.quote(known)} above. Give it one.")
    return results


def _trial(row: Row) -> TrialLabel:
    return _label(row.text(TRIAL) or row.id(TRIAL))


@lru_cache(maxsize=1024)
def _label(label: str) -> TrialLabel:
    """`1`, `01` and `1.0` are one trial."""
    return int(numbered[1]) if (numbered := _NUMBERED.fullmatch(label)) else label


def _result(row: Row) -> EpisodeResult:
    reward = row.number("reward")
    if reward is None:
        return EpisodeResult(None, cause=f"empty reward on {row.table.unit} {row.line}")
    if not 0 <= reward <= 1:
        raise row.refuse("reward", "is not between 0 and 1. Rescale the rewards, or write them with a %.")
    return EpisodeResult(reward)


def _priced(row: Row) -> EpisodeResult:
    """With what the optional columns say that the episode used."""
    amounts = {name: row.number(name) for name in ("cost_usd", "seconds")}
    for name, amount in amounts.items():
        if not 0 <= (amount or 0) <= 1e9:
            raise row.refuse(name, "is not between 0 and a billion. Mend it, or leave the cell empty.")
    usage = Usage(calls=row.count("calls"), tokens=row.count("tokens"), cost_usd=amounts["cost_usd"])
    return _result(row)._replace(
        usage={"assay": usage} if usage != Usage() else None, seconds=amounts["seconds"]
    )
