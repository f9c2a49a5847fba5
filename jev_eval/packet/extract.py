"""A folder of row files with the published figures in `published.json`."""

from pathlib import Path

from artifacts.inputs import read_json
from contracts.decisions import Tolerance
from jev_eval.analysis import Document
from jev_eval.packet.audit import ARMS, PacketAudit, as_published, charted, comparison
from jev_eval.packet.rows import recompute_rows
from jev_eval.table import recompute_table

PUBLISHED = "published.json"


def recompute_extract(folder: Path, tolerance: Tolerance) -> Document:
    published, audit = read_json(folder / PUBLISHED), PacketAudit()
    for unit, check in (("U3", _u3), ("U6a", _u6a), ("E7", _e7), ("U8n", _u8n)):
        figures = published["with_rows"][unit]
        path, options = folder / Path(figures["rows"]).name, as_published(figures.get("interval"))
        ours = (
            recompute_table(path, options, tolerance, charted)
            if unit == "U3"
            else recompute_rows(path, unit, options)
        )
        audit.units[unit] = ours
        check(audit, figures, ours)
    for unit in published["totals_only"]:
        audit.skip(unit, "this folder has its totals and no rows")
    return audit.document()


def _u3(audit: PacketAudit, published: Document, ours: Document) -> None:
    for name in ("correct", "median_latency_s"):
        audit.expect(f"U3.{name}", published[name], {e: found[name] for e, found in ours["engines"].items()})
    latency = comparison(ours, "latency")
    audit.expect("U3.pairs", published["pairs"], latency["pairs"])
    audit.expect_decided("U3", published, latency)


def _u6a(audit: PacketAudit, published: Document, ours: Document) -> None:
    audit.expect("U6a.items", published["items"], ours["items"])
    for engine, found in ours["engines"].items():
        audit.expect(f"U6a.joint_correct.{engine}", published["joint_correct"][engine], found["correct"])
        targets = found["questions"]["target"]["correct"]
        audit.expect(f"U6a.target_correct.{engine}", published["target_correct"][engine], targets)
    audit.expect_decided("U6a", published, comparison(ours, "accuracy"))


def _e7(audit: PacketAudit, published: Document, ours: Document) -> None:
    audit.expect("E7.runs", published["runs"], ours["cells"]["valid"])
    _by_arm(audit, "E7", "strict_success", published, ours)
    audit.expect("E7.astra_fallbacks", published["astra_fallbacks"], ours["arms"]["cascade"].get("fallbacks"))


def _u8n(audit: PacketAudit, published: Document, ours: Document) -> None:
    audit.expect("U8n.primary", published["primary"], ours["primary"])
    audit.expect(
        "U8n.status", published["status"], {name: ours["cells"][name] for name in published["status"]}
    )
    if pairs := ours["complete_pairs"]:
        audit.expect("U8n.complete_pairs", published["complete_pairs"], pairs["pairs"])
        audit.expect("U8n.source_tasks", published["source_tasks"], pairs["clusters"])
        for name in ("candidate_correct", "delivered", "strict_success", "recovered"):
            _by_arm(audit, "U8n", name, published, pairs)


def _by_arm(audit: PacketAudit, unit: str, name: str, published: Document, ours: Document) -> None:
    found = {letter: ours["arms"].get(ARMS[letter], {}).get(name) for letter in published[name]}
    audit.expect(f"{unit}.{name}", published[name], found)
