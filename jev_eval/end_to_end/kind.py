"""The end-to-end study as a kind of study. Only `run` and `freeze` load Harbor."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from artifacts.console import figure, printable, table
from artifacts.settings import validated
from assays.harbor.loading import import_harbor
from jev_eval import summary
from jev_eval.analysis import AnalysisOptions
from jev_eval.end_to_end.folder import EndToEndRun
from jev_eval.end_to_end.publishing import publish
from jev_eval.end_to_end.results import analysis, options, results
from jev_eval.execution.folder import against_stored
from jev_eval.kinds import Document, StudyJob

__all__ = ["freeze", "publish", "recompute", "run", "show"]


def run(job: StudyJob) -> Document:
    import_harbor()
    from jev_eval.end_to_end import running

    return running.run(job)


def freeze(file: Path) -> Document:
    import_harbor()
    from jev_eval.end_to_end import running

    return running.freeze(file)


def recompute(folder: Path, changes: dict[str, Any]) -> Document:
    """Another `sum_tolerance` is not applied: what followed from each admission has already happened."""
    stored = EndToEndRun(folder)
    document = results(stored)
    found = {"problems": [*stored.problems, *against_stored(folder, document)]}
    if settings := {name: value for name, value in changes.items() if name != "sum_tolerance"}:
        later = analysis(stored, validated(AnalysisOptions, dict(options(stored)) | settings))
        document["post_hoc"] = {"analysis": "post hoc", "changes": settings} | later
    return document | found


def show(document: Document) -> None:
    print(printable("\n".join(_lines(document))))


def _lines(document: Document) -> Iterator[str]:
    swapped = (
        "the helper" if document["swap"] == "helper" else f"the final judge ({document['form'].title()})"
    )
    yield f"{document['study']}: Harbor trials that differ in {swapped}, {document['status']}"
    if document["follows"]:
        yield f"  It follows {document['follows']}, whose results stand apart."
    for name, each in ({"actor": document["actor"]} | document["judges"]).items():
        named = each.get("reported_models", [each["identity"].get("name")])[:3]
        model = f"model {', '.join(named)}" if named else "no reply yet"
        yield f"  {name}: {model if each['real_model'] else 'scripted stand-in, no model'}"
    for name, arm in document["arms"].items():
        if arm["route"]["fallback"]:
            yield f"  {name}: " + "{engine}, then {fallback} below {threshold:g}".format_map(arm["route"])
    yield ""
    if document["cells"]["planned"] == document["cells"]["not_started"]:
        yield f"Frozen, with {document['cells']['planned']:,} trials planned."
        return
    flags = [found for found in document["flags"] if found["code"] != "scripted"]
    yield from summary.lines(document | {"flags": []})
    yield from ("", *table(_details(document)))
    yield from summary.lines({"flags": flags})
    if later := document.get("post_hoc"):
        yield from ("", f"Post hoc, with {', '.join(f'{k} {v}' for k, v in later['changes'].items())}:")
        yield from summary.lines(later)


def _details(document: Document) -> list[list[str]]:
    arms = document["arms"]
    primary = document["primary"] or {}
    rows = [["", *arms], ["success (primary)", *(figure(primary.get(arm), ".1%") for arm in arms)]]
    for name, found in document["conditions"].items():
        count = "strict_success" if name == "natural" else "recovered"
        shares = (_share(arm[count], arm["planned"]) for arm in found["arms"].values())
        rows.append([f"{name}: {count}".replace("_", " "), *shares])
    if document["swap"] == "helper":
        rows.append(["helper's answers right", *(_share(*_graded(arm["helper"])) for arm in arms.values())])
    for phase in dict.fromkeys(phase for arm in arms.values() for phase in arm["seconds"] if phase != "all"):
        rows.append([f"{phase.replace('_', ' ')}, in all", *(_spent(arm, phase) for arm in arms.values())])
    return rows


def _graded(helper: Document) -> tuple[int | None, int]:
    return helper["correct"], helper["graded"]


def _share(count: int | None, planned: int) -> str:
    return figure(None) if count is None else f"{count}/{planned}"


def _spent(arm: Document, phase: str) -> str:
    seconds, cost = (arm[key].get(phase, {}).get("total") for key in ("seconds", "cost_usd"))
    return f"{figure(seconds, ',.2f')} s, " + ("cost unknown" if cost is None else f"${cost:,.4f}")
