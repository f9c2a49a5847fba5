"""Confirmation: from two commits to a verdict on stored rows. Search and seal share it.

It reads back from disk what `verify` will read, and only rows that were played to confirm.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic import ValidationError

from artifacts.records import Records, Stored, series, text_hash
from attestation.ledger import Arms, Binding, Ruling
from attestation.state import Confirmation
from contracts.base import Frozen, differences, digest
from contracts.contract import Contract
from contracts.errors import RecordError
from contracts.evidence import Arm, Evidence, Halt, Row, Schedule, Stop, Verdict
from contracts.lost import gaps
from contracts.pairing import line_up
from contracts.promotion import decide, unmeasured

Line = tuple[str, Row]
Play = Callable[[Contract, Arms, Schedule], Stop | Halt | None]
"""Plays and stores the rows that both arms lack. It says so if it gave up, or could not finish."""


def confirm(contract: Contract, arms: Arms, records: Records, play: Play) -> "DecidedAttempt":
    ended = play(contract, arms, parse(Schedule, records.document(str(arms.schedule))))
    stop, halt = (None, ended) if isinstance(ended, Halt) else (ended, None)
    stored = StoredEvidence.gather(records, contract, arms, records.last_episode()[0])
    evidence = stored.evidence(stop, halt.reason if halt else None)
    # A run that was not halted has given up whatever it left unscored.
    missing = gaps(stored.schedule.order[: stop.pairs if stop else None], *line_up(contract, evidence)[1:])
    lost = missing if any(missing.values()) and not halt else None
    verdict = decide(contract, evidence.model_copy(update={"lost": lost}))
    return DecidedAttempt(verdict, stored.behind(contract, verdict), stop, halt, lost)


@dataclass(frozen=True)
class StoredEvidence:
    """The stored texts behind one verdict, and the rows that they parse to."""

    arms: Arms
    schedule_text: str
    schedule: Schedule
    baseline: list[Line]
    candidate: list[Line]
    start: list[Line] = field(default_factory=list)
    """Under a margin, once the head has moved: the rows of the campaign's start."""
    unpaired: list[Line] = field(default_factory=list)
    """Behind a KEEP or a REJECT the two arms hold whole pairs, and this the rows whose partner was lost."""

    @classmethod
    def gather(cls, records: Records, contract: Contract, arms: Arms, through: int) -> Self:
        """The scored rows of both arms up to an episode id."""
        text = records.document(str(arms.schedule))

        def scored(generation: int, commit: str | None, attempt: int | None) -> list[Line]:
            return [
                (stored.row, row)
                for stored, row in playings(records, contract, generation, str(commit))
                if row.reward is not None and stored.id <= through and counts(contract, stored, attempt)
            ]

        attempt = getattr(arms, "attempt", None)
        baseline, candidate = (
            scored(arms.generation, each, attempt) for each in (arms.baseline, arms.commit)
        )
        start = scored(0, contract.start, None) if contract.rule.margin and arms.generation else []
        return cls(arms, text, parse(Schedule, text), baseline, candidate, start)

    @classmethod
    def of(cls, records: Records, contract: Contract, decided: Confirmation[Any, Any]) -> Self:
        """The rows that a decided attempt or seal rests on."""
        assert decided.decided
        whole = cls.gather(records, contract, decided.proposed, decided.decided.episodes)
        return whole.behind(contract, Verdict.model_validate(decided.decided.verdict))

    @classmethod
    def of_texts(cls, arms: Arms, schedule: str, baseline: str, candidate: str, start: str = "") -> Self:
        texts = baseline, candidate, start
        lines = ([(line, parse(Row, line)) for line in text.split("\n") if line] for text in texts)
        return cls(arms, schedule, parse(Schedule, schedule), *lines)

    def behind(self, contract: Contract, verdict: Verdict) -> Self:
        """In schedule order, and without the episodes that were still in flight at a stop."""
        if verdict.verdict == "INVALID":
            return self
        pairs = map(contract.pack.pair, self.schedule.order[: verdict.pairs])
        place = {(task.id, trial): position for position, (task, trial) in enumerate(pairs)}
        baseline, candidate = (
            sorted(
                (line for line in lines if (line[1].task, line[1].trial) in place),
                key=lambda line: place[line[1].task, line[1].trial],
            )
            for lines in (self.baseline, self.candidate)
        )
        whole = {_slot(line) for line in baseline} & {_slot(line) for line in candidate}
        return replace(
            self,
            baseline=[line for line in baseline if _slot(line) in whole],
            candidate=[line for line in candidate if _slot(line) in whole],
            unpaired=[line for line in (*baseline, *candidate) if _slot(line) not in whole],
        )

    def lines(self, arm: str) -> list[Line]:
        """All the rows of `baseline` or `candidate`."""
        commit = self.arms.baseline if arm == "baseline" else self.arms.commit
        return [*getattr(self, arm), *(line for line in self.unpaired if line[1].commit == commit)]

    def evidence(self, stop: Stop | None = None, halted: str | None = None, lost: Any = None) -> Evidence:
        return Evidence(
            generation=self.arms.generation,
            schedule=self.schedule,
            baseline=Arm(commit=self.arms.baseline, rows=tuple(row for _, row in self.lines("baseline"))),
            candidate=Arm(
                commit=str(self.arms.commit), rows=tuple(row for _, row in self.lines("candidate"))
            ),
            start=Arm(commit="start", rows=tuple(row for _, row in self.start)) if self.start else None,
            stop=stop,
            halted=halted,
            lost=lost,
        )

    def recompute(self, contract: Contract, ruling: Ruling) -> Verdict:
        """A stop is taken as the fact that it is. Why the search gave up is not asked again."""
        stop = Stop.model_validate(ruling.stop) if ruling.stop else None
        return decide(contract, self.evidence(stop, ruling.halted, ruling.lost))

    def texts(self) -> dict[str, str]:
        return {
            "schedule.json": self.schedule_text,
            "baseline.jsonl": "".join(f"{text}\n" for text, _ in self.lines("baseline")),
            "candidate.jsonl": "".join(f"{text}\n" for text, _ in self.lines("candidate")),
        } | ({"start.jsonl": "".join(f"{text}\n" for text, _ in self.start)} if self.start else {})

    def hashes(self) -> dict[str, str]:
        return {name: text_hash(text) for name, text in self.texts().items()}


