"""`jev-eval demo`: ordinary study files on generated inboxes, run with no key and no network."""

import json
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from actor.judges import NliJudge
from artifacts import durable
from artifacts.console import printable
from assays.harbor.loading import import_harbor
from assays.harbor.shell import VARIABLES, launcher
from contracts.errors import UserError
from jev_eval import studies
from jev_eval.end_to_end.inboxes import task_folders
from jev_eval.inbox.panels import answer_rows, message_rows
from jev_eval.inbox.world import generate
from jev_eval.kinds import Document, StudyJob, kind_named
from jev_eval.progress import StudyProgress

INBOXES = 24
STUDIES = ("verdict", "conditions", "routing", "selection")
END_TO_END = ("delivery", "fallback", "helper")
TASK_SEED = 0
"""Of three inboxes that the scripted actor gets right, so that only a judge can keep it from delivering."""
STAND_INS = """
# Keyword rules, not models. To measure one, see docs/studies.md and give the study another name.
[engines.scripted-careful]
kind = "scripted"
style = "careful"

[engines.scripted-hasty]
kind = "scripted"
style = "hasty"
"""
NLI = '\n[engines.nli]\nkind = "nli"\n'
_DETAILS = {
    f"{prefix}{name}" for prefix in ("", "calibrated_") for name in ("ece", "brier", "nll", "auroc", "aurc")
}
"""Comparisons that the demo leaves to `recompute`."""


def run(folder: Path, nli: bool | None, progress: StudyProgress) -> Document:
    """The document is the first study's, with every study under `runs`."""
    prepare(folder, _with_nli(folder) if nli is None else nli)
    skipped = _why_no_trials()
    names = STUDIES if skipped else STUDIES + END_TO_END
    runs = [studies.run(StudyJob(folder / f"{name}.toml", progress, freeze=True)) for name in names]
    return runs[0] | {"folder": str(folder), "runs": runs, "skipped": skipped}


def prepare(folder: Path, nli: bool) -> None:
    """Write the demo's files, or those that an interrupted demo lacks. No other file is touched."""
    inboxes = [generate(0, number, size=3) for number in range(INBOXES)]
    here = Path(__file__).parent
    files = {f"{name}.toml": (here / f"{name}.toml").read_text("utf-8") for name in STUDIES + END_TO_END}
    files = {name: text if "[engines]" in text else text + STAND_INS for name, text in files.items()}
    files |= task_folders([generate(TASK_SEED, number, size=3) for number in range(3)])
    files["verdict.toml"] += NLI if nli else ""
    files |= {"answers.jsonl": _lines(answer_rows(inboxes)), "messages.jsonl": _lines(message_rows(inboxes))}
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a new or empty folder.")
    for name, text in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != text.encode():
            raise UserError(
                f"{folder / name} is not what this demo would write. Name a new folder. "
                "To run a study that you have changed, use `jev-eval run`."
            )
    if nli:
        NliJudge().check()
    for name, text in files.items():
        durable.write(folder / name, text)


def show(document: Document) -> None:
    for found in document["runs"]:
        main = [each for each in found["comparisons"] if each["metric"] not in _DETAILS]
        kind_named(found["kind"], "the demo").show(found | {"comparisons": main})
        print()
    real = [name for name, engine in document["engines"].items() if engine["real_model"]]
    said = (
        f"Real models: {', '.join(real)}." if real else "No engine here is a model: --nli adds a local one."
    )
    print(f"{said} The scripted stand-ins are keyword rules, and say nothing about Jev or any LLM.")
    if document["skipped"]:
        print(printable(f"The end-to-end studies were left out. {document['skipped']}"))
    print(printable(f"Next: jev-eval recompute {shlex.quote(document['folder'])}"))


def _why_no_trials() -> str | None:
    try:
        import_harbor()
        launcher()
    except UserError as lack:
        return str(lack)
    found = shutil.which("python3", path=VARIABLES["PATH"])
    return None if found else "Their verifier needs the system's own python3 (apt install python3)."


def _with_nli(folder: Path) -> bool:
    earlier = folder / "verdict.toml"
    return NLI.encode() in earlier.read_bytes() if earlier.is_file() else NliJudge().at_hand()


def _lines(rows: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
