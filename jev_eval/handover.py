"""From a log to a cascade: which items to label, which threshold is safe, and whether it still is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actor.cascade import CascadeEvidence, CascadeFile, FittedEngine
from contracts.errors import UserError
from jev_eval.analysis import Document
from jev_eval.analysis.bootstrap import FEWEST_CLUSTERS
from jev_eval.analysis.bounds import exact_upper, fewest_items
from jev_eval.analysis.flags import Flag, flag
from jev_eval.analysis.panel import choose_baseline, choose_engine
from jev_eval.analysis.records import DECIMALS, Booleans, Integers, known
from jev_eval.analysis.thresholds import Sweep, Traffic
from jev_eval.log import FAULT, Coded, Log
from jev_eval.rates import clusters, corrected_rates, draws

TABLE_ROWS = 10
LISTED_GROUPS = 255
DRIFT_ALPHA = 0.05
"""Of each of two bounds that must fail to overlap, which makes a false alarm about 1% likely."""


@dataclass(frozen=True)
class Pairing:
    """One question of a log, and the two engines of a cascade."""

    log: Log
    question: int
    engine: int
    baseline: int

    @classmethod
    def of(cls, log: Log, baseline: str | None, engine: str | None, question: str | None) -> "Pairing":
        """By default the baseline is `llm`, or else an engine without confidence, or else the first."""
        names, path = log.engines, log.table.path
        rated = {names[at] for at in np.unique(log.engine.codes[~np.isnan(log.confidence)])}
        others = [name for name in names if engine is None or name != choose_engine(names, engine)]
        dear = choose_baseline(sorted(others, key=rated.__contains__) or names, baseline)
        cheap = [choose_engine(names, engine)] if engine else [name for name in names if name != dear]
        if not cheap or cheap == [dear]:
            raise UserError(
                f"A cascade needs two engines. Add the other's answers to the same items to {path}. "
                "For one engine's true pass rate, use `label --random` and `recompute --labels`."
            )
        if not (usable := [name for name in cheap if name in rated]):
            raise UserError(
                f"{cheap[0]} has no confidence in {path}. Add a column confidence or p_LABEL columns, "
                "or name another --baseline."
            )
        if len(usable) > 1:
            raise UserError(f"Which engine should go first? Give --engine one of: {', '.join(usable)}.")
        asked = log.questions
        if question not in asked and (len(asked) > 1 or (question and asked != [""])):
            raise UserError(f"A cascade serves one question. Give --question one of: {', '.join(asked)}.")
        return cls(
            log, asked.index(question) if question in asked else 0, names.index(usable[0]), names.index(dear)
        )

    def names(self) -> Document:
        log = self.log
        names = {"engine": log.engines[self.engine], "baseline": log.engines[self.baseline]}
        return names | {"question": log.questions[self.question] or None}

    def column(self, values: Any, engine: int, missing: float) -> Any:
        """By item."""
        return np.append(values, missing)[self.log.rows(self.question, engine)]

    def answered(self, engine: int) -> Booleans:
        return np.asarray(self.column(self.log.status, engine, FAULT) != FAULT)

    def split(self, name: str) -> Booleans:
        split = self.log.split
        return (
            split.codes == split.values.index(name)
            if len(split.values) > 1
            else np.full(len(split.codes), name != "test")
        )

    def traffic(self, items: Integers) -> Traffic:
        """Where the baseline's answer was lost, it may have been right. A refused one is wrong."""
        log = self.log
        ours, theirs = (self.column(log.answer, each, -1)[items] for each in (self.engine, self.baseline))
        lost, labelled = ~self.answered(self.baseline)[items], log.gold[self.question, items]
        # A label that no engine ever gave may be a slip, or a word such as "unsure". It excuses nothing.
        gold = np.where(labelled < log.offered, labelled, -1)
        differs = (ours >= 0) & (lost | ((theirs >= 0) & (ours != theirs)))
        loss = np.where(lost, ours != gold, (theirs == gold).astype(float) - (ours == gold))
        draw = np.zeros(len(items))
        draw[differs] = draws(log.items[at] for at in items[differs])
        return Traffic(
            confidence=self.column(log.confidence, self.engine, np.nan)[items],
            differs=differs,
            loss=np.where(differs, np.where(gold < 0, np.nan, loss), 0),
            truth=np.where(gold < 0, theirs, gold),
            weight=log.weight[items],
            cluster=clusters(log)[items],
            asked=(labelled >= 0) | log.listed[self.question, items],
            draw=draw,
        )

    def items(self, split: str = "selection") -> Integers:
        """Those that the cheap engine answered: where it did not, nothing is known of a cascade."""
        if not len(found := np.flatnonzero(self.answered(self.engine) & self.split(split))):
            raise UserError(f"{self.names()['engine']} answered no {split} item. Add its answers.")
        return found

    def model(self, engine: int) -> str | None:
        log = self.log
        models = log.models((log.engine.codes == engine) & (log.question.codes == self.question))
        if len(models) > 1:
            raise UserError(
                f"{log.engines[engine]} answered as {' and '.join(models[:3])}, and a threshold holds for "
                f"one version. Keep the rows of one in {log.table.path}."
            )
        return next(iter(models), None)


