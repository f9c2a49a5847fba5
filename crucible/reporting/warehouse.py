"""A campaign's records as read-only DuckDB tables, in bounded memory.

Reports, queries and exports see episodes only through here, and no sealed episode gets in.
"""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from importlib.resources import files
from itertools import batched
from pathlib import Path

import duckdb
import pyarrow as pa

from actor.redaction import redact
from artifacts.records import Stored
from artifacts.scratch import scratch_in
from attestation.ledger import RoundPlanned
from attestation.state import Attempt, State
from contracts.errors import RecordError
from contracts.spend import UNITS
from crucible.reporting.heads import Document, shown
from crucible.reporting.sources import Source

Tables = duckdb.DuckDBPyConnection
TABLES = ("attempts", "edits", "episodes", "trajectories", "seal")
MEMORY = "300MB"
"""Beyond this DuckDB spills to the temporary folder."""
BATCH, BATCH_BYTES = 20_000, 2**24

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
        len(retried_calls) AS retried_calls, nullif(detail, '') AS detail,
        CASE WHEN arm = 'screen' THEN edits END AS edits),
    {", ".join(f"total([used.{unit} FOR used IN map_values(usage)]) AS {unit}" for unit in UNITS)}
FROM (SELECT * EXCLUDE (text),
    CASE WHEN NOT contains(text, '"score":null') THEN (text ->> 'score')::DOUBLE END AS score,
    unnest(from_json_strict(text, '{json.dumps(_ROW)}')) FROM batch)
LEFT JOIN families USING (contract, task) LEFT JOIN mixes USING (commit) ORDER BY id
"""
# Screening's episodes are on the bill of the attempt that follows them.
_BILLS = f"""
SELECT coalesce(attempt, number),
    {", ".join(f"CASE WHEN count({unit}) = count(*) THEN sum({unit}) END" for unit in UNITS)}
FROM (FROM episodes WHERE campaign = $campaign AND stage = 'train'
    AND contract IN (SELECT unnest($contracts)))
ASOF LEFT JOIN (SELECT unnest($numbers::INTEGER[]) AS number, unnest($ends::BIGINT[]) AS last) ON id <= last
GROUP BY 1
"""
_TRAJECTORIES = """
INSERT INTO trajectories BY NAME SELECT campaign, id, attempt, arm, task, trial, reward, trajectory
FROM batch JOIN episodes USING (id) WHERE campaign = ? ORDER BY id
"""


@contextmanager
def open_warehouse(sources: Sequence[Source], trajectories: bool = False) -> Iterator[Tables]:
    """`trajectories` are most of the records, so their table stays empty unless it is asked for."""
    with (
        tempfile.TemporaryDirectory(prefix="crucible-tables-") as private,
        scratch_in(Path(private)) as folder,
    ):
        path = folder / "records.duckdb"
        with _connect(path, read_only=False) as db:
            db.execute(files(__package__).joinpath("schema.sql").read_text())
            db.execute(_TOTAL)
            for source in sources:
                _load_episodes(db, source)
                _load_verdicts(db, source)
                if trajectories:
                    _load_trajectories(db, source)
        with _connect(path, read_only=True) as db:
            yield db


@contextmanager
def _connect(path: Path, read_only: bool) -> Iterator[Tables]:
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


def _load_episodes(db: Tables, source: Source) -> None:
    families = [
        {"contract": key, "task": task["id"], "family": task["family"]}
        for key, contract in source.contracts.items()
        for task in contract["pack"]["tasks"]
    ]
    shape = pa.schema(dict.fromkeys(("contract", "task", "family"), "string"))
    db.register("families", pa.Table.from_pylist(families, shape))
    rounds = (entry for entry in source.state.screening.history if isinstance(entry, RoundPlanned))
    mixes = {mix["commit"]: mix["edits"] for entry in rounds for mix in entry.mixes}
    edits = pa.array(mixes.values(), pa.list_(pa.int32()))
    db.register("mixes", pa.table({"commit": pa.array(mixes, "string"), "edits": edits}))
    clean = lru_cache(1024)(partial(redact, also=source.secrets))
    for batch in batched(_unsealed(source), BATCH):
        ids, stages, attempts, arms, _, texts, _ = zip(*batch, strict=True)
        try:
            columns = [ids, stages, attempts, arms, [_without_keys(text, clean) for text in texts]]
            db.register("batch", pa.table(columns, ["id", "stage", "attempt", "arm", "text"]))
            db.execute(_EPISODES, {"campaign": source.status["campaign"], "contracts": [*source.contracts]})
        except (duckdb.InvalidInputException, ValueError) as error:
            raise RecordError("A stored episode is damaged. `crucible verify` says which.") from error


def _without_keys(row: str, clean: Callable[[str], str]) -> str:
    """Earlier releases stored the evaluator's words as they came."""
    if '"failure_code":null,"detail":""' in row:
        return row
    fields = json.loads(row)
    return json.dumps(fields | {key: clean(fields[key]) for key in ("failure_code", "detail") if fields[key]})


def _load_trajectories(db: Tables, source: Source) -> None:
    for batch in _trajectory_batches(source):
        db.register("batch", pa.Table.from_pylist(batch))
        db.execute(_TRAJECTORIES, [source.status["campaign"]])


def _trajectory_batches(source: Source) -> Iterator[list[Document]]:
    batch, size = [], 0
    for stored in _unsealed(source):
        if (
            '"trajectory_sha256":null' not in stored.row
            and (found := source.trajectory(stored.id)) is not None
        ):
            text = json.dumps(found, ensure_ascii=False).encode(errors="replace").decode()
            batch.append({"id": stored.id, "trajectory": text})
            if (size := size + len(text)) > BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _unsealed(source: Source) -> Iterator[Stored]:
    return (stored for stored in source.records.episodes() if stored.stage in ("train", "canary"))


def _load_verdicts(db: Tables, source: Source) -> None:
    state, status = source.state, source.status
    ends = {each.decided.episodes: each.number for each in reversed(state.attempts) if each.decided}
    scope = {"campaign": status["campaign"], "contracts": [*source.contracts]}
    billed = db.execute(_BILLS, scope | {"numbers": [*ends.values()], "ends": [*ends]}).fetchall()
    bills = {number: dict(zip(UNITS, bill, strict=True)) for number, *bill in billed}
    attempts = [
        shown(document) | _more(state, attempt) | bills.get(attempt.number, dict.fromkeys(UNITS, 0))
        for attempt, document in zip(state.attempts, status["attempts"], strict=True)
    ]
    seals = [status["seal"] | status["seal"]["spend"]] if status["seal"] else []
    for name, rows in ("attempts", attempts), ("edits", status.get("edits", [])), ("seal", seals):
        table = db.table(name)
        shape = json.dumps([dict(zip(table.columns, map(str, table.types), strict=True))])
        text = json.dumps(
            [row | {"campaign": status["campaign"], "lost_episodes": _lost(row)} for row in rows]
        )
        db.execute(f"INSERT INTO {name} SELECT unnest(from_json(?, '{shape}'), max_depth := 2)", [text])


def _lost(verdict: Document) -> int:
    return sum(verdict["lost"][arm] for arm in ("baseline", "candidate")) if verdict.get("lost") else 0


def _more(state: State, attempt: Attempt) -> Document:
    usage = ((number := attempt.proposed.proposal) and state.proposals[number - 1].usage) or {}
    return {
        "generation": attempt.proposed.generation,
        "decided_at": attempt.decided.at if attempt.decided else None,
        **{f"producer_{unit}": usage.get(unit) for unit in UNITS},
    }
