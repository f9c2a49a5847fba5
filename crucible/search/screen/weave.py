"""One file with every edit of a campaign in it, from which the text of any mix can be read.

Each piece of text knows the edit that added it and those that remove it, as in SCCS's interleaved deltas.
So no mix needs a merge, and insertions at one place stand in the order in which they came.
"""

from collections.abc import Set
from dataclasses import dataclass, field
from typing import NamedTuple


class Hunk(NamedTuple):
    """Puts a text in the place of a range of characters.

    Here a file's text has one more line end than the file, so that its last line is like any other.
    An empty text thus means that there is no file.
    """

    path: str
    start: int
    end: int
    text: str


@dataclass
class _Piece:
    text: str
    added_by: int | None = None
    removed_by: set[int] = field(default_factory=set)

    def shows(self, edits: Set[int]) -> bool:
        return (self.added_by is None or self.added_by in edits) and self.removed_by.isdisjoint(edits)


class Weave:
    def __init__(self, text: str) -> None:
        self._pieces = [_Piece(text)] if text else []
        self._editors: set[int] = set()
        self._owners: set[int] = set()
        """Edits that create or delete the file."""

    def text(self, edits: Set[int]) -> str:
        return "".join(piece.text for piece in self._pieces if piece.shows(edits))

    def add(self, edit: int, hunk: Hunk, base: Set[int]) -> set[int]:
        """Take in a hunk of the text that the edits in `base` give. Returns the edits that it overlaps."""
        whole = hunk.end - hunk.start == len(self.text(base)) and not (hunk.end and hunk.text)
        first, last = self._cut(hunk.start, base), self._cut(hunk.end, base)
        overlaps = set(self._editors if whole else self._owners)
        if hunk.end > hunk.start:
            last = 1 + max(at for at in range(first, last) if self._pieces[at].shows(base))
            for piece in self._pieces[first:last]:
                overlaps |= piece.removed_by | ({piece.added_by} if piece.added_by else set())
                if piece.shows(base):
                    piece.removed_by.add(edit)
        elif hunk.start and last < len(self._pieces):
            before = next(piece for piece in reversed(self._pieces[:last]) if piece.shows(base))
            overlaps |= before.removed_by & self._pieces[last].removed_by
        if hunk.text:
            self._pieces.insert(last, _Piece(hunk.text, edit))
        self._editors.add(edit)
        self._owners |= {edit} if whole else set()
        return overlaps - base - {edit}

    def _cut(self, offset: int, base: Set[int]) -> int:
        """The position of the piece that begins with this character, which may take a cut."""
        for at, piece in enumerate(self._pieces):
            if not piece.shows(base):
                continue
            if offset == 0:
                return at
            if offset < len(piece.text):
                self._pieces.insert(
                    at + 1, _Piece(piece.text[offset:], piece.added_by, set(piece.removed_by))
                )
                piece.text = piece.text[:offset]
                return at + 1
            offset -= len(piece.text)
        return len(self._pieces)
