"""A clone of the packet: check its public hashes, then recompute each unit that has rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from contracts.decisions import Tolerance
from contracts.errors import UserError
from jev_eval.analysis import Document
from jev_eval.packet import panels, pools, receipts, trials
from jev_eval.packet.files import CORRECTION, INDEX, MAPS, Packet
from jev_eval.packet.panels import R5

PLACE = "reports/e2e-validation/jev-v3-20260927"
"""Where the packet lies in its repository."""

MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, StopIteration)
"""What reading a record of another shape raises."""

type Reader = Callable[[Packet, str, Tolerance], None]

_READERS: dict[str, Reader] = {
    **{f"{R5}/u1/{kind}": panels.selection for kind in ("choice", "noul")},
    **{f"{R5}/u2/{kind}": panels.held_out for kind in ("choice", "noul")},
    **{f"{R5}/u2s/{kind}": panels.repeats for kind in ("choice", "noul")},
    f"{R5}/u3/choice": panels.latency,
    "evidence/panel/jev-panel-r4/u6a/choice": panels.intents,
    **dict.fromkeys((f"{R5}/u4", f"{R5}/u5s", "evidence/panel/jev-panel-r7/x2"), pools.original),
    **{f"{CORRECTION}/{unit}-corrected-results.json": pools.corrected for unit in ("U4", "X2")},
}


def find_packet(folder: Path) -> Path | None:
    return next((root for root in (folder, folder / PLACE) if (root / MAPS[0]).is_file()), None)


def recompute_packet(root: Path, tolerance: Tolerance) -> Document:
    packet = Packet(root)
    packet.check_hashes()
    readers = _READERS | dict.fromkeys(_lineages(packet), trials.lineage)
    for place, read in readers.items():
        with _readable(packet, place):
            read(packet, place, tolerance)
    for entry in packet.json(INDEX)["units"]:
        with _readable(packet, entry["unit"]):
            _other_unit(packet, entry, set(readers))
    if not packet.units:
        packet.problems.append("No unit could be recomputed.")
    return packet.document()


def _lineages(packet: Packet) -> list[str]:
    runs = sorted(path.parent for path in packet.root.glob("evidence/e2e/*/*/results.json"))
    return [
        run.relative_to(packet.root).as_posix()
        for run in runs
        if not run.name.startswith(("u0", "admission"))
    ]


def _other_unit(packet: Packet, entry: Document, covered: set[str]) -> None:
    """An admission check has no gold: all that can be done is to count its receipts again."""
    unit, current = entry["unit"], entry["current"]
    if not current["analysis"]:
        return packet.skip(unit, f"as registered it has no rows: {current['status']}")
    folder, primary = current["analysis"]["public_path"].rpartition("/")[0], current["primary"]
    if folder in covered:
        return None
    if "admission" in primary["name"] and packet.path(f"{folder}/trials").is_dir():
        passed = trials.strict_successes(packet, folder)
    elif "admission" in primary["name"] and packet.path(f"{folder}/receipts").is_dir():
        passed = [receipt["status"] == "admitted" for receipt, _ in receipts.selected(packet, folder)]
    elif packet.path(f"{folder}/receipts").is_dir():
        return packet.skip(unit, "its gold labels belong to an outside data set")
    else:
        return packet.skip(unit, "it prepared or checked the inputs of another unit, and compares no engines")
    packet.units[unit] = {"admission": {"passed": sum(passed), "planned": len(passed)}}
    return packet.expect(f"{unit}.passed", primary["numerator"], sum(passed))


@contextmanager
def _readable(packet: Packet, unit: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        packet.unreadable(unit, str(error))
    except MISSHAPEN as error:
        packet.unreadable(unit, f"its records are not of the expected shape ({error!r})")
