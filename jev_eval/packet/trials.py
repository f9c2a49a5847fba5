"""The packet's end-to-end runs, from each trial's receipt. Every lineage is a unit of its own."""

import statistics

from contracts.decisions import Tolerance
from jev_eval.analysis import Document
from jev_eval.analysis.delivery import TrialCell, TrialOutcome, analyse_delivery
from jev_eval.packet.audit import ARMS, as_published, comparison
from jev_eval.packet.files import Packet


def lineage(packet: Packet, folder: str, tolerance: Tolerance) -> None:
    results, unit = packet.json(f"{folder}/results.json"), folder.removeprefix("evidence/e2e/")
    injected = "recovery" in packet.json(f"{folder}/run-spec.json")["study"]["primary_metric"]["name"]
    cells = [_cell(receipt, injected) for receipt in _receipts(packet, folder, results)]
    slots = results["planned_cells"] // len(results["arms"])
    unstarted = range(slots - len({cell.slot for cell in cells}))
    cells += [TrialCell(slot=f"unstarted {n}", arm=cells[0].arm, status="not_started") for n in unstarted]
    ours = packet.units[unit] = analyse_delivery(cells, as_published()) | {"injected": injected}
    packet.expect(f"{unit}.primary", results["primary"]["value"], comparison(ours, "success")["difference"])
    for name, published in results["arms"].items():
        arm = ARMS.get(name.upper(), name)
        for key, value in _totals(
            [cell for cell in cells if cell.arm == arm and cell.status == "valid"]
        ).items():
            if key in published:
                packet.expect(f"{unit}.{arm}.{key}", published[key], value)


def strict_successes(packet: Packet, folder: str) -> list[bool]:
    receipts = _receipts(packet, folder, packet.json(f"{folder}/results.json"))
    return [bool(_cell(receipt, injected=False).success) for receipt in receipts]


def _receipts(packet: Packet, folder: str, results: Document) -> list[Document]:
    return [
        packet.json(f"{folder}/trials/{each['trial_name']}/trial-receipt.json") for each in results["trials"]
    ]


def _cell(receipt: Document, injected: bool) -> TrialCell:
    valid = receipt["validity"] == "valid"
    return TrialCell(
        slot=receipt["slot_id"],
        arm=ARMS[receipt["arm_letter"]],
        status="valid" if valid else "invalid",
        cluster=receipt.get("cluster_id"),
        injected=injected,
        outcome=_outcome(receipt) if valid else TrialOutcome(),
        seconds={"runtime": (receipt.get("runtime") or {}).get("elapsed_seconds")},
    )


def _outcome(receipt: Document) -> TrialOutcome:
    """A held run has no final text for the oracle, so its candidate is known only from a Noul's gold."""
    rewarded, semantic = receipt["native_reward"]["reward"] == 1, receipt.get("semantic_metrics") or {}
    delivered = receipt["runtime"]["termination_reason"] == "natural"
    judged = (receipt.get("noul_score") or {}).get("judgments")
    held_correct = judged[-1]["gold"]["verdict"] == "supported" if judged else None
    if judging := receipt.get("e2e"):
        heeded = rewarded and judging["feedback_consumption_complete"]
        strict = heeded and judging["all_judgments_admitted"] and not judging["false_completion"]
        recovered = heeded and judging["first_judgment_negative"]
    else:
        strict, recovered = rewarded and semantic["strict_success"], None
    return TrialOutcome(
        candidate_correct=rewarded if delivered else held_correct,
        delivered=delivered,
        false_completion=delivered and not rewarded,
        strict_success=strict,
        recovered=recovered,
        fallbacks=(semantic.get("cascade") or {}).get("astra_fallbacks"),
    )


def _totals(valid: list[TrialCell]) -> Document:
    """What the packet publishes of an arm, which is over its valid cells."""
    seconds = [time for cell in valid if (time := cell.seconds["runtime"]) is not None]
    return {
        "valid": len(valid),
        "strict_success": sum(bool(cell.outcome.strict_success) for cell in valid),
        "recovered": sum(bool(cell.outcome.recovered) for cell in valid),
        "median_valid_runtime_seconds": statistics.median(seconds) if seconds else None,
    }
