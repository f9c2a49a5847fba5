"""The panel as a kind of study, with its recomputation and its text for people."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from artifacts.console import figure, printable
from artifacts.settings import validated
from contracts.decisions import Tolerance
from contracts.errors import InfrastructureError
from jev_eval import summary
from jev_eval.analysis import AnalysisOptions
from jev_eval.analysis.agreement import disagreements
from jev_eval.execution.folder import against_stored
from jev_eval.kinds import Document
from jev_eval.panel.folder import PanelRun
from jev_eval.panel.publishing import publish
from jev_eval.panel.results import analysis, fitted, options, results
from jev_eval.panel.running import freeze, run


def recompute(folder: Path, changes: dict[str, Any]) -> Document:
    run = PanelRun(folder)
    if run.split == "selection":
        run.items("test")
    document = results(run)
    problems = [*run.problems, *_refit(run), *against_stored(folder, document)]
    return document | ({"post_hoc": _post_hoc(run, changes)} if changes else {}) | {"problems": problems}


def _refit(run: PanelRun) -> list[str]:
    if run.fits is None:
        return []
    try:
        again = fitted(run)
    except InfrastructureError:
        return ["the freeze: responses of the selection split are missing"]
    frozen, found = (fits.model_dump(mode="json", exclude={"flags"}) for fits in (run.fits, again))
    return [f"the freeze: {problem}" for problem in disagreements(frozen, found)]


def _post_hoc(run: PanelRun, changes: dict[str, Any]) -> Document:
    """The same bytes under settings that were not frozen, and so without the frozen fits."""
    settings = dict(changes)
    if "sum_tolerance" in settings:
        run = PanelRun(
            run.folder, validated(Tolerance, dict(run.tolerance) | {"sum": settings.pop("sum_tolerance")})
        )
    chosen = validated(AnalysisOptions, options(run).model_dump() | settings)
    return {"analysis": "post hoc", "changes": changes} | analysis(run, chosen)


__all__ = ["freeze", "publish", "recompute", "run", "show"]


def show(document: Document) -> None:
    print(printable("\n".join(_frozen(document) if "frozen" in document else _results(document))))


def _results(document: Document) -> Iterator[str]:
    size = f"{document['items']:,} items in {document['clusters']:,} clusters"
    yield f"{document['study']}: {document['split']} split, {size}, {document['status'].replace('_', ' ')}"
    for name, engine in document["engines"].items():
        models = ", ".join(engine["reported_models"][:3]) or (
            "not named" if engine["admitted"] else "no reply yet"
        )
        spend = engine["spend"]
        cost = f"${spend['cost_usd']:,.4f}" if spend["cost_usd"] is not None else "cost unknown"
        what = f"model {models}" if engine["real_model"] else "scripted stand-in, no model"
        yield f"  {name}: {what}; {spend['calls']:,} calls in all, {cost}"
    yield ""
    yield from summary.lines(document | {"flags": [f for f in document["flags"] if f["code"] != "scripted"]})
    if later := document.get("post_hoc"):
        yield from ("", f"Post hoc, with {', '.join(f'{k} {v}' for k, v in later['changes'].items())}:")
        yield from summary.lines(later)


def _frozen(document: Document) -> Iterator[str]:
    fits = document["frozen"]
    yield f"{document['study']}: frozen from the selection split"
    for what, key in (("temperature", "temperatures"), ("Noul threshold", "thresholds")):
        for engine, questions in fits[key].items():
            yield from (f"  {engine}: {what} of {name} {value:g}" for name, value in questions.items())
    yield from (f"  {engine}: cascade threshold {figure(tau, 'g')}" for engine, tau in fits["taus"].items())
    yield from (f"Note: {found['message']}" for found in fits["flags"])
