"""An intent router: a message goes to the label whose phrases have the nearest mean vector."""

import hashlib
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from minilm import MiniLM

Array = NDArray[np.float32]


def parse(routes: str) -> dict[str, list[str]]:
    """The phrases of each label, from lines such as `card_arrival: where is my card | no card yet`."""
    phrases: dict[str, list[str]] = {}
    for line in routes.splitlines():
        label, _, rest = line.partition(":")
        for phrase in filter(None, map(str.strip, rest.split("|"))):
            phrases.setdefault(label.strip(), []).append(phrase)
    return phrases


def render(phrases: Mapping[str, list[str]]) -> str:
    return "".join(f"{label}: {' | '.join(texts)}\n" for label, texts in phrases.items())


class Router:
    """Embeds each text once: the vectors stay in the folder `cache`, which all processes share."""

    def __init__(self, model: Path, cache: Path) -> None:
        self.folder = model
        self.store = cache / "vectors.sqlite"
        self.vector = lru_cache(maxsize=50_000)(self._vector)
        self.centres = lru_cache(maxsize=64)(self._centres)

    def route(self, routes: str, text: str) -> str | None:
        labels, centres = self.centres(routes)
        return labels[int(np.argmax(centres @ self.vector(text)))] if labels else None

    def reward(self, routes: str, task: Mapping[str, str]) -> int:
        """1 if these routes send the task's `text` to its `label`, or else 0."""
        return int(self.route(routes, task["text"]) == task["label"])

    @cached_property
    def model(self) -> "MiniLM":
        from minilm import MiniLM  # Slow to load, and needed only for a new text.

        return MiniLM(self.folder)

    def _vector(self, text: str) -> Array:
        # The model's folder is named for its revision, so another model never gets these vectors.
        key = hashlib.sha256(f"{self.folder.name}\n{text}".encode()).digest()
        # Opened each time, as copies of a process must not share a connection.
        with closing(sqlite3.connect(self.store, timeout=60, isolation_level=None)) as store:
            store.execute("PRAGMA synchronous = OFF")
            store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            if row := store.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone():
                return np.frombuffer(row[0], np.float32)
            vector = self.model.embed(text)
            store.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [key, vector.tobytes()])
            return vector

    def _centres(self, routes: str) -> tuple[list[str], Array]:
        phrases = parse(routes)
        means = [np.mean([self.vector(text) for text in texts], axis=0) for texts in phrases.values()]
        return list(phrases), np.array([mean / np.linalg.norm(mean) for mean in means])
