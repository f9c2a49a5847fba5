"""A run folder without its private text. Of a trial, only the numbers of its result are published."""

import json
from collections.abc import Iterator
from pathlib import Path

from actor.redaction import redacted
from artifacts import durable
from artifacts.chained import Chain
from artifacts.public import file_hash
from jev_eval.end_to_end.folder import RESULT, TRIALS, Ended, EndToEndRun, Entry, bare_result
from jev_eval.end_to_end.results import store
from jev_eval.end_to_end.trial import StudyTrial
from jev_eval.execution.folder import JOURNAL, RESULTS
from jev_eval.execution.journal import Sent, encode
from jev_eval.execution.publishing import WITHHELD, anonymous, public_call
from jev_eval.kinds import FROZEN

TRAJECTORY = "agent/trajectory.json"


def publish(folder: Path, target: Path, with_text: bool) -> dict[str, str]:
    run, text = EndToEndRun(folder), "keys removed" if with_text else "withheld"
    contract = run.design.contract and (redacted(run.design.contract) if with_text else WITHHELD)
    public = {
        "design": run.design.model_copy(update={"contract": contract}),
        "actor": redacted({key: value for key, value in run.plan.actor.items() if key != "endpoint"}),
        "engines": {name: anonymous(engine) for name, engine in run.plan.engines.items()},
        "public": True,
    }
    durable.write(target / FROZEN, run.plan.model_copy(update=public).model_dump_json(indent=2) + "\n")
    files = {
        name: _write(run, trial, target / TRIALS / name, with_text) for name, trial in run.trials.items()
    }
    Chain(target / JOURNAL, file_hash(target / FROZEN)).write(map(encode, _entries(run, files, with_text)))
    store(EndToEndRun(target))
    changes = {RESULT: "only its ending, reward and the actor's counts", TRAJECTORY: "keys removed"}
    return {
        FROZEN: f"endpoints withheld; the contract: {text}",
        JOURNAL: f"requests and prose: {text}; errors withheld; hashes of the public files; chained afresh",
        RESULTS: "recomputed from the public files",
        **{f"{TRIALS}/{name}/{file}": changes[file] for name, own in files.items() for file in own},
    }


def _write(run: EndToEndRun, trial: StudyTrial, folder: Path, with_text: bool) -> dict[str, str]:
    if trial.files is None or trial.interrupted:
        return {}
    documents = {
        RESULT: bare_result(trial.ending, WITHHELD)
        | {
            "task_name": trial.place.task,
            "verifier_result": {"rewards": {} if trial.reward is None else {run.design.reward: trial.reward}},
            "agent_result": {"metadata": {"outcome": trial.acted and trial.acted.model_dump(mode="json")}},
        }
    }
    if with_text and TRAJECTORY in trial.files:
        documents[TRAJECTORY] = redacted(json.loads((run.folder_of(trial.name) / TRAJECTORY).read_bytes()))
    for name, document in documents.items():
        durable.write(folder / name, json.dumps(document, indent=1) + "\n")
    return {name: file_hash(folder / name) for name in documents}


def _entries(run: EndToEndRun, files: dict[str, dict[str, str]], with_text: bool) -> Iterator[Entry]:
    for entry in run.entries():
        if isinstance(entry, Sent):
            yield public_call(run.read, entry, run.questions(entry), with_text)
        else:
            yield entry.model_copy(update={"files": files[entry.name]}) if isinstance(entry, Ended) else entry
