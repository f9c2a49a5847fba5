"""What `label`, `handover` and `check` read, write and print."""

import csv
import io
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from actor.cascade import CascadeFile
from artifacts import durable
from artifacts.console import printable, table
from artifacts.inputs import read_bytes
from artifacts.tables import read_table
from contracts.decisions import ROUNDED
from contracts.errors import UserError
from jev_eval import handover as deciding
from jev_eval.analysis import Document
from jev_eval.handover import Pairing
from jev_eval.log import ITEM, Log
from jev_eval.summary import rate_lines

SHOWN_GROUPS = 3

type Chosen = dict[str, str | None]
"""The baseline, the engine and the question."""


def label(path: Path, output: Path, count: int, tolerance: float, chosen: Chosen, random: bool) -> Document:
    """A file that holds labels already keeps its rows, and gets `count` more."""
    if output.suffix.lower() != ".csv" or output.resolve() == path.resolve():
        raise UserError(f"The items to label cannot go in {output}. Give -o a .csv file of its own.")
    written = output.exists() and read_bytes(output).strip().count(b"\n") > 0
    earlier = read_table(output, (ITEM, "gold")) if written else None
    if (
        earlier
        and not any(row.text("gold") for row in earlier)
        and set(earlier.columns) <= {"item_id", "gold", "question", "text"}
    ):
        earlier = None
    log, waiting = _log(path, earlier and output), None
    if random:
        questions = [
            at for at, name in enumerate(log.questions) if chosen["question"] in (None, name) or not name
        ]
        items = [(at, item) for at in questions for item in deciding.at_random(log, at, count)]
    else:
        pairing = Pairing.of(log, **chosen)
        found, waiting = deciding.to_label(pairing, count, tolerance)
        items = [(pairing.question, item) for item in found]
    rows = [row.fields for row in earlier or ()]
    for question, item in items:
        cells = {
            ITEM: log.items[item],
            "gold": "",
            "question": log.questions[question],
            "text": log.text(item),
        }
        named = {
            (earlier and earlier.find(key)) or (key if isinstance(key, str) else key[0]): cell
            for key, cell in cells.items()
            if cell or key == "gold"
        }
        rows.append({key: _as_text(cell or "") for key, cell in named.items()})
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(key for row in rows for key in row)) or ["item_id", "gold"]
    )
    writer.writeheader()
    writer.writerows(rows)
    durable.write(output, ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue())
    options = [word for name, value in chosen.items() if value for word in (f"--{name}", value)]
    options += ["--tolerance", f"{tolerance:g}"] * (tolerance != 0.02)
    command = ["handover", str(path), *options] if len(log.engines) > 1 else ["recompute", str(path)]
    return {
        "output": str(output),
        "added": len(items),
        "kept": len(rows) - len(items),
        "unlabelled_disagreements": waiting,
        "items": [log.items[item] for _, item in items],
        "next": shlex.join(["jev-eval", *command, *(["--labels", str(output)] if rows else [])]),
    }


def handover(
    path: Path,
    labels: Path | None,
    output: Path | None,
    study: Path | None,
    tolerance: float,
    threshold: float | None,
    chosen: Chosen,
) -> Document:
    if output and output.exists():
        try:
            CascadeFile.read(output)
        except UserError:
            raise UserError(f"{output} exists, and is not a cascade file. Give -o another name.") from None
    pairing = Pairing.of(_log(path, labels), **chosen)
    document = deciding.handover(pairing, tolerance, threshold)
    if not output or document["threshold"] is None or not document.get("test", {"holds": True})["holds"]:
        return document | {"output": None}
    file = _described(pairing, document, study) if study else deciding.cascade_file(pairing, document, {})
    file.write(output)
    return document | {"output": str(output)}


def check(file: Path, path: Path, labels: Path | None) -> Document:
    cascade = CascadeFile.read(file)
    return deciding.check(cascade, Log(path, cascade.admission.with_rounding(), labels))


def _log(path: Path, labels: Any) -> Log:
    return Log(path, ROUNDED.with_rounding(), labels or None)


def _as_text(cell: str) -> str:
    """A spreadsheet shows a cell that starts with an apostrophe, and does not run it."""
    return f"'{cell}" if cell and cell[0] in "=+-@＝＋－＠" else cell


