"""What a reader must know before trusting a number."""

from collections.abc import Iterator

import numpy as np

from contracts.base import Frozen
from jev_eval.analysis.classes import lost_groups
from jev_eval.analysis.panel import Answers, Panel
from jev_eval.analysis.records import Method

SATURATED = 0.98
"""A panel on which every engine scores this or more cannot tell them apart."""


class Flag(Frozen):
    code: str
    message: str
    engine: str | None = None
    question: str | None = None


def flag(code: str, message: str, engine: str | None = None, question: str = "") -> Flag:
    subject = " on ".join(filter(None, (engine, question)))
    message = f"{subject}: {message}" if subject else message
    return Flag(code=code, message=message, engine=engine, question=question or None)


def constant_answer(answers: Answers) -> str | None:
    """The one answer that an engine gave to items of different gold."""
    said = set(answers.answer) - {None}
    gold = {label for label, answer in zip(answers.gold, answers.answer, strict=True) if answer is not None}
    return said.pop() if len(said) == 1 and len(gold) > 1 else None


def panel_flags(panel: Panel, method: Method) -> Iterator[Flag]:
    for engine, outcomes in panel.joint.items():
        if faults := outcomes.fault.sum():
            lacking = (
                f'{faults:,} of {len(panel.items):,} items, such as "{panel.items[outcomes.fault.argmax()]}"'
            )
            message = f"there is no response to {lacking}, so its scores are unknown."
            yield flag("incomplete", message, engine)
        if refused := (~outcomes.admitted & ~outcomes.fault).sum():
            message = (
                f"the answers to {refused:,} of {len(panel.items):,} items were refused, and count as wrong."
            )
            yield flag("refused", message, engine)
        for question, answers in panel.answers[engine].items():
            if (answer := constant_answer(answers)) is not None:
                yield flag("constant_answer", f'every answer was "{answer}".', engine, question)
    for question, answers in panel.answers[panel.engines[0]].items():
        if len(set(answers.gold)) == 1:
            message = f'Every gold label is "{answers.gold[0]}", so a constant answer would score 100%.'
            yield flag("constant_gold", message, question=question)
    yield from _lost_slices(panel)
    if panel.weighted:
        yield flag(
            "weighted", "Accuracy, coverage and the figures by class are weighted. The others are not."
        )
    scores = [float(outcomes.correct.mean()) for outcomes in panel.joint.values()]
    if method > 1:
        scores += [_mean_recall(answers) for each in panel.answers.values() for answers in each.values()]
    if min(scores) >= SATURATED:
        message = f"Every engine scores {SATURATED:.0%} or more: the panel says little about hard items."
        yield flag("saturated", message)


def _mean_recall(answers: Answers) -> float:
    of = np.unique(answers.gold, return_inverse=True)[1]
    return float((np.bincount(of, answers.correct) / np.bincount(of)).mean())


def _lost_slices(panel: Panel) -> Iterator[Flag]:
    theirs = panel.joint[panel.baseline]
    for engine, ours in panel.joint.items():
        for column, values in panel.slices.items() if ours.complete and theirs.complete else ():
            for lost in lost_groups(values, ours.correct, theirs.correct, 0):
                counts = f"{lost.ours:,} of {lost.items:,} items, and {panel.baseline} on {lost.theirs:,}"
                yield flag("slice_lost", f'where {column} is "{lost.name}", it is right on {counts}.', engine)


def unused_fallback(engine: str) -> Flag:
    return flag("fallback_unused", "the cascade never fell back, so that effect is not measured.", engine)
