"""The `jev-eval` command. Each command imports what it needs, so that `--help` starts at once."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from artifacts import console
from artifacts.console import Json, finish, printable
from artifacts.page.options import Format, Output, destination, show_report
from contracts.errors import InfrastructureError, RecordError, UserError
from jev_eval.kinds import STUDY_FILE, Document, StudyJob, kind_named

app = console.program("Find out which judgments a fast model can take, at what loss, speed and price.")

PanelStudy = Annotated[Path, typer.Argument(metavar="[STUDY]", help="The study file, or its folder.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, max=256, help="Calls to each engine, or trials, at once.")
]
Source = Annotated[Path, typer.Argument(metavar="[PATH]", help="Runs, a table or a GEODE packet.")]
Baseline = Annotated[str | None, typer.Option(metavar="ENGINE", help="The engine to compare with.")]
Margin = Annotated[float | None, typer.Option(help="The accuracy that may be lost. Default: 0.05.")]
Seed = Annotated[int | None, typer.Option(help="Seeds each interval. Default: 0.")]
SumTolerance = Annotated[
    float | None, typer.Option(min=0, max=0.05, help="How far from 1 probabilities may sum. Default: 0.025.")
]
StudyKind = Annotated[Literal["panel", "end-to-end"] | None, typer.Option(help="The kind of study.")]
LogFile = Annotated[Path, typer.Argument(metavar="LOG", help="A table with a row for each item and engine.")]
Labels = Annotated[Path | None, typer.Option(metavar="FILE", help="Labels for a log: item_id and gold.")]
CheapEngine = Annotated[
    str | None, typer.Option("--engine", metavar="ENGINE", help="The one that goes first.")
]
QuestionName = Annotated[str | None, typer.Option(metavar="NAME", help="One of the log's questions.")]
LossTolerance = Annotated[float, typer.Option(help="The accuracy that may be lost: 0.02 is 2 points.")]
SHOWN_PROBLEMS = 30


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("jev-eval-demo"),
    nli: Annotated[
        bool | None,
        typer.Option("--nli/--no-nli", help="Add the local NLI model (330 MB). By default, if it is here."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run panels and Harbor trials on our generated inboxes, with no key."""
    from jev_eval import demo as keyless
    from jev_eval.progress import live

    with live() as progress:
        document = keyless.run(folder, nli, progress)
    stopped = any(found.get("stopped") for found in document["runs"])
    finish(document, as_json, keyless.show, InfrastructureError.exit_code if stopped else 0)


@app.command()
def label(
    log: LogFile,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many items.")] = 150,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("labels.csv"),
    random: Annotated[bool, typer.Option("--random", help="A random sample, to correct pass rates.")] = False,
    baseline: Baseline = None,
    engine: CheapEngine = None,
    question: QuestionName = None,
    tolerance: LossTolerance = 0.02,
    as_json: Json = False,
) -> None:
    """List the items of a log whose labels would raise a cascade's coverage most."""
    from jev_eval import handover_cli

    chosen = {"baseline": baseline, "engine": engine, "question": question}
    document = handover_cli.label(log, output, count, _share(tolerance), chosen, random)
    finish(document, as_json, handover_cli.show_label)


@app.command()
def handover(
    log: LogFile,
    labels: Labels = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The cascade.")
    ] = None,
    baseline: Baseline = None,
    engine: CheapEngine = None,
    question: QuestionName = None,
    tolerance: LossTolerance = 0.02,
    threshold: Annotated[float | None, typer.Option(help="Test only this one, chosen in advance.")] = None,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A study file that says how to call the engines.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find from a log, with few labels or none, how much traffic a cheaper engine can safely take."""
    from jev_eval import handover_cli

    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError("--threshold is a confidence from 0 to 1, such as 0.8.")
    if study and not output:
        raise UserError("--study describes the engines in the cascade file. Give -o FILE too.")
    chosen = {"baseline": baseline, "engine": engine, "question": question}
    document = handover_cli.handover(log, labels, output, study, _share(tolerance), threshold, chosen)
    finish(document, as_json, handover_cli.show_handover, int(bool(output and not document["output"])))


@app.command()
def check(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A cascade file.")],
    log: LogFile,
    labels: Labels = None,
    as_json: Json = False,
) -> None:
    """Say from a newer log whether a cascade still holds. Exits 1 if it does not."""
    from jev_eval import handover_cli

    document = handover_cli.check(file, log, labels)
    finish(document, as_json, handover_cli.show_check, int(not document["holds"]))


@app.command()
def init(
    items: Annotated[
        Path | None,
        typer.Argument(metavar="[ITEMS]", help="Your table of labelled items, or your Harbor tasks."),
    ] = None,
    gold: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its column of right answers.")] = None,
    kind: StudyKind = None,
    inboxes: Annotated[
        int | None, typer.Option(min=1, max=1000, help="How many inboxes to generate as tasks. Default: 12.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a commented study.toml, for your items or tasks, or for a sample."""
    from jev_eval import starter
    from jev_eval.end_to_end import starter as trials

    kind = kind or ("end-to-end" if inboxes or (items and items.is_dir()) else "panel")
    if (gold and kind != "panel") or (inboxes and (items or kind == "panel")):
        raise UserError(
            "--gold is for a panel, and --inboxes for generated tasks. Leave out what does not fit."
        )
    if kind == "panel":
        paths, steps = starter.write(Path(), items, gold), starter.NEXT_STEPS
    else:
        paths, steps = trials.write(Path(), items, inboxes or 12), trials.NEXT_STEPS
    text = f"Wrote {', '.join(written := [*map(str, paths)])}.\n\n{steps}"
    finish({"written": written, "next": steps}, as_json, lambda _: print(printable(text)))


