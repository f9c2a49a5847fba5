"""All that a producer learns of train tasks: ids and failure codes. It is derived from the records."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from artifacts.records import Records
from attestation.confirmation import StoredEvidence, playings
from attestation.state import Attempt, State
from contracts.contract import Contract
from contracts.endings import Ending
from contracts.evidence import Row
from contracts.rule import Rule
from contracts.surface import FROZEN_FILES


def objective(stated: str, rule: Rule) -> str:
    """The campaign's objective, with whatever else the rule asks for."""
    parts = [stated]
    if rule.lower_is_better:
        parts.append("A lower score is a higher reward.")
    if rule.minimize:
        parts.append(f"A change is kept only if episodes also use less of this: {rule.minimize}.")
    if rule.margin:
        parts.append(f"The score need not improve, and may get worse by less than {rule.margin:g}.")
    if rule.never_break:
        parts.append(f"These tasks may not get worse: {', '.join(rule.never_break[:50])}.")
    return " ".join(parts)


def feedback(records: Records, contract: Contract, state: State) -> dict[str, Any] | None:
    """What the head fails as far as it has been played, and what the last candidate fixed and broke."""
    if not state.attempts:
        return None
    # The rows that won a KEEP speak for the new head, until newer ones replace them.
    head = {
        (row.task, row.trial): row
        for generation in (state.generation - 1, state.generation)
        for _, row in playings(records, contract, generation, state.head)
        if row.reward is not None
    }
    last, found = _last_attempt(records, contract, state.attempts[-1]), failures(head.values())
    found["failure_codes"] = list(dict.fromkeys([*last["reasons"], *found["failure_codes"]]))
    return found | {"last_attempt": last}


def screening_feedback(
    records: Records, contract: Contract, state: State, latest: Mapping[str, Row]
) -> dict[str, Any] | None:
    """`latest` holds the last screening episode of each task, which played the draft and some open edits."""
    told = feedback(records, contract, state)
    refused = state.proposals[-1].violations if state.proposals else ()
    if not (latest or refused):
        return told
    last: dict[str, Any] = {"verdict": None, "reasons": [], "fixed_task_ids": [], "broken_task_ids": []}
    if refused:
        last |= {"verdict": "INVALID", "reasons": list(refused)}
    elif told:
        last = told["last_attempt"]
    found = failures(latest.values()) if latest or not told else told
    found["failure_codes"] = list(dict.fromkeys([*last["reasons"], *found["failure_codes"]]))
    return found | {"last_attempt": last}


def edits_so_far(state: State) -> list[dict[str, Any]]:
    """The producer's own edits, and what became of them."""
    return [
        {
            "number": edit.number,
            "summary": edit.summary,
            "state": edit.state,
            "reasons": edit.reasons,
            "effect": edit.effect and round(edit.effect[0], 3),
        }
        for edit in state.screening.edits.values()
    ]


def failures(rows: Iterable[Row]) -> dict[str, Any]:
    tasks_by_code: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for code in _codes(row):
            tasks_by_code[code].add(row.task)
    return {
        "failure_codes": sorted(tasks_by_code),
        "failed_task_ids": sorted(set().union(*tasks_by_code.values())),
        "task_ids_by_code": {code: sorted(tasks_by_code[code]) for code in sorted(tasks_by_code)},
    }


def _last_attempt(records: Records, contract: Contract, attempt: Attempt) -> dict[str, Any]:
    assert attempt.decided
    verdict, gains = attempt.decided.verdict, defaultdict[str, float](float)
    if verdict["pairs"] and attempt.binding.contract == contract.id:
        stored = StoredEvidence.of(records, contract, attempt)
        for (_, before), (_, after) in zip(stored.baseline, stored.candidate, strict=True):
            gains[after.task] += (after.reward or 0) - (before.reward or 0)
    return {
        "verdict": verdict["verdict"],
        "reasons": verdict["reasons"],
        "fixed_task_ids": sorted(task for task, gain in gains.items() if gain > 1e-9),
        "broken_task_ids": sorted(task for task, gain in gains.items() if gain < -1e-9),
        **({"saving": verdict.get("saving")} if contract.rule.minimize else {}),
    }


def _codes(row: Row) -> list[str]:
    # Once a frozen file has changed, that check fails on every task, and so says nothing of any.
    codes = [f"check_failed:{name}" for name, held in row.checks.items() if not held and name != FROZEN_FILES]
    if row.reward != 1:
        codes.append(row.failure_code or ("low_reward" if row.ending is Ending.COMPLETED else row.ending))
    return codes
