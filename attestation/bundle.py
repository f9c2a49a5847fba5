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
from attestation.confirmation import StoredEvidence, bound_contract, stored_contract
from attestation.ledger import Binding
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
    if not state.kept:
        raise UserError(f"{records.campaign} has kept no candidate yet. Run: crucible search")
    last = next((attempt for attempt in state.kept if attempt.proposed.commit == head), None)
    if last is None:
        raise UserError(
            f"{head} was never a head of {records.campaign}. Make a new bundle: crucible bundle -o DIR"
        )
    ledger = records.ledger()[: last.decided_at]
    state = State.of(ledger)
    contracts = {entry.contract: stored_contract(records, entry) for entry in state.contracts}
    texts = {_contract_path(state, entry): contracts[entry.contract].text for entry in state.contracts}
    texts["ledger.jsonl"] = "".join(f"{entry}\n" for entry in ledger)
    files = {}
    for attempt in state.kept:
        commit, stored = (
            str(attempt.proposed.commit),
            StoredEvidence.of(records, contracts[attempt.binding.contract], attempt),
        )
        texts |= {_path(attempt, name): text for name, text in stored.texts().items()}
        texts[_path(attempt, "change.patch")] = repository.diff(attempt.proposed.baseline, commit)
        files[_path(attempt, "commit.txt")] = repository.read_object(commit)
    files |= {name: text.encode(errors="replace") for name, text in texts.items()}
    summaries = _summaries(contracts[last.binding.contract], state, files)
    return files | {name: _pretty(value) for name, value in summaries.items()}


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

        def read_contract(entry: Binding) -> Contract:
            return bound_contract(entry, files[_contract_path(state, entry)].decode())

        def evidence(_: Contract, attempt: Attempt) -> StoredEvidence | None:
            if attempt.verdict != "KEEP":
                return None
            names = "schedule.json", "baseline.jsonl", "candidate.jsonl"
            texts = [files[_path(attempt, name)] for name in names]
            texts.append(files.get(_path(attempt, "start.jsonl"), b""))
            return StoredEvidence.of_texts(attempt.proposed, *(text.decode() for text in texts))

        contracts = audit.attempts(
            state, read_contract, evidence, lambda kept: files[_path(kept, "commit.txt")]
        )
        contract = contracts[state.contracts[-1].contract]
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
        "keeps": [attempt.number for attempt in state.kept],
        "ledger": state.tip,
        "files": {name: sha256(files[name]) for name in sorted(files) if name not in (MANIFEST, STATEMENT)},
        "promotion_authority": "none",
    }
    body["id"] = digest(body)
    return {MANIFEST: body, STATEMENT: statement("train-bundle", contract.campaign, state.head, body)}


def _contract_path(state: State, entry: Binding) -> str:
    return "contract.json" if entry is state.frozen else f"contracts/{entry.contract}.json"


def _path(attempt: Attempt, name: str) -> str:
    return f"attempts/{attempt.number:04}/{name}"


def _pretty(value: Any) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()