@app.command()
def run(
    study: PanelStudy = STUDY_FILE,
    jobs: Jobs = None,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="After the selection split, freeze and go on.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run the study, or carry it on."""
    from jev_eval import studies
    from jev_eval.progress import live

    with live() as progress:
        document = studies.run(StudyJob(_file(study), progress, jobs, freeze))
    code = InfrastructureError.exit_code if document["status"] in ("incomplete", "invalid") else 0
    finish(document | {"next": _next(document, study)}, as_json, _show_run, code)


@app.command()
def freeze(study: PanelStudy = STUDY_FILE, as_json: Json = False) -> None:
    """Fit temperatures and thresholds on the selection split, and open the test split."""
    from jev_eval import studies

    document = studies.freeze(_file(study))
    finish(document | {"next": _next(document, study)}, as_json, _show_run)


@app.command()
def recompute(
    path: Source = Path(),
    baseline: Baseline = None,
    margin: Margin = None,
    seed: Seed = None,
    sum_tolerance: SumTolerance = None,
    labels: Labels = None,
    as_json: Json = False,
) -> None:
    """Work out every number again from stored responses, with no model and no network."""
    sys.addaudithook(_close_network)
    from jev_eval import studies

    changes = _given(baseline=baseline, margin=margin, seed=seed, sum_tolerance=sum_tolerance, labels=labels)
    document = studies.recompute(path, changes)
    finish(document, as_json, _show_recomputed, RecordError.exit_code if document.get("problems") else 0)


@app.command()
def report(
    path: Source = Path(),
    output: Output = None,
    kind: Format = None,
    baseline: Baseline = None,
    margin: Margin = None,
    seed: Seed = None,
    sum_tolerance: SumTolerance = None,
    labels: Labels = None,
    as_json: Json = False,
) -> None:
    """Write one offline page, or a Markdown summary, of whatever recompute accepts."""
    from jev_eval.report import report

    changes = _given(baseline=baseline, margin=margin, seed=seed, sum_tolerance=sum_tolerance, labels=labels)
    document = report(path, changes, destination(output, kind, as_json, "jev-eval-report.html"), kind)
    finish(document, as_json, show_report, RecordError.exit_code if document.get("problems") else 0)


@app.command()
def export(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder.")],
    path: Annotated[Path, typer.Argument(metavar="[PATH]", help="A run, or a folder with runs.")] = Path(),
    with_text: Annotated[bool, typer.Option("--with-text", help="Also publish states and prose.")] = False,
    as_json: Json = False,
) -> None:
    """Write a redacted public package that recomputes."""
    from jev_eval import studies

    document = studies.export(path, output, with_text)
    text = (
        "states, requests and replies, with keys removed" if with_text else "answers, but no state or prose"
    )
    lines = (
        f"Wrote {output}. It publishes ids, labels, questions and {text}.",
        f"Check it with: jev-eval recompute {shlex.quote(str(output))}",
    )
    finish(document, as_json, lambda _: print(printable("\n".join(lines))))


@app.command()
def schema(kind: StudyKind = None, as_json: Json = False) -> None:
    """Print the JSON Schema of study.toml, for an editor."""
    from artifacts.schemas import json_schema, show_schema
    from jev_eval.end_to_end.config import EndToEndStudy
    from jev_eval.panel.config import PanelStudy

    finish(
        json_schema(EndToEndStudy if kind == "end-to-end" else PanelStudy, "jev-eval study"),
        as_json,
        show_schema,
    )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _share(tolerance: float) -> float:
    if not 0 < tolerance < 1:
        raise UserError("--tolerance is a share between 0 and 1. For 2 points, write 0.02.")
    return tolerance


def _file(study: Path) -> Path:
    return study / STUDY_FILE if study.is_dir() else study


def _next(document: Document, study: Path) -> str:
    if document["status"] in ("complete", "invalid"):
        return f"jev-eval recompute {shlex.quote(document['folder'])}"
    command = "freeze" if document["status"] == "awaiting_freeze" else "run"
    return shlex.join(["jev-eval", command, *([str(study)] if study != STUDY_FILE else [])])


def _show_run(document: Document) -> None:
    if document.get("stopped"):
        print(printable(f"{document['study']} stopped, and has no result yet. {document['stopped']}"))
        print("What has finished is stored. The same command does only what is missing.")
    else:
        kind_named(document["kind"], "the result").show(document)
    for path in document.get("cascades", ()):
        print(printable(f"Wrote the cascade {path}"))
    print(printable(f"\nNext: {document['next']}"))


def _show_recomputed(document: Document) -> None:
    from jev_eval import summary

    if "runs" not in document and "folder" not in document:
        return summary.show(document)
    for found in document.get("runs", [document]):
        if "kind" in found:
            kind_named(found["kind"], "the result").show(found)
        print(f"{found['public']}\n" if "public" in found else "")
    problems = document["problems"]
    print(f"Differences: {len(problems):,}" if problems else "Every stored number and hash recomputes.")
    for problem in problems[:SHOWN_PROBLEMS]:
        print(printable(f"  {problem}"))
    return None


def _close_network(event: str, _: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo"):
        raise PermissionError("The network is closed during recomputation")


def main() -> None:
    console.run(app, "jev-eval")
