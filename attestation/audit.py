"""The checks that bundles and a repository's records share. They trust no summary."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from attestation.confirmation import StoredEvidence
from attestation.ledger import Binding
from attestation.state import Attempt, Confirmation, State, search_ref
from contracts.base import differences
from contracts.contract import Contract
from contracts.errors import RecordError, UserError
from contracts.evidence import Verdict
from contracts.promotion import unmeasured

_LASTING = {"campaign", "start", "origin", "surface", "seed", "rule", "seal_alpha"}
"""What no amendment may change."""


@dataclass
class Audit:
    verdicts: int = 0
    problems: list[str] = field(default_factory=list)
    _subject: str = ""

    def document(self) -> dict[str, Any]:
        return {"ok": not self.problems, "verdicts": self.verdicts, "problems": self.problems}

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """Name the subject in each problem. Records too damaged to read are a problem, not a crash."""
        outer, self._subject = self._subject, f"{self._subject}{subject}: "
        try:
            yield
        except UserError as error:
            self.fail(str(error))
        except KeyError as error:
            self.fail(f"damaged or incomplete: {error} is missing")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self.fail(f"damaged or incomplete: {error}")
        finally:
            self._subject = outer

    def fail(self, *problems: str) -> None:
        self.problems += [self._subject + problem for problem in problems]

    def require(self, refusal: str) -> None:
        if self.problems:
            raise RecordError("\n  ".join([refusal, *self.problems]))

    def expect(self, what: str, recorded: Any, found: Any) -> None:
        for place, was, now in differences(recorded, found, what)[:12]:
            self.fail(
                f"{place} is recorded as {json.dumps(was)[:200]}, but recomputes to {json.dumps(now)[:200]}"
            )

    def verdict(self, contract: Contract, ruled: Confirmation[Any, Any], stored: StoredEvidence) -> None:
        ruling = ruled.decided
        assert ruling
        self.verdicts += 1
        self._same_verdict(ruling.verdict, stored.recompute(contract, ruling))
        frozen = ruling.evidence | {"schedule.json": ruled.proposed.schedule}
        for name, _, _ in differences(frozen, stored.hashes()):
            fields = "order" if name == "schedule.json" else "a row, its reward, checks or usage"
            self.fail(f"{name} is not the evidence that was decided on ({fields} changed)")

    def attempts(
        self,
        state: State,
        read_contract: Callable[[Binding], Contract],
        evidence: Callable[[Contract, Attempt], StoredEvidence | None],
        commit: Callable[[Attempt], bytes],
    ) -> dict[str, Contract]:
        """Walk the lineage from the start, and return its contracts by id. Only a KEEP must have evidence."""
        contracts = {entry.contract: read_contract(entry) for entry in state.contracts}
        first = contracts[state.contracts[0].contract]
        for entry in state.contracts:
            contract = contracts[entry.contract]
            self.expect("start", entry.start, contract.start)
            for limit, amount in entry.budget.items():
                self.expect(f"budget.{limit}", amount, getattr(contract.budget, limit))
            self.expect("amended", contract.model_dump(include=_LASTING), first.model_dump(include=_LASTING))
        head, generation = first.start, 0
        for number, attempt in enumerate(state.attempts, 1):
            proposed, contract = attempt.proposed, contracts[attempt.binding.contract]
            with self.about(f"attempt {number}"):
                place = {"attempt": number, "baseline": head, "generation": generation}
                self.expect("", {key: getattr(proposed, key) for key in place}, place)
                if attempt.decided and not attempt.measured:
                    self._same_verdict(attempt.decided.verdict, unmeasured(contract, proposed.violations))
                elif attempt.decided and (found := evidence(contract, attempt)):
                    self.verdict(contract, attempt, found)
                if attempt.verdict == "KEEP":
                    self._child(attempt, commit(attempt))
            if attempt.verdict == "KEEP":
                head, generation = proposed.commit, generation + 1
        name = search_ref(first.campaign)
        self.expect(name, state.refs.get(name), head)
        return contracts

    def _same_verdict(self, recorded: dict[str, Any], found: Verdict) -> None:
        """A field that a later release added has its default in the record."""
        found = found if "arms" in recorded else found.model_copy(update={"arms": None})
        self.expect(
            "", Verdict.model_validate(recorded).model_dump(mode="json"), found.model_dump(mode="json")
        )

    def _child(self, attempt: Attempt, raw: bytes) -> None:
        proposed = attempt.proposed
        self.expect("commit", proposed.commit, hashlib.sha1(b"commit %d\0%b" % (len(raw), raw)).hexdigest())
        header = [
            line.split(" ", 1) for line in raw.partition(b"\n\n")[0].decode(errors="replace").split("\n")
        ]
        self.expect("parent", [proposed.baseline], [value for key, value in header if key == "parent"])
        self.expect("tree", proposed.tree, header[0][1])
