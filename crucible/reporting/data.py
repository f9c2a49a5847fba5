"""Queries and exports."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb
from pydantic_core import from_json, to_json

from artifacts import durable
from artifacts.tables.writing import FORMATS, write_table
from contracts.errors import UserError, needs_extra
from crucible.campaign.home import Home
from crucible.campaign.status import seal_statement
from crucible.reporting.heads import Document
from crucible.reporting.sources import open_campaign
from crucible.reporting.warehouse import BATCH, TABLES, Tables, open_warehouse

_HINT = f"The tables are {', '.join(TABLES)}. To see the columns of one: DESCRIBE episodes"


@contextmanager
def _tables(homes: Sequence[Home], sql: str) -> Iterator[Tables]:
    with ExitStack() as stack:
        sources = [stack.enter_context(open_campaign(home)) for home in homes]
        yield stack.enter_context(open_warehouse(sources, "trajectories" in sql.lower()))


@contextmanager
def select(homes: Sequence[Home], sql: str) -> Iterator[duckdb.DuckDBPyRelation]:
    """The result, still to be fetched. What DuckDB says against the query becomes a UserError."""
    with _tables(homes, sql) as db, _select(db, sql) as result:
        yield result


@contextmanager
def _select(db: Tables, sql: str) -> Iterator[duckdb.DuckDBPyRelation]:
    try:
        statements = db.extract_statements(sql.encode(errors="replace").decode())
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise UserError(f"Give one SELECT: the records are read-only. {_HINT}")
        yield db.sql(statements[0])
    except duckdb.PermissionException as error:
        raise UserError(
            "A query reads no file and no network. To join with your own data, use `crucible export`."
        ) from error
    except duckdb.Error as error:
        raise UserError(f"{str(error).strip()}\n{_HINT}") from error


def json_rows(result: duckdb.DuckDBPyRelation) -> Iterator[bytes]:
    """Each row as a JSON object. JSON has no NaN or infinity, so those are null."""
    try:
        for batch in result.set_alias("__row").project("to_json(__row)").to_arrow_reader(BATCH):
            yield from (to_json(from_json(text), inf_nan_mode="null") for text in batch[0].to_pylist())
    except OSError as error:  # As Arrow passes on a failure after the first batch
        raise duckdb.Error(error) from error


def frame(home: Home, sql: str) -> Any:
    with needs_extra("pandas"):
        import pandas  # noqa: F401
    with _tables([home], sql) as db, _select(db, sql) as result, ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(result.df)  # A thread that is inside DuckDB may not hear Ctrl-C.
        try:
            return fetching.result()
        finally:
            while wait([fetching], 0.05).not_done:
                db.interrupt()


def _batch(table: str) -> int:
    return 500 if table == "trajectories" else BATCH


def export(home: Home, folder: Path, kind: str | None) -> Document:
    if kind not in (None, *FORMATS):
        raise UserError(f"There is no export format {kind!r}. Choose {' or '.join(FORMATS)}.")
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder with -o.")
    with open_campaign(home) as source, open_warehouse([source], trajectories=True) as db:
        status, tables = source.status, {name: db.table(name) for name in TABLES}
        rows = {name: len(table) for name, table in tables.items()}
        written = [
            path
            for name, table in tables.items()
            for path in write_table(
                table.to_arrow_reader(_batch(name)), folder, name, [kind] if kind else FORMATS
            )
        ]
    if status["seal"] and status["seal"]["decision"]:
        written.append(folder / "seal.intoto.json")
        durable.write(written[-1], json.dumps(seal_statement(status), indent=2) + "\n")
    return {
        "campaign": status["campaign"],
        "path": str(folder),
        "rows": rows,
        "files": list(map(str, written)),
    }
