"""The search loop: the strategy says what to do next, and the supervisor does it and records it.

Each step begins from the ledger and ends by appending to it, so a run that dies anywhere is carried on
by the next. The supervisor is the only writer of the records.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from actor.chat import CallError, Retry
from artifacts.durable import require_room
from artifacts.records import text_hash
from assays.budget import BudgetGuard
from attestation.confirmation import DecidedAttempt, confirm
from attestation.journal import Journal
from attestation.ledger import Decided, ProducerBilled, Proposal, SearchStopped, Submitted
from attestation.state import search_ref
from contracts.contract import Budget, Contract
from contracts.errors import UserError
from contracts.evidence import Halt, Schedule
from contracts.usage import Usage
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.campaign.status import attempt_document, edits_settled_by
from crucible.search.practice import Practice
from crucible.search.producers.proposer import Proposer
from crucible.search.strategy import Finish, Measure, Propose, Record, Strategy, Submit

PRODUCER_RETRY = Retry(retries=2, first_wait=16)
"""For a producer that has worked in this run. It goes on from where the waits of a single call end."""


class Supervisor:
    def __init__(
        self,
        contract: Contract,
        journal: Journal,
        strategy: Strategy,
        proposer: Proposer,
        measurer: Measurer,
        progress: Progress,
        practice: Practice | None = None,
    ) -> None:
        self.practice = practice
        self.contract, self.journal, self.strategy = contract, journal, strategy
        self.proposer, self.measurer, self.progress = proposer, measurer, progress
        self.state, self.records = journal.state, journal.records
        self.guard = BudgetGuard(Budget.model_validate(self.state.budget), journal.spends["train"])
        self._failures = PRODUCER_RETRY.retries

    def run(self) -> None:
        if isinstance(self.journal.interrupted, SearchStopped) and self.state.stopped:
            return
        while not (end := self.settle()):
            match self.strategy.ask(self.limit_reached()):
                case Propose() as step:
                    end = self.propose(step)
                case Submit(proposal, order, edits):
                    self.submit(self.deduplicate(proposal), order, edits=edits)
                case Record(entry):
                    self.journal.record(entry)
                    for edit in edits_settled_by(self.state, entry):
                        self.progress.settled(edit)
                case Measure(play):
                    end = _ended_by(play(self.guard))
                case Finish() as end:
                    pass
            if end:
                break
        self.stop(end)

    def finish(self, number: int) -> None:
        """Measure an attempt that was stopped early to the end, and ask for nothing new."""
        if not (end := self.settle()):
            self.resubmit(number)
            end = self.settle() or self.limit_reached()
        if end:
            self.stop(end)

    def stop(self, end: Finish) -> None:
        if not (isinstance(last := self.state.last, SearchStopped) and last.reason == end.reason):
            self.journal.record(SearchStopped(reason=end.reason, detail=end.detail))

    def limit_reached(self) -> Finish | None:
        budget = self.guard.budget
        if self.state.invalid_streak >= budget.consecutive_invalid:
            return Finish("consecutive_invalid")
        if len(self.state.proposals) >= budget.attempts:
            return Finish("attempts")
        head = self.measurer.rows(self.contract, "baseline", self.state.head)
        needed = 2 * self.contract.pack.pairs - len(head.rows)
        if limit := self.guard.cannot_afford(needed):
            return Finish(limit, f"What is left would not pay for the {needed} episodes of one more KEEP.")
        return Finish("producer_exhausted") if self.proposer.exhausted(self.state.proposals) else None

    def propose(self, step: Propose) -> Finish | None:
        """Ask for one commit, preflight it, and put it on record."""
        more = dict(step.more or {})
        if self.practice:
            if end := _ended_by(self.practice.play(step.base, self.guard)):
                return end
            more["practice"] = str(self.practice.write(step.base))
        if (left := self.guard.left("cost_usd")) is not None:
            more["cost_usd_left"] = round(left, 6)
        self.progress.step(f"Proposal {len(self.state.proposals) + 1}: asking the producer")
        require_room(self.records.folder)
        try:
            proposal = self.proposer.propose(step.base, step.feedback, self.state.proposals, **more)
        except CallError as error:
            self.guard.spend.bill("producer", error.usage)
            self.journal.record(ProducerBilled(usage=error.usage.model_dump()))
            return self.wait_out(error)
        self._failures = 0
        if proposal.violations:
            require_room(self.records.folder)
        self.guard.spend.bill("producer", Usage(**proposal.usage) if proposal.usage else None)
        self.guard.tick()
        self.journal.record(proposal)
        return None

    def wait_out(self, error: CallError) -> Finish | None:
        """A rate limit's minute must not end an unattended run."""
        if (wait := PRODUCER_RETRY.wait(error, self._failures)) is None:
            return Finish("outage", f"The producer's model failed: {error}")
        self.progress.step(f"The producer's model failed ({error.ending}): waiting {wait:.0f} s")
        self._failures += 1
        time.sleep(wait)
        return None

    def deduplicate(self, proposal: Proposal) -> Proposal:
        """A patch is judged once on a head. After an INVALID its first commit stands in, with its rows."""
        earlier = self.state.tried.get(proposal.tree)
        if earlier is None or proposal.violations:
            return proposal
        if earlier.verdict == "INVALID":
            return replace(proposal, commit=earlier.proposed.commit)
        return replace(
            proposal, violations=["duplicate_candidate"], detail=f"As in attempt {earlier.number}."
        )

    def resubmit(self, number: int) -> None:
        """On the head that it met, the candidate keeps its rows. On a later one, it is applied anew."""
        attempts, head = self.state.attempts, self.state.head
        stopped = {each.number: each.proposed for each in attempts if each.decided and each.decided.stop}
        if number not in stopped:
            raise UserError(
                f"Attempt {number} was not stopped early, so there is nothing to finish. "
                f"Those that were: {', '.join(map(str, stopped)) or 'none'}."
            )
        proposal = self.proposer.again(stopped[number], head)
        earlier = self.state.tried.get(proposal.tree)
        judged = earlier and earlier.verdict == "REJECT" and earlier.number not in stopped
        if judged or any(each.proposed.finishes == number for each in self.state.kept):
            self.progress.note(f"Attempt {number} has been measured to the end already.")
            return
        proposal = replace(proposal, summary=stopped[number].summary)
        self.submit(
            replace(proposal, commit=earlier.proposed.commit) if earlier else proposal,
            range(self.contract.pack.pairs),
            number,
        )

    def submit(
        self,
        proposal: Proposal,
        order: Sequence[int],
        finishes: int | None = None,
        edits: Sequence[int] | None = None,
    ) -> None:
        schedule = None if proposal.violations else Schedule(order=tuple(order)).model_dump_json()
        entry = Submitted(
            attempt=len(self.state.attempts) + 1,
            baseline=self.state.head,
            generation=self.state.generation,
            schedule=schedule and text_hash(schedule),
            proposal=proposal.number or None,
            finishes=finishes,
            edits=edits,
            **{
                name: getattr(proposal, name)
                for name in ("commit", "tree", "violations", "detail", "summary")
            },
        )
        self.journal.record(entry, [schedule] if schedule else [])

    def settle(self) -> Finish | None:
        """Confirm the open attempt, if there is one. An outage or a limit leaves it open for the next run."""
        if not (self.state.attempts and (attempt := self.state.attempts[-1]).open):
            return None
        arms = attempt.proposed
        if arms.commit:
            self.journal.pin(arms.commit)
        if attempt.measured:
            watch = None if arms.finishes else self.strategy.watch
            play = partial(self.measurer.train, self.guard, attempt.number, watch)
            decided = confirm(self.contract, arms, self.records, play)
        else:
            decided = DecidedAttempt.refused(self.contract, arms.violations)
        self.strategy.tell(decided)
        end, kept = _ended_by(decided.halt), decided.verdict.verdict == "KEEP"
        self.journal.record(
            Decided(
                refs={search_ref(self.journal.campaign): str(arms.commit)} if kept else {},
                attempt=attempt.number,
                spent=self.guard.spend.episodes,
                paused=end is not None,
                **decided.ruling(self.records),
            )
        )
        self.progress.decided(attempt_document(self.state, attempt, self.contract.rule.alpha))
        return end


def _ended_by(halt: Halt | None) -> Finish | None:
    if halt is None or halt.reason == "infrastructure_fault":
        return None
    return Finish("outage", f"The {halt.detail}") if halt.reason == "outage" else Finish(halt.detail)
