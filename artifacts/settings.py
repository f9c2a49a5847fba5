"""A TOML file as a pydantic model, with every mistake in plain words and at its place.

No message quotes a value, as a value may be a pasted key.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from artifacts.inputs import MIB, decode, read_bytes, read_json
from contracts.errors import UserError

__all__ = ["read_json", "read_settings", "validated"]

MAX_SETTINGS_BYTES = MIB
MAX_KEY_PARTS = 32
MAX_SHOWN = 10

type Key = tuple[str | int, ...]

_PART = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')"""
_KEY = re.compile(rf"[ \t]*+(?P<table>\[\[?)?[ \t]*+(?P<key>{_PART}(?:[ \t]*+\.[ \t]*+{_PART})*+)")
_LONG_KEY = re.compile(rf"(?:^|[{{,\[])[ \t]*+{_PART}(?:[ \t]*+\.[ \t]*+{_PART}){{{MAX_KEY_PARTS}}}")
_EXPECTED = {
    "string_type": "text in quotes",
    "path_type": "a path in quotes",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number, without quotes"),
    **dict.fromkeys(("float_type", "float_parsing"), "a number such as 0.05, without quotes"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("list_type", "tuple_type"), 'a list, such as ["a", "b"]'),
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "a table of keys"),
}


def read_settings[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    text = decode(read_bytes(path, MAX_SETTINGS_BYTES), path)
    lines = _key_lines(text, path)
    return validated(model, _parse(text, path), path, lines)


def validated[Model: BaseModel](
    model: type[Model],
    document: dict[str, Any],
    path: Path | None = None,
    lines: dict[Key, int] | None = None,
) -> Model:
    """Also for values that come from options or keywords, and so have no place."""
    try:
        return model.model_validate(document)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    problems: dict[Key, str] = {}
    for error in sorted(errors, key=_importance):
        key = _key(error, document)
        if len(problems) < MAX_SHOWN and not any(other[: len(key)] == key != () for other in problems):
            line = lines and next((lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in lines), None)
            place = f"{path}, line {line}: " if line else f"{path}: " if path else ""
            problems.setdefault(key, place + _explain(error, key, document, model))
    raise UserError("\n".join(problems.values()))


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{path} is nested too deeply. Flatten its lists and tables.") from None
    except ValueError as error:
        cause, line = re.split(r" \(at (?:line (\d+))?|$", str(error), maxsplit=1)[:2]
        cause = re.sub(r"\(['\"].*\)|['\"][^'\"]{12,}['\"]", "this key", cause)
        raise UserError(
            f"{path}, line {line or text.rstrip().count('\n') + 1}: not valid TOML ({cause}). "
            "Write each key once, as key = value, with text in straight quotes and decimals as 0.05."
        ) from None


def _key_lines(text: str, path: Path) -> dict[Key, int]:
    """The line on which each table and key is first written. The parser itself keeps no places."""
    lines: dict[Key, int] = {}
    table: Key = ()
    arrays: dict[Key, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if _LONG_KEY.search(line):  # The parser's time grows with the square of a key's parts.
            raise UserError(f"{path}, line {number}: a key has over {MAX_KEY_PARTS} parts. Shorten it.")
        found = _KEY.match(line)
        if not found or not line[found.end() :].lstrip().startswith("]" if found["table"] else "="):
            continue
        key: Key = tuple(part.strip("\"'") for part in re.findall(_PART, found["key"]))
        if found["table"] == "[[":
            arrays[key] = arrays.get(key, -1) + 1
            key = (*key, arrays[key])
        table, key = (key, key) if found["table"] else (table, table + key)
        for length in range(1, len(key) + 1):
            lines.setdefault(key[:length], number)
    return lines


def _importance(error: ErrorDetails) -> tuple[bool, int]:
    """A misspelt key comes first, as it causes other errors; then a union's most particular complaint."""
    return error["type"] != "extra_forbidden", -len(error["loc"])


def _key(error: ErrorDetails, document: Any) -> Key:
    """An error's place in the file, without the names that pydantic adds for the members of a union."""
    key: list[str | int] = []
    node, parts = document, error["loc"]
    for index, part in enumerate(parts):
        last = index == len(parts) - 1
        if isinstance(node, dict) and part in node:
            is_tag = not last and part in node.values() and not isinstance(node[part], dict)
            if is_tag and not (isinstance(node[part], list) and isinstance(parts[index + 1], int)):
                continue
        elif not (isinstance(node, list) and isinstance(part, int) and part < len(node)):
            key += [part] if last and error["type"] == "missing" else []
            continue
        key.append(part)
        node = node[part]
    return tuple(key)


def _explain(error: ErrorDetails, key: Key, document: Any, model: type[BaseModel]) -> str:
    name, kind, context = _dotted(key), error["type"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return f"unknown key {name}. {_suggest(key, document, model)}"
    if kind == "missing":
        return f"{name} is missing. Add it."
    if kind in ("union_tag_invalid", "union_tag_not_found") and "(" not in context["discriminator"]:
        tag = f"{name}.{context['discriminator'].strip("'")}"
        choices = context.get("expected_tags")
        return f"{tag} must be one of {choices}." if choices else f"{tag} is missing. Add it."
    if kind == "union_tag_invalid":
        return f"{name} must be of one of the kinds {context['expected_tags']}."
    if kind in _EXPECTED:
        return f"{name} must be {_EXPECTED[kind]}."
    if kind == "too_short":
        return f"{name} must have at least {context['min_length']} entry. Add one."
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    if message.startswith("Input should"):
        return f"{name} must{message.removeprefix('Input should')}."
    return f"{name}: {message}." if name else f"{message}."


def _dotted(key: Key) -> str:
    """A name that looks like a secret is withheld."""
    parts = (
        f"[{part}]" if isinstance(part, int) else "." + ("(withheld)" if _looks_secret(part) else part)
        for part in key
    )
    return "".join(parts).removeprefix(".")


def _looks_secret(name: str) -> bool:
    return len(name) > 15 and not re.fullmatch(r"(?:[A-Za-z]{1,14}\d?(?:[_ -]|$)){1,5}", name)


def _suggest(key: Key, document: Any, model: type[BaseModel]) -> str:
    schema = model.model_json_schema()
    definitions, wrong = schema.get("$defs", {}), str(key[-1]).lower()
    valid = list(_children([schema], key[:-1], document, definitions))
    elsewhere = dict.fromkeys(_children([schema], (), document, definitions), "above the first table")
    for table in list(elsewhere):
        elsewhere |= dict.fromkeys(_children([schema], (table,), document, definitions), f"under [{table}]")
    if wrong in elsewhere and wrong not in valid:
        return f"It belongs {elsewhere[wrong]}."
    if close := get_close_matches(wrong, valid, n=1):
        return f"Did you mean {close[0]}?"
    return f"Remove it, or use one of: {', '.join(dict.fromkeys(valid))}."


def _children(schemas: Sequence[Any], key: Key, node: Any, definitions: dict[str, Any]) -> Iterator[str]:
    """The keys that a JSON Schema allows in the table at `key`."""
    forms = [form for schema in schemas for form in _forms(schema, node, definitions)]
    if not key:
        yield from (name for form in forms for name in form.get("properties", ()))
        return
    part = key[0]
    inner = [
        form.get("properties", {}).get(part) or form.get("items") or form.get("additionalProperties")
        for form in forms
    ]
    child = node.get(part) if isinstance(node, dict) else node[part]
    yield from _children([form for form in inner if isinstance(form, dict)], key[1:], child, definitions)


def _forms(schema: Any, node: Any, definitions: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The members of a union, less those whose tag the table contradicts."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for member in schema.get("oneOf") or schema.get("anyOf") or ():
        yield from _forms(member, node, definitions)
    tags = {name: field["const"] for name, field in schema.get("properties", {}).items() if "const" in field}
    if not isinstance(node, dict) or all(node.get(name, tag) == tag for name, tag in tags.items()):
        yield schema
