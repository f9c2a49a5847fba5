"""The train bundle: all that is needed to recompute how the campaign's start became a head.

It holds the ledger up to that head's KEEP, so later attempts never change it. It holds no task text,
no trajectory and nothing sealed.
"""

import json
from pathlib import Path
from typing import Any

from artifacts import durable
from artifacts.records import Records
from artifacts.repository import Repository
from attestation.audit import Audit
from attestation.confirmation import StoredEvidence, contract_problems, stored_contract
from attestation.state import Attempt, State
from attestation.statement import statement
from contracts.base import digest, sha256
from contracts.contract import Contract
from contracts.errors import UserError

Files = dict[str, bytes]
MANIFEST = "bundle.json"
STATEMENT = "bundle.intoto.json"
MAX_BYTES = 2**31


def build(repository: Repository, records: Records, state: State, head: str) -> Files:
    kept = [attempt for attempt in state.attempts if attempt.verdict == "KEEP"]
    commits = [attempt.proposed["commit"] for attempt in kept]
    if not kept:
        raise UserError(f"{records.campaign} has kept no candidate yet. Run: crucible search")
    if head not in commits:
        raise UserError(
            f"{head} was never a head of {records.campaign}. Make a new bundle: crucible bundle -o DIR"
        )
    kept = kept[: commits.index(head) + 1]
    ledger = records.ledger()[: kept[-1].decided_at]
    contract = stored_contract(records, state.frozen)
    texts = {
        "contract.json": records.document(state.frozen["contract_sha256"]),
        "ledger.jsonl": "".join(f"{entry}\n" for entry in ledger),
    }
    for attempt in kept:
        texts |= {
            _path(attempt, name): text
            for name, text in StoredEvidence.of(records, contract, attempt).texts().items()
        }
        texts[_path(attempt, "change.patch")] = repository.diff(
            attempt.proposed["baseline"], attempt.proposed["commit"]
        )
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    files |= {
        _path(attempt, "commit.txt"): repository.read_object(attempt.proposed["commit"]) for attempt in kept
    }
    return files | {
        name: _pretty(value) for name, value in _summaries(contract, State.of(ledger), files).items()
    }


def manifest(files: Files) -> dict[str, Any]:
    return dict(json.loads(files[MANIFEST]))


def write(files: Files, folder: Path) -> None:
    """Never over other files. The same bundle again is fine, so that an interrupted write can be repeated."""
    if folder.exists() and not (folder.is_dir() and _read(folder).items() <= files.items()):
        raise UserError(f"{folder} already holds something else. Name a new or empty folder.")
    for name, data in files.items():
        durable.write(folder / name, data)


def is_bundle(path: Path) -> bool:
    folder = path.parent if path.name == MANIFEST else path
    return (folder / MANIFEST).is_file() or (folder / STATEMENT).is_file()


def read_bundle(path: Path) -> Files:
    """From its folder or its manifest."""
    if not is_bundle(path):
        raise UserError(f"{path} is not a bundle. Write one with: crucible bundle -o DIR")
    return _read(path.parent if path.name == MANIFEST else path)


def _read(folder: Path) -> Files:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    if sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
        raise UserError(f"{folder} holds more than {MAX_BYTES >> 30} GiB, which is too much for a bundle.")
    return {
        name: path.read_bytes()
        for name, path in paths.items()
        if not name.startswith(".") and "/." not in name
    }


def check(files: Files, audit: Audit) -> None:
    with audit.about("bundle"):
        state = State.of(files["ledger.jsonl"].decode().splitlines())
        audit.fail(*contract_problems(state.frozen, files["contract.json"].decode()))
        contract = Contract.model_validate_json(files["contract.json"])

        def stored_evidence(attempt: Attempt) -> StoredEvidence | None:
            names = "schedule.json", "baseline.jsonl", "candidate.jsonl"
            if attempt.verdict != "KEEP":
                return None
            return StoredEvidence.of_texts(
                attempt.proposed, *(files[_path(attempt, name)].decode() for name in names)
            )

        audit.attempts(contract, state, stored_evidence, lambda attempt: files[_path(attempt, "commit.txt")])
        if state.attempts[-1].verdict != "KEEP":
            audit.fail("the ledger does not end in a KEEP")
        for name, expected in _summaries(contract, state, files).items():
            with audit.about(name):
                audit.expect("", json.loads(files[name]), expected)


def _summaries(contract: Contract, state: State, files: Files) -> dict[str, dict[str, Any]]:
    body = {
        "format": "crucible.bundle.v1",
        "campaign": contract.campaign,
        "contract": contract.id,
        "start": contract.start,
        "head": state.head,
        "keeps": [attempt.number for attempt in state.attempts if attempt.verdict == "KEEP"],
        "ledger": state.tip,
        "files": {name: sha256(files[name]) for name in sorted(files) if name not in (MANIFEST, STATEMENT)},
        "promotion_authority": "none",
    }
    body["id"] = digest(body)
    return {MANIFEST: body, STATEMENT: statement("train-bundle", contract.campaign, state.head, body)}


def _path(attempt: Attempt, name: str) -> str:
    return f"attempts/{attempt.number:04}/{name}"


def _pretty(value: Any) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()
