"""What to do next in a screening: ask for edits, play mixes of them, settle them, or confirm the draft.

`Screening` changes only through `add`, `observe`, `settle` and `judged`. The same calls in the same order
rebuild it, and `next` changes nothing.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from contracts.contract import Pack
from contracts.statistics import Families, Floats
from crucible.search.screen.breakage import Breakage, Suspect
from crucible.search.screen.checks import Checks
from crucible.search.screen.model import WINDOW, Effect, Model, Observation

State = Literal["open", "adopted", "dropped", "invalid"]

WIDTH = 32
"""The most edits that are asked to be open at once."""
CROWDING = 1.0
"""An edit takes this much more of the width for each open alternative, with which it shares its episodes."""
TASKS_PER_MIX = 4
ROUND, LONGEST_ROUND = 24, 64
"""Episodes between two fits. Rounds grow as the screening goes on."""
ADOPT = 0.1
"""An edit is adopted once its downside is under this share of its upside."""
DROP_SCARCE, DROP_PLENTY = 0.2, 0.75
"""An edit is dropped once its upside is under this share of a new edit's, by how many more can be had."""
HEARING = 30
"""While no other edit waits for its place, an edit is on in this many episodes before it is dropped."""
PLENTY = 8
"""Edits are plentiful if there is a new one for every so many episodes."""
PROPOSING = 0.45
"""The largest share of the screening's budget that goes to proposals."""
AT_ONCE = 0.5
"""The share of the proposals that may be asked for before any episode. The rest build on the draft."""
LATE = 100
"""An edit that would get fewer episodes than this is not asked for."""
UNTRIED, RAREST = 0.35, 0.08
"""The share of the mixes that a new edit is on in, and the least that an open one is on or off in."""
VETTING = 100
"""Where checks can veto the draft, an edit is on in this many episodes before it is adopted for good."""
POWER = 1.3
SHARP = 2.0
DENSITY = 0.4
HARM = 100.0
ALT = 1.0
PACE = 0.5
REPEAT = 0.5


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
        self._seed, self._jobs, self._adopting = seed % 2**64, jobs, adopting
        self._model = Model(pack, window=WINDOW if adopting else 10 * WINDOW)
        self._breakage, self._checks = Breakage(), Checks(pack, absolute_checks)
        self._suspects: set[Suspect] = set()
        """Of breaking the code or an absolute check."""
        self._culprits: dict[int, Settle] = {}
        self._exposure: Counter[int] = Counter()
        """The episodes that each edit was on in while it was open."""
        self._members: list[list[int]] = [[] for _ in range(pack.families)]
        self._family: list[int] = Families(pack).of_task.tolist()
        for task, family in enumerate(self._family):
            self._members[family].append(task)
        self._trials, self._played = [0] * len(pack.tasks), 0
        self.states: dict[int, State] = {}
        self.draft: frozenset[int] = frozenset()
        self._open: dict[int, set[int]] = {}
        """Each open edit, with its alternatives."""
        self._proposals: set[int] = set()
        self._judged: set[frozenset[int]] = {frozenset()}
        self._verdicts: dict[int, bool] = {}
        """Of the edits that went to a confirmation while they were open."""

    def add(self, edit: Edit) -> None:
        self.states[edit.number], self._open[edit.number] = "open", set()
        self._proposals.add(edit.proposal)
        for other in edit.alternatives:
            self._keep_apart(edit.number, other)

    def observe(self, observations: Sequence[Observation]) -> None:
        """One round, in any order. Episodes that were never played are left out."""
        self._played += len(observations)
        for each in observations:
            self._trials[each.task] = max(self._trials[each.task], each.trial + 1)
        told = [each for each in observations if each.broke or each.reward is not None]
        ran = {each.edits for each in told if each.reward or not each.broke}
        self._breakage.observe({each.edits: each.edits in ran for each in told})
        told = [each for each in told if each.edits in ran]
        told.sort(key=lambda each: (each.trial, each.task, sorted(each.edits)))
        self._model.observe(told, list(self._open), self.draft)
        self._checks.observe([each for each in told if each.reward is not None], list(self._open), self.draft)
        for mix, count in Counter(each.edits for each in told).items():
            self._exposure.update(dict.fromkeys(mix - self.draft, count))
        self._blame()

    def settle(self, number: int, state: State) -> None:
        self.states[number] = state
        self._open.pop(number, None)
        self.draft = self.draft | {number} if state == "adopted" else self.draft - {number}

    def judged(self, edits: frozenset[int], kept: bool) -> None:
        """A confirmation has its verdict. The same edits are not submitted again."""
        self._judged.add(edits)
        self._verdicts |= dict.fromkeys(edits & self._open.keys(), kept)

    def effect(self, number: int) -> Effect | None:
        """None for an edit that no episode has measured. A settled edit keeps the last that it had."""
        belief = self._model.beliefs.get(number)
        return belief.effect if belief else None

    def next(self, left: Left) -> Ask | Play | Settle | Confirm | Done:
        spare = left.episodes - left.confirmation
        if not self._adopting:
            return self.plan(spare) if self._open and spare > 0 else Done("episodes")
        proposals, due = self._affordable(left)
        if step := self._settled(spare, proposals):
            return step
        if proposals and (room := self._room(spare)) and (due or len(self._open) < 2):
            return Ask(room)
        untried = self._open.keys().isdisjoint(self._model.beliefs) and not self._suspects
        direct = self._open and (len(self._open) == 1 or spare < ROUND)
        if direct and untried and self.draft in self._judged and spare >= 0:
            return Confirm(self._mix(self._open))
        if self._open and spare > 0:
            return self.plan(spare)
        if self.draft not in self._judged and spare >= 0:
            return Confirm(self.draft)
        return Done("episodes" if self._open or left.proposals else "proposals")

    def _keep_apart(self, first: int, second: int) -> None:
        self._open.get(first, set()).add(second)
        self._open.get(second, set()).add(first)

    def _blame(self) -> None:
        self._suspects = set()
        for breakage in *self._checks.traces.values(), self._breakage:
            self._suspects.update(breakage.suspicion)
            for first, *second in breakage.culprits:
                if second:
                    self._keep_apart(first, *second)
                elif breakage is self._breakage:
                    self._culprits[first] = Settle(first, "invalid", "breaks")
                else:
                    self._culprits[first] = Settle(first, "dropped", "fails_check")

    def _affordable(self, left: Left) -> tuple[int, bool]:
        """How many more proposals are worth their cost, and whether the next is due yet."""
        spare, cost, asked = left.episodes - left.confirmation, left.proposal_cost, len(self._proposals)
        budget = self._played + asked * cost + spare
        if spare - cost < min(LATE, budget / 3):
            idle = not self._open and self.draft in self._judged and spare >= cost
            return min(left.proposals, idle), True
        count = (
            min(left.proposals, max(round(PROPOSING * budget / cost) - asked, not self._open))
            if cost
            else left.proposals
        )
        progress = self._played / max(self._played + spare, 1)
        return count, asked < (asked + count) * (AT_ONCE + (1 - AT_ONCE) * progress / PACE)

    def _yield(self) -> float:
        """Edits in a proposal, so far."""
        return len(self.states) / len(self._proposals) if self._proposals else 1.0

    def _room(self, spare: int) -> int:
        """For more edits, or 0 if that is less than a proposal brings."""
        taken = sum(1 + CROWDING * len(others & self._open.keys()) for others in self._open.values())
        room = int(min(WIDTH, max(spare // TASKS_PER_MIX, 1)) - taken)
        return room if room >= min(self._yield(), WIDTH / 2) or not self._open else 0

    def _settled(self, spare: int, proposals: int) -> Settle | None:
        for number, others in self._open.items():
            if number in self._verdicts:
                return Settle(number, "adopted" if self._verdicts[number] else "dropped", "confirmation")
            if number in self._culprits:
                return self._culprits[number]
            if not others.isdisjoint(self.draft):
                return Settle(number, "dropped", "alternative_adopted")
        plenty = min(PLENTY * proposals * self._yield() / max(spare, 1), 1)
        bar = self._model.promise * (DROP_SCARCE + (DROP_PLENTY - DROP_SCARCE) * plenty)
        beliefs = {n: belief for n in self._open if (belief := self._model.beliefs.get(n))}
        for number, belief in sorted(beliefs.items(), key=lambda item: -item[1].mean):
            risk = self._checks.risk(number)
            if risk > 0.9:
                return Settle(number, "dropped", "fails_check")
            vetted = self._exposure[number] >= VETTING or not self._checks.matter
            sure = vetted and belief.downside < ADOPT * belief.upside if spare > 0 else belief.mean > 0
            if sure and risk < 0.3 and not self._may_break_draft(number):
                return Settle(number, "adopted", "helps")
            if belief.upside < bar and belief.mean < 0 and self._exposure[number] >= HEARING * (1 - plenty):
                return Settle(number, "dropped", "no_gain")
        return None

    def _may_break_draft(self, number: int) -> bool:
        edits = self.draft | {number}
        return any(number in suspect and edits.issuperset(suspect) for suspect in self._suspects)

    def plan(self, spare: int) -> Play:
        """Pairs of mixes on the same tasks and seeds, as nearly opposite as the odds allow."""
        random = np.random.default_rng([self._seed, self._played])
        size = min(max(ROUND, self._jobs, min(self._played // 16, LONGEST_ROUND), self._floor()), spare)
        edits, odds, worth, trials = (
            np.array(list(self._open)),
            self._odds(),
            self._worth(),
            list(self._trials),
        )
        episodes: list[Episode] = []
        while len(episodes) < size:
            families = np.argsort(random.exponential(size=len(worth)) / worth)[:TASKS_PER_MIX]
            worth[families] *= REPEAT
            tasks = [self._next_task(family, trials) for family in families]
            draws, density = random.random(len(edits)), np.exp(random.normal(0, DENSITY))
            for draw, tilted in (draws, odds * density), (1 - draws, odds / density):
                margins = draw * (1 + tilted) / tilted
                chosen = edits[np.argsort(margins)[: (margins < 1).sum()]].tolist()
                mix = self._mix([] if self._breakage.nothing_ran and not episodes else chosen)
                episodes += [Episode(mix, task, trials[task]) for task in tasks]
            for task in tasks:
                trials[task] += 1
        return Play(list(dict.fromkeys(episodes))[:size])

    def _next_task(self, family: int, trials: list[int]) -> int:
        traces = self._checks.traces
        suspect = [task for task in self._members[family] if task in traces and traces[task].suspicion]
        return min(suspect or self._members[family], key=trials.__getitem__)

    def _floor(self) -> int:
        return 0 if self._adopting else self._played // 4

    def _odds(self) -> Floats:
        """That each open edit is on. A doubtful one is on less often, as its harm would hide the others."""
        if not self._adopting:
            usual = min(max(8 / len(self._open), 0.25), 1.0)
            effects = map(self.effect, self._open)
            return np.array([usual / 3 if effect and effect.upper < -0.03 else usual for effect in effects])
        odds, harm = [], []
        for number, others in self._open.items():
            belief = self._model.beliefs.get(number)
            hope = (belief.upside / (belief.downside + 1e-12)) ** POWER if belief else UNTRIED / (1 - UNTRIED)
            hope = min(max(hope, RAREST), 1 if (number,) in self._suspects else 1 / RAREST)
            odds.append(hope / (1 + len(others & self._open.keys())) ** ALT)
            harm.append(belief.downside if belief else 2 * self._model.promise)
        o = np.array(odds)
        return o * min(1, HARM * self._model.level / (o / (1 + o) @ harm + 1e-9))

    def _worth(self) -> Floats:
        """Of playing each family. Those in which a check fails get a share, to find the edit behind it."""
        if not self._adopting:
            return np.ones(len(self._members))
        worth = self._model.worth**SHARP
        if self._checks.absolute:
            worth += worth.mean()  # One failure anywhere is a veto, so no family may go unplayed.
            for task, veto in self._checks.traces.items():
                worth[self._family[task]] += 10 * worth.mean() * bool(veto.suspicion)
        for each in self._checks.worth:
            worth += each**SHARP / len(self._checks.worth)
        return worth

    def _mix(self, wanted: Iterable[int]) -> frozenset[int]:
        """The draft and these edits, less later alternatives, and less suspects past one likely to break."""
        mix, suspicion = set(self.draft), 0.0
        for number in wanted:
            own = self._breakage.suspicion.get((number,), 0.0)
            if self._open[number].isdisjoint(mix) and not (own and suspicion and suspicion + own > 0.7):
                mix.add(number)
                suspicion += own
        return frozenset(mix)
