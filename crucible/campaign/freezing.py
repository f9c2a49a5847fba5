"""Freezes the contract before the first episode, and holds every later run to it."""

import json
from typing import Any

from attestation.confirmation import binding, contract_problems, stored_contract
from attestation.journal import Journal
from attestation.state import search_ref
from contracts.base import differences
from contracts.contract import Contract
from contracts.errors import RecordError, UserError
from contracts.surface import in_surface
from crucible.campaign.setup import Setup

_RAISABLE = ("attempts", "episodes", "calls", "tokens", "cost_usd", "wall_seconds", "consecutive_invalid")


def binding_contract(setup: Setup, journal: Journal | None) -> Contract:
    """The contract that a run would work under. Nothing is written.

    Until an episode has been scored nothing rests on the contract, so a set-up can still be mended.
    """
    if journal is None or journal.spends["train"].episodes == journal.spends["train"].faults:
        return _draft(setup, journal)
    state = journal.state
    if problems := contract_problems(state.frozen, journal.records.document(state.frozen["contract_sha256"])):
        raise RecordError(f"The records of {journal.campaign} do not hold: {problems[0]}.")
    frozen = stored_contract(journal.records, state.frozen)
    now = setup.contract(str(frozen.start), setup.config.budget)
    if changes := _changes(frozen, now, state.budget):
        raise UserError(
            f"The contract of {journal.campaign} is frozen, and this differs from it:\n  "
            + "\n  ".join(changes[:10])
            + "\nPut that back, or start a new campaign under another name. A budget may only be raised."
        )
    return frozen


def freeze(journal: Journal, contract: Contract, budget: dict[str, Any]) -> None:
    """Put the contract, or a raised budget, on record."""
    if journal.state.frozen.get("contract") != contract.id:
        journal.record(
            "frozen",
            refs={search_ref(journal.campaign): str(contract.start)},
            format="crucible.ledger.v1",
            start=contract.start,
            budget=contract.budget.model_dump(mode="json"),
            sandbox=contract.sandbox,
            sealed_tasks=contract.sealed.tasks if contract.sealed else 0,
            **binding(contract),
        )
    if budget != journal.state.budget:
        journal.record("budget_raised", budget=budget)


def unused_edits(setup: Setup, contract: Contract) -> list[str]:
    """Tracked files whose working copy is not what the campaign runs, as it runs committed files only."""
    start, root = str(contract.start), setup.home.root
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


def _draft(setup: Setup, journal: Journal | None) -> Contract:
    start = setup.repository.resolve("HEAD")
    if start is None:
        raise UserError(f"{setup.home.root} has no commit yet. Commit the surface and the evaluator first.")
    draft = setup.contract(start, setup.config.budget)
    if journal and journal.state.frozen:
        frozen = stored_contract(journal.records, journal.state.frozen)
        if not _changes(frozen, draft, journal.state.budget):
            return frozen
    return draft


def _changes(frozen: Contract, now: Contract, budget: dict[str, Any]) -> list[str]:
    was, found = frozen.model_dump(mode="json") | {"budget": budget}, now.model_dump(mode="json")
    changes = [
        f"tasks.{name}: the tasks, their families or their content changed"
        for name, key, part in (("train", "pack", "tasks"), ("sealed", "sealed", "digest"))
        if (was[key] or {}).get(part) != (found[key] or {}).get(part)
    ]
    for fields in was, found:
        fields["tasks"] = {"trials": fields.pop("pack")["trials"]}
        del fields["sealed"]
    return changes + [
        f"{name}: was {json.dumps(before)[:100]}, is now {json.dumps(after)[:100]}"
        for name, before, after in differences(was, found)
        if not (name.removeprefix("budget.") in _RAISABLE and (after is None or after > (before or after)))
    ]
