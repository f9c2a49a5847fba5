"""Freezes the contract before the first episode, and holds every later run to it."""

import json
from typing import Any

from actor.sandbox.bubblewrap import MECHANISMS
from attestation.campaigns import may_replace_sealed
from attestation.confirmation import binding, stored_contract
from attestation.journal import Journal
from attestation.ledger import BudgetRaised, ContractAmended, ContractFrozen
from attestation.state import search_ref
from contracts.base import differences
from contracts.contract import Contract
from contracts.errors import UserError
from contracts.promotion import can_keep
from contracts.rule import SEQUENTIAL
from contracts.statistics import fewest_families
from contracts.surface import in_surface
from crucible.campaign.carrying import carried_start
from crucible.campaign.setup import Setup

_RAISABLE = ("attempts", "episodes", "calls", "tokens", "cost_usd", "wall_seconds", "consecutive_invalid")
_OURS = {"format", "harness", "assay_version", "pack", "sealed"}
"""Fields that a release may change, as opposed to the user. Packs are compared apart."""


class ContractChanged(UserError):
    """The campaign file, or what it names, no longer gives the frozen contract."""


def binding_contract(setup: Setup, journal: Journal | None) -> Contract:
    """The contract that a run would work under. Nothing is written.

    Until the head has been scored nothing rests on the contract, so a set-up can still be mended. After
    that only an upgrade amends it, where rewards or families have come to mean something else.
    """
    frozen = (
        stored_contract(journal.records, journal.state.frozen) if journal and journal.state.frozen else None
    )
    binds = journal is not None and _binds(journal)
    start = frozen.start if frozen and binds else setup.repository.resolve("HEAD")
    if start is None:
        raise UserError(f"{setup.home.root} has no commit yet. Commit the surface and the evaluator first.")
    origin = frozen.origin if frozen and binds else None
    if journal and journal.state.continued and not binds:
        branch, start = start, carried_start(setup.repository, journal.state.continued, start)
        origin = None if start == branch else branch
    now = setup.contract(start, setup.config.budget).model_copy(update={"origin": origin})
    if not (journal and frozen):
        return now
    budget = journal.state.budget
    if journal.state.screening.allowance and now.budget.episodes:  # It takes the allowance's place.
        budget = budget | {"episodes": now.budget.episodes}
    if binds and now.sealed != frozen.sealed and _replaced(frozen, setup, journal):
        now = Contract(**dict(now) | {"sealed": frozen.sealed})
    changes = _changed_tasks(frozen, now, setup) + _changed_terms(frozen, now, budget)
    if changes and binds:
        raise ContractChanged(
            f"The contract of {journal.campaign} is frozen, and this differs from it:\n  "
            + "\n  ".join(changes[:10])
            + "\nPut that back, or start the next campaign with `crucible next`. A budget may only be raised."
        )
    same = (frozen.assay_version, frozen.pack, frozen.sealed) == (now.assay_version, now.pack, now.sealed)
    return frozen if same and not changes else now


def freeze(
    journal: Journal, contract: Contract, budget: dict[str, Any], idle: dict[str, Any] | None = None
) -> None:
    """Put the contract, its amendment or a raised budget on record."""
    if is_new(contract, journal):
        amends = _binds(journal)
        entry = (ContractAmended if amends else ContractFrozen)(
            refs={} if amends else {search_ref(journal.campaign): str(contract.start)},
            start=str(contract.start),
            budget=contract.budget.model_dump(mode="json"),
            sandbox=contract.sandbox,
            sealed_tasks=contract.sealed.tasks if contract.sealed else 0,
            idle=idle,
            **binding(contract),
        )
        journal.record(entry, [contract.text])
    if budget != journal.state.budget:
        journal.record(BudgetRaised(budget=budget))


def is_new(contract: Contract, journal: Journal | None) -> bool:
    return not (journal and journal.state.frozen and journal.state.frozen.contract == contract.id)


