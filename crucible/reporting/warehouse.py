"""A campaign's records as read-only DuckDB tables, in bounded memory.

Reports, queries and exports see episodes only through here, and no sealed episode gets in.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from itertools import batched
from pathlib import Path

import duckdb
import pyarrow as pa

from artifacts.lock import is_held
from artifacts.records import Records
from artifacts.scratch import scratch_in
from attestation.state import Attempt, State
from contracts.errors import RecordError
from contracts.spend import UNITS
from crucible.campaign.home import Home
from crucible.campaign.status import of_records
from crucible.reporting.heads import Document, shown

TABLES = ("attempts", "episodes", "seal")
MEMORY = "300MB"
"""Beyond this DuckDB spills to the temporary folder."""
BATCH = 20_000

_ROW = {
    **dict.fromkeys(("commit", "task", "ending", "failure_code", "detail", "contract"), "VARCHAR"),
    **dict.fromkeys(("generation", "trial", "seed"), "BIGINT"),
    **dict.fromkeys(("reward", "seconds"), "DOUBLE"),
    "retried_calls": "VARCHAR[]",
    "checks": "MAP(VARCHAR, BOOLEAN)",
    "usage": "MAP(VARCHAR, STRUCT(calls BIGINT, tokens BIGINT, cost_usd DOUBLE))",
}
_TOTAL = "CREATE TEMP MACRO total(parts) AS CASE WHEN list_count(parts) = len(parts) THEN list_sum(parts) END"
# Attempts are numbered anew when a set-up that never scored is changed, so earlier faults belong to none.
_EPISODES = f"""
INSERT INTO episodes BY NAME
SELECT $campaign AS campaign, * REPLACE (
        CASE WHEN contract IN (SELECT unnest($contracts)) THEN attempt END AS attempt,
        len(retried_calls) AS retried_calls, nullif(detail, '') AS detail),
    {", ".join(f"total([used.{unit} FOR used IN map_values(usage)]) AS {unit}" for unit in UNITS)}
FROM (SELECT * EXCLUDE (text), unnest(from_json_strict(text, '{json.dumps(_ROW)}')) FROM batch)
LEFT JOIN families USING (task) ORDER BY id
"""
_BILLS = f"""
SELECT attempt, {", ".join(f"CASE WHEN count({unit}) = count(*) THEN sum({unit}) END" for unit in UNITS)}
FROM episodes GROUP BY attempt
"""


@dataclass(frozen=True)
class Warehouse:
    db: duckdb.DuckDBPyConnection
    records: Records
    status: Document
    contract: Document
    """Empty if the first search failed before it froze one."""


@contextmanager
def open_warehouse(home: Home) -> Iterator[Warehouse]:
    with (
        home.reading() as records,
        tempfile.TemporaryDirectory(prefix="crucible-tables-") as private,
        scratch_in(Path(private)) as folder,
    ):
        status, state = of_records(home, records, is_held(home.lock)), State.of(records.ledger())
        contract = json.loads(records.document(state.frozen.contract_sha256)) if state.frozen else {}
        path = folder / "records.duckdb"
        with _connect(path, read_only=False) as db:
            db.execute(files(__package__).joinpath("schema.sql").read_text())
            _load_episodes(db, records, state, contract)
            _load_verdicts(db, state, status)
        with _connect(path, read_only=True) as db:
            yield Warehouse(db, records, status, contract)


@contextmanager
def _connect(path: Path, read_only: bool) -> Iterator[duckdb.DuckDBPyConnection]:
    """SQL reaches these tables and nothing else: no file, network, extension or Python variable."""
    settings = {
        "memory_limit": MEMORY,
        "threads": min(4, os.cpu_count() or 1),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_access": False,
    }
    db = duckdb.connect(
        path, read_only=read_only, config={key: str(value) for key, value in settings.items()}
    )
    with closing(db):
        try:
            yield db.execute("SET enable_progress_bar = false; SET lock_configuration = true")
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C
                raise KeyboardInterrupt from error
            raise


def _load_episodes(db: duckdb.DuckDBPyConnection, records: Records, state: State, contract: Document) -> None:
    families = {task["id"]: task["family"] for task in contract["pack"]["tasks"]} if contract else {}
    db.register(
        "families",
        pa.table([pa.array(each, "string") for each in (families, families.values())], ["task", "family"]),
    )
    db.execute(_TOTAL)
    unsealed = (stored for stored in records.episodes() if stored.stage in ("train", "canary"))
    for batch in batched(unsealed, BATCH):
        ids, stages, attempts, arms, _, texts, _ = zip(*batch, strict=True)
        db.register(
            "batch", pa.table([ids, stages, attempts, arms, texts], ["id", "stage", "attempt", "arm", "text"])
        )
        try:
            db.execute(
                _EPISODES,
                {"campaign": records.campaign, "contracts": [entry.contract for entry in state.contracts]},
            )
        except duckdb.InvalidInputException as error:
            raise RecordError("A stored episode is damaged. `crucible verify` says which.") from error


def _load_verdicts(db: duckdb.DuckDBPyConnection, state: State, status: Document) -> None:
    bills = {number: dict(zip(UNITS, bill, strict=True)) for number, *bill in db.sql(_BILLS).fetchall()}
    attempts = [
        shown(document) | _more(state, attempt) | bills.get(attempt.number, dict.fromkeys(UNITS, 0))
        for attempt, document in zip(state.attempts, status["attempts"], strict=True)
    ]
    seals = [status["seal"] | status["seal"]["spend"]] if status["seal"] else []
    for name, rows in ("attempts", attempts), ("seal", seals):
        table = db.table(name)
        shape = json.dumps([dict(zip(table.columns, map(str, table.types), strict=True))])
        text = json.dumps([row | {"campaign": status["campaign"]} for row in rows])
        db.execute(f"INSERT INTO {name} SELECT unnest(from_json(?, '{shape}'), max_depth := 2)", [text])


def _more(state: State, attempt: Attempt) -> Document:
    usage = ((number := attempt.proposed.proposal) and state.proposals[number - 1].usage) or {}
    return {
        "generation": attempt.proposed.generation,
        "decided_at": attempt.decided.at if attempt.decided else None,
        **{f"producer_{unit}": usage.get(unit) for unit in UNITS},
    }