@dataclass(frozen=True)
class DecidedAttempt:
    verdict: Verdict
    stored: StoredEvidence | None = None
    stop: Stop | None = None
    halt: Halt | None = None
    lost: dict[str, tuple[int, ...]] | None = None

    @classmethod
    def refused(cls, contract: Contract, violations: Sequence[str]) -> Self:
        return cls(unmeasured(contract, violations))

    def ruling(self, records: Records) -> dict[str, Any]:
        """The fields of a `Ruling`."""
        episodes, chain = records.last_episode()
        return {
            "verdict": self.verdict.model_dump(mode="json"),
            "evidence": self.stored.hashes() if self.stored else None,
            "stop": self.stop.model_dump() if self.stop else None,
            "halted": self.halt.reason if self.halt else None,
            "lost": self.lost,
            "detail": self.halt.detail if self.halt else self._why_lost(records),
            "episodes": episodes,
            "chain": chain,
        }

    def _why_lost(self, records: Records) -> str:
        if not (self.stored and self.verdict.lost and (tasks := self.verdict.lost.tasks)):
            return ""
        arms, causes = self.stored.arms, {}
        for commit in arms.baseline, str(arms.commit):
            for stored in records.episodes(series(self.verdict.contract, arms.generation, commit)):
                if (row := parse(Row, stored.row)).reward is None:
                    causes[row.task] = f"{row.ending}: {row.detail[:200]}".rstrip(": ")
        named = [f"{task} lost an episode to {causes.get(task, 'a fault')}" for task in tasks[:10]]
        return "\n".join([*named, *([f"{len(tasks) - 10} more tasks did."] if tasks[10:] else [])])


def _slot(line: Line) -> tuple[str, int]:
    return line[1].task, line[1].trial


def playings(
    records: Records, contract: Contract, generation: int, commit: str
) -> Iterator[tuple[Stored, Row]]:
    """Every playing by this commit that can count as evidence, faults included."""
    for stored in records.episodes(series(contract.id, generation, commit)):
        if stored.arm in ("baseline", "candidate"):
            yield stored, parse(Row, stored.row)


def counts(contract: Contract, stored: Stored, attempt: int | None) -> bool:
    """Time is compared only between arms played side by side, so a rule on time reuses no attempt's rows."""
    return contract.rule.minimize != "seconds" or attempt in (None, stored.attempt)


def parse[Model: Frozen](model: type[Model], text: str) -> Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise RecordError(
            f"a stored {model.__name__.lower()} is damaged at '{place}': {first['msg']}"
        ) from error


def binding(contract: Contract) -> dict[str, Any]:
    """The fields of a `Binding`."""
    text = contract.text
    return {"contract": contract.id, "contract_sha256": text_hash(text), "fingerprints": _fingerprints(text)}


def bound_contract(entry: Binding, text: str) -> Contract:
    """Raises unless the text is the contract that the entry names."""
    contract = parse(Contract, text).stored_as(text)
    if text_hash(text) != entry.contract_sha256 or contract.id != entry.contract:
        changed = ", ".join(name for name, _, _ in differences(entry.fingerprints, _fingerprints(text)))
        raise RecordError(f"the contract is not the one that was frozen: {changed or 'its hash'} changed")
    return contract


def stored_contract(records: Records, entry: Binding) -> Contract:
    return bound_contract(entry, records.document(entry.contract_sha256))


def _fingerprints(text: str) -> dict[str, str]:
    """A short hash of each field, so that a changed contract can be told what changed."""
    fields = json.loads(text)
    for table in "rule", "budget", "assay", "pack", "sealed":
        fields |= {f"{table}.{key}": value for key, value in (fields.pop(table, None) or {}).items()}
    return {name: digest(value)[:12] for name, value in fields.items()}
