"""A trial's folder becomes part of the record: without keys, on disk, and hashed."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from actor.redaction import redact, redacted
from artifacts import durable
from artifacts.checkout import remove
from artifacts.public import file_hash
from assays.harbor.results import read_trial
from contracts.endings import Ending
from contracts.evidence import Outcome
from jev_eval.end_to_end.folder import Ended, EndToEndRun, files_in

RESULT = "result.json"


def close(run: EndToEndRun, name: str, keys: Sequence[str], played: Outcome | None = None) -> None:
    """Without `played`, the process that began the trial is gone. A result that it left still counts."""
    folder = run.folder_of(name)
    if played and not (folder / RESULT).exists():
        durable.write(folder / RESULT, json.dumps(bare_result(played.ending, played.detail)))
    for box in folder.glob("box-*"):
        remove(box)
    lost = played is None and read_trial(folder, run.design.reward).outcome.ending is Ending.WORKER_LOST
    files = {relative: _kept(path, keys) for relative, path in files_in(folder).items()}
    run.add(Ended(name=name, files=files, interrupted=lost))


def bare_result(ending: Ending, detail: str) -> dict[str, object]:
    """The least that reads as this ending."""
    raised = {"exception_type": "AgentEnded", "exception_message": f"{ending}: {detail}"}
    return {"task_name": "", "exception_info": None if ending is Ending.COMPLETED else raised}


def _kept(path: Path, keys: Sequence[str]) -> str:
    """A task can hand keys to its own scripts, and they can print them."""
    text = path.read_bytes().decode(errors="surrogateescape")
    if (clean := redact(text, keys)) != text:
        with suppress(ValueError, RecursionError):
            clean = json.dumps(redacted(json.loads(text), keys), indent=1)
        durable.write(path, clean.encode(errors="surrogateescape"))
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return file_hash(path)
