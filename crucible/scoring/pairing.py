"""Pair two result sets under one contract, and let the rule decide."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from artifacts.inputs import in_bulk
from contracts.contract import Contract, Pack, Task, join_copies
from contracts.errors import UserError
from contracts.evidence import Arm, Evidence, Row, Schedule
from contracts.promotion import decide
from contracts.rule import Rule
from crucible.comparing.findings import findings
from crucible.scoring.results import MAX_PAIRS, EpisodeResult, Results, Selection, TrialLabel
from crucible.scoring.sources import USUAL, read_arms

MAX_LISTED = 100
_ABSENT = EpisodeResult(None, cause="no result")

type TrialsByTask = dict[str, list[TrialLabel | None]]
"""By task, the labels of its trials. None stands for a trial that neither file has."""


@in_bulk()
def score(
    baseline: Path, candidate: Path, rule: Rule, wanted: Selection = USUAL, columns: Sequence[str] = ()
) -> dict[str, Any]:
    """The attempt object. `missing` lists the first of the `missing_episodes`."""
    if rule.minimize == "seconds":
        raise UserError(
            "Two runs met different loads, so their times cannot be compared. "
            "`crucible compare --minimize seconds` plays both arms side by side."
        )
    wanted = replace(wanted, bounds=rule.range, priced=True)
    before, after, notes = read_arms(baseline, candidate, wanted, columns)
    arms = {"baseline": before, "candidate": after}
    _refuse_other_tasks(before, after)
    plan = _plan(before, after)
    contract = Contract(campaign="score", rule=rule, pack=_pack(plan, before, after))
    contract.require_guarded_tasks()
    scored = {name: _arm(name, results, plan, contract) for name, results in arms.items()}
    schedule = Schedule(order=tuple(range(contract.pack.pairs)))
    lost = {name: _unscored(results, plan) for name, results in arms.items()}
    evidence = Evidence.model_validate({"schedule": schedule, "lost": lost, **scored})
    missing = 2 * contract.pack.pairs - sum(len(arm.rows) for arm in scored.values())
    return findings(contract, evidence, decide(contract, evidence)) | {
        "missing_episodes": missing,
        "missing": list(islice(_missing(arms, plan), min(missing, MAX_LISTED))),
        "notes": notes,
    }


def _refuse_other_tasks(before: Results, after: Results) -> None:
    both = f"{before.path} and {after.path}"
    if before.domain and after.domain and before.domain != after.domain:
        raise UserError(f"{both} are of different domains, {before.domain} and {after.domain}. Use one.")
    for what, mine, theirs, fix in (
        ("content", before.contents, after.contents, "Run both arms on one release of the tasks."),
        ("family", before.families, after.families, "Give each task the same family in both."),
    ):
        if changed := [task for task, value in mine.items() if theirs.get(task, value) != value]:
            raise UserError(
                f"{both} differ in the {what} of {len(changed)} task(s), first {changed[0]!r}. {fix}"
            )


def _plan(before: Results, after: Results) -> TrialsByTask:
    """Every task of either file, each with as many trials as the one that has most."""
    tasks, planned = (
        sorted(before.episodes | after.episodes),
        max(before.planned_trials, after.planned_trials),
    )
    _refuse_too_many(len(tasks), planned)
    labels = {
        task: {*range(planned), *before.episodes.get(task, ()), *after.episodes.get(task, ())}
        for task in tasks
    }
    fullest = max(labels.values(), key=len)
    _refuse_too_many(len(tasks), len(fullest))
    return {
        task: [
            *islice(
                chain(sorted(own, key=str), fullest - own if own <= fullest else (), repeat(None)),
                len(fullest),
            )
        ]
        for task, own in labels.items()
    }


def _refuse_too_many(tasks: int, trials: int) -> None:
    if tasks * trials > MAX_PAIRS:
        raise UserError(
            f"{tasks:,} tasks with up to {trials:,} trials are past the limit of {MAX_PAIRS:,} pairs. "
            "Check the task and trial columns."
        )


def _pack(plan: TrialsByTask, before: Results, after: Results) -> Pack:
    """A task of no family is a family of its own, with its copies."""
    families, contents = before.families | after.families, before.contents | after.contents
    tasks = (
        Task(
            id=task,
            family=f"family:{families[task]}" if task in families else f"task:{task}",
            content=contents.get(task, ""),
        )
        for task in plan
    )
    return Pack(tasks=join_copies(tuple(tasks)), trials=len(next(iter(plan.values()))))


def _results(results: Results, plan: TrialsByTask) -> Iterator[tuple[str, int, EpisodeResult]]:
    for task, labels in plan.items():
        episodes = results.episodes.get(task, {})
        for trial, label in enumerate(labels):
            yield task, trial, _ABSENT if label is None else episodes.get(label, _ABSENT)


def _arm(name: str, results: Results, plan: TrialsByTask, contract: Contract) -> Arm:
    rule, scaled = contract.rule, contract.rule.scale is not None
    rows = (
        Row(
            contract=contract.id,
            commit=name,
            task=task,
            trial=trial,
            seed=0,
            reward=rule.reward(given, ending) if scaled else given,
            ending=ending,
            usage=usage or {},
            seconds=seconds,
        )
        for task, trial, (given, ending, _, usage, seconds) in _results(results, plan)
        if given is not None
    )
    return Arm(commit=name, rows=tuple(rows))


def _unscored(results: Results, plan: TrialsByTask) -> list[int]:
    """The pairs that a file lists with no reward, which are lost. One that it lacks altogether is not."""
    found = enumerate(result for _, _, result in _results(results, plan))
    return [pair for pair, result in found if result.reward is None and result is not _ABSENT]


def _missing(arms: dict[str, Results], plan: TrialsByTask) -> Iterator[dict[str, Any]]:
    for name, results in arms.items():
        for task, trial, result in _results(results, plan):
            if result.reward is None:
                yield {"arm": name, "task": task, "trial": plan[task][trial], "cause": result.cause}