def check_design(contract: Contract) -> None:
    """Refuse a campaign that no result could bring to a KEEP, or to ELIGIBLE."""
    rule, train = contract.rule, contract.stage == "train"
    if rule.method == SEQUENTIAL:
        raise UserError(
            f"rule.method: {SEQUENTIAL} needs a random order, so only `compare` uses it. Remove it."
        )
    if train:
        contract.require_guarded_tasks()
    sealed = rule.model_copy(update={"alpha": contract.alpha_of_seal})
    for name, pack, its_rule, goal in (
        ("train", contract.pack if train else None, rule, "a KEEP"),
        ("sealed", contract.sealed, sealed, "ELIGIBLE"),
    ):
        if pack and not can_keep(pack.families, its_rule):
            raise UserError(
                f"The {name} tasks form {pack.families} families, as tasks with equal content count as one. "
                f"However good the candidate, {goal} at alpha = {its_rule.alpha} needs "
                f"{fewest_families(its_rule.alpha)}. Add {name} tasks or families."
            )
    needed, limit = 2 * contract.pack.pairs, contract.budget.episodes
    if train and limit is not None and limit < needed:
        raise UserError(
            f"budget.episodes is {limit}, and one KEEP takes {needed} (tasks × trials × 2 arms). "
            "Raise the budget, or use fewer tasks or trials."
        )


def unused_edits(setup: Setup, contract: Contract) -> list[str]:
    """Tracked files whose working copy is not what the campaign runs, as it runs committed files only."""
    start, root = str(contract.origin or contract.start), setup.home.root
    commands = *(setup.config.producer.command or ()), *getattr(setup.config.assay, "command", ())
    entries = setup.repository.entries(start)
    named = [path for path in entries if path in commands or in_surface(path, contract.surface)]
    return [
        path
        for path in named[:100]
        if (root / path).is_file()
        and (root / path).read_bytes().splitlines()
        != setup.repository.read_object(entries[path].sha).splitlines()
    ]


def _binds(journal: Journal) -> bool:
    state = journal.state
    if not state.frozen or state.generation or len(state.contracts) > 1:
        return state.frozen is not None
    return journal.records.has_scored(state.frozen.contract, but_arm="candidate")


def _replaced(frozen: Contract, setup: Setup, journal: Journal) -> bool:
    """Other tasks stand in for spent ones. The seal's own contract will name them, so this one stays."""
    sealed = setup.packs.sealed
    regrouped = frozen.sealed and sealed and frozen.sealed.digest == setup.listed(sealed).digest
    return not regrouped and may_replace_sealed(setup.home.git_dir, journal.state)


def _changed_tasks(frozen: Contract, now: Contract, setup: Setup) -> list[str]:
    """Format 1 froze copies of a task in the families that they name."""
    train, sealed = setup.packs.train, setup.packs.sealed
    same = {
        "train": frozen.pack.tasks == now.pack.tasks or frozen.pack.tasks == setup.listed(train).tasks,
        "sealed": frozen.sealed == now.sealed
        or bool(frozen.sealed and sealed and frozen.sealed.digest == setup.listed(sealed).digest),
    }
    return [
        f"tasks.{name}: the tasks, their families or their content changed" for name in same if not same[name]
    ]


def _changed_terms(frozen: Contract, now: Contract, budget: dict[str, Any]) -> list[str]:
    was, found = (
        each.model_dump(mode="json", exclude=_OURS) | {"tasks": {"trials": each.pack.trials}}
        for each in (frozen, now)
    )
    if now.sandbox in MECHANISMS and frozen.sandbox != "none":  # Both build one sandbox, the strictest.
        was["sandbox"] = now.sandbox
    if (frozen.format, frozen.assay_version) != (now.format, now.assay_version):
        was["assay"], found["assay"] = (
            _shared(was["assay"], found["assay"]),
            _shared(found["assay"], was["assay"]),
        )
    return [
        f"{name}: was {json.dumps(before)[:100]}, is now {json.dumps(after)[:100]}"
        for name, before, after in differences(was | {"budget": was["budget"] | budget}, found)
        if not (name.removeprefix("budget.") in _RAISABLE and (after is None or after > (before or after)))
    ]


def _shared(mine: Any, theirs: Any) -> Any:
    """Releases may describe an assay by other keys. Only those that both use can be compared."""
    if isinstance(mine, dict) and isinstance(theirs, dict):
        return {key: _shared(value, theirs[key]) for key, value in mine.items() if key in theirs}
    return mine
