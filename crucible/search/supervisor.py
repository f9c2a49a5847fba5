"""The search loop: propose, preflight, evaluate, decide, record.

Each step begins from the ledger and ends by appending to it, so a run that dies anywhere is carried on
by the next. The supervisor is the only writer of the records.
"""

import json
import time
from functools import cached_property
from pathlib import Path

from actor.chat import CallError
from artifacts import durable
from artifacts.records import text_hash
from assays.budget import BudgetGuard
from assays.scheduler import Halt
from attestation.confirmation import DecidedAttempt, StoredEvidence, parse
from attestation.journal import Journal
from attestation.state import Attempt, search_ref
from contracts.contract import Budget, Contract
from contracts.endings import Blame
from contracts.schedule import Schedule
from contracts.verdict import Verdict
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.campaign.status import attempt_document
from crucible.search.feedback import feedback
from crucible.search.producers.proposer import Proposal, Proposer
from crucible.search.single.history import History

Stop = tuple[str, str]
"""A stop reason, and its cause in words."""
PRODUCER_WAITS = (15.0, 45.0)
"""Seconds before a producer's model is asked again, in a run that has worked so far."""


class Supervisor:
    def __init__(
        self,
        contract: Contract,
        objective: str,
        journal: Journal,
        proposer: Proposer,
        measurer: Measurer,
        progress: Progress,
    ) -> None:
        self.contract, self.objective, self.journal = contract, objective, journal
        self.proposer, self.measurer, self.progress = proposer, measurer, progress
        self.state, self.records = journal.state, journal.records
        self.guard = BudgetGuard(Budget.model_validate(self.state.budget), journal.spends["train"])
        self._waits: list[float] = []

    def run(self) -> None:
        if self.journal.interrupted == "stopped" and self.state.last["kind"] == "stopped":
            return
        stop = None
        while stop is None:
            if self.state.attempts and self.state.attempts[-1].open:
                stop = self.settle(self.state.attempts[-1])
            else:
                stop = self.limit_reached() or self.propose()
        reason, detail = stop
        if (self.state.last["kind"], self.state.last.get("reason")) != ("stopped", reason):
            self.journal.record("stopped", reason=reason, detail=detail)

    def limit_reached(self) -> Stop | None:
        budget, attempts = self.guard.budget, self.state.attempts
        if self.state.invalid_streak >= budget.consecutive_invalid:
            return "consecutive_invalid", ""
        if len(attempts) >= budget.attempts:
            return "attempts", ""
        head = self.measurer.side(self.contract, "baseline", self.state.head)
        needed = 2 * self.contract.pack.pairs - len(head.rows)
        if limit := self.guard.cannot_afford(needed):
            return limit, f"What is left would not pay for the {needed} episodes of one more KEEP."
        return None

    def propose(self) -> Stop | None:
        """Ask for one commit, preflight it, and put it on record with its schedule."""
        number, head = len(self.state.attempts) + 1, self.state.head
        self.progress.step(f"Attempt {number}: asking the producer")
        request = {
            "attempt": number,
            "surface": list(self.contract.surface),
            "objective": self.objective,
            "feedback": json.loads(self.feedback_file(number - 1).read_bytes()) if number > 1 else None,
        }
        schedule = self.history.schedule(self.state.generation).model_dump_json()
        durable.require_room(self.records.folder)
        try:
            proposal = self.proposer.propose(head, request)
        except CallError as error:
            self.guard.spend.bill("producer", error.usage)
            self.journal.record("producer_billed", usage=error.usage.model_dump())
            return self.wait_out(error)
        self._waits = list(PRODUCER_WAITS)
        if proposal is None:
            return "producer_exhausted", ""
        if proposal.violations:
            durable.require_room(self.records.folder)
        else:
            proposal = self.deduplicate(proposal)
        self.guard.spend.bill("producer", proposal.usage)
        self.guard.tick()
        self.journal.record(
            "proposed",
            documents=[] if proposal.violations else [schedule],
            attempt=number,
            baseline=head,
            generation=self.state.generation,
            schedule=None if proposal.violations else text_hash(schedule),
            **proposal.model_dump(mode="json"),
        )
        return None

    def wait_out(self, error: CallError) -> Stop | None:
        """A rate limit's minute must not end an unattended run."""
        if (
            not self._waits
            or error.ending.blame is Blame.OPERATOR
            or (error.retry_after or 0) > self._waits[0]
        ):
            return "outage", f"The producer's model failed: {error}"
        self.progress.step(f"The producer's model failed ({error.ending}): waiting {self._waits[0]:g} s")
        time.sleep(self._waits.pop(0))
        return None

    def deduplicate(self, proposal: Proposal) -> Proposal:
        """A patch is judged once on a head. After an INVALID its first commit stands in, with its rows."""
        earlier = self.state.tried.get(str(proposal.tree))
        if earlier is None:
            return proposal
        if earlier.verdict == "INVALID":
            return proposal.model_copy(update={"commit": earlier.proposed["commit"]})
        detail = f"As in attempt {earlier.number}."
        return proposal.model_copy(update={"violations": ("duplicate_candidate",), "detail": detail})

    def settle(self, attempt: Attempt) -> Stop | None:
        """Evaluate, decide and record. An outage or a limit leaves the attempt open for the next run."""
        proposed, halt = attempt.proposed, None
        if proposed["commit"]:
            self.journal.pin(proposed["commit"])
        if attempt.measured:
            history = self.history  # Rebuilt, if it must be, before this verdict joins the ledger.
            schedule = parse(Schedule, self.records.document(proposed["schedule"]))
            halt = self.measurer.train(
                self.contract, self.guard, schedule, attempt.number, proposed["commit"]
            )
            judgment = DecidedAttempt.of(self.records, self.contract, proposed, halt.reason if halt else None)
            if judgment.stored_evidence and judgment.verdict.verdict != "INVALID":
                history.observe(judgment.stored_evidence.evidence(), judgment.verdict)
        else:
            judgment = DecidedAttempt.unmeasured(self.contract, proposed["violations"])
        stop = _stop_for(halt)
        durable.write(self.feedback_file(attempt.number), json.dumps(feedback(judgment)))
        kept = judgment.verdict.verdict == "KEEP"
        self.journal.record(
            "decided",
            refs={search_ref(self.journal.campaign): proposed["commit"]} if kept else {},
            attempt=attempt.number,
            spent=self.guard.spend.episodes,
            paused=stop is not None,
            detail=halt.detail if halt else "",
            **judgment.fields(self.records),
        )
        self.progress.decided(attempt_document(self.state, attempt))
        return stop

    @cached_property
    def history(self) -> History:
        """What earlier verdicts taught about the tasks, from the rows that they rest on and no others."""
        history = History(self.contract)
        for attempt in self.state.attempts:
            if attempt.decided and attempt.measured and attempt.verdict != "INVALID":
                evidence = StoredEvidence.of(self.records, self.contract, attempt).evidence()
                history.observe(evidence, Verdict.model_validate(attempt.decided["verdict"]))
        return history

    def feedback_file(self, attempt: int) -> Path:
        return self.records.folder / "attempts" / f"{attempt:04}" / "feedback.json"


def _stop_for(halt: Halt | None) -> Stop | None:
    if halt is None or halt.reason == "infrastructure_fault":
        return None
    return ("outage", f"The {halt.detail}") if halt.reason == "outage" else (halt.detail, "")
