"""Which edits make checks fail. A confirmation vetoes a draft for that, however much it gains."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from contracts.contract import Pack
from contracts.statistics import Floats
from crucible.search.screen.breakage import Breakage
from crucible.search.screen.model import ON_A_CHECK, WINDOW, Model, Observation

MODELS = 6
"""So many checks have a model of their own. Further ones share one, and so do the absolute checks."""


class Checks:
    def __init__(self, pack: Pack, absolute: Iterable[str]) -> None:
        self._pack, self.absolute = pack, frozenset(absolute)
        self._models: dict[tuple[str, ...], tuple[set[str], Model]] = {}
        self._recent: deque[Observation] = deque(maxlen=WINDOW)
        self.traces: defaultdict[int, Breakage] = defaultdict(Breakage)
        """For each task, the edits that fail an absolute check on it: one failure is enough for a veto."""

    @property
    def matter(self) -> bool:
        return bool(self._models or self.absolute)

    @property
    def worth(self) -> list[Floats]:
        """For each check that has failed, what playing each family would tell of it."""
        return [model.worth for _, model in self._models.values()]

    def observe(self, scored: Sequence[Observation], waiting: Sequence[int], draft: frozenset[int]) -> None:
        """A check gets a model when it first fails, with passing it as the reward."""
        self._recent.extend(scored)
        known = set(self._models)
        for name in sorted(set[str]().union(*(each.failed_checks for each in scored))):
            if (key := self._key(name)) not in self._models:
                self._models[key] = set(), Model(self._pack, ON_A_CHECK)
            self._models[key][0].add(name)
        for key, (names, model) in self._models.items():
            fed = scored if key in known else self._recent
            passed = [each._replace(reward=float(names.isdisjoint(each.failed_checks))) for each in fed]
            model.observe(passed, waiting, draft)
        held: defaultdict[int, dict[frozenset[int], bool]] = defaultdict(dict)
        for each in scored if self.absolute else ():
            fine = self.absolute.isdisjoint(each.failed_checks)
            held[each.task][each.edits] = fine and held[each.task].get(each.edits, True)
        for task, mixes in held.items():
            self.traces[task].observe(mixes)

    def risk(self, edit: int) -> float:
        """The chance that the edit makes some check fail more often."""
        beliefs = (model.beliefs.get(edit) for _, model in self._models.values())
        return max((belief.harmful for belief in beliefs if belief), default=0.0)

    def _key(self, name: str) -> tuple[str, ...]:
        if name in self.absolute:
            return ("absolute",)
        return ("own", name) if ("own", name) in self._models or len(self._models) < MODELS else ("others",)
