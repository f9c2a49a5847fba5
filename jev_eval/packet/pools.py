"""The packet's selections by Score: U4, U5s and X2, and the later correction of two of them."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from contracts.base import sha256
from contracts.decisions import ROUNDED, Refusal, Score, Tolerance, admit
from jev_eval.analysis import Document, Scoring, analyse_scores
from jev_eval.packet.audit import as_published, comparison
from jev_eval.packet.files import CORRECTION, Packet

MARGIN = 0.10
_SELECTORS = {"llm": "astra_pointwise", "jev": "jev_pointwise"}


def original(packet: Packet, folder: str, tolerance: Tolerance) -> None:
    """As registered, from each candidate's stored mean score, with the refusals of the faulty parser."""
    results = packet.json(f"{folder}/results.json")
    scorings = []
    for pool, engine, selector in _selections(results):
        stored = pool["selectors"][selector]
        means = stored["mean_scores"] if stored["valid"] else None
        scorings.append(_scoring(pool, engine, means, means))
    for numbers in _check(packet, results["unit"], results, scorings)["engines"].values():
        numbers["order_consistent"] = None


def corrected(packet: Packet, name: str, tolerance: Tolerance) -> None:
    """From the bytes of each answer, admitted again."""
    results = packet.json(name)
    answers = dict(_answers(packet, results["unit"]))
    legend = next(answer["c0"]["legend"] for (_, by, _), answer in answers.items() if by == _SELECTORS["jev"])
    question = Score(instructions="not in the packet", criteria=tuple(legend.values()))
    tolerance = Tolerance(sum=tolerance.sum, score=ROUNDED.score)
    scorings = []
    for pool, engine, selector in _selections(results):
        forward, reverse = (
            by_candidate(answers[pool["pool_id"], selector, order], ids, question, tolerance)
            for order, ids in (
                ("forward", pool["forward_candidate_ids"]),
                ("reverse", pool["forward_candidate_ids"][::-1]),
            )
        )
        scorings.append(_scoring(pool, engine, forward, reverse))
    unit = f"{results['unit']}, corrected"
    ours = _check(packet, unit, results, scorings)
    ours["analysis"] = "post hoc"
    for engine, selector in _SELECTORS.items():
        published = results["summary"]["selectors"][selector]["order_consistency"]["numerator"]
        packet.expect(
            f"{unit}.{engine}.order_consistent", published, ours["engines"][engine]["order_consistent"]
        )


def by_candidate(answer: Any, candidates: list[str], question: Score, tolerance: Tolerance) -> Any:
    """An answer names positions, `c0` and on. The LLM gave bare numbers. None if it is refused."""
    positions = {f"c{at}": candidate for at, candidate in enumerate(candidates)}
    typed = {name: each if isinstance(each, dict) else {"score": each} for name, each in answer.items()}
    try:
        admitted = admit(dict.fromkeys(positions, question), typed, tolerance, bare=True)
    except Refusal:
        return None
    return {candidate: admitted[name].score for name, candidate in positions.items()}


def _answers(packet: Packet, unit: str) -> Iterator[tuple[tuple[str, str, str], Any]]:
    for row in packet.rows(f"{CORRECTION}/numeric-responses.jsonl"):
        if row["unit"] == unit:
            key, raw = (row["pool_id"], row["selector"], row["order"]), row["raw_answer"].encode()
            packet.expect_hash(f"{unit} answer {' '.join(key)}", row["raw_answer_sha256"], sha256(raw))
            yield key, from_json(raw)


def _selections(results: Document) -> Iterator[tuple[Document, str, str]]:
    return ((pool, *selector) for pool in results["outcomes"] for selector in _SELECTORS.items())


def _scoring(pool: Document, engine: str, forward: Any, reverse: Any) -> Scoring:
    name, cluster, grades = pool["pool_id"], pool["cluster_id"], pool["grades"]
    return Scoring(pool=name, engine=engine, cluster=cluster, grades=grades, forward=forward, reverse=reverse)


def _check(packet: Packet, unit: str, results: Document, scorings: list[Scoring]) -> Document:
    interval = results["confidence_interval"]
    ours = packet.units[unit] = analyse_scores(scorings, as_published(interval, MARGIN))
    for engine, selector in _SELECTORS.items():
        published = results["summary"]["selectors"][selector]["oracle_best_selection"]["numerator"]
        packet.expect(f"{unit}.{engine}.correct", published, ours["engines"][engine]["correct"])
    if interval:
        packet.expect_interval(f"{unit}.interval", interval, comparison(ours, "accuracy"))
    return ours
