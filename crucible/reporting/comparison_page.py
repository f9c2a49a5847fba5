"""The page of `crucible compare`."""

import shlex
from collections.abc import Callable
from dataclasses import replace

from artifacts.records import Records
from attestation.state import State
from contracts.contract import Contract
from crucible.comparing import words as said
from crucible.reporting.columns import Column, failures, vetoes
from crucible.reporting.grid import grid
from crucible.reporting.heads import Document
from crucible.reporting.page import diffs, failure_codes, rendered
from crucible.reporting.sources import Source
from crucible.reporting.warehouse import open_warehouse
from crucible.reporting.words import cost


def page(found: Document, contract: Contract, records: Records, patch: Callable[[str, str], str]) -> str:
    """`found` is the command's document, and `records` hold the rows of its two arms."""
    status: Document = {"campaign": contract.campaign, "contract": contract.id, "attempts": [], "seal": None}
    source = Source(records, State(), status, {contract.id: contract.model_dump(mode="json")}, patch)

    def arm(name: str, commit: str) -> Column:
        replay = shlex.join(["crucible", "play", "--commit", commit[:12]])
        return Column(source, name, commit[:7], f"{name}, {commit[:12]}", replay, "commit = ?", (commit,))

    before = arm("Baseline", found["baseline"])
    after = replace(arm("Candidate", found["commit"]), against=before, attempt=found)
    with open_warehouse([source]) as db:
        played = after.episodes(db, "task, reward, failure_code, ending")
        failed = failures(played)
        return rendered(
            "comparison.html",
            found=found,
            said=said,
            cost=cost([found["spend"]]),
            diff=dict(diffs(source, [(1, found["baseline"], found["commit"])])).get(1),
            vetoes=vetoes(db, after),
            failures=failed,
            codes=failure_codes(failed),
            played=len(played),
            grid=grid(db, [after, before], source.tasks),
        )
