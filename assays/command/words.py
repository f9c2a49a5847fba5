"""The files that the words of a command name."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from pydantic import JsonValue

from actor.redaction import redact
from actor.sandbox import find_program
from actor.sandbox.toolchain import SCRIPT_SUFFIXES
from artifacts.objects import SYMLINK
from artifacts.repository import Repository
from assays.protocol import Site
from contracts.base import sha256
from contracts.errors import UserError
from contracts.surface import in_surface

_MAX_LINKS = 40
_WORD = re.compile(r"(--?[\w-]+=)?(.*)", re.DOTALL)
_INTERPRETER = re.compile(r"(python|pypy|node|deno|bun|ruby|perl|java|uv|env|(ba|da|z)?sh)[\d.]*")


def resolve(command: Sequence[str], site: Site, top: Path) -> list[str]:
    """The command for an arm that is shown at `top`. An absolute path to a tracked file means the arm's."""
    words = []
    for option, value in map(_split, command):
        inside = _in_repository(value, site)
        if inside and value.startswith("/") and os.access(top / inside, os.F_OK):
            value = str(top / inside)
        words.append(option + value)
    if _in_venv(command[0], site):
        words[0] = str(site.repository / command[0])
    return words


def check(command: Sequence[str], site: Site, checkout: Path) -> None:
    words = resolve(command, site, checkout)
    for at, (_, value) in enumerate(map(_split, words)):
        if (at == 0 and "/" not in value) or os.access(checkout / value, os.F_OK):
            continue
        if _is_file(site.repository / value):
            fix = "Commit it" if _in_repository(value, site) else "Name it by its absolute path"
            raise UserError(f"The assay's command names {value}, which is in no commit. {fix}.")
        if re.fullmatch(r"[\w./-]+", value) and Path(value).suffix in SCRIPT_SUFFIXES:
            raise UserError(
                f"The assay's command names {value}, which does not exist. "
                "Give its path from the top of the repository."
            )
    if (script := _script(command, site)) and in_surface(script, site.surface):
        raise UserError(
            f"The surface covers {script}, which the assay runs, so a candidate could grade itself. "
            "Narrow the surface, or let an evaluator outside it run that file."
        )
    if not find_program(words[0], checkout):
        raise UserError(
            f"The assay's program {command[0]!r} was not found, or is not executable. "
            'Write `command` with one word per item, such as ["python3", "evaluate.py"].'
        )


def identity(command: Sequence[str], site: Site, writable: Sequence[Path]) -> dict[str, JsonValue]:
    """The command without this machine's folders, and the hashes of the named files that no commit fixes."""
    words: list[JsonValue] = []
    names: set[str] = set()
    files: dict[str, JsonValue] = {}
    for at, (option, value) in enumerate(map(_split, command)):
        file, inside = site.repository / value, _in_repository(value, site)
        name = (inside or file.name) if value.startswith("/") else value
        is_code = at == 0 or file.suffix in SCRIPT_SUFFIXES
        if _INTERPRETER.fullmatch(file.name) or (at == 0 and "/" not in value):
            name = file.name
        elif not inside and not is_code and (not _is_file(file) or any(map(file.is_relative_to, writable))):
            # A folder, or a log or cache that the evaluator itself may change.
            name = f"{name}@{sha256(os.fsencode(value))[:12]}" if value.startswith("/") else value
        elif (unfixed := _unfixed(value, site)) and _is_file(unfixed):
            with unfixed.open("rb") as stream:
                key = f"{name}#{at}" if name in names else name
                files[key] = hashlib.file_digest(stream, "sha256").hexdigest()
        names.add(name)
        words.append(redact(option + name))
    return {"command": words, "files": files}


def _unfixed(value: str, site: Site) -> Path | None:
    """The file that a word leads to, unless a commit fixes its content. Links are read from the commit."""
    inside = _in_repository(value, site)
    if inside is None:
        return site.repository / value
    with closing(Repository(site.repository)) as repository:
        entries = repository.entries(head) if (head := repository.resolve("HEAD")) else {}
        for _ in range(_MAX_LINKS):
            parts = Path(inside).parts
            steps = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
            link = next((step for step in steps if step in entries and entries[step].mode == SYMLINK), None)
            if link is None:
                return (
                    None
                    if inside in entries or in_surface(inside, site.surface)
                    else site.repository / inside
                )
            target = Path(link).parent / os.fsdecode(repository.read_object(entries[link].sha))
            value = str(target / Path(inside).relative_to(link))
            if (inside := _in_repository(value, site)) is None:
                return site.repository / value
    return None


def _in_venv(program: str, site: Site) -> bool:
    """A virtual environment is in no checkout."""
    return "/" in program and ((site.repository / program).parent.parent / "pyvenv.cfg").is_file()


def _script(command: Sequence[str], site: Site) -> str | None:
    """The file of the repository that the command runs, as opposed to those that it passes on."""
    for word in command:
        if word in ("-m", "-c", "-e"):
            break
        if not (_INTERPRETER.fullmatch(Path(word).name) or word.startswith("-") or word == "run"):
            return _in_repository(word, site) if _is_file(site.repository / word) else None
    return None


def _split(word: str) -> tuple[str, str]:
    """`--config=a.toml` names a file too."""
    match = _WORD.fullmatch(word)
    assert match
    return match[1] or "", match[2]


def _is_file(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()  # `is_file` alone raises on a long word.


def _in_repository(value: str, site: Site) -> str | None:
    path, top = Path(os.path.normpath(site.repository / value)), site.repository.resolve()
    path = path if path.is_relative_to(top) else Path(os.path.realpath(path))
    return str(path.relative_to(top)) if path.is_relative_to(top) else None
