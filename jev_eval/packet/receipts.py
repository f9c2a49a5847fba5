"""A panel's receipts as judgments. Each stored answer is admitted again, and scored against the gold."""

import re
from collections.abc import Iterator
from typing import Any

from contracts.decisions import Answer, Noul, Refusal, Tolerance, admit, admit_choice, admit_model
from jev_eval.analysis import Document, ItemJudgment
from jev_eval.packet.files import Packet

VERDICTS = ("supported", "contradicted", "insufficient_evidence")
CONDITIONS = ("has_contradiction", "missing_evidence")
_QUAD = re.compile(r"--q\d+[a-d]$")


def gold(packet: Packet, split: str) -> dict[str, Document]:
    """By the id that receipts use. The test split's were aliases, so that no engine saw a telling name."""
    states = {row["state_id"]: row for row in packet.rows(f"study/inputs/{split}/gold.{split}.jsonl")}
    if split == "selection":
        return states
    aliases = packet.json("study/inputs/test/aliases.test.json")
    return {alias: states[name] for alias, name in aliases.items() if name in states}


def is_headline(state: Document) -> bool:
    """The members of a quad. The other states are reported apart."""
    return bool(_QUAD.search(state["state_id"]))


def selected(packet: Packet, folder: str) -> Iterator[tuple[Document, bool]]:
    """The receipt of each attempt that was selected for analysis, and whether the attempt was valid."""
    for attempt in packet.rows(f"{folder}/attempts.jsonl"):
        for cited in attempt["evidence_refs"] if attempt["selected_for_analysis"] else ():
            if cited["path"].startswith("receipts/"):
                yield (
                    packet.cited(f"{folder}/{cited['path']}", cited["sha256"]),
                    attempt["validity"] == "valid",
                )


def judgments(
    packet: Packet, folder: str, states: dict[str, Document], tolerance: Tolerance
) -> list[ItemJudgment]:
    return [
        judgment
        for receipt, valid in selected(packet, folder)
        for judgment in receipt_judgments(receipt, states[receipt["state_id"]], valid, tolerance)
    ]


def receipt_judgments(
    receipt: Document, state: Document, valid: bool, tolerance: Tolerance
) -> list[ItemJudgment]:
    """Only U3 dispatched its pairs together, so only its receipts are timed."""
    is_noul = receipt["primitive"] == "noul"
    answers = _admitted(receipt["receipt"], is_noul, tolerance) if valid else {}
    labels = {name: str(state[name]).lower() for name in CONDITIONS} if is_noul else {"": state["verdict"]}
    usage, found = receipt.get("usage") or {}, []
    for question, label in labels.items():
        judgment = ItemJudgment(
            item=receipt["state_id"],
            engine=receipt["engine"],
            question=question,
            gold=label,
            status="admitted" if answers else "refused" if valid else "fault",
            cluster=receipt["cluster_id"],
            latency_s=receipt.get("latency_s"),
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            timed=False,
        )
        if (answer := answers.get(question)) and answer.probabilities:
            judgment.answer = answer.label
            if is_noul:
                judgment.noul = answer.probabilities["true"]
            else:
                judgment.probabilities = answer.probabilities
        found.append(judgment)
    return found


def _admitted(stored: Document | None, is_noul: bool, tolerance: Tolerance) -> dict[str, Answer]:
    """Empty if refused. The packet keeps no answer that its own check refused."""
    native: Any = stored and stored["native_answer"]
    if not stored or not native:
        return {}
    try:
        admit_model(stored["model"], stored["response_model"])
        if is_noul:
            typed = {
                name: each if isinstance(each, dict) else {"noul": each} for name, each in native.items()
            }
            return admit({name: Noul(instructions=name) for name in CONDITIONS}, typed, tolerance, bare=True)
        choice = native.get("choice", native.get("verdict"))
        return {"": admit_choice(VERDICTS, choice, native.get("probabilities") or {}, tolerance)}
    except Refusal:
        return {}
