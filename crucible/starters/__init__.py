"""`crucible init`: a commented campaign file, and starters for the files that it names.

Each kind is a folder of `templates/`. Its files end in `.txt`, so that no tool takes them for its own.
The keys that a template leaves out are listed from the models that read them, so they cannot go stale.
"""

import json
import os
import re
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import cast, get_args

from pydantic import BaseModel

from artifacts import durable
from assays.tau2.install import Domain, stock_policy
from contracts.errors import UserError
from crucible.campaign.config import Config
from crucible.campaign.home import CAMPAIGN_FILE

_TEMPLATES = Path(__file__).with_name("templates")
_NEXT_STEPS = "next-steps.txt"


def kinds() -> list[str]:
    return sorted(path.parent.name for path in _TEMPLATES.glob(f"*/{CAMPAIGN_FILE}.txt"))


def write(kind: str, folder: Path, domain: str = "telecom") -> list[Path]:
    """Write the campaign file and the starters that are missing. Returns the paths written."""
    source = _template(kind)
    if os.path.lexists(folder / CAMPAIGN_FILE):
        raise UserError(f"{folder / CAMPAIGN_FILE} exists already. Edit it, or move it away to start afresh.")
    files = {
        path.relative_to(source).with_suffix(""): path.read_text(encoding="utf-8")
        for path in sorted(source.rglob("*.txt"))
        if path.name != _NEXT_STEPS
    }
    if kind == "tau2":
        files[Path("policy.md")] = stock_policy(_domain(domain))
    template = Template(files.pop(CAMPAIGN_FILE)).substitute(name=_name(folder), domain=domain)
    files[CAMPAIGN_FILE] = _with_other_keys(template)  # last, so that an interrupted run can be repeated
    missing = {folder / name: text for name, text in files.items() if not os.path.lexists(folder / name)}
    for path, text in missing.items():
        durable.write(path, text)
    return list(missing)


def next_steps(kind: str) -> str:
    return (_template(kind) / _NEXT_STEPS).read_text(encoding="utf-8").rstrip()


def _template(kind: str) -> Path:
    if kind not in kinds():
        raise UserError(f"There is no template for {kind!r}. Choose one of: {', '.join(kinds())}.")
    return _TEMPLATES / kind


def _domain(name: str) -> Domain:
    if name not in get_args(Domain):
        raise UserError(f"tau2 has no domain {name!r}. Choose one of: {', '.join(get_args(Domain))}.")
    return cast(Domain, name)


def _name(folder: Path) -> str:
    return "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower()[:40])) or "campaign"


def _with_other_keys(template: str) -> str:
    """Follow each table with the keys that it neither sets nor shows, commented out."""
    config = Config.model_validate(tomllib.loads(template))
    tables = []
    for table in re.split(r"(?m)^(?=\[)", template):
        header = re.match(r"\[(\w+)\]", table)
        model = getattr(config, header[1]) if header else config
        shown = set(re.findall(r"(?m)^(?:# )?(\w+) =", table))
        tables.append("\n".join([table.rstrip(), *_other_keys(model, shown)]))
    return "\n\n".join(tables) + "\n"


def _other_keys(model: BaseModel, shown: set[str]) -> Iterator[str]:
    defaults = model.model_dump(mode="json")
    for key, field in type(model).model_fields.items():
        if key not in shown and not isinstance(getattr(model, key), BaseModel):
            default = "..." if defaults[key] is None else json.dumps(defaults[key])
            yield from textwrap.wrap(
                field.description or "",
                width=110,
                initial_indent=f"# {key} = {default}".ljust(34) + "  # ",
                subsequent_indent=" " * 36 + "# ",
            ) or [f"# {key} = {default}"]
