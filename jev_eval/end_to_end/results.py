"""From a run's trials to its document."""

from collections.abc import Iterator
from dataclasses import asdict

from jev_eval.analysis import AnalysisOptions, Document
from jev_eval.analysis.delivery import TrialCell, TrialOutcome, analyse_delivery
from jev_eval.analysis.flags import Flag, flag
from jev_eval.end_to_end.folder import TRIALS, EndToEndRun
from jev_eval.end_to_end.notes import NATURAL
from jev_eval.end_to_end.plan import PlannedTrial
from jev_eval.execution.engines import SCRIPTED, counted, engine_flags, engine_record, listed, spend
from jev_eval.execution.folder import write_results


def options(run: EndToEndRun) -> AnalysisOptions:
    return AnalysisOptions(**run.design.model_dump(include={"baseline", "margin", "seed"}))


def cells(run: EndToEndRun) -> list[TrialCell]:
    """One for each planned cell, by its last trial, arm by arm."""
    arms = list(run.plan.arms)
    return [_cell(run, place) for place in sorted(run.cells, key=lambda place: arms.index(place.arm))]


def analysis(run: EndToEndRun, chosen: AnalysisOptions) -> Document:
    """Natural tasks count strict success and injected ones recovery, so each condition also stands alone."""
    planned = cells(run)
    conditions: dict[str, list[TrialCell]] = {}
    for cell in planned:
        conditions.setdefault(run.plan.tasks[cell.slot.rpartition("#")[0]].condition, []).append(cell)
    apart = {name: analyse_delivery(found, chosen) for name, found in sorted(conditions.items())}
    return analyse_delivery(planned, chosen) | {"conditions": apart}


def results(run: EndToEndRun) -> Document:
    plan, document = run.plan, analysis(run, options(run))
    replies = [reply for trial in run.trials.values() for reply in trial.replies()]
    judges = {
        name: engine_record(engine, [reply for reply in replies if reply.engine == name])
        for name, engine in plan.engines.items()
    }
    for name, arm in document["arms"].items():
        arm |= {"route": plan.arms[name].model_dump(), **_tries(run, name)}
        arm |= {"helper": _helper(run, name)} if run.design.swap == "helper" else {}
    document["flags"] += [found.model_dump() for found in _flags(run, judges, document["arms"])]
    return {
        "format": 1,
        "study": run.design.name,
        **run.design.model_dump(include={"kind", "swap", "form", "judge", "follows"}),
        "status": run.status,
        "environment": plan.environment,
        "actor": {"real_model": plan.real_actor, "identity": plan.actor},
        "judges": judges,
        **document,
        "trials": [_row(run, place) for place in run.cells],
        **run.stamp(),
    }


def store(run: EndToEndRun) -> Document:
    return write_results(run.folder, results(run))


def _cell(run: EndToEndRun, place: PlannedTrial) -> TrialCell:
    task, tries = run.plan.tasks[place.task], run.cells[place]
    last = tries[-1] if tries and not tries[-1].interrupted and tries[-1].files is not None else None
    valid, phases = last is not None and last.ending.scored, last.phases() if last else {}
    return TrialCell(
        slot=f"{place.task}#{place.trial}",
        arm=place.arm,
        status="valid" if valid else "invalid" if tries else "not_started",
        cluster=task.cluster,
        injected=task.condition != NATURAL,
        outcome=last.outcome(run.plan.arms[place.arm].fallback is not None)
        if last and valid
        else TrialOutcome(),
        seconds={phase: seconds for phase, (seconds, _) in phases.items()},
        cost_usd={phase: usage.cost_usd for phase, (_, usage) in phases.items()},
    )


def _row(run: EndToEndRun, place: PlannedTrial) -> Document:
    cell, tries = _cell(run, place), run.cells[place]
    return {
        **place._asdict(),
        "cluster": cell.cluster,
        "condition": run.plan.tasks[place.task].condition,
        "status": cell.status,
        "success": cell.success,
        **asdict(cell.outcome),
        "reward": tries[-1].reward if tries else None,
        "verdicts": tries[-1].verdicts() if tries else [],
        "seconds": cell.seconds,
        "cost_usd": cell.cost_usd,
        "tries": [
            {"folder": f"{TRIALS}/{each.name}", "ending": each.ending.value, "interrupted": each.interrupted}
            for each in tries
        ],
    }


def _tries(run: EndToEndRun, arm: str) -> Document:
    """Every trial of the arm was paid for, also those that another took the place of."""
    own = [tries for place, tries in run.cells.items() if place.arm == arm]
    earlier = [trial for tries in own for trial in tries[:-1]]
    return {
        "replaced": counted([trial.ending.value for trial in earlier if not trial.excused]),
        "restarted": counted([trial.ending.value for trial in earlier if trial.excused]),
        "spend": spend([trial.usage() for tries in own for trial in tries]),
    }


def _helper(run: EndToEndRun, arm: str) -> Document:
    """Its answers that have a gold label, in the valid cells. A refused answer is wrong."""
    right = [
        bool(asked.judgment and name in asked.judgment.answers and asked.judgment.answers[name].label == gold)
        for place, tries in run.cells.items()
        if place.arm == arm and tries and tries[-1].ending.scored
        for asked in tries[-1].asked["helper"]
        for name, gold in run.plan.tasks[place.task].gold.items()
    ]
    return {"graded": len(right), "correct": sum(right) if right else None}


def _flags(run: EndToEndRun, judges: Document, arms: Document) -> Iterator[Flag]:
    if not run.plan.real_actor:
        yield flag("scripted", SCRIPTED, "actor")
    for name, judge in judges.items():
        yield from engine_flags(name, judge, "decide nothing")
    if all(arm["strict_success"] == arm["recovered"] == 0 for arm in arms.values()):
        yield flag("floor", "No arm ever succeeded, so none can be told from another. Check tasks and actor.")
    for name, arm in arms.items():
        if arm["replaced"]:
            yield flag("replaced", f"trials replaced, as preregistered: {listed(arm['replaced'])}.", name)
        if arm["restarted"]:
            yield flag("restarted", f"trials begun again after a stop: {listed(arm['restarted'])}.", name)