def to_label(pairing: Pairing, count: int, tolerance: float) -> tuple[Integers, int]:
    """The items whose labels promise the most coverage, and how many disagreements lack a label."""
    items = pairing.items()
    sweep = Sweep(traffic := pairing.traffic(items))
    done = (pairing.log.gold[pairing.question, items] >= 0) | pairing.log.listed[pairing.question, items]
    return items[sweep.worth_labelling(count, tolerance, done)], int((traffic.differs & ~done).sum())


def at_random(log: Log, question: int, count: int) -> Integers:
    waiting = np.unique(log.item.codes[log.question.codes == question])
    waiting = waiting[(log.gold[question, waiting] < 0) & ~log.listed[question, waiting]]
    return waiting[np.argsort(draws(log.items[at] for at in waiting))[:count]]


def handover(pairing: Pairing, tolerance: float, threshold: float | None = None) -> Document:
    """With a `threshold` that was chosen in advance, only that one is tested."""
    log, items = pairing.log, pairing.items()
    sweep = Sweep(traffic := pairing.traffic(items), threshold)
    if not len(sweep.thresholds):
        raise UserError(f"{pairing.names()['engine']} has no admitted answer with a confidence. Add some.")
    (estimate, upper), lost = sweep.bound(), sweep.lost_classes()
    at = sweep.lowest_safe(tolerance)
    if threshold is not None:
        at = len(upper) - 1 if round(upper[-1], DECIMALS) <= tolerance and lost[-1] < 0 else None
    planned = (pairing.answered(pairing.engine) | pairing.answered(pairing.baseline)) & pairing.split(
        "selection"
    )
    answered = float(log.weight[items].sum() / log.weight[planned].sum())

    def row(step: int) -> Document:
        return {
            "threshold": float(sweep.thresholds[step]),
            "coverage": min(round(float(sweep.coverage[step]) * answered, DECIMALS), 1),
            "loss_upper": float(upper[step]),
            "loss_estimate": float(estimate[step]),
            "disagreements": int(sweep.ends[step]),
        }

    steps = np.searchsorted(sweep.coverage, np.linspace(0, 1, TABLE_ROWS + 1)[1:] - 1e-9).clip(
        max=len(upper) - 1
    )
    failed = len(upper) - 1 if threshold is not None and at is None else 0 if at is None else at + 1
    nothing = {
        "threshold": None,
        "coverage": 0,
        "loss_upper": None,
        "loss_estimate": None,
        "disagreements": 0,
    }
    flags = [
        *log.flags,
        *log.refusal_flags(),
        *_flags(pairing, sweep, tolerance, int(planned.sum()) - len(items)),
    ]
    if failed < len(lost) and lost[failed] >= 0:
        message = f'from {sweep.thresholds[failed]:g} down it would lose most of "{log.spelt[lost[failed]]}".'
        flags.append(flag("class_lost", message, log.engines[pairing.engine]))
    document: Document = (nothing if at is None else row(at)) | pairing.names()
    document |= {
        "tolerance": tolerance,
        "preregistered": threshold,
        "items": int(planned.sum()),
        "labels": int((log.gold[pairing.question, items] >= 0).sum()),
        "unlabelled_disagreements": int(np.isnan(traffic.loss).sum()),
        "table": [row(step) for step in sorted({*steps.tolist(), *([] if at is None else [at])})],
        "rates": [
            each for each in corrected_rates(log) if each["question"] == log.questions[pairing.question]
        ],
    }
    if at is not None:
        document |= _details(pairing, items, traffic, float(sweep.thresholds[at]))
        document["evidence"] = evidence(sweep, at, tolerance).model_dump()
        if pairing.split("test").any():
            document["test"] = retest(pairing, "test", document["threshold"], evidence(sweep, at, tolerance))
    return document | {"flags": [each.model_dump() for each in flags]}


