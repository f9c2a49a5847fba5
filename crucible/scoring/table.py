"""A table of task, trial and reward."""

import re
from functools import lru_cache

from artifacts.tables import Row, read_table
from contracts.errors import UserError
from contracts.usage import Usage
from crucible.scoring.results import EpisodeResult, Results, Source, TrialLabel

TASK = ("task", "task_id", "id")
TRIAL = ("trial", "trial_id")
FAMILY = ("family", "family_id")
_NUMBERED = re.compile(r"(\d{1,18})(?:[.,]0{1,2})?", re.ASCII)


def table_results(source: Source) -> Results:
    path, wanted = source.path, source.wanted
    ids, score = wanted.id or TASK, wanted.metric or "reward"
    if (
        len(source.document) > 1
        and any(isinstance(each, dict | list) for each in source.document.values())
        and not any(name.lower() == score.lower() for name in source.document)
    ):
        raise UserError(
            f"{path} is not a result file of tau2, Inspect, promptfoo, lm-eval, Terminal-Bench or SWE-bench, "
            f"and no table with a column {score!r}. Name a table's columns with --id and --metric."
        )
    table, results = read_table(path, required=(ids, score)), Results(path)
    has_trials, has_families = table.find(TRIAL), table.find(FAMILY)
    for row in table:
        task, trial = row.id(ids), _trial(row) if has_trials else 0
        trials = results.episodes.setdefault(task, {})
        if trial in trials:
            if not has_trials:
                raise row.refuse(ids, 'is a duplicate. Remove it, or number its rows in a "trial" column.')
            first = next(other for other in table if (other.id(ids), _trial(other)) == (task, trial))
            raise row.repeats(first, ids, TRIAL)
        trials[trial] = _result(row, score, wanted.bounds)
        if wanted.priced:
            trials[trial] = _priced(row, trials[trial])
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


def _result(row: Row, score: str, bounds: tuple[float, float]) -> EpisodeResult:
    reward = row.number(score)
    if reward is None:
        return EpisodeResult(None, cause=f"empty reward on {row.table.unit} {row.line}")
    if not bounds[0] <= reward <= bounds[1]:
        raise row.refuse(
            score,
            f"is not between {bounds[0]:g} and {bounds[1]:g}. Give their --range, or write them with a %.",
        )
    return EpisodeResult(reward)


def _priced(row: Row, result: EpisodeResult) -> EpisodeResult:
    """With what the optional columns say that the episode used."""
    amounts = {name: row.number(name) for name in ("cost_usd", "seconds")}
    for name, amount in amounts.items():
        if not 0 <= (amount or 0) <= 1e9:
            raise row.refuse(name, "is not between 0 and a billion. Mend it, or leave the cell empty.")
    usage = Usage(calls=row.count("calls"), tokens=row.count("tokens"), cost_usd=amounts["cost_usd"])
    return result._replace(usage={"assay": usage} if usage != Usage() else None, seconds=amounts["seconds"])
