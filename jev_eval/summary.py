"""An analysis as text for people."""

from collections.abc import Iterator, Sequence

from artifacts.console import figure, printable, table
from jev_eval.analysis import AnalysisOptions, Document
from jev_eval.analysis.decision import REASONS
from jev_eval.analysis.delivery import COUNTS

SHOWN_PROBLEMS = 30
SHOWN_GROUPS = 8
_IN_POINTS = ("accuracy", "fitted_accuracy", "cascade", "success")
_METRICS = ("ece", "brier", "auroc", "aurc")


def show(document: Document) -> None:
    print(printable("\n".join(lines(document)).strip("\n")))


def lines(document: Document) -> Iterator[str]:
    for name, unit in document.get("units", {}).items():
        yield from ("", f"== {name}" + (" (post hoc)" if unit.get("analysis") == "post hoc" else ""))
        yield from lines(unit)
    if "engines" in document:
        yield from table(_engine_rows(document["engines"]))
        yield from _classes(document["engines"])
    yield from rate_lines(document.get("rates", ()))
    if "admission" in document:
        yield "{passed} of {planned} passed the admission check".format_map(document["admission"])
    if "arms" in document:
        yield from _delivery(document)
    if document.get("comparisons"):
        yield from ("", *table([_comparison(each, level(document)) for each in document["comparisons"]]))
    for engine, variants in document.get("stability", {}).items():
        same = (f"{name} {counts['same']}/{counts['planned']}" for name, counts in variants.items())
        yield f"{engine} kept its answer under: {', '.join(same)}"
    if document.get("flags"):
        yield from ("", *(f"Note: {each['message']}" for each in document["flags"]))
    if skipped := document.get("not_recomputable"):
        yield from ("", "Not recomputable:", *(f"  {each['unit']}: {each['reason']}" for each in skipped))
    if departures := document.get("departures"):
        yield from ("", "Different by design:", *(f"  {each}" for each in departures))
    if "checked" in document:
        yield from ("", *_findings(document["checked"], document["problems"]))


def _engine_rows(engines: Document) -> list[list[str]]:
    header = ["engine", "correct", "accuracy", "refused", "faults", "F1", "kappa", *map(str.upper, _METRICS)]
    rows = [[*header, "median s", "tokens in", "out", "cost $"]]
    for engine, numbers in engines.items():
        parts = {f"  {name}": found for name, found in numbers.get("questions", {}).items()}
        for name, found in ({engine: numbers} | parts).items():
            row = [name, f"{found['correct']}/{found['planned']}", figure(found["accuracy"], ".1%")]
            row += [str(found["refused"]), str(found["faults"])]
            row += [_metric(found, each) for each in ("macro_f1", "kappa", *_METRICS)]
            if found is numbers:
                row += [figure(found["median_latency_s"], ".3f"), figure(found["input_tokens"], ",")]
                row += [figure(found["output_tokens"], ","), figure(found["cost_usd"], ",.4f")]
            rows.append(row)
    return rows


def by_group(engines: Document) -> Iterator[tuple[str, int, list[float | None]]]:
    """Each class and then each slice, with its size and each engine's share right. The worst come first."""
    first = next(iter(engines.values()))
    for question in first.get("questions", [None]):
        found = [
            (each["questions"][question] if question else each).get("classes") or {}
            for each in engines.values()
        ]
        yield from _groups(found, f"{question}: " if question else "", "recall")
    for column in first.get("slices", ()):
        yield from _groups([each["slices"][column] for each in engines.values()], f"{column} = ", "accuracy")


def _groups(engines: list[Document], prefix: str, key: str) -> list[tuple[str, int, list[float | None]]]:
    sizes = {name: group["items"] for groups in engines for name, group in groups.items() if group["items"]}
    rows = [
        (prefix + name, size, [each.get(name, {}).get(key) for each in engines])
        for name, size in sizes.items()
    ]
    return sorted(rows, key=lambda row: min(1 if value is None else value for value in row[2]))


