"""The secrets that an evaluator can reach, beyond those that `redact` finds in the environment itself."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from actor.redaction import is_secret, may_be_secret
from crucible.campaign.home import Home, unchecked_settings

_PROJECT_FILES = (".env*", "*.env", "secrets.*", "credentials*", ".secrets*")
_HOME_FILES = (".env", ".netrc", ".aws/credentials", ".npmrc", ".pypirc", ".config/gh/hosts.yml")
_SETTING = re.compile(
    r"""(?<![\w-])([\w-]++)(?:["']?[ \t]*+[=:]|(?<=password)[ \t])[ \t]*+("[^"\n]*"|'[^'\n]*'|[^\s{\[]\S*)"""
)


def reachable_secrets(home: Home) -> list[str]:
    """The variables that the campaign file names, and the keys in files such as `.env`."""
    named = {name: os.environ.get(name, "") for name in _variables(unchecked_settings(home.file))}
    secrets = [value for name, value in named.items() if may_be_secret(name, value)]
    secrets += [os.environ.get(name, "") for name in _variables(unchecked_settings(home.file), "api_key_env")]
    files = [Path.home() / name for name in _HOME_FILES]
    for folder in {home.root, home.file.absolute().parent}:
        files += [
            path for name in _PROJECT_FILES for depth in ("", "*/") for path in folder.glob(depth + name)
        ]
    for path in files:
        with suppress(OSError):
            if path.is_file() and path.stat().st_size < 2**20:
                settings = _SETTING.findall(path.read_text("utf-8-sig", errors="replace"))
                secrets += [value.strip("\"'") for name, value in settings if is_secret(name)]
    return secrets


def _variables(table: Any, key: str = "env") -> Iterator[str]:
    for name, value in table.items() if isinstance(table, dict) else ():
        if name == key:
            yield from (
                each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
            )
        yield from _variables(value, key)
