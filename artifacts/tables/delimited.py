"""CSV and TSV as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, tee
from typing import NamedTuple

from artifacts.inputs import MAX_BYTES
from artifacts.tables.numbers import readings
from artifacts.tables.table import Column, Header, Row, Table, fold

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
"""The header is among this many first lines that are not blank."""
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000


class _Start(NamedTuple):
    separator: str
    line: int
    names: list[str]


def read_delimited(table: Table, data: bytes, required: Sequence[Column], verbatim: bool) -> None:
    csv.field_size_limit(MAX_BYTES)
    if (start := _find_header(data, required)) is None:
        return
    table.separator = start.separator
    table.header = _header(table, start)
    for column in required:
        table.require(column)
    width, shared = len(start.names), dict[str, str]()
    named = [at for at, name in enumerate(start.names) if name]
    # A first column with no name holds the row numbers of pandas or R, and is left out.
    unnamed = [at for at, name in enumerate(start.names) if at and not name]
    for line, cells in _records(table, data, start, verbatim):
        cells += [""] * (width - len(cells))
        if "".join(cells[width:]).strip() or (unnamed and any(cells[at].strip() for at in unnamed)):
            raise table.error(
                line,
                f"a cell has no column name in the header (line {start.line}). Name its column, "
                f"or put quotes around a cell that contains {start.separator!r}.",
            )
        if len(table) * width > MAX_CELLS:
            raise table.error(line, f"past the limit of {MAX_CELLS:,} cells. Drop columns or split the file.")
        if len(shared) > 100_000:
            shared.clear()
        kept = cells if len(cells) == len(named) else [cells[at] for at in named]
        # Equal cells share one string, which more than halves the memory of a usual table.
        table.rows.append(Row(table, line, table.header, tuple(map(shared.setdefault, kept, kept))))
    if len(table) > 1 and _sums_up(last := table.rows[-1]):
        raise last.error("this looks like a row of totals. Remove it or, if it is data, move it up.")


def _sums_up(row: Row) -> bool:
    label, *figures = (cell.strip() for cell in row.cells)
    return (
        fold(label.rstrip(":")) in ("total", "totals", "grand_total", "average")
        and any(figures)
        and all(readings(figure, whole=False) for figure in figures if figure)
    )


def lines(data: bytes, verbatim: bool = False) -> io.TextIOWrapper:
    """Lines end at LF, CRLF or CR, and never at U+2028."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="" if verbatim else None)


def _find_header(data: bytes, required: Sequence[Column]) -> _Start | None:
    """The first line that names the most required columns; with none required, the first of the widest."""
    filled = ((line, text) for line, text in enumerate(lines(data), 1) if text.strip(f'{SEPARATORS}" \n'))
    best, best_rank = None, (-1, 0)
    for line, text in islice(filled, HEADER_WITHIN):
        starts = [_Start(separator, line, _names([text], separator)) for separator in SEPARATORS]
        start = max(starts, key=lambda start: _rank(start, required))
        rank = _rank(start, required)
        if rank[0] > best_rank[0] or (rank > best_rank and rank[0] == 0):
            best, best_rank = start, rank
        if required and rank[0] == len(required):
            break
    if best is None:
        return None
    names = _names(islice(lines(data), best.line - 1, None), best.separator)  # a name may span lines
    return best._replace(names=names) if names else None


def _names(text: Iterator[str] | list[str], separator: str) -> list[str]:
    names: list[str] = []
    with suppress(csv.Error):
        names = [name.strip() for name in next(csv.reader(text, delimiter=separator, skipinitialspace=True))]
    while names and not names[-1]:
        names.pop()
    return names


def _rank(start: _Start, required: Sequence[Column]) -> tuple[int, int]:
    header = Header(start.names[: MAX_COLUMNS + 1])
    return sum(header.position(column) is not None for column in required), len(start.names)


def _header(table: Table, start: _Start) -> Header:
    if len(start.names) > MAX_COLUMNS:
        raise table.error(start.line, f"more than the limit of {MAX_COLUMNS:,} columns. Drop some.")
    return Header(name for name in start.names if name)


def _refuse_twins(table: Table, line: int) -> None:
    seen = set()
    for name in table.columns:
        if fold(name) in seen:
            raise table.error(line, f"two columns are named {table.quote(name)}. Rename or remove one.")
        seen.add(fold(name))


def _with_indents(cells: list[str], record: list[str], separator: str) -> list[str]:
    """Put back the spaces that start a cell. Those before an opening quote are no part of it."""
    if not any(text.startswith(" ") or f"{separator} " in text for text in record):
        return cells
    quoted = r' *+"(?:[^"]++|"")*+"'
    saved = re.findall(rf"[{separator}](?:{quoted}|( *+)[^{separator}]*+)", separator + "".join(record))
    return [indent + cell for indent, cell in zip(saved, cells, strict=True)]


def _records(table: Table, data: bytes, start: _Start, verbatim: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows under the header that are not empty, each with the line on which it starts."""
    _refuse_twins(table, start.line)
    text, saved = tee(islice(lines(data, verbatim), start.line - 1, None))
    reader = csv.reader(text, delimiter=start.separator, skipinitialspace=True, strict=True)
    line = start.line
    try:
        for cells in reader:
            record = list(islice(saved, start.line + reader.line_num - line))
            if line == start.line:  # A header such as `id, text` shows that the spaces are only layout.
                verbatim = verbatim and f"{start.separator} " not in record[0]
            elif "".join(cells).strip() not in ("", "```"):  # or a Markdown fence
                yield line, _with_indents(cells, record, start.separator) if verbatim else cells
            line = start.line + reader.line_num
    except csv.Error:
        raise table.error(
            line, 'a quoted cell does not end at a separator. Close it, and write a quote inside it as "".'
        ) from None
