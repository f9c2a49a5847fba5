"""Task files, and a content hash that does not depend on how a task was saved."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from artifacts.location import working_trees
from artifacts.tables import Row, Table, read_table
from artifacts.tables.table import fold
from assays.protocol import Case, Packs, Site, Tasks
from contracts.base import sha256
from contracts.errors import UserError

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


def read_cases(path: Path, private: bool = False) -> list[Case]:
    return cases_of(read_table(path, required=["id"], private=private, verbatim=True))


def cases_of(table: Table) -> list[Case]:
    """In a table with no `id` column, a task is named for its content."""
    if table.find("id"):
        table.unique("id")
        return [_case(row, row.id("id")) for row in table]
    cases, copies = [], Counter[str]()
    for row in table:
        copies[name := _case(row, "").content[:12]] += 1
        cases.append(_case(row, name if copies[name] == 1 else f"{name}-{copies[name]}"))
    return cases


def task_file(site: Site, key: str, value: object) -> Path:
    if not isinstance(value, str):
        raise UserError(f'For this assay, tasks.{key} is a file of tasks, such as "{key}.jsonl".')
    return (site.folder / Path(value).expanduser()).resolve()


def read_packs(tasks: Tasks, site: Site, read: Callable[[Path, bool], list[Case]] = read_cases) -> Packs:
    """`read` is told whether its file is sealed."""
    train = task_file(site, "train", tasks.train)
    sealed = None if tasks.sealed is None else task_file(site, "sealed", tasks.sealed)
    hidden_cases = read(sealed, True) if sealed else []  # First, in case two keys name one file.
    practice = [] if tasks.practice is None else read(task_file(site, "practice", tasks.practice), False)
    hidden = (sealed, *in_other_worktrees(sealed, site)) if sealed else ()
    return Packs(read(train, False), hidden_cases, (train,), hidden, practice)


def in_other_worktrees(path: Path, site: Site) -> list[Path]:
    if not path.is_relative_to(site.repository):
        return []
    trees = {tree for git_dir in site.hidden for tree in working_trees(git_dir)} - {site.repository}
    return [tree / path.relative_to(site.repository) for tree in trees]


def _case(row: Row, name: str) -> Case:
    fields = hashed = row.fields
    family = row.id("family") if row.text("family") else name
    if row.table.separator:
        hashed = {key: cell.replace("\r\n", "\n").replace("\r", "\n") for key, cell in fields.items()}
    asked = sorted(
        (fold(key), json.dumps(plain, sort_keys=True))
        for key, value in hashed.items()
        if fold(key) not in ("id", "family") and (plain := _plain(value)) is not None
    )
    if row.table.separator:
        fields = {spelling: value for key, value in fields.items() for spelling in (key.lower(), fold(key))}
        fields |= row.fields | {"id": name}
    return Case(name, family, sha256(json.dumps(asked or name).encode()), fields)


def _plain(value: Any) -> Any:
    """One form for a JSON value and for the text that it becomes in a CSV cell."""
    if not isinstance(value, str):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    text = unicodedata.normalize("NFC", value).strip().replace("\r\n", "\n").replace("\xa0", " ")
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return _plain(json.loads(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text))
    except (ValueError, RecursionError):
        return text or None
