"""Finds committed files that hold tasks in any layout, such as the table from which the packs were split."""

import codecs
import html
import io
import json
import mimetypes
import re
import stat
import string
import tempfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from artifacts import durable
from artifacts.repository import Repository
from artifacts.tables import read_table
from assays.protocol import Case
from contracts.base import sha256
from contracts.errors import UserError
from contracts.surface import in_surface
from crucible.campaign.hidden import tracked_secrets
from crucible.campaign.seen import asked
from crucible.campaign.setup import Setup

SEVERAL = 3
"""So many tasks in one file are no accident."""
TELLING_BYTES = 30
"""Nor is one sealed text of this length."""
UNPACKED_BYTES = 2**27
PIECE_BYTES = 2**24
"""A larger file is searched in overlapping pieces, as its words take far more memory than its bytes."""
_VERSION = 1
"""Raise it when the scan finds more, so that what was found earlier is not used."""
_SPACES = bytes.maketrans(*((marks := (string.punctuation + string.whitespace).encode()), b" " * len(marks)))
_ESCAPES = re.compile(rb"(?:\\u[0-9a-fA-F]{4}|\\[\\nrt])+")


class Holders(NamedTuple):
    sealed: list[str]
    train: list[str]
    surface: list[str]
    """Surface files that hold several sealed tasks whole. These cannot be hidden."""


def holders(setup: Setup, commit: str, task_files: bool = False) -> Holders:
    """The producer's own script is left out, and by default the task files, which are hidden anyway."""
    packs, surface = setup.packs, setup.config.surface
    hidden = (*packs.train_paths, *(() if task_files else packs.sealed_paths))
    skipped = tracked_secrets(setup.repository, commit, hidden, surface)
    skipped |= set(setup.config.producer.command or ())
    allowed = {(setup.site.folder / name).resolve() for name in setup.config.producer.readable}
    contents = [[case.content for case in cases] for cases in (packs.sealed, packs.train)]
    asking = json.dumps([_VERSION, commit, contents, surface, sorted(skipped), sorted(map(str, allowed))])
    known = setup.home.folder / "holders" / f"{sha256(asking.encode())}.json"
    with suppress(OSError, ValueError, TypeError):
        return Holders(*json.loads(known.read_bytes()))
    found = _scan(setup, commit, skipped, allowed)
    if setup.home.started:  # Reading every file again would cost each run seconds in a large repository.
        durable.write(known, json.dumps(found))
    return found


def _scan(setup: Setup, commit: str, skipped: frozenset[str], allowed: set[Path]) -> Holders:
    sealed, train, surface = _Texts(setup.packs.sealed), _Texts(setup.packs.train), setup.config.surface
    found = Holders([], [], [])
    for path, data in _files(setup.repository, commit, skipped) if sealed.index or train.index else ():
        words = _words(_ESCAPES.sub(_unescaped, data))
        editable = in_surface(path, surface)
        held = sealed.held_in(words, whole=editable)
        if editable:
            found.surface.extend([path] * (len(held) == SEVERAL))
            continue
        if len(held) == SEVERAL or any(len(text) >= TELLING_BYTES for text in held):
            found.sealed.append(path)
        if len(train.held_in(words)) == SEVERAL and (setup.home.root / path).resolve() not in allowed:
            found.train.append(path)
    return Holders(*(sorted(set(paths)) for paths in found))


class _Texts:
    """Each task's texts that no other task has, longest first, filed under the rarest word of the longest."""

    def __init__(self, cases: Sequence[Case]) -> None:
        texts = [
            {b" ".join(_words(text.encode(errors="replace"))) for text in _leaves(asked(case))}
            for case in {case.content: case for case in cases}.values()
        ]
        counts = Counter(text for own in texts for text in own)
        tasks = [sorted((t for t in own if counts[t] == 1), key=lambda t: (-len(t), t)) for own in texts]
        tasks = [own for own in tasks if own and len(own[0]) >= (6 if b" " in own[0] else 12)]
        common = Counter(word for own in tasks for word in set(own[0].split()))
        self.index: dict[bytes, list[list[bytes]]] = defaultdict(list)
        for own in tasks:
            self.index[min(own[0].split(), key=common.__getitem__)].append(own)

    def held_in(self, words: list[bytes], whole: bool = False) -> list[bytes]:
        """Up to `SEVERAL` tasks whose longest text, or with `whole` every text, is among these words."""
        present, text, held = set(words), b"", []
        for own in (own for word in present.intersection(self.index) for own in self.index[word]):
            if present.issuperset(own[0].split()):
                text = text or b" %b " % b" ".join(words)
                if all(b" %b " % wanted in text for wanted in own[: None if whole else 1] if wanted):
                    held.append(own[0])
                if len(held) == SEVERAL:
                    break
        return held


def _words(data: bytes) -> list[bytes]:
    """Quotes, separators and line endings differ from format to format. Words do not."""
    return data.lower().translate(_SPACES).split()


def _unescaped(escapes: re.Match[bytes]) -> bytes:
    return str(json.loads(b'"%b"' % escapes[0])).encode(errors="replace")


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    elif isinstance(value, str) and any(map(str.isalpha, value)):
        yield value


def _files(repository: Repository, commit: str, skipped: frozenset[str]) -> Iterator[tuple[str, bytes]]:
    shas = {
        path: entry.sha
        for path, entry in repository.entries(commit).items()
        if path not in skipped
        and stat.S_ISREG(entry.mode)
        and not (mimetypes.guess_type(path)[0] or "").startswith(("image/", "audio/", "video/", "font/"))
    }
    for path, data in zip(shas, repository.read_objects(list(shas.values())), strict=True):
        text = _as_text(path.lower(), data)
        for start in range(0, len(text), PIECE_BYTES):
            yield path, text[start : start + PIECE_BYTES + 2**16]


def _as_text(path: str, data: bytes) -> bytes:
    """The content of a file whose words do not stand in its bytes. A damaged one is taken as it is."""
    with suppress(UserError, ValueError, zlib.error, zipfile.BadZipFile, RuntimeError):
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return data.decode("utf-16").encode()
        if path.endswith(".gz"):
            return zlib.decompressobj(wbits=31).decompress(data, UNPACKED_BYTES)
        if path.endswith((".xlsx", ".ods", ".zip")):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) <= UNPACKED_BYTES:
                    text = b" ".join(map(archive.read, archive.namelist())).decode(errors="replace")
                    return html.unescape(text).encode(errors="replace")
        if path.endswith(".parquet"):
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "table.parquet")).write_bytes(data)
                return "\n".join(_leaves([row.fields for row in read_table(file)])).encode(errors="replace")
    return data
