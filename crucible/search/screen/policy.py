"""What to do next in a screening: ask for edits, play mixes of them, settle them, or confirm the draft.

`Screening` changes only through `add`, `observe`, `settle` and `judged`. The same calls in the same order
rebuild it, and `next` changes nothing.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from contracts.contract import Pack
from contracts.statistics import Families, Floats
from crucible.search.screen.breakage import Breakage, Suspect
from crucible.search.screen.checks import Checks
from crucible.search.screen.model import WINDOW, Belief, Effect, Model, Observation

State = Literal["open", "adopted", "dropped", "invalid"]

WIDTH = 32
"""The room for open edits. They share every episode, but each one's harm hides the others."""
FIRST_WIDTH, LOW_LEVEL, WIDER = 20, 0.4, 2.5
"""There is less at first and while mixes mostly fail, and more if the average edit helps or luck is small."""
FULL_SWAY, LEAST_ROOM = 0.06, 1 / 3
"""An edit that sways the scores less takes less room, down to this."""
CROWDING = 0.5
"""It takes this much more for each open alternative, which it cannot share an episode with."""
TASKS_PER_MIX = 4
FEW = 3
"""So few edits begin with every mix of them. Random mixes would too often never show two of them apart."""
FOCUS = 1.5
"""A family is played in proportion to this power of what it would tell."""
STUCK_AFTER, STUCK = 500, 0.5
"""After so many episodes, the families that still fail get this much again: a narrow fix shows only there."""
ROUND, LONGEST_ROUND = 24, 64
"""Episodes between two fits. Rounds grow as the screening goes on."""
UNTRIED, UNTRIED_ALTERNATIVE, LONGEST_ODDS = 0.55, 2.0, 12.0
"""The odds that a new edit is on in a mix, and the longest, for or against, that an open one gets."""
ADOPT, ADOPT_ALTERNATIVE = 0.05, 0.35
"""An edit is adopted once its downside is under this share of its upside. Alternatives stack only in turn."""
DROP = 0.2
"""It is dropped once its upside is under this share of a new edit's."""
PATIENCE = 0.25
"""Those shares shrink to this much of themselves when no proposal is to come, as nothing then waits."""
PLENTY, HASTY_ADOPT, HASTY_DROP = 8, 0.4, 0.75
"""With a new edit to be had for every 8 episodes, an open one yields its place sooner: once its downside
(if the average edit helps), or its upside, is under these shares of a new edit's upside."""
HEARING, VETTING = 30, 100
"""Episodes that an edit is on in before it is dropped, if edits are scarce, or adopted, if checks matter."""
NEGLIGIBLE = 0.001
"""With no proposal to come, an edit is settled once more episodes could save no more reward than this."""
PROPOSING = 0.45
"""The largest share of the screening's budget that goes to proposals."""
LATE = 100
"""An edit that would get fewer episodes than this is not asked for."""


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
        """None for an edit that no episode has measured. A dropped edit keeps the last that it had."""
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
        """How many more proposals are worth their cost, and whether the next is due.

        Half are due at once. The rest come over the first half of the episodes, to build on the draft.
        """
        spare, cost, asked = left.episodes - left.confirmation, left.proposal_cost, len(self._proposals)
        budget, count = self._played + asked * cost + spare, left.proposals
        if spare - cost < min(LATE, budget / 3):
            return min(count, not self._open and self.draft in self._judged and spare >= cost), True
        if cost:
            count = min(count, max(round(PROPOSING * budget / cost) - asked, not self._open))
        return count, asked < (asked + count) * (0.5 + self._played / max(self._played + spare, 1))

    @property
    def _per_proposal(self) -> float:
        return len(self.states) / len(self._proposals) if self._proposals else 1.0

    def _rivals(self, number: int) -> int:
        return len(self._open[number] & self._open.keys())

    def _room(self, spare: int) -> int:
        """For more edits, or 0 if that is less than a proposal brings."""
        taken = sum(
            min(max(self._model.sway(number) / FULL_SWAY, LEAST_ROOM), 1) + CROWDING * self._rivals(number)
            for number in self._open
        )
        width = (
            WIDTH * min(max(float(self._model.rewards.mean()) / LOW_LEVEL, 0.3), 1)
            if self._played
            else FIRST_WIDTH
        )
        width = min(width, max((self._played + spare) // TASKS_PER_MIX, 1))
        easy = self._model.usual_effect > 0 or self._model.luck < 0.2
        room = int(width * (WIDER if easy else 1) - taken)
        return room if room >= min(self._per_proposal, width / 2) or not self._open else 0

    def _settled(self, spare: int, proposals: int) -> Settle | None:
        for number, others in self._open.items():
            if number in self._verdicts:
                return Settle(number, "adopted" if self._verdicts[number] else "dropped", "confirmation")
            if number in self._culprits:
                return self._culprits[number]
            if not others.isdisjoint(self.draft):
                return Settle(number, "dropped", "alternative_adopted")
        plenty = min(PLENTY * proposals * self._per_proposal / max(spare, 1), 1)
        haste = 1.0 if proposals or spare <= 0 else PATIENCE
        bar = self._model.promise * (haste * DROP + (HASTY_DROP - DROP) * plenty)
        hearing = HEARING * (1 - plenty) * (spare > 0)
        beliefs = [(belief, n) for n in self._open if (belief := self._model.beliefs.get(n))]
        for belief, number in sorted(beliefs, reverse=True):
            if self._checks.matter and self._checks.risk(number) > 0.9:
                return Settle(number, "dropped", "fails_check")
            heard = not proposals and spare > LATE and self._exposure[number] >= 2 * len(self._members)
            moot = heard and min(belief.upside, belief.downside) < NEGLIGIBLE
            if belief.mean > 0:
                if (spare <= 0 or moot or self._proven(number, belief, haste, plenty)) and self._safe(number):
                    return Settle(number, "adopted", "helps")
            elif (moot or belief.upside < bar) and self._exposure[number] >= hearing:
                return Settle(number, "dropped", "no_gain")
        return None

    def _proven(self, number: int, belief: Belief, haste: float, plenty: float) -> bool:
        share = ADOPT_ALTERNATIVE if self._rivals(number) else ADOPT
        hasty = HASTY_ADOPT * plenty * (self._model.usual_effect > 0)
        enough = max(haste * share * belief.upside, hasty * self._model.promise)
        return belief.downside < enough and (self._exposure[number] >= VETTING or not self._checks.matter)

    def _safe(self, number: int) -> bool:
        """The draft with this edit is not suspected of breaking, or of failing a check."""
        edits = self.draft | {number}
        suspected = any(number in suspect and edits.issuperset(suspect) for suspect in self._suspects)
        return not suspected and self._checks.risk(number) < 0.3

    def plan(self, spare: int) -> Play:
        """Pairs of mixes on the same tasks and seeds, as nearly opposite as the odds allow.

        One of a pair has more edits on than the other, which shows how good the edits are on the whole.
        """
        random = np.random.default_rng([self._seed, self._played])
        grown = min(self._played // 16, LONGEST_ROUND) if self._adopting else self._played // 4
        size, trials = min(max(ROUND, self._jobs, grown), spare), list(self._trials)
        edits, worth = np.array(list(self._open)), self._worth()
        odds = np.array(list(map(self._odds if self._adopting else self._measuring_odds, self._open)))
        episodes: list[Episode] = []
        if self._adopting and not self._played and len(edits) <= FEW:
            families = random.permutation(len(worth))[: 2 * TASKS_PER_MIX].tolist()
            tasks = [self._next_task(family, trials) for family in families]
            mixes = [self._mix(on) for count in range(FEW + 1) for on in combinations(self._open, count)]
            each = max(min(spare // len(mixes), len(tasks)), 1)
            every = (Episode(mix, task, trials[task]) for mix in mixes for task in tasks[:each])
            return Play(list(dict.fromkeys(every))[:spare])
        while len(episodes) < size:
            families = np.argsort(random.exponential(size=len(worth)) / worth)[:TASKS_PER_MIX].tolist()
            worth[families] /= 2
            tasks = [self._next_task(family, trials) for family in families]
            draws, density = random.random(len(edits)), random.lognormal(0, 1.0 if self._adopting else 0.3)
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

    def _odds(self, number: int) -> float:
        """That an edit is on. A doubtful one is on less often."""
        belief, rivals = self._model.beliefs.get(number), self._rivals(number)
        odds = UNTRIED_ALTERNATIVE if rivals else UNTRIED
        if belief:
            odds = (belief.upside / (belief.downside + 1e-12)) ** 1.3
        most = 1.0 if (number,) in self._suspects else LONGEST_ODDS
        return min(max(odds, 1 / LONGEST_ODDS), most) / math.pow(1 + rivals, 0.7)

    def _measuring_odds(self, number: int) -> float:
        """Few are on at once, so that each is measured on nearly the surface as it stands."""
        odds, effect = min(max(8 / len(self._open), 0.25), 1.0), self.effect(number)
        return odds / 3 if effect and effect.upper < -0.03 else odds

    def _worth(self) -> Floats:
        """Of playing each family. Those in which a check fails get a share, to find the edit behind it."""
        if not self._adopting:
            return np.ones(len(self._members))
        worth = self._model.worth**FOCUS
        if self._played >= STUCK_AFTER:
            failing = (1.001 - self._model.rewards) ** 6
            worth += STUCK * worth.sum() * failing / failing.sum()
        if self._checks.absolute:
            worth += worth.mean()  # One failure anywhere is a veto, so no family may go unplayed.
            for task, trace in self._checks.traces.items():
                worth[self._family[task]] += 10 * np.median(worth) * bool(trace.suspicion)
        for each in self._checks.worth:
            worth += each**FOCUS / len(self._checks.worth)
        return worth

    def _mix(self, wanted: Iterable[int]) -> frozenset[int]:
        """The draft and these edits, less later alternatives, and less suspects past one likely to break.

        The only suspect of a broken mix is played alone, as it may just clash with another edit.
        """
        mix, suspicion = set(self.draft), 0.0
        for number in wanted:
            own = self._breakage.suspicion.get((number,), 0.0)
            if own == 1:
                return self.draft | {number}
            if self._open[number].isdisjoint(mix) and not (own and suspicion and suspicion + own > 0.7):
                mix.add(number)
                suspicion += own
        return frozenset(mix)
