"""The stored texts behind one verdict, and the evidence that they parse to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from artifacts.records import Records, Stored, series, text_hash
from attestation.state import Attempt, Entry
from contracts.base import Frozen, differences, digest
from contracts.contract import Contract
from contracts.errors import RecordError
from contracts.evidence import Arm, Evidence, Row
from contracts.promotion import decide
from contracts.schedule import Schedule
from contracts.verdict import Verdict

Line = tuple[str, Row]


def parse[Model: Frozen](model: type[Model], text: str) -> Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise RecordError(
            f"a stored {model.__name__.lower()} is damaged at '{place}': {first['msg']}"
        ) from error


def fingerprints(contract: Contract) -> dict[str, str]:
    """A short hash of each field, so that a changed contract can be told what changed."""
    fields = contract.model_dump(mode="json")
    for table in "rule", "budget", "assay", "pack", "sealed":
        fields |= {f"{table}.{key}": value for key, value in (fields.pop(table) or {}).items()}
    return {name: digest(value)[:12] for name, value in fields.items()}


def binding(contract: Contract) -> dict[str, Any]:
    """The fields by which a ledger entry names a contract, as arguments of `Journal.record`."""
    text = contract.model_dump_json()
    return {
        "documents": [text],
        "contract": contract.id,
        "contract_sha256": text_hash(text),
        "fingerprints": fingerprints(contract),
    }


def contract_problems(entry: Entry, text: str) -> list[str]:
    contract = parse(Contract, text)
    if text_hash(text) == entry["contract_sha256"] and contract.id == entry["contract"]:
        return []
    changed = [name for name, _, _ in differences(entry["fingerprints"], fingerprints(contract))]
    return [f"the contract is not the one that was frozen: {', '.join(changed) or 'its hash'} changed"]


def stored_contract(records: Records, entry: Entry) -> Contract:
    return parse(Contract, records.document(entry["contract_sha256"]))


def playings(
    records: Records, contract: Contract, generation: int, commit: str
) -> Iterator[tuple[Stored, Row]]:
    """Every playing by this commit that can count as evidence, faults included."""
    for stored in records.episodes(series(contract.id, generation, commit)):
        if stored.arm != "probe":
            yield stored, parse(Row, stored.row)


@dataclass(frozen=True)
class StoredEvidence:
    proposed: Entry
    schedule_text: str
    schedule: Schedule
    baseline: list[Line]
    candidate: list[Line]

    @classmethod
    def gather(cls, records: Records, contract: Contract, proposed: Entry, through: int) -> "StoredEvidence":
        """The scored rows of both arms up to an episode id."""
        text = records.document(proposed["schedule"])
        baseline, candidate = (
            [
                (stored.row, row)
                for stored, row in playings(records, contract, proposed["generation"], commit)
                if row.reward is not None and stored.id <= through
            ]
            for commit in (proposed["baseline"], proposed["commit"])
        )
        return cls(proposed, text, parse(Schedule, text), baseline, candidate)

    @classmethod
    def of(cls, records: Records, contract: Contract, attempt: Attempt) -> "StoredEvidence":
        """The rows that a decided attempt rests on."""
        assert attempt.decided
        whole = cls.gather(records, contract, attempt.proposed, attempt.decided["episodes"])
        return whole.behind(contract, Verdict.model_validate(attempt.decided["verdict"]))

    @classmethod
    def of_texts(cls, proposed: Entry, schedule: str, baseline: str, candidate: str) -> "StoredEvidence":
        arms = (
            [(line, parse(Row, line)) for line in text.split("\n") if line] for text in (baseline, candidate)
        )
        return cls(proposed, schedule, parse(Schedule, schedule), *arms)

    def behind(self, contract: Contract, verdict: Verdict) -> "StoredEvidence":
        """In schedule order, and without the episodes that were still in flight when the rule decided."""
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
        return StoredEvidence(self.proposed, self.schedule_text, self.schedule, baseline, candidate)

    def evidence(self, halted: str | None = None) -> Evidence:
        return Evidence(
            generation=self.proposed["generation"],
            schedule=self.schedule,
            baseline=Arm(commit=self.proposed["baseline"], rows=tuple(row for _, row in self.baseline)),
            candidate=Arm(commit=self.proposed["commit"], rows=tuple(row for _, row in self.candidate)),
            halted=halted,
        )

    def texts(self) -> dict[str, str]:
        return {
            "schedule.json": self.schedule_text,
            "baseline.jsonl": "".join(f"{text}\n" for text, _ in self.baseline),
            "candidate.jsonl": "".join(f"{text}\n" for text, _ in self.candidate),
        }

    def hashes(self) -> dict[str, str]:
        return {name: text_hash(text) for name, text in self.texts().items()}


@dataclass(frozen=True)
class DecidedAttempt:
    verdict: Verdict
    stored_evidence: StoredEvidence | None
    halted: str | None = None

    @classmethod
    def of(
        cls, records: Records, contract: Contract, proposed: Entry, halted: str | None
    ) -> "DecidedAttempt":
        """Decide from what is on disk, exactly as `verify` will."""
        stored_evidence = StoredEvidence.gather(records, contract, proposed, records.last_episode()[0])
        verdict = decide(contract, stored_evidence.evidence(halted))
        return cls(verdict, stored_evidence.behind(contract, verdict), halted)

    @classmethod
    def unmeasured(cls, contract: Contract, reasons: list[str]) -> "DecidedAttempt":
        verdict = Verdict(
            contract=contract.id,
            verdict="REJECT" if reasons == ["duplicate_candidate"] else "INVALID",
            reasons=tuple(reasons),
            planned_pairs=contract.pack.pairs,
            sandbox=contract.sandbox,
        )
        return cls(verdict, None)

    def fields(self, records: Records) -> dict[str, Any]:
        """What the deciding ledger entry says."""
        episodes, chain = records.last_episode()
        return {
            "verdict": self.verdict.model_dump(mode="json"),
            "evidence": self.stored_evidence.hashes() if self.stored_evidence else None,
            "halted": self.halted,
            "episodes": episodes,
            "chain": chain,
        }