def evidence(sweep: Sweep, at: int, tolerance: float) -> CascadeEvidence:
    return CascadeEvidence(
        items=len(sweep.traffic.weight),
        effective_items=float(sweep.size[at]),
        coverage=min(float(sweep.coverage[at]), 1.0),
        disagreement=min(float(sweep.differences[at]), 1.0),
        loss_upper=float(sweep.bound()[1][at]),
        tolerance=tolerance,
    )


def cascade_file(pairing: Pairing, document: Document, engines: Mapping[str, Any]) -> CascadeFile:
    """`engines` are the settings of those that a study file describes."""
    log = pairing.log
    seen = np.unique(log.answer[log.question.codes == pairing.question])
    codes = sorted({*seen[seen >= 0].tolist(), *log.choices[pairing.question]})
    engine, baseline = (
        FittedEngine.of(log.engines[at], pairing.model(at), engines.get(log.engines[at]))
        for at in (pairing.engine, pairing.baseline)
    )
    return CascadeFile(
        threshold=document["threshold"],
        engine=engine,
        baseline=baseline,
        labels={log.questions[pairing.question]: tuple(sorted(log.spelt[code] for code in codes))},
        evidence=CascadeEvidence(**document["evidence"]),
    )


def check(file: CascadeFile, log: Log) -> Document:
    """Whether a cascade still holds on a newer log."""
    if len(file.labels) > 1:
        raise UserError("`check` takes a cascade of one question. For several, run their study on new items.")
    ((question, labels),) = file.labels.items()
    pairing = Pairing.of(log, file.baseline.name, file.engine.name, question or None)
    said = log.answer[(log.question.codes == pairing.question) & (log.answer >= 0)]
    if len(said) and np.isin(said, [log.code(label) for label in labels]).mean() < 0.5:
        raise UserError(
            f"Most answers in {log.table.path} are not among the cascade's labels, such as {labels[0]}. "
            "It was fitted for another question. Name the log of that one."
        )
    log.split = Coded(log.split.codes, [])
    document = retest(pairing, "selection", file.threshold, file.evidence)
    for fitted, at in ((file.engine, pairing.engine), (file.baseline, pairing.baseline)):
        own = (log.engine.codes == at) & (log.question.codes == pairing.question)
        document["problems"] += filter(None, map(fitted.objection, log.models(own)))
    if document["problems"]:
        document |= {"holds": False, "state": "broken"}
    flags = [each.model_dump() for each in (*log.flags, *log.refusal_flags())]
    return document | pairing.names() | {"fitted": file.evidence.model_dump(), "flags": flags}


