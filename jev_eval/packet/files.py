"""The packet's files, and its maps from private originals to public copies."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from artifacts.inputs import read_bytes, read_json
from artifacts.tables import read_table
from contracts.base import sha256
from contracts.errors import UserError
from jev_eval.analysis import Document
from jev_eval.packet.audit import PacketAudit

INDEX = "units.json"
CORRECTION = "corrections/numeric-parser-20260928"
MAPS = (
    "evidence/panel-source-map.json",
    "evidence/e2e-source-map.json",
    "evidence/e2e-source-map-e8.json",
    "study/source-map.json",
    f"{CORRECTION}/publication-map.json",
    f"{CORRECTION}/numeric-response-disclosure.json",
)

type Claim = tuple[str, str, str | None]
"""A public file, its hash, and the hash of its private original."""


class Packet(PacketAudit):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root.resolve()
        self._sources: dict[str, str | None] = {}
        self._hashed: set[tuple[str, str]] = set()

    def path(self, name: str) -> Path:
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.root):
            raise UserError(f"{name} leads out of the packet. Clone it again.")
        return path

    def json(self, name: str) -> Any:
        return read_json(self.path(name))

    def rows(self, name: str) -> list[Document]:
        return [row.fields for row in read_table(self.path(name))]

    def check_hashes(self) -> None:
        claims: list[Claim] = []
        for name in (INDEX, *MAPS):
            if self.path(name).is_file():
                claims += _claims(self.json(name), name.rpartition("/")[0])
            else:
                self.problems.append(f"{name} is missing, so the files that it lists were not checked")
        for name, expected, source in claims:
            self._sources[name] = self._sources.get(name) or source
            path = self.path(name)
            self.expect_hash(name, expected, sha256(read_bytes(path)) if path.is_file() else "no such file")

    def cited(self, name: str, source_sha256: str) -> Any:
        """A file that a record cites by the hash of its private original."""
        self.expect_hash(
            f"{name} (its original)", source_sha256, self._sources.get(name) or "no entry in the maps"
        )
        return self.json(name)

    def expect_hash(self, name: str, expected: str, actual: str) -> None:
        if (name, expected) in self._hashed:
            return
        self._hashed.add((name, expected))
        self.checked["hashes"] += 1
        if actual != expected:
            self.problems.append(f"{name}: expected SHA-256 {expected}, found {actual}")


def _claims(node: Any, beside: str) -> Iterator[Claim]:
    """Every hash of a public file. A `public_file` lies beside its map. An excluded file has no hash."""
    if (
        isinstance(node, dict)
        and node.get("public_sha256")
        and (node.get("public_path") or node.get("public_file"))
    ):
        name = node.get("public_path") or f"{beside}/{node['public_file']}"
        yield name, node["public_sha256"], node.get("source_sha256")
    elif isinstance(node, dict | list):
        if isinstance(node, dict):
            yield from ((name, found, None) for name, found in node.get("public_inputs_sha256", {}).items())
        for child in node.values() if isinstance(node, dict) else node:
            yield from _claims(child, beside)
