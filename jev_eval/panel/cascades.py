"""The cascade files of a frozen study."""

from collections.abc import Iterator, Mapping
from typing import Any

from actor.cascade import CascadeFile, FittedEngine
from jev_eval.analysis import Document
from jev_eval.analysis.fits import traffic
from jev_eval.analysis.panel import Panel
from jev_eval.analysis.thresholds import Sweep
from jev_eval.handover import evidence
from jev_eval.panel.folder import PanelRun
from jev_eval.panel.results import frozen_fits, judgments


def write_cascades(run: PanelRun, document: Document, engines: Mapping[str, Any]) -> list[str]:
    """`cascade.json`, or with more than two engines `cascade-ENGINE.json`. Returns their paths."""
    written = []
    for file in cascades(run, document, engines):
        path = run.folder / (
            "cascade.json" if len(run.plan.engines) == 2 else f"cascade-{file.engine.name}.json"
        )
        file.write(path)
        written.append(str(path))
    return written


def cascades(run: PanelRun, document: Document, engines: Mapping[str, Any]) -> Iterator[CascadeFile]:
    """The evidence is the test split's once that is whole. Until then it is the selection split's."""
    design, fits, tested = run.design, frozen_fits(run), run.status == "complete"
    if not fits or design.columns.family or design.columns.options or not (tested or run.fits):
        return
    rows = judgments(run, "test" if tested else "selection")
    lost = {row.item for row in rows if row.status == "fault"}
    panel = Panel([row for row in rows if row.item not in lost], design.baseline)

    def fitted(name: str) -> FittedEngine:
        models, frozen = document["engines"][name]["reported_models"], run.plan.engines[name].identity
        judge = engines.get(name)
        same = judge is not None and frozen["kind"] != "log" and judge.identity() == frozen
        return FittedEngine.of(name, models[0] if len(models) == 1 else None, judge if same else None)

    for name, tau in fits.taus.items():
        if tau is None or not panel.joint[name].rated.any():
            continue
        results = [c for c in document["comparisons"] if (c["engine"], c["metric"]) == (name, "cascade")]
        refuted = any(each["decision"] == "not-supported" or each.get("lost_classes") for each in results)
        found = evidence(Sweep(traffic(panel, name), tau), -1, design.cascade_tolerance)
        yield CascadeFile(
            threshold=tau,
            engine=fitted(name),
            baseline=fitted(panel.baseline),
            labels={question: each.labels for question, each in design.questions.items()},
            questions=design.questions,
            state=design.state,
            admission=design.tolerance,
            evidence=found.model_copy(update={"refuted": refuted}),
        )