def _classes(engines: Document) -> Iterator[str]:
    rows = [
        [name, f"{size:,}", *(figure(each, ".1%") for each in right)]
        for name, size, right in by_group(engines)
    ]
    slices = [row for row in rows if " = " in row[0]]
    shown = [row for row in rows if " = " not in row[0]][:SHOWN_GROUPS] + slices[:SHOWN_GROUPS]
    if shown:
        yield from (
            "",
            *table([["recall by class" + ", accuracy by slice" * bool(slices), "items", *engines], *shown]),
        )
    if len(rows) > len(shown):
        yield f"These are the worst. --json and the report list all {len(rows):,}."


def rate_lines(rates: Sequence[Document]) -> Iterator[str]:
    rows = [
        [
            " ".join(filter(None, (each["engine"], each["question"]))),
            each["label"],
            f"{each['raw']:.1%}",
            "{corrected:.1%} ({lower:.1%} to {upper:.1%}), from {labels:,} labels".format_map(each),
        ]
        for each in rates
    ]
    if rows:
        yield from ("", *table([["engine", "answer", "its rate", "true rate (95% interval)"], *rows]))


def _metric(numbers: Document, name: str) -> str:
    raw, calibrated = figure(numbers.get(name), ".3f"), numbers.get(f"calibrated_{name}")
    return raw if calibrated is None else f"{raw} ({calibrated:.3f} calibrated)"


def level(document: Document) -> str:
    """Of a document's intervals. An end-to-end run stores no options, and has the default."""
    options = document.get("options") or document.get("changes", {})
    return f"{100 * options.get('confidence', AnalysisOptions().confidence):g}%"


def _comparison(found: Document, level: str) -> list[str]:
    metric = found["metric"]
    scale, spec, unit = (100, "+.1f", " points") if metric in _IN_POINTS else (1, "+.3f", "")
    difference, lower, upper = (
        figure(None if found[key] is None else found[key] * scale, spec)
        for key in ("difference", "lower", "upper")
    )
    subject = " ".join(filter(None, (metric.replace("_", " "), found.get("question"))))
    margin = f" at a margin of {100 * found['margin']:g} points" if "margin" in found else ""
    reason = f": {REASONS[found['reason']]}" if found["reason"] else ""
    return [
        f"{found['engine']} − {found['baseline']}",
        subject,
        f"{difference}{' s' if metric == 'latency' else unit}, {level} interval [{lower}, {upper}]",
        f"{found['decision']}{margin}{reason}",
    ]


def _delivery(document: Document) -> Iterator[str]:
    yield ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in document["cells"].items())
    if pairs := document["complete_pairs"]:
        yield f"The primary result is not measurable. Post hoc, on the {pairs['pairs']} complete pairs:"
    names = [name for name in (*COUNTS, "fallbacks") if name != "recovered" or document.get("injected")]
    rows = [["arm", *(name.replace("_", " ") for name in names), "median s", "cost $"]]
    for arm, found in (pairs or document)["arms"].items():
        counts = [figure(None) if found.get(n) is None else f"{found[n]}/{found['planned']}" for n in names]
        spend = (
            figure(found["seconds"]["all"]["median"], ".1f"),
            figure(found["cost_usd"]["all"]["total"], ",.4f"),
        )
        rows.append([arm, *counts, *spend])
    yield from table(rows)


def _findings(checked: Document, problems: Sequence[str]) -> Iterator[str]:
    counts = " and ".join(f"{count:,} {name}" for name, count in checked.items() if count) or "nothing"
    yield f"Checked {counts} against the published ones. Differences: {len(problems) or 'none'}."
    yield from (f"  {problem}" for problem in problems[:SHOWN_PROBLEMS])
    if len(problems) > SHOWN_PROBLEMS:
        yield "  --json lists the rest."
