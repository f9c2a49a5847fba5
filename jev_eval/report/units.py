"""A recomputed document as a flat list of units. Each keeps its own denominator."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from contracts.decisions import Tolerance
from jev_eval.analysis import AnalysisOptions, Document, curves
from jev_eval.log import Log
from jev_eval.panel import results
from jev_eval.panel.folder import PanelRun
from jev_eval.table import tested


@dataclass(frozen=True)
class Unit:
    """One panel, or one lineage of end-to-end runs."""

    name: str
    numbers: Document
    curves: Callable[[], Document]
    """The points of its charts. Empty where the source has only totals."""
    stand_ins: tuple[str, ...] = ()
    """The engines, or the actor, that are scripted."""

    @property
    def players(self) -> Document:
        """Its engines, or its arms."""
        found: Document = self.numbers.get("arms") or self.numbers.get("engines", {})
        return found

    def questions(self, player: str) -> dict[str, Document]:
        """An engine's numbers by question. A sole question has no name."""
        found: dict[str, Document] = self.players[player].get("questions") or {"": self.players[player]}
        return found

    def scripted(self, *players: str) -> bool:
        """Whether a stand-in is behind any of these. End to end, every part bears on every arm."""
        return bool(self.stand_ins) if "arms" in self.numbers else not set(players).isdisjoint(self.stand_ins)

    @property
    def post_hoc(self) -> bool:
        return self.numbers.get("analysis") == "post hoc"


def units(document: Document, path: Path) -> list[Unit]:
    if "runs" in document or "folder" in document:
        return [unit for run in document.get("runs", [document]) if "kind" in run for unit in _of_run(run)]
    if "units" in document:
        return [_charted(name, numbers) for name, numbers in document["units"].items()]
    if "sum_tolerance" in document:
        return [Unit(path.stem, document, partial(_table_curves, path, document))]
    return [_charted(path.stem, document)]


def _of_run(run: Document) -> Iterator[Unit]:
    stand_ins = tuple(flag["engine"] for flag in run["flags"] if flag["code"] == "scripted")
    points = partial(_run_curves, Path(run["folder"])) if run["kind"] == "panel" else dict
    yield Unit(run["study"], run, points, stand_ins)
    if later := run.get("post_hoc"):
        changes = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in later["changes"].items())
        yield Unit(f"{run['study']}, with {changes}", later, dict, stand_ins)


def _charted(name: str, numbers: Document) -> Unit:
    return Unit(name, numbers, lambda: numbers.get("curves", {}))


def _table_curves(path: Path, document: Document) -> Document:
    log = Log(
        path,
        Tolerance(sum=document["sum_tolerance"]).with_rounding(),
        document["labels"] and Path(document["labels"]),
    )
    judgments, fits = tested(log, options := AnalysisOptions(**document["options"]))
    found, positions = curves(judgments, options, fits), {name: at for at, name in enumerate(log.items)}
    for row in found["disagreements"]:
        row["state"] = log.text(positions[row["item"]])
    return found


def _run_curves(folder: Path) -> Document:
    run = PanelRun(folder)
    if run.design.columns.pool:  # Every pool has candidates of its own, so there are no labels to confuse.
        picks = [scoring.judgment() for scoring in results.scorings(run)]
        return curves(picks, results.options(run)) | {"confusion": []}
    found = curves(results.judgments(run, run.split), results.options(run), results.frozen_fits(run))
    states = {item.id: item.state or {} for item in run.items(run.split)}
    first = next(iter(states.values()))
    alike = {name for name in first if all(state.get(name) == first[name] for state in states.values())}
    for row in found["disagreements"]:
        row["state"] = _text(states[row["item"]], alike)
    return found


def _text(state: Document, alike: set[str]) -> str:
    """The fields that are `alike` in every item come last. Text is not escaped, as it would be in JSON."""
    return "\n".join(
        (f"{name}: " if len(state) > 1 else "")
        + (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in sorted(state.items(), key=lambda field: field[0] in alike)
        if value is not None
    )