def _described(pairing: Pairing, document: Document, path: Path) -> CascadeFile:
    """With the question's wording and the engines' settings from a study file."""
    from jev_eval.panel.running import read_study

    study, names = read_study(path), pairing.names()
    if lacking := [names[side] for side in ("engine", "baseline") if names[side] not in study.engines]:
        raise UserError(f"{path} has no [engines.{lacking[0]}]. Name its engines as the log does.")
    file = deciding.cascade_file(pairing, document, study.engines)
    asked = {name: each for name, each in study.questions.items() if names["question"] in (None, name)}
    if len(asked) != 1 or file.objection(asked):
        raise UserError(f"{path} must ask the log's question, with all its labels. Mend its [questions].")
    labels = {name: each.labels for name, each in asked.items()}
    return file.model_copy(update={"questions": asked, "labels": labels, "state": study.state})


def show_label(document: Document) -> None:
    kept = f", after the {document['kept']:,} that it had" if document["kept"] else ""
    lines = [f"Wrote {document['added']:,} items to {document['output']}{kept}."]
    if (waiting := document["unlabelled_disagreements"]) == document["added"]:
        lines.append("The engines agree on all the others, so no further label could raise the coverage.")
    elif waiting:
        lines.append(f"They were chosen from {waiting:,} on which the engines disagree.")
    lines += ["Fill in each gold. One that stays empty counts against the cheap engine."] * bool(
        document["added"] and waiting
    )
    print(printable("\n".join([*lines, f"Next: {document['next']}"])))


def show_handover(document: Document) -> None:
    print(printable("\n".join(_handover(document))))


def show_check(document: Document) -> None:
    print(
        printable(
            "\n".join([*_retest(document), *(f"Note: {each['message']}" for each in document["flags"])])
        )
    )


def _points(share: float) -> str:
    return f"{100 * share:.2f}"


def _handover(found: Document) -> Iterator[str]:
    said = found | {"allowed": f"{100 * found['tolerance']:g}", "lost": _points(found["loss_upper"] or 0)}
    if found["threshold"] is not None:
        opening = (
            "{engine} can take {coverage:.1%} of the traffic from {baseline}, "
            "at a confidence of {threshold} or more.\n"
            "With 95% confidence that loses at most {lost} points of accuracy, of the {allowed} allowed."
        )
    else:
        which = (
            "No threshold is" if found["preregistered"] is None else "The threshold {preregistered} is not"
        )
        opening = which + " shown to keep {engine} within {allowed} points of {baseline}."
    yield (opening + "\nThis rests on {items:,} items and {labels:,} labels.").format_map(said)
    for name, unit in (("cost_usd", "dollars"), ("latency_s", "seconds")):
        if None not in (each := found.get("per_item", {}).get(name, {"": None})).values():
            yield f"An item then takes {each['cascade']:.3g} {unit}, in place of {each['baseline']:.3g}."
    rows = [
        [
            f"{row['threshold']:g}",
            f"{row['coverage']:.1%}",
            f"{row['disagreements']:,}",
            _points(row["loss_upper"]),
        ]
        + ["<- chosen"] * (row["threshold"] == found["threshold"])
        for row in found["table"]
    ]
    yield from (
        "",
        *table([["threshold", "coverage", "disagreements", "points lost, at most"], *rows], range(4)),
    )
    groups = {"class": found.get("classes", {})} | found.get("slices", {})
    rows = [
        [f"{kind}: {name}", f"{group['items']:,}", f"{group['coverage']:.1%}", _points(group["worst_loss"])]
        for kind, each in groups.items()
        for name, group in list(each.items())[:SHOWN_GROUPS]
    ]
    if rows:
        header = ["most at risk", "items", "coverage", "points lost in this log, at worst"]
        yield from ("", *table([header, *rows], range(1, 4)))
    yield from rate_lines(found["rates"])
    if "test" in found:
        yield from ("", "On the test split:", *_retest(found["test"]))
    yield from ("", *(f"Note: {each['message']}" for each in found["flags"]))
    if output := found["output"]:
        yield f"Wrote {output}. To see later whether it holds: jev-eval check {shlex.quote(output)} NEW_LOG"
    elif (waiting := found["unlabelled_disagreements"]) and found["coverage"] < 1:
        yield f"{waiting:,} disagreements have no label. `jev-eval label` picks those that help most."


def _retest(found: Document) -> Iterator[str]:
    yield {
        "confirmed": "The cascade holds: these items show it afresh.",
        "consistent": "Nothing speaks against the cascade. To show afresh that it holds takes more labels.",
        "broken": "The cascade does not hold.",
    }[found["state"]]
    yield from (f"  {problem}" for problem in found["problems"])
    counts = "It covers {coverage:.1%} of {items:,} items, and overrules the baseline on {disagreement:.1%}."
    yield counts.format_map(found)
    lower, upper = _points(found["loss_lower"]), _points(found["loss_upper"])
    yield f"Its loss lies from {lower} to {upper} points, of the {100 * found['tolerance']:g} allowed."
