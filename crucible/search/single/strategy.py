"""Each proposal goes straight to confirmation, in a telling order, and is given up once it is hopeless."""

import numpy as np

from attestation.confirmation import DecidedAttempt, StoredEvidence
from attestation.journal import Journal
from contracts.contract import Contract
from contracts.evidence import Schedule, Verdict
from crucible.search.feedback import feedback
from crucible.search.single.early_stop import EarlyStop
from crucible.search.single.history import History
from crucible.search.strategy import Finish, Propose, Submit


class Single:
    def __init__(self, contract: Contract, journal: Journal) -> None:
        self._contract, self._state, self._records = contract, journal.state, journal.records
        self._history = History(contract)
        for attempt in self._state.attempts:
            if attempt.decided and attempt.measured and attempt.binding.contract == contract.id:
                stored = StoredEvidence.of(self._records, contract, attempt)
                self.tell(DecidedAttempt(Verdict.model_validate(attempt.decided.verdict), stored))

    def ask(self, limit: Finish | None) -> Propose | Submit | Finish:
        state = self._state
        if state.unsubmitted and state.unsubmitted.base == state.head:
            return Submit(state.unsubmitted, self.order())
        return limit or Propose(state.head, feedback(self._records, self._contract, state))

    def order(self) -> list[int]:
        return [int(pair) for pair in self._history.order()]

    def watch(self, schedule: Schedule) -> EarlyStop | None:
        stops = self._contract.rule.stops_early
        return EarlyStop(self._contract, self._history, schedule.order) if stops else None

    def tell(self, decided: DecidedAttempt) -> None:
        if decided.stored and decided.verdict.verdict != "INVALID":
            rewards = np.full((2, *self._history.head.shape), np.nan)
            place = {task.id: number for number, task in enumerate(self._contract.pack.tasks)}
            for arm, lines in zip(rewards, (decided.stored.baseline, decided.stored.candidate), strict=True):
                for _, row in lines:
                    arm[place[row.task], row.trial] = row.reward
            self._history.observe(rewards[0], rewards[1], kept=decided.verdict.verdict == "KEEP")
