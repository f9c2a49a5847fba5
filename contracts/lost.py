"""Stand-ins for episodes that stayed unanswered, from which the rule gets its worst and its best case.

They are never stored. Whatever a lost episode would have shown lies between the two cases.
"""

from collections.abc import Sequence

from contracts.contract import Contract
from contracts.evidence import Evidence, Lost, Row, Verdict
from contracts.surface import FROZEN_FILES
from contracts.usage import FREE, Usage


def most_lost(pairs: int) -> int:
    """A verdict on so many pairs survives the loss of a tenth of their episodes."""
    return 2 * pairs // 10


def gaps(order: Sequence[int], *arms: Sequence[Row | None]) -> dict[str, tuple[int, ...]]:
    """The pairs that the baseline and the candidate lack, as `Evidence.lost` holds them."""
    return {
        name: tuple(pair for pair, row in zip(order, rows, strict=False) if row is None)
        for name, rows in zip(("baseline", "candidate"), arms, strict=True)
    }


def stand_in(task: str, passed: bool, beside: Row | None = None) -> Row:
    """The head's or the candidate's pass or failure in a lost episode. Neither had a second chance."""
    faults = beside.unproven_faults if beside and not passed else 0
    return Row(
        reward=float(passed), contract="", commit="", task=task, trial=0, seed=0, unproven_faults=faults
    )


def filled(
    contract: Contract, order: Sequence[int], winning: Sequence[Row | None], losing: Sequence[Row | None]
) -> tuple[list[Row], list[Row]]:
    """Both arms in full. One passed its lost episodes and their checks, for free. The other failed them.

    Use has no upper limit, so a failure is charged the most that any episode used.
    """
    known = [row for row in (*winning, *losing) if row]
    names = {name for row in known for name in row.checks} | set(contract.rule.absolute_checks)
    resource = contract.rule.minimize or "seconds"
    dearest = max(known, key=lambda row: row.used(resource) or 0, default=None)

    def fill(pair: int, passed: bool, beside: Row | None) -> Row:
        usage: dict[str, Usage] = dearest.usage if dearest and not passed else {"agent": FREE}
        seconds = dearest.seconds if dearest and not passed else 0.0
        # Changing a frozen file can win nothing in an episode that counts as failed.
        checks = {name: passed or name == FROZEN_FILES for name in names}
        row = stand_in(contract.pack.pair(pair)[0].id, passed, beside)
        return row.model_copy(update={"checks": checks, "usage": usage, "seconds": seconds})

    return (
        [row or fill(pair, True, None) for pair, row in zip(order, winning, strict=True)],
        [row or fill(pair, False, other) for pair, row, other in zip(order, losing, winning, strict=True)],
    )


def bounds(contract: Contract, evidence: Evidence, worst: Verdict, best: Verdict) -> Lost:
    lost = evidence.lost or {}
    tasks = {contract.pack.pair(pair)[0].id for pairs in lost.values() for pair in pairs}
    figures = "baseline_mean", "candidate_mean", "improvement"
    return Lost.model_validate(
        {arm: len(pairs) for arm, pairs in lost.items()}
        | {name: sorted(getattr(case, name) for case in (worst, best)) for name in figures}
        | {"tasks": sorted(tasks) if contract.stage == "train" else ()}
    )
