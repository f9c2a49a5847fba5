"""Records as a release stored them. Never regenerate these: a change that fails here needs a new version."""

import sqlite3
from contextlib import closing
from pathlib import Path

from artifacts.records import Records, campaign_folder
from attestation.audit import Audit
from attestation.confirmation import StoredEvidence, contract_problems, stored_contract
from attestation.state import State


def test_format_1_opens_and_each_verdict_of_sign_flip_v1_recomputes(tmp_path):
    (folder := campaign_folder(tmp_path, "demo")).mkdir(parents=True)
    with closing(sqlite3.connect(folder / "records.sqlite")) as database:
        database.executescript(Path(__file__).with_name("records-1.sql").read_text())
    with closing(Records(tmp_path, "demo")) as records:
        state, audit = State.of(records.ledger()), Audit()
        measured = [(state.frozen, attempt) for attempt in state.attempts if attempt.measured]
        for entry, attempt in *measured, (state.seal.proposed, state.seal):
            contract = stored_contract(records, entry)
            audit.fail(*contract_problems(entry, records.document(entry["contract_sha256"])))
            audit.verdict(contract, attempt, StoredEvidence.of(records, contract, attempt))
    assert audit.document() == {"ok": True, "verdicts": 5, "problems": []}
    assert any(attempt.decided["verdict"]["pairs"] < 32 for _, attempt in measured)
