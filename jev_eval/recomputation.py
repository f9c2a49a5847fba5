"""Recomputation of what is not one of our run folders: a table of responses, or GEODE's published study."""

from pathlib import Path

from artifacts.settings import validated
from contracts.decisions import Tolerance
from contracts.errors import UserError
from jev_eval.analysis import AnalysisOptions, Document
from jev_eval.packet.clone import MISSHAPEN, PLACE, find_packet, recompute_packet
from jev_eval.packet.extract import PUBLISHED, recompute_extract
from jev_eval.packet.rows import recompute_rows, unit_of
from jev_eval.table import recompute_table

HEAD_BYTES = 4096


def recompute(
    path: Path, options: AnalysisOptions, sum_tolerance: float = 0.025, labels: Path | None = None
) -> Document:
    """The published study is recomputed under its own options. Its document lists any `problems`."""
    tolerance = validated(Tolerance, {"sum": sum_tolerance})
    if path.is_dir():
        return _published(path, tolerance)
    if path.suffix.lower() == ".toml":
        raise UserError(f"{path} is a study file, and holds no responses. Name its run folder, runs/NAME.")
    if path.is_file() and (unit := unit_of(_head(path))):
        return recompute_rows(path, unit, options)
    return recompute_table(path, options, tolerance.with_rounding(), labels=labels)


def _head(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES).decode(errors="replace")


def _published(folder: Path, tolerance: Tolerance) -> Document:
    try:
        if root := find_packet(folder):
            return recompute_packet(root, tolerance)
        if (folder / PUBLISHED).is_file():
            return recompute_extract(folder, tolerance)
    except MISSHAPEN as error:
        raise UserError(f"{folder} is not as it was published ({error!r}). Get a fresh copy.") from None
    raise UserError(
        f"{folder} holds nothing to recompute. Give a run folder, a table of responses, "
        f"or a clone of GEODE's records that has {PLACE}."
    )
