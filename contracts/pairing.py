"""Checks that evidence belongs to its contract, and lines its rows up in the schedule's order."""

from operator import attrgetter

from contracts.contract import Contract
from contracts.evidence import Arm, Evidence, Row

Slot = tuple[str, int]


def line_up(contract: Contract, evidence: Evidence) -> tuple[list[str], list[Row | None], list[Row | None]]:
    """A reason for each field that does not match, and else both arms' rows, with None for a missing one."""
    pack, schedule = contract.pack, evidence.schedule
    reasons = [] if sorted(schedule.order) == list(range(pack.pairs)) else ["mismatch:schedule.order"]
    arms = {"baseline": evidence.baseline, "candidate": evidence.candidate}
    rows = {name: _by_slot(arm) for name, arm in arms.items()}
    generation, played = evidence.generation, rows["baseline"] | rows["candidate"]
    # Results from outside a campaign have no start, and were not played on the contract's seeds.
    seeds = {slot: contract.episode_seed(generation, *slot) for slot in played} if contract.start else None
    for name, arm in arms.items():
        reasons += [f"mismatch:{name}.{field}" for field in _foreign(contract, generation, arm)]
        if seeds and _values("seed", *rows[name].values()) != list(map(seeds.get, rows[name])):
            reasons.append(f"mismatch:{name}.seed")
        if len(rows[name]) < len(arm.rows):
            reasons.append(f"duplicate_row:{name}")
    if evidence.start:
        origin = Arm(commit=str(contract.start), rows=evidence.start.rows)
        reasons += [f"mismatch:start.{field}" for field in _foreign(contract, 0, origin)]
    if reasons:
        return reasons, [], []
    slots = [(task, trial) for task in map(attrgetter("id"), pack.tasks) for trial in range(pack.trials)]
    ordered = [slots[pair] for pair in schedule.order]
    return [], list(map(rows["baseline"].get, ordered)), list(map(rows["candidate"].get, ordered))


def start_rewards(contract: Contract, evidence: Evidence) -> list[float] | None:
    """By pair, where a margin must hold against the start too. What the start lacks, it passed."""
    if not (contract.rule.margin and evidence.generation):
        return None
    known = (
        {(row.task, row.trial): row.reward or 0.0 for row in evidence.start.rows} if evidence.start else {}
    )
    pack = contract.pack
    return [known.get((task.id, trial), 1.0) for task in pack.tasks for trial in range(pack.trials)]


def _by_slot(arm: Arm) -> dict[Slot, Row]:
    return dict(zip(map(attrgetter("task", "trial"), arm.rows), arm.rows, strict=True))


def _values(field: str, *rows: Row) -> list[object]:
    return list(map(attrgetter(field), rows))


def _foreign(contract: Contract, generation: int, arm: Arm) -> list[str]:
    """The fields in which some row has a value that it may not have."""
    allowed: dict[str, set[object]] = {
        "contract": {contract.id},
        "commit": {arm.commit},
        "generation": {generation},
        "task": {task.id for task in contract.pack.tasks},
        "trial": set(range(contract.pack.trials)),
    }
    fields = [field for field, values in allowed.items() if not values.issuperset(_values(field, *arm.rows))]
    return [*fields, "reward"] if None in _values("reward", *arm.rows) else fields
