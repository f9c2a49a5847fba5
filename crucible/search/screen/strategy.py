"""Many edits are open at once. Those that help are stacked on a draft, which is confirmed as one commit.

The policy decides; this turns its decisions into the supervisor's steps. It learns what has happened only
by reading the ledger, so a run that was killed carries on by the same path.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

from assays.budget import BudgetGuard
from assays.protocol import Case
from assays.scheduler import Watch
from attestation import ledger
from attestation.confirmation import DecidedAttempt
from attestation.journal import Journal
from contracts.contract import Contract
from contracts.evidence import Halt, Schedule
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.search.feedback import edits_so_far, screening_feedback
from crucible.search.screen import allowance, policy
from crucible.search.screen.mixer import Mixer
from crucible.search.screen.rounds import Rounds
from crucible.search.screen.saving import SavingScreening
from crucible.search.screen.splitting import MAX_EDITS
from crucible.search.single.strategy import Single
from crucible.search.strategy import Finish, Measure, Propose, Record, Step, Submit


class Screen:
    def __init__(
        self,
        contract: Contract,
        journal: Journal,
        mixer_on: Callable[[str], Mixer],
        measurer: Measurer,
        cases: Sequence[Case],
        jobs: int,
        progress: Progress,
    ) -> None:
        self._contract, self._journal, self._state = contract, journal, journal.state
        self._mixer_on, self._measurer, self._progress = mixer_on, measurer, progress
        self._stored, self._cases, self._jobs = journal.state.screening, cases, jobs
        self._single = Single(contract, journal)
        """A lone edit is confirmed as that strategy would."""
        self._seconds: float | None = None
        """How long the open round took, once it has been played."""
        self._head_tried = False
        self._stale = False
        """Whether the last proposal held nothing new, and no edit has been settled since."""
        self._spent = False
        """Whether a round was cut short to keep the confirmation's episodes."""
        self._needed: int | None = None
        self._published = ""
        self._invalid: frozenset[int] | None = None
        """The draft whose confirmation was INVALID in this run."""
        self._begin()

    def _begin(self) -> None:
        contract, self._root, self._read = self._contract, self._stored.root, 0
        self._mixer = self._mixer_on(self._root)
        self._rounds = Rounds(contract, self._journal.records, self._mixer, self._measurer, self._cases)
        self._round: ledger.RoundPlanned | None = None
        rule, jobs = contract.rule, self._jobs
        self.policy = (
            SavingScreening(contract, jobs)
            if rule.margin or rule.minimize
            else policy.Screening(
                contract.pack, contract.seed, jobs=jobs, absolute_checks=rule.absolute_checks
            )
        )

    def ask(self, limit: Finish | None) -> Step:
        self._catch_up()
        state, stored = self._state, self._stored
        if not (state.budget["episodes"] or stored.allowance):
            episodes = self._journal.spends["train"].episodes + policy.default_episodes(self._contract.pack)
            return Record(ledger.AllowanceSet(episodes=episodes))
        if state.unsubmitted and state.unsubmitted.base == (stored.draft or state.head):
            return Record(self._edits_of(state.unsubmitted))
        if self._round:
            return self._finish_round(self._round)
        for number in stored.failed:
            return self._settle(number, "invalid", "confirmation")
        return self._step(limit)

    def watch(self, schedule: Schedule) -> Watch | None:
        """A draft has earned the whole pack."""
        return (
            self._single.watch(schedule) if self._untested(self._state.attempts[-1].proposed.edits) else None
        )

    def tell(self, decided: DecidedAttempt) -> None:
        self._single.tell(decided)
        self._needed = None
        if decided.verdict.verdict == "INVALID":
            self._invalid = frozenset(self._state.attempts[-1].proposed.edits or ())

    def _step(self, limit: Finish | None) -> Step:
        state, spend = self._state, self._journal.spends["train"]
        proposals = 0 if limit else state.budget["attempts"] - len(state.proposals)
        # A producer that had nothing new is not asked again until there is something new to tell it.
        left, tightest = allowance.left(state, spend, self._confirmation(), 0 if self._stale else proposals)
        if self._spent:
            left = left._replace(episodes=min(left.episodes, left.confirmation))
        step = self.policy.next(left)
        if isinstance(step, policy.Done) and self._stale:
            step = self.policy.next(left._replace(proposals=proposals))
        opening = isinstance(step, policy.Ask | policy.Play) and "open" in self.policy.states.values()
        known = self._head_tried or self._confirmation() < 2 * self._contract.pack.pairs
        if opening and not (known or self._stored.episodes or state.attempts):
            self._head_tried, self._needed = True, None
            return Measure(partial(self._measurer.try_head, self._contract))
        match step:
            case policy.Ask(edits):
                told = screening_feedback(self._journal.records, self._contract, state, self._rounds.latest)
                more = {"edits": edits_so_far(state), "wanted_edits": min(edits, MAX_EDITS)}
                return Propose(self._stored.draft or state.head, told, more)
            case policy.Play(episodes):
                return Record(self._rounds.plan(episodes))
            case policy.Settle(number, settled, reason):
                return self._settle(number, settled, reason)
            case policy.Confirm(edits):
                if edits == self._invalid and state.invalid_streak >= state.budget["consecutive_invalid"]:
                    return Finish("consecutive_invalid")
                order = self._single.order() if self._untested(edits) else range(self._contract.pack.pairs)
                return Submit(self._candidate(edits), order, sorted(edits))
        if limit and limit.reason == "consecutive_invalid" and self._stale and self._measured():
            return Finish(
                "producer_exhausted", "Its last proposals changed nothing, or had been tried before."
            )
        if limit and (step.reason == "proposals" or limit.reason == "consecutive_invalid"):
            return limit
        default = tightest == "episodes" and not state.budget["episodes"]
        detail = f"With no budget.episodes, screening takes up to {self._stored.allowance}. Set it to go on."
        return Finish(tightest, detail if default else "")

    def _edits_of(self, proposal: ledger.Proposal) -> ledger.EditsMade:
        edits: list[ledger.Json]
        if proposal.violations:
            edits = [{"summary": proposal.summary, "commit": proposal.commit, "reasons": proposal.violations}]
        else:
            edits = self._mixer.split(proposal)
        for number, edit in enumerate(edits, len(self._stored.edits) + 1):
            edit["number"] = number
            if self._stored.has_tried(edit.get("change")):
                edit["reasons"] = ["duplicate_candidate"]
                edit.pop("hunks", None)
        on = sorted(self.policy.draft | self._stored.confirmed)
        return ledger.EditsMade(proposal=proposal.number, base=proposal.base, on=on, edits=edits)

    def _finish_round(self, planned: ledger.RoundPlanned) -> Step:
        if self._seconds is None:
            return Measure(partial(self._play, planned))
        seconds, through = self._seconds, self._journal.records.last_episode()[0]
        self._observe(through)
        live = (number for number, state in self.policy.states.items() if state in ("open", "adopted"))
        effects = {
            str(number): [round(float(value), 5) for value in effect]
            for number in live
            if (effect := self.policy.effect(number))
        }
        return Record(ledger.RoundPlayed(through=through, seconds=round(seconds, 3), effects=effects))

    def _play(self, planned: ledger.RoundPlanned, guard: BudgetGuard) -> Halt | None:
        states, began = list(self.policy.states.values()), time.monotonic()
        self._progress.step(
            f"Screening: {states.count('open')} edits open, {states.count('adopted')} adopted",
            sum(len(mix["episodes"]) for mix in planned.mixes),
        )
        reserving = allowance.ReservingGuard(guard, self._confirmation())
        halt = self._rounds.play(planned, reserving)
        guard.proven = reserving.proven
        if halt and halt.detail != allowance.RESERVE:
            return halt
        self._seconds, self._spent = time.monotonic() - began, halt is not None
        return None

    def _confirmation(self) -> int:
        """The episodes that it still takes."""
        if self._needed is None:
            head = self._measurer.rows(self._contract, "baseline", self._state.head)
            self._needed = 2 * self._contract.pack.pairs - len(head.rows)
        return self._needed

    def _settle(self, number: int, state: str, reason: str) -> Record:
        edits = self.policy.draft | {number} if state == "adopted" else self.policy.draft - {number}
        draft = self._candidate(edits).commit if edits - self._stored.confirmed else None
        return Record(ledger.EditSettled(number=number, state=state, reason=reason, draft=draft))

    def _candidate(self, edits: frozenset[int]) -> ledger.Proposal:
        titles = [self._stored.edits[number].summary for number in sorted(edits - self._stored.confirmed)]
        listed = f"Draft of {len(titles)} edits\n\n" + "\n".join(f"- {title}" for title in titles)
        return self._mixer.candidate(edits, self._state.head, titles[0] if len(titles) == 1 else listed)

    def _measured(self) -> bool:
        return any(
            edit.state in ("adopted", "dropped") or edit.effect for edit in self._stored.edits.values()
        )

    def _untested(self, edits: Sequence[int] | frozenset[int] | None) -> bool:
        return not any(self._stored.edits[n].effect for n in set(edits or ()) - self._stored.confirmed)

    def _catch_up(self) -> None:
        if self._root != self._stored.root:
            self._begin()
        for entry in self._stored.history[self._read :]:
            self._follow(entry)
        self._read = len(self._stored.history)
        if self._stored.edits and self._published != (draft := self._stored.draft or self._state.head):
            self._mixer.publish(draft)
            self._published = draft

    def _follow(self, entry: ledger.Entry | tuple[frozenset[int], bool]) -> None:
        match entry:
            case ledger.EditsMade():
                overlaps = self._mixer.add(entry)
                waiting = {number for number, state in self.policy.states.items() if state == "open"}
                fresh = [edit["number"] for edit in entry.edits if not edit.get("reasons")]
                for number in fresh:
                    self.policy.add(
                        policy.Edit(number, entry.proposal, frozenset(overlaps[number] & waiting))
                    )
                repeated = {"duplicate_candidate", "no_change"}
                self._stale = all(repeated.intersection(edit.get("reasons", ())) for edit in entry.edits)
            case ledger.RoundPlanned():
                self._round = entry if entry.contract == self._contract.id else None
            case ledger.RoundPlayed():
                self._observe(entry.through)
            case ledger.EditSettled():
                self.policy.settle(entry.number, entry.state)  # type: ignore[arg-type]
                self._stale = False
            case (edits, kept):
                self.policy.judged(edits, kept)

    def _observe(self, through: int) -> None:
        if self._round:
            self.policy.observe(self._rounds.observations(self._round, through))
            if isinstance(self.policy, SavingScreening):
                self.policy.observe_uses(self._rounds.uses)
        self._round = self._seconds = None
