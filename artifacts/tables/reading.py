"""From a file to a table, whatever its format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from artifacts.inputs import MAX_BYTES, MIB, decode, in_bulk, parse_json, read_bytes
from artifacts.tables.delimited import MAX_CELLS, lines, read_delimited
from artifacts.tables.table import Column, Header, Row, Table
from contracts.errors import UserError

MAX_ROWS = 5_000_000
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*+(?:(?P<array>\[\s*+[{\]])|\{\s*+["}])')


@in_bulk()
def read_table(
    path: Path, required: Sequence[Column] = (), private: bool = False, verbatim: bool = False
) -> Table:
    """Read a table that has at least one row.

    The `required` columns also tell the header from a title above it. If the table is `private`,
    no message quotes any of its content. With `verbatim`, a CSV cell keeps its indent and line ends.
    """
    table, data = Table(path, private), read_bytes(path)
    if path.suffix.lower() == ".parquet" or data.startswith(b"PAR1\x15"):
        table.unit = "row"
        _add_objects(table, enumerate(_parquet(data, path), 1))
    else:
        _read_text(table, data, required, verbatim)
    if not table.rows:
        raise UserError(f"{path} has no rows. Add some, or check the path.")
    for column in required:
        table.require(column)
    return table


def _read_text(table: Table, data: bytes, required: Sequence[Column], verbatim: bool) -> None:
    path = table.path
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UserError(f'{path} is a workbook. Save its sheet as "CSV UTF-8".')
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS:
        raise UserError(f"{path} has more than the limit of {MAX_ROWS:,} lines. Split it.")
    if "\0" in decode(data, path):
        raise UserError(f"{path} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    start = _JSON_START.match(data)
    if start and start["array"]:
        table.unit = "item"
        _add_objects(table, enumerate(parse_json(decode(data, path), path), 1))
    elif start and b"\n" in start[0].partition(b"{")[2]:
        raise UserError(
            f"{path} has a JSON object over several lines. Give each row as an object on one line."
        )
    elif start or path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        filled = ((line, text) for line, text in enumerate(lines(data), 1) if not text.isspace())
        _add_objects(table, ((line, parse_json(text.rstrip(), path, line)) for line, text in filled))
    else:
        read_delimited(table, data, required, verbatim)


def _add_objects(table: Table, objects: Iterable[tuple[int, Any]]) -> None:
    headers: dict[tuple[str, ...], Header] = {}
    for line, fields in objects:
        if not isinstance(fields, dict):
            raise table.error(line, 'not a JSON object. Write each row as {"column": value, ...}.')
        if line > MAX_ROWS:
            raise table.error(line, f"past the limit of {MAX_ROWS:,} rows. Split the file.")
        if (names := tuple(fields)) not in headers:
            headers[names] = Header(names)
        if any(cell is not None for cell in fields.values()):
            table.rows.append(Row(table, line, headers[names], tuple(fields.values())))
    table.header = Header(dict.fromkeys(name for names in headers for name in names))


def _parquet(data: bytes, path: Path) -> Iterator[dict[str, Any]]:
    """Rows as JSON values: a date becomes ISO text."""
    import pyarrow
    import pyarrow.parquet

    too_large = UserError(
        f"{path} unpacks to more than the limits of {MAX_ROWS:,} rows, {MAX_CELLS:,} cells "
        f"or {MAX_BYTES // MIB:,} MiB. Drop columns or split it."
    )
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        rows, size = file.metadata.num_rows, 0
        if rows > MAX_ROWS or rows * file.metadata.num_columns > MAX_CELLS:
            raise too_large
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        if len(set(names)) < len(names):
            raise UserError(f"{path} has two columns of one name. Rename or remove one.")
        for batch in file.iter_batches(batch_size=1024, columns=names, use_threads=False):
            if (size := size + batch.nbytes) > MAX_BYTES:
                raise too_large
            yield from to_jsonable_python(batch.to_pylist())
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise UserError(
            f"{path} is not whole Parquet, or has a column that is not text, numbers or lists of them. "
            "Export it again."
        ) from None
