"""The packet's fixed panels: U1, U2, U2s, U3 and U6a."""

from collections.abc import Sequence
from typing import Any

from contracts.decisions import Tolerance
from jev_eval.analysis import Document, Fits, ItemJudgment, Variant, analyse, fit
from jev_eval.analysis.classes import class_figures
from jev_eval.analysis.panel import Panel
from jev_eval.analysis.stability import stability
from jev_eval.packet import receipts
from jev_eval.packet.audit import BASELINE, as_published, charted, comparison
from jev_eval.packet.files import Packet
from jev_eval.packet.rows import intent_judgments

R5 = "evidence/panel/jev-panel-r5"
_VARIANTS: dict[str, Variant] = {
    "rep1": "base",
    "rep2": "repeat",
    "order-rev": "reordered",
    "para": "paraphrase",
}
_TIED_NAMES = "ours averages over tied answers; the published one orders them by name"
_TIED_NOISE = "ours ties 0.93 with 1 - 0.07"
_ON_ITS_BOUND = "ours judges a cascade on its bound"


def selection(packet: Packet, folder: str, tolerance: Tolerance) -> None:
    """U1: the fits that were frozen."""
    kind, frozen = folder.rpartition("/")[2], packet.json(f"{R5}/u1/selection-freeze.json")
    judgments, fits = _fitted(packet, kind, tolerance)
    unit = f"U1 {kind}"
    ours = packet.units[unit] = charted(judgments, as_published())
    ours |= {
        "fits": fits.model_dump(mode="json"),
        "flags": ours["flags"] + [f.model_dump() for f in fits.flags],
    }
    for engine, questions in fits.temperatures.items():
        for question, temperature in questions.items():
            name = ".".join(filter(None, (unit, engine, question)))
            published = _under(frozen["temperatures"][kind], question)[engine]["temperature"]
            packet.expect(f"{name}.temperature", published, temperature)
            published = _under(frozen["selection_metrics"][kind][engine], question)
            found = _numbers(ours, engine, question)
            packet.expect(f"{name}.correct", published["accuracy"]["numerator"], found["correct"])
            for metric in ("brier", "nll", "ece"):
                packet.expect(f"{name}.{metric}", published[metric], found[metric])
    if kind == "choice":
        packet.expect(f"{unit}.tau", frozen["cascade"]["tau"], fits.taus["jev"])


def held_out(packet: Packet, folder: str, tolerance: Tolerance) -> None:
    """U2. The study fitted no Noul threshold and no Noul cascade, so those are a unit of their own."""
    kind, results = folder.rpartition("/")[2], packet.json(f"{folder}/results.json")
    unit, states, headline = f"U2 {kind}", receipts.gold(packet, "test"), results["headline"]
    judgments, fits = (
        receipts.judgments(packet, folder, states, tolerance),
        _fitted(packet, kind, tolerance)[1],
    )
    frozen = fits if kind == "choice" else Fits(temperatures=fits.temperatures)
    inside = [each for each in judgments if receipts.is_headline(states[each.item])]
    outside = [each for each in judgments if not receipts.is_headline(states[each.item])]
    options = as_published(headline["primary"]["interval"])
    for name, prefix, part in (
        (unit, "headline", inside),
        (f"{unit}, outside the headline", "outside", outside),
    ):
        if part:
            packet.units[name] = charted(part, options, frozen)
            _auxiliary(packet, name, prefix, results["auxiliary_metrics"], part)
    ours = comparison(packet.units[unit], "accuracy")
    packet.expect_interval(f"{unit}.accuracy", headline["primary"]["interval"], ours)
    packet.expect(f"{unit}.decision", headline["decision"], ours["decision"])
    for question, intervals in (headline.get("condition_intervals") or {None: headline["intervals"]}).items():
        _other_intervals(packet, unit, inside, question, intervals)
    if kind == "noul":
        packet.units[f"{unit}, with fitted thresholds"] = charted(inside, options, fits) | {
            "analysis": "post hoc"
        }
        return
    cascade = comparison(analyse(inside, as_published(headline["cascade"]["interval"]), frozen), "cascade")
    packet.expect_interval(f"{unit}.cascade", headline["cascade"]["interval"], cascade)
    packet.expect(
        f"{unit}.cascade.decision", headline["cascade"]["decision"], cascade["decision"], _ON_ITS_BOUND
    )


def repeats(packet: Packet, folder: str, tolerance: Tolerance) -> None:
    """U2s, from its rows of answers."""
    kind = folder.rpartition("/")[2]
    engines = packet.json(f"{R5}/u2s/choice/stability-results.json")["runs"][kind]["engines"]
    judgments = [
        ItemJudgment(
            item=item["state_id"],
            engine=engine,
            gold=item["gold"],
            answer=item[name],
            status="admitted" if item[name] else "refused",
            variant=variant,
        )
        for engine, run in engines.items()
        for item in run["items"]
        for name, variant in _VARIANTS.items()
    ]
    ours = stability(judgments)
    packet.units[f"U2s {kind}"] = {"stability": ours}
    for engine, run in engines.items():
        for theirs, key in (("pair_consistency", "same"), ("pair_correct_consistency", "both_correct")):
            published = run["summary"][theirs]["numerator"]
            packet.expect(f"U2s {kind}.{engine}.{theirs}", published, ours[engine]["repeat"][key])


