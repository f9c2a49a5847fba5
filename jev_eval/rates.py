"""How often each label is the right one in a whole log, from an engine's answers and a few random labels.

This is prediction-powered inference with power tuning (Angelopoulos, Duchi and Zrnic, 2023): the engine's own
rate, corrected by its errors on the labelled items.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc, ndtri

from jev_eval.analysis import Document
from jev_eval.analysis.bounds import effective_size
from jev_eval.analysis.records import Booleans, Floats, Integers
from jev_eval.log import Log

FEWEST_LABELS = 30
MOST_CLASSES = 10
"""With more classes, only the commonest get a rate."""
Z = float(ndtri(0.975))


def draws(ids: Iterable[str]) -> Floats:
    """A number from 0 to 1 for each item, which its id alone decides."""
    hashed = b"".join(hashlib.sha256(f"draw:{name}".encode()).digest()[:8] for name in ids)
    return np.asarray(np.frombuffer(hashed, ">u8") / 2.0**64)


def corrected_rates(log: Log) -> list[Document]:
    """A row for each question, engine and class. There are none without enough labels that are random."""
    rows, cluster = [], clusters(log)
    for question, gold in enumerate(log.gold):
        asked = _asked(log, question)
        sample = _random_labels(log, question, asked)[asked]
        if sample.sum() < FEWEST_LABELS or sample.all():
            continue
        gold, weight = gold[asked], log.weight[asked]
        answers = [np.append(log.answer, -1)[log.rows(question, at)[asked]] for at in range(len(log.engines))]
        seen = np.concatenate([gold[sample], *answers])
        classes, sizes = np.unique(seen[seen >= 0], return_counts=True)
        for engine, said in zip(log.engines, answers, strict=True):
            for each in classes[np.argsort(-sizes, kind="stable")][:MOST_CLASSES]:
                rate, reach = corrected(said == each, gold == each, sample, weight, cluster[asked])
                rows.append(
                    {
                        "question": log.questions[question],
                        "engine": engine,
                        "label": log.spelt[each],
                        "labels": int(sample.sum()),
                        "raw": float(np.average(said == each, weights=weight)),
                        "corrected": min(max(rate, 0), 1),
                        "lower": min(max(rate - reach, 0), 1),
                        "upper": min(max(rate + reach, 0), 1),
                    }
                )
    return rows


def corrected(
    said: Booleans, true: Booleans, sample: Booleans, weight: Floats, cluster: Integers
) -> tuple[float, float]:
    """The rate, and how far its 95% interval reaches on each side. `true` is read only in the sample."""
    guess, truth, few = said.astype(float), true[sample].astype(float), weight[sample]
    together = np.cov(truth, guess[sample], bias=True, aweights=few)[0, 1]
    spread = (1 + sample.sum() / (~sample).sum()) * np.cov(guess, aweights=weight)
    trust = float(np.clip(together / spread, 0, 1)) if spread else 0.0
    rest, of_rest = _mean(trust * guess[~sample], weight[~sample], cluster[~sample])
    error, of_error = _mean(truth - trust * guess[sample], few, cluster[sample])
    # A sample in which the engine was never wrong does not show that it never is.
    return rest + error, Z * float(np.sqrt(of_rest + max(of_error, (Z / effective_size(few)) ** 2)))


def look_random(log: Log, question: int, labelled: Booleans) -> bool:
    """False if the labelled items clearly differ from the rest in any answer, or in how engines agree."""
    asked = _asked(log, question)
    chosen, tests = labelled[asked], []
    answers = [np.append(log.answer, -1)[log.rows(question, at)[asked]] + 1 for at in range(len(log.engines))]
    for kinds in (*answers, (np.array(answers) != answers[0]).any(axis=0).astype(np.intp)):
        sizes = np.bincount(kinds)
        found, share, size = (
            np.bincount(kinds[chosen], minlength=len(sizes)),
            sizes / len(kinds),
            chosen.sum(),
        )
        tests.append(np.minimum(bdtr(found, size, share), bdtrc(found - 1, size, share)))
    chances = np.concatenate(tests)
    return bool(chances.min() * len(chances) > 0.001)


def clusters(log: Log) -> Integers:
    """An item without a cluster is one of its own."""
    return np.where(
        log.cluster.codes < 0, len(log.cluster.values) + np.arange(len(log.items)), log.cluster.codes
    )


def _asked(log: Log, question: int) -> Booleans:
    return np.bincount(log.item.codes[log.question.codes == question], minlength=len(log.items)) > 0


def _random_labels(log: Log, question: int, asked: Booleans) -> Booleans:
    """Those that `label --random` chose, or else those of each source that looks like a random sample."""
    labelled, listed = log.gold[question] >= 0, log.listed[question]
    if labelled.sum() < FEWEST_LABELS:
        return labelled
    draw = draws(log.items)
    drawn = labelled & (draw < draw[asked & ~labelled & ~listed].min(initial=2))
    sources = [labelled & ~listed] + [labelled & listed] * int(drawn.sum() < FEWEST_LABELS)
    sample: Booleans = drawn & (drawn.sum() >= FEWEST_LABELS)
    for source in sources:
        if source.sum() >= FEWEST_LABELS and look_random(log, question, source):
            sample = sample | source
    return sample


def _mean(values: Any, weight: Floats, cluster: Integers) -> tuple[float, float]:
    """With its variance, by the spread among clusters."""
    mean = float(np.average(values, weights=weight))
    return mean, float((np.bincount(cluster, weight * (values - mean)) ** 2).sum() / weight.sum() ** 2)
