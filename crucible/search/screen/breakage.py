"""Which edit, or which two together, leave code that does not run.

A mix is broken if every episode of it in a round broke. Any mix that ran clears all its edits and all its
pairs, so the blame for a broken one narrows until one suspect is left. It is the culprit if it breaks again.
"""

from collections import defaultdict
from itertools import combinations

Suspect = tuple[int, ...]
"""One edit, or two."""


class Breakage:
    def __init__(self) -> None:
        self._ran: defaultdict[int, int] = defaultdict(int)
        """For each edit, a bit for each mix that it ran in."""
        self._mixes = 0
        self._unexplained: list[frozenset[int]] = []
        self.suspicion: dict[Suspect, float] = {}
        self.culprits: set[Suspect] = set()
        self.nothing_ran = False
        """In the last round. The fault may then lie with the draft or the evaluator, and not with an edit."""

    def observe(self, ran: dict[frozenset[int], bool]) -> None:
        for mix, fine in ran.items():
            self._mixes += 1
            for edit in mix if fine else ():
                self._ran[edit] |= 1 << self._mixes
        self.nothing_ran = not any(ran.values())
        broken = self._unexplained + [mix for mix, fine in ran.items() if not fine]
        cases = [(mix, suspects) for mix in broken if (suspects := self._suspects(mix))]
        if not self.nothing_ran:
            again = {suspects[0] for mix, suspects in cases if mix in ran and len(suspects) == 1}
            self.culprits |= {suspect for suspect in again if self.suspicion.get(suspect) == 1}
        cases = [(mix, suspects) for mix, suspects in cases if not any(map(mix.issuperset, self.culprits))]
        self._unexplained, self.suspicion = [mix for mix, _ in cases], {}
        for _, suspects in cases:
            for suspect in suspects:
                self.suspicion[suspect] = 1 - (1 - self.suspicion.get(suspect, 0)) * (1 - 1 / len(suspects))

    def _suspects(self, mix: frozenset[int]) -> list[Suspect]:
        ran, edits = self._ran, sorted(mix)
        singles: list[Suspect] = [(edit,) for edit in edits if not ran[edit]]
        return singles or [(a, b) for a, b in combinations(edits, 2) if not ran[a] & ran[b]]
