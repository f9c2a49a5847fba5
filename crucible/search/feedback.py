"""All that a producer learns of an attempt: failure codes and train task ids."""

from collections import defaultdict
from typing import Any

from attestation.confirmation import DecidedAttempt
from contracts.endings import Ending
from contracts.evidence import Row
from contracts.surface import FROZEN_FILES


def feedback(judgment: DecidedAttempt) -> dict[str, Any]:
    tasks_by_code: dict[str, set[str]] = defaultdict(set)
    for _, row in (
        judgment.stored_evidence.candidate if judgment.stored_evidence and judgment.verdict.pairs else ()
    ):
        for code in _codes(row):
            tasks_by_code[code].add(row.task)
    return {
        "failure_codes": list(dict.fromkeys([*judgment.verdict.reasons, *sorted(tasks_by_code)])),
        "failed_task_ids": sorted(set().union(*tasks_by_code.values())),
        "task_ids_by_code": {code: sorted(tasks_by_code[code]) for code in sorted(tasks_by_code)},
    }


def _codes(row: Row) -> list[str]:
    # Once a frozen file has changed, that check fails on every task, and so says nothing of any.
    codes = [f"check_failed:{name}" for name, held in row.checks.items() if not held and name != FROZEN_FILES]
    if row.reward != 1:
        codes.append(row.failure_code or ("low_reward" if row.ending is Ending.COMPLETED else row.ending))
    return codes