def retest(pairing: Pairing, split: str, threshold: float, fitted: CascadeEvidence) -> Document:
    """`confirmed` if these items prove it afresh, `broken` if they speak against it, and else `consistent`.

    In production the baseline sees only a sample of the answers that stand. That sample speaks for them all.
    """
    items = pairing.items(split)
    everything = pairing.traffic(items)
    kept, both = everything.confidence >= threshold, pairing.answered(pairing.baseline)[items]
    if kept.any() and not (kept & both).any():
        raise UserError(
            f"{pairing.names()['baseline']} answered none of the items that the cascade keeps, "
            "so no loss could show. Ask it about a random sample of them too, and log its answers."
        )
    traffic, weight = pairing.traffic(items[both | ~kept]), everything.weight
    scale = weight[kept].sum() / weight[kept & both].sum() if kept.any() else 1
    sweep = Sweep(replace(traffic, weight=traffic.weight * np.where(kept[both | ~kept], scale, 1)), threshold)
    (estimate, upper), lower = (each[-1] for each in sweep.bound()), -sweep.bound(-1)[1][-1]
    differing, size, tolerance = float(sweep.differences[-1]), sweep.size[-1], fitted.tolerance
    then = exact_upper(fitted.disagreement, fitted.effective_items, DRIFT_ALPHA)
    problems = []
    if lower > tolerance:
        problems.append(f"It loses at least {100 * lower:.2f} points, and {100 * tolerance:g} may be lost.")
    elif estimate > tolerance and 1 - exact_upper(1 - differing, size, DRIFT_ALPHA) > then:
        problems.append(
            f"It overrules the baseline on {differing:.1%} of the items, against {fitted.disagreement:.1%} "
            "when it was fitted. Label some of them, or fit it again."
        )
    if (lost := sweep.lost_classes()[-1]) >= 0:
        problems.append(f'It loses most of "{pairing.log.spelt[lost]}".')
    return {
        "holds": not problems,
        "state": "broken" if problems else "confirmed" if upper <= tolerance else "consistent",
        "problems": problems,
        "threshold": threshold,
        "tolerance": tolerance,
        "items": len(items),
        "compared": int((kept & both).sum()),
        "coverage": float(sweep.coverage[-1]),
        "disagreement": differing,
        "loss_lower": float(lower),
        "loss_upper": float(upper),
    } | _details(pairing, items[both | ~kept], sweep.traffic, threshold)


def _details(pairing: Pairing, items: Integers, traffic: Traffic, threshold: float) -> Document:
    """Each class and slice by itself, and what an item costs with and without the cascade."""
    log, kept = pairing.log, traffic.confidence >= threshold
    slices = {name: Coded(each.codes[items], each.values) for name, each in log.slices.items()}
    per_item = {}
    for name, column in log.amounts.items():
        ours, theirs = (
            pairing.column(column.numbers(), each, np.nan)[items]
            for each in (pairing.engine, pairing.baseline)
        )
        sides = {"baseline": theirs, "cascade": ours + np.where(kept, 0, theirs)}
        per_item[name] = {side: known(np.average(of, weights=traffic.weight)) for side, of in sides.items()}
    return {
        "classes": _groups(Coded(traffic.truth, log.spelt), traffic, kept),
        "slices": {name: _groups(each, traffic, kept) for name, each in slices.items()},
        "per_item": per_item,
    }


def _groups(groups: Coded, traffic: Traffic, kept: Booleans) -> Document:
    """Those that may lose the most come first. Here every disagreement without a label counts as a loss."""
    inside = groups.codes >= 0
    items, whole, covered, lost = (
        np.bincount(groups.codes[inside], None if each is None else (traffic.weight * each)[inside])
        for each in (None, 1, kept, kept * np.nan_to_num(traffic.loss, nan=1))
    )
    present = np.flatnonzero(items)
    return {
        groups.values[at]: {
            "items": int(items[at]),
            "coverage": covered[at] / whole[at],
            "worst_loss": lost[at] / whole[at],
        }
        for at in present[np.argsort(-lost[present] / whole[present], kind="stable")][:LISTED_GROUPS]
    }


def _flags(pairing: Pairing, sweep: Sweep, tolerance: float, unanswered: int) -> Iterator[Flag]:
    log, names, items = pairing.log, pairing.names(), pairing.items()
    for engine in (pairing.engine, pairing.baseline):
        pairing.model(engine)
    if sweep.clusters < FEWEST_CLUSTERS or len(items) < fewest_items(tolerance):
        message = (
            f"A loss of {100 * tolerance:g} points cannot be ruled out with fewer than "
            f"{fewest_items(tolerance):,} items, or fewer than {FEWEST_CLUSTERS} clusters."
        )
        yield flag("too_few", message)
    if unanswered:
        yield flag(
            "incomplete", f"{unanswered:,} items have no answer, and count as not covered.", names["engine"]
        )
    if lost := int((~pairing.answered(pairing.baseline)[items]).sum()):
        message = f"{lost:,} items have no answer. Each counts as a loss until a label says otherwise."
        yield flag("incomplete", message, names["baseline"])
    gold = log.gold[pairing.question, items]
    if len(odd := gold[gold >= log.offered]):
        message = (
            f'{len(odd):,} labels, such as "{log.spelt[odd[0]]}", are no engine\'s answer, and are not used.'
        )
        yield flag("unknown_labels", message)
