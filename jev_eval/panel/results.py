"""From a run's judgments to its document."""

from collections.abc import Iterator
from typing import Any

from contracts.decisions import ONE, RUNTIME, Noul, exact
from jev_eval.analysis import (
    AnalysisOptions,
    Document,
    Fits,
    ItemJudgment,
    Scoring,
    analyse,
    analyse_scores,
    fit,
)
from jev_eval.analysis.flags import Flag, flag
from jev_eval.analysis.records import total
from jev_eval.execution.engines import engine_flags, engine_record, listed
from jev_eval.execution.folder import write_results
from jev_eval.execution.journal import EngineReply
from jev_eval.panel.folder import PanelRun, RequestCell
from jev_eval.panel.items import Split

PAIRED_SECONDS = 1.0
"""Calls that were sent further apart say nothing about which engine is faster."""
MAX_LEFT_OUT = 0.1


def options(run: PanelRun) -> AnalysisOptions:
    chosen = run.design.model_dump(include={"baseline", "margin", "cascade_tolerance", "seed"})
    return AnalysisOptions(**chosen, method=run.plan.format)


def frozen_fits(run: PanelRun) -> Fits | None:
    """What was fitted, or the thresholds that were set in advance where nothing is."""
    return run.fits or (Fits(taus=dict(run.design.thresholds)) if run.design.thresholds else None)


def results(run: PanelRun) -> Document:
    """Before the freeze these are the selection split's numbers, and after it the test split's."""
    document = analysis(run, options(run), frozen_fits(run))
    for name, engine in run.plan.engines.items():
        replies = [reply for reply in run.replies() if reply.engine == name]
        replaced = sum(bool(c.faults and c.judgment) for c in run.every_cell() if c.engine == name)
        record = engine_record(engine, replies) | {"inexact_sums": _inexact(replies), "replaced": replaced}
        document["engines"][name] |= record
        document["flags"] += [found.model_dump() for found in _flags(name, record)]
    return {
        "format": run.plan.format,
        "study": run.design.name,
        "kind": run.plan.kind,
        "status": run.status,
        "split": run.split,
        **document,
        "tolerance": run.tolerance.model_dump(),
        "fits": (fits := frozen_fits(run)) and fits.model_dump(mode="json", exclude={"flags"}),
        **run.stamp(),
    }


def store(run: PanelRun) -> Document:
    return write_results(run.folder, results(run))


def analysis(run: PanelRun, chosen: AnalysisOptions, fits: Fits | None = None) -> Document:
    if run.design.columns.pool:
        return analyse_scores(scorings(run), chosen)
    return analyse(judgments(run, run.split), chosen, fits)


def fitted(run: PanelRun) -> Fits:
    """Without the few requests that cannot be answered: else one bad item would block the study for good."""
    cells = run.cells["selection"].values()
    lost = {
        c.request.key[0] for c in cells if not c.judgment and c.faults >= 2 * (run.design.replacements + 1)
    }
    groups = {cell.request.key[0] for cell in cells}
    if len(lost) > MAX_LEFT_OUT * len(groups):
        lost = set()
    fits = fit((row for row in judgments(run, "selection") if row.call not in lost), options(run))
    if fixed := run.design.thresholds:
        kept = tuple(each for each in fits.flags if each.code != "no_cascade" or each.engine not in fixed)
        fits = fits.model_copy(update={"taus": fits.taus | fixed, "flags": kept})
    if not lost:
        return fits
    message = (
        f"The fits leave out {len(lost):,} of {len(groups):,} selection requests, which failed in two runs."
    )
    return fits.model_copy(update={"flags": (*fits.flags, flag("left_out_of_fit", message))})


def judgments(run: PanelRun, split: Split) -> list[ItemJudgment]:
    """One for each planned item, engine, question and variant."""
    found = []
    for cell in run.cells[split].values():
        response, (group, variant) = _response(run, split, [cell]), cell.request.key
        response |= {"call": group, "variant": variant}
        for slot, item, name in cell.request.slots():
            row = ItemJudgment(item=item.id, question=name, gold=item.gold[name], **response)
            row.weight, row.slices = item.weight, item.slices
            if cell.judgment and (answer := cell.judgment.answers.get(slot)):
                row.answer, row.confidence = answer.label, answer.stated
                if answer.probabilities and isinstance(run.design.questions[name], Noul):
                    row.noul = answer.probabilities["true"]
                else:
                    row.probabilities = answer.probabilities
            found.append(row)
    return found


def scorings(run: PanelRun) -> list[Scoring]:
    cells = run.cells["test"]
    return [
        Scoring(
            pool=pool,
            grades={item.id: int(item.gold[name]) for _, item, name in cell.request.slots()},
            forward=_scores(cell),
            reverse=_scores(cells[pool, "reversed", engine]),
            **_response(run, "test", [cell, cells[pool, "reversed", engine]]),
        )
        for (pool, variant, engine), cell in cells.items()
        if variant == "base"
    ]


def _scores(cell: RequestCell) -> dict[str, float] | None:
    if cell.judgment is None or not cell.judgment.admitted:
        return None
    return {item.id: cell.judgment.answers[slot].score or 0.0 for slot, item, _ in cell.request.slots()}


def _response(run: PanelRun, split: Split, cells: list[RequestCell]) -> dict[str, Any]:
    """What became of the calls behind one judgment. Failed tries are billed in the engine's `spend`."""
    about = {"engine": cells[0].engine, "cluster": cells[0].request.items[0].cluster}
    replies = [cell.judgment for cell in cells if cell.judgment]
    if len(replies) < len(cells):
        return about | {"status": "fault"}
    return about | {
        "status": "admitted" if all(reply.admitted for reply in replies) else "refused",
        "latency_s": sum(reply.seconds for reply in replies),
        "input_tokens": total([reply.input_tokens for reply in replies]),
        "output_tokens": total([reply.output_tokens for reply in replies]),
        "cost_usd": total([reply.usage.cost_usd for reply in replies]),
        "timed": all(_timed(run, split, cell) for cell in cells),
    }


def _timed(run: PanelRun, split: Split, cell: RequestCell) -> bool:
    pair = run.cells[split][(*cell.request.key, str(run.design.baseline))]
    if cell.faults or not cell.judgment or run.plan.engines[cell.engine].identity["kind"] == "log":
        return False
    return (
        not pair.judgment or bool(pair.faults) or abs(cell.tries[0].at - pair.tries[0].at) <= PAIRED_SECONDS
    )


def _inexact(replies: list[EngineReply]) -> int:
    """How many have probabilities whose sum the actor would refuse."""
    sums = (
        [exact(sum(a.probabilities.values())) for a in each.judgment.answers.values() if a.probabilities]
        for each in replies
        if each.judgment
    )
    return sum(any(abs(s - ONE) > exact(RUNTIME.sum) for s in each) for each in sums)


def _flags(name: str, record: Document) -> Iterator[Flag]:
    yield from engine_flags(name, record, "count as wrong")
    if record["failed_tries"]:
        message = f"failed tries: {listed(record['failed_tries'])}. Calls replaced, and left out of latency:"
        yield flag("failed_tries", f"{message} {record['replaced']:,}.", name)
