"""The checks that bundles and a repository's records share. They trust no summary."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from attestation.confirmation import DecidedAttempt, StoredEvidence
from attestation.state import Attempt, State, search_ref
from contracts.base import differences
from contracts.contract import Contract
from contracts.errors import UserError
from contracts.promotion import decide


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

    def expect(self, what: str, recorded: Any, found: Any) -> None:
        for place, was, now in differences(recorded, found, what)[:12]:
            self.fail(
                f"{place} is recorded as {json.dumps(was)[:200]}, but recomputes to {json.dumps(now)[:200]}"
            )

    def verdict(self, contract: Contract, attempt: Attempt, stored_evidence: StoredEvidence) -> None:
        decided = attempt.decided
        assert decided
        verdict = decide(contract, stored_evidence.evidence(decided["halted"]))
        self.verdicts += 1
        self.expect("", decided["verdict"], verdict.model_dump(mode="json"))
        frozen = decided["evidence"] | {"schedule.json": attempt.proposed["schedule"]}
        for name, _, _ in differences(frozen, stored_evidence.hashes()):
            fields = "order, looks" if name == "schedule.json" else "a row, its reward, checks or usage"
            self.fail(f"{name} is not the evidence that was decided on ({fields} changed)")

    def attempts(
        self,
        contract: Contract,
        state: State,
        stored_evidence: Callable[[Attempt], StoredEvidence | None],
        commit: Callable[[Attempt], bytes],
    ) -> None:
        """Walk the lineage from the campaign's start. Only a KEEP must have its evidence."""
        self.expect("start", state.frozen["start"], contract.start)
        self.expect("budget", state.frozen["budget"], contract.budget.model_dump(mode="json"))
        head, generation = contract.start, 0
        for number, attempt in enumerate(state.attempts, 1):
            with self.about(f"attempt {number}"):
                place = {"attempt": number, "baseline": head, "generation": generation}
                self.expect("", {key: attempt.proposed[key] for key in place}, place)
                if attempt.decided and not attempt.measured:
                    refused = DecidedAttempt.unmeasured(contract, attempt.proposed["violations"])
                    self.expect("", attempt.decided["verdict"], refused.verdict.model_dump(mode="json"))
                elif attempt.decided and (found := stored_evidence(attempt)):
                    self.verdict(contract, attempt, found)
                if attempt.verdict == "KEEP":
                    self._child(attempt, commit(attempt))
            if attempt.verdict == "KEEP":
                head, generation = attempt.proposed["commit"], generation + 1
        name = search_ref(contract.campaign)
        self.expect(name, state.refs.get(name), head)

    def _child(self, attempt: Attempt, raw: bytes) -> None:
        proposed = attempt.proposed
        algorithm = "sha1" if len(proposed["commit"]) == 40 else "sha256"
        self.expect(
            "commit",
            proposed["commit"],
            hashlib.new(algorithm, b"commit %d\0%b" % (len(raw), raw)).hexdigest(),
        )
        header = [
            line.split(" ", 1) for line in raw.partition(b"\n\n")[0].decode(errors="replace").split("\n")
        ]
        self.expect("parent", [proposed["baseline"]], [value for key, value in header if key == "parent"])
        self.expect("tree", proposed["tree"], header[0][1])
