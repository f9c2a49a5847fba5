"""The analysis of a table of responses, on the items that have labels."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from contracts.decisions import Tolerance
from contracts.errors import UserError
from jev_eval.analysis import AnalysisOptions, Document, Fits, ItemJudgment, analyse, fit
from jev_eval.analysis.flags import flag
from jev_eval.log import Log
from jev_eval.rates import corrected_rates, look_random


def recompute_table(
    path: Path,
    options: AnalysisOptions,
    tolerance: Tolerance,
    analysis: Callable[[list[ItemJudgment], AnalysisOptions, Fits | None], Document] = analyse,
    labels: Path | None = None,
) -> Document:
    log = Log(path, tolerance, labels)
    judgments, fits = tested(log, options)
    document = analysis(judgments, options, fits)
    flags = [*log.flags, *log.refusal_flags()]
    for engine, numbers in document["engines"].items():
        numbers["refusals"] = dict(log.refusals.get(engine, {}))
        numbers["reported_models"] = models = log.models(log.engine.codes == log.engines.index(engine))
        if len(models) > 1:
            flags.append(flag("mixed_models", f"replies came from {', '.join(models[:5])}.", engine))
    if fits:
        document |= {"split": "test", "fits": fits.model_dump(mode="json", exclude={"flags"})}
    if unlabelled := int((log.gold < 0).all(axis=0).sum()):
        message = f"{unlabelled:,} of {len(log.items):,} items have no label, and count only in the rates."
        flags.append(flag("unlabelled", message))
        document |= {"unlabelled": unlabelled, "rates": corrected_rates(log)}
        if not all(look_random(log, at, labels >= 0) for at, labels in enumerate(log.gold)):
            _withhold(document["comparisons"])
            message = (
                "The labelled items differ from the rest, so their scores do not describe the log. "
                "`jev-eval handover` can use any labels."
            )
            flags.append(flag("labels_not_random", message))
    document["flags"] += [found.model_dump() for found in flags]
    return document | {"sum_tolerance": tolerance.sum, "labels": labels and str(labels)}


def tested(log: Log, options: AnalysisOptions) -> tuple[list[ItemJudgment], Fits | None]:
    """With both splits: the test split's judgments, and what was fitted on the other's."""
    if (log.gold < 0).all():
        raise UserError(
            f"{log.table.path} has no labels in a column named gold. Add some, or ask what can be shown "
            f"without any: jev-eval handover {log.table.path}"
        )
    if len(log.split.values) < 2:
        return log.judgments(), None
    test = log.split.codes == log.split.values.index("test")
    selection, judgments = log.judgments(~test), log.judgments(test)
    if not selection or not judgments:
        raise UserError(f"One split of {log.table.path} has no labels. Add some, or remove the split column.")
    lost = {each.item for each in selection if each.status == "fault"}
    answered = np.bincount(log.item.codes) >= len(log.engines)
    lost |= {log.items[at] for at in np.flatnonzero(~answered & ~test)}
    fits = fit([each for each in selection if each.item not in lost], options)
    if lost:
        left_out = flag("left_out_of_fit", f"The fits leave out {len(lost):,} items that lack an answer.")
        fits = fits.model_copy(update={"flags": (*fits.flags, left_out)})
    return judgments, fits


def _withhold(comparisons: list[dict[str, Any]]) -> None:
    for found in comparisons:
        if found["decision"] != "invalidated":
            found |= {"decision": "mixed", "reason": "labels_not_random"}
