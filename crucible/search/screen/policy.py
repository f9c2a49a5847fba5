"""What to do next in a screening: ask for edits, play mixes of them, settle them, or confirm the draft.

`Screening` changes only through `add`, `observe`, `settle` and `judged`. The same calls in the same order
rebuild it, and `next` changes nothing.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from contracts.contract import Pack
from crucible.search.screen.model import Effect, Model, Observation

State = Literal["open", "adopted", "dropped", "invalid"]

WIDTH = 24
TASKS_PER_MIX = 6
ROUND = 24


class Edit(NamedTuple):
    number: int
    proposal: int
    alternatives: frozenset[int] = frozenset()
    """Earlier edits that never share a mix with this one."""


class Left(NamedTuple):
    """What may still be spent."""

    episodes: int
    """Those of the confirmation included."""
    proposals: int
    confirmation: int
    """The episodes that confirming the draft would take now."""
    proposal_cost: float = 0.0
    """The episodes that one more proposal would take from `episodes`."""


class Episode(NamedTuple):
    edits: frozenset[int]
    """Every edit that is on, adopted ones included."""
    task: int
    trial: int
    """Episodes with the same task and trial share a seed. It is not bounded by the pack's trials."""


class Ask(NamedTuple):
    """Ask the producer once. There is room for this many more edits."""

    edits: int


class Play(NamedTuple):
    """One round, mix by mix. All of it may run at once."""

    episodes: list[Episode]


class Settle(NamedTuple):
    number: int
    state: State
    reason: str


class Confirm(NamedTuple):
    """Submit these edits as one commit: the adopted ones, or those and a lone open one."""

    edits: frozenset[int]


class Done(NamedTuple):
    reason: Literal["episodes", "proposals"]
    """What ran out."""


def default_episodes(pack: Pack) -> int:
    """The budget of a campaign that names none: one confirmation, and a few times as much to screen."""
    return 2 * pack.pairs + min(max(20 * len(pack.tasks), 400), 4000)


class Screening:
    def __init__(
        self,
        pack: Pack,
        seed: int = 0,
        *,
        jobs: int = 1,
        absolute_checks: Iterable[str] = (),
        adopting: bool = True,
    ) -> None:
        """Without `adopting`, edits are only measured: none is adopted or dropped, and nothing confirmed."""
        self._pack, self._seed, self._jobs, self._adopting = pack, seed, jobs, adopting
        self._absolute = frozenset(absolute_checks)
        self._model = Model(pack)
        self.states: dict[int, State] = {}
        self._alternatives: dict[int, set[int]] = {}
        self._verdicts: dict[frozenset[int], bool] = {frozenset(): True}
        self._trials = np.zeros(len(pack.tasks), int)
        self._played = 0

    def add(self, edit: Edit) -> None:
        self.states[edit.number] = "open"
        self._alternatives[edit.number] = set(edit.alternatives)
        for other in edit.alternatives:
            self._alternatives[other].add(edit.number)

    def observe(self, observations: Sequence[Observation]) -> None:
        """One round, in any order. Episodes that were never played are left out."""
        ordered = sorted(observations, key=lambda each: (each.task, each.trial, sorted(each.edits)))
        for each in ordered:
            self._trials[each.task] = max(self._trials[each.task], each.trial + 1)
        self._played += len(ordered)
        self._model.observe(ordered)

    def settle(self, number: int, state: State) -> None:
        self.states[number] = state

    def judged(self, edits: frozenset[int], kept: bool) -> None:
        """A confirmation has its verdict. The same edits are not submitted again."""
        self._verdicts[edits] = kept

    def effect(self, number: int) -> Effect | None:
        """None for an edit that no episode has measured."""
        return self._model.effects.get(number)

    @property
    def draft(self) -> frozenset[int]:
        return frozenset(self._in("adopted"))

    def next(self, left: Left) -> Ask | Play | Settle | Confirm | Done:
        spare, waiting, draft = left.episodes - left.confirmation, self._in("open"), self.draft
        if not self._adopting:
            return self._round(waiting, spare) if waiting and spare > 0 else Done("episodes")
        for number in waiting:
            effect, verdict = self.effect(number), self._verdicts.get(draft | {number})
            if self._alternatives[number] & draft:
                return Settle(number, "dropped", "alternative_adopted")
            if verdict is not None:
                return Settle(number, "adopted" if verdict else "dropped", "confirmation")
            if effect and (effect.lower > 0 or (spare <= 0 and effect.effect > 0.01)):
                return Settle(number, "adopted", "helps")
            if effect and effect.upper < 0.02:
                return Settle(number, "dropped", "no_gain")
        room = (
            WIDTH
            if spare - left.proposal_cost > 4 * ROUND
            else int(spare >= left.proposal_cost and not waiting)
        )
        if left.proposals and len(waiting) < room and (waiting or room > 1 or draft in self._verdicts):
            return Ask(room - len(waiting))
        if len(waiting) == 1 and draft in self._verdicts and spare >= 0 and not self.effect(waiting[0]):
            return Confirm(draft | {waiting[0]})
        if waiting and spare > 0:
            return self._round(waiting, spare)
        if draft not in self._verdicts and spare >= 0:
            return Confirm(draft)
        return Done("episodes" if waiting or left.proposals else "proposals")

    def _in(self, state: State) -> list[int]:
        return [number for number, each in self.states.items() if each == state]

    def _round(self, waiting: list[int], spare: int) -> Play:
        random = np.random.default_rng([self._seed % 2**32, self._played])
        size, trials = min(max(ROUND, self._jobs), spare), self._trials.copy()
        episodes: list[Episode] = []
        while len(episodes) < size:
            mix = set(self.draft)
            for number in random.permutation(waiting).tolist():
                if random.random() < 0.5 and not self._alternatives[number] & mix:
                    mix.add(number)
            for task in random.permutation(len(trials))[:TASKS_PER_MIX].tolist():
                episodes.append(Episode(frozenset(mix), task, int(trials[task])))
                trials[task] += 1
        return Play(episodes[:size])
