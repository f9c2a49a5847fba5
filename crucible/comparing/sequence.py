"""In which order a comparison plays its pairs, and when it has its answer."""

from collections import Counter
from collections.abc import Sequence

from contracts.base import sha256
from contracts.contract import Contract
from contracts.evidence import Arm, Evidence, Row, Schedule, Stop, Verdict
from contracts.promotion import decide


def schedule(contract: Contract) -> Schedule:
    """At random, as an early answer must speak for the pack: each family in turn, trial by trial."""

    def lot(name: str) -> str:
        return sha256(f"{contract.seed}:{name}".encode())

    tasks, trials, seen = contract.pack.tasks, contract.pack.trials, Counter[str]()
    turns = []
    for place in sorted(range(len(tasks)), key=lambda place: lot(f"task:{tasks[place].id}")):
        family = tasks[place].family
        seen[family] += 1
        turns.append((seen[family], lot(family), place))
    turns.sort()
    return Schedule(order=tuple(place * trials + trial for trial in range(trials) for *_, place in turns))


class Settled:
    """Stops at the first of the rule's looks at which more episodes could add nothing that was asked for."""

    def __init__(self, contract: Contract, schedule: Schedule) -> None:
        self._contract, self._schedule = contract, schedule
        self._arms: tuple[list[Row], list[Row]] = [], []
        self.looks: Sequence[int] = contract.rule.accepting_looks(contract.pack.pairs)

    def add(self, baseline: Row, candidate: Row) -> str | None:
        for rows, row in zip(self._arms, (baseline, candidate), strict=True):
            rows.append(row)
        if (pairs := len(self._arms[0])) not in self.looks:
            return None
        before, after = (Arm(commit=rows[0].commit, rows=tuple(rows)) for rows in self._arms)
        stop = Stop(reason="settled", pairs=pairs)
        evidence = Evidence(schedule=self._schedule, baseline=before, candidate=after, stop=stop)
        return stop.reason if self._final(decide(self._contract, evidence)) else None

    def _final(self, verdict: Verdict) -> bool:
        rule = self._contract.rule
        if verdict.verdict == "KEEP":
            return not self._behind_on_a_check()
        if "worse" in verdict.reasons:
            return not rule.margin or (verdict.upper or 0) < -rule.margin
        return verdict.reasons == (f"use_unknown:{rule.minimize}",)

    def _behind_on_a_check(self) -> bool:
        """A veto needs evidence too, so an early KEEP must not cut it short."""
        before, after = (
            Counter(name for row in rows for name, held in row.checks.items() if held) for rows in self._arms
        )
        return bool(before - after)