def latency(packet: Packet, folder: str, tolerance: Tolerance) -> None:
    results = packet.json(f"{folder}/latency-results.json")
    together = {pair["state_id"] for pair in results["pairs"] if pair["excluded_reason"] is None}
    judgments = receipts.judgments(packet, folder, receipts.gold(packet, "test"), tolerance)
    for judgment in judgments:
        judgment.timed = judgment.item in together
    ours = packet.units["U3"] = charted(judgments, as_published(results["primary"]["interval"]))
    for engine, found in ours["engines"].items():
        packet.expect(f"U3.{engine}.correct", results["accuracy"][engine]["numerator"], found["correct"])
        published = results["summary"]["median_latency_s"][engine]["value"]
        packet.expect(f"U3.{engine}.median_latency_s", published, found["median_latency_s"])
    packet.expect_decided("U3", results["primary"], comparison(ours, "latency"))


def intents(packet: Packet, folder: str, tolerance: Tolerance) -> None:
    results = packet.json(f"{folder}/intent-results.json")
    judgments = list(intent_judgments(results["items"]))
    ours = packet.units["U6a"] = charted(judgments, as_published(results["primary"]["interval"]))
    for engine, found in ours["engines"].items():
        for name, numbers in ({"joint": found} | found["questions"]).items():
            published = results["engines"][engine][f"{name}_accuracy"]["numerator"]
            packet.expect(f"U6a.{engine}.{name}_correct", published, numbers["correct"])
    packet.expect_decided("U6a", results["primary"], comparison(ours, "accuracy"))


def _fitted(packet: Packet, kind: str, tolerance: Tolerance) -> tuple[list[ItemJudgment], Fits]:
    judgments = receipts.judgments(packet, f"{R5}/u1/{kind}", receipts.gold(packet, "selection"), tolerance)
    return judgments, fit(judgments, as_published())


def _under(document: Document, question: str) -> Document:
    found: Document = document[question] if question else document
    return found


def _numbers(ours: Document, engine: str, question: str) -> Document:
    return _under(ours["engines"][engine].get("questions", ours["engines"][engine]), question)


def _auxiliary(
    packet: Packet, unit: str, prefix: str, published: Document, judgments: Sequence[ItemJudgment]
) -> None:
    """A published figure that we do not work out is named as such."""
    ours: dict[str, tuple[str, Any, str | None]] = {}
    panel = Panel(judgments, BASELINE)
    for engine, numbers in packet.units[unit]["engines"].items():
        for question, found in numbers.get("questions", {"choice": numbers}).items():
            departures = {"aurc": _TIED_NAMES, "auroc": None if question == "choice" else _TIED_NOISE}
            names = {f"raw_{name}": name for name in ("accuracy", "ece", "brier", "nll", "aurc")}
            names |= {f"calibrated_{name}": f"calibrated_{name}" for name in ("ece", "brier", "nll")}
            for theirs, name in (names | {"raw_auroc_error_detection": "auroc"}).items():
                place = f"{engine}.{question}.{name}"
                ours[f"{question}_{engine}_{theirs}"] = place, found.get(name), departures.get(name)
        if "questions" not in numbers:
            numbers["macro_f1"] = class_figures(panel.answers[engine][""])["macro_f1"]
            ours[f"{engine}_macro_f1"] = f"{engine}.macro_f1", numbers["macro_f1"], None
    for found in packet.units[unit]["comparisons"]:
        if found["metric"] == "cascade":
            ours |= {
                f"cascade_{key}": (f"cascade.{key}", found[key], None) for key in ("accuracy", "coverage")
            }
    for key, (place, value, departure) in ours.items():
        packet.expect(f"{unit}.{place}", published[f"{prefix}_{key}"]["value"], value, departure)
    if rest := [key for key in published if key.startswith(prefix) and key[len(prefix) + 1 :] not in ours]:
        packet.skip(unit, f"we do not work out these of its figures: {', '.join(rest)}")


def _other_intervals(
    packet: Packet, unit: str, judgments: Sequence[ItemJudgment], question: str | None, published: Document
) -> None:
    """Each has a seed of its own."""
    for metric in ("ece", "brier", "auroc"):
        interval = published[f"{metric}_delta"]
        ours = comparison(analyse(judgments, as_published(interval)), metric, question)
        departure = _TIED_NOISE if question and metric == "auroc" else None
        packet.expect_interval(f"{unit}.{question or 'choice'}.{metric}", interval, ours, departure)
