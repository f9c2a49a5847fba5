"""`bundle` and `verify`. Both only read the records, and need neither an assay nor a model."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from artifacts import durable
from artifacts.inputs import read_json
from artifacts.location import locate
from artifacts.records import Records, campaigns
from artifacts.repository import Repository
from attestation import bundle, geode
from attestation import verify as campaign_check
from attestation.audit import Audit
from attestation.journal import Journal, anchor_ref
from attestation.statement import predicate_type
from contracts.errors import UserError
from crucible.campaign import status
from crucible.campaign.home import CAMPAIGN_FILE, Home


def write_bundle(home: Home, folder: Path) -> dict[str, Any]:
    with _reading(home) as journal:
        audit = Audit()
        with audit.about(home.campaign):
            campaign_check.check(journal, audit)
        audit.require("No bundle was written. The records do not hold:")
        files = _bundle(journal, journal.state.head)
    bundle.write(files, folder)
    return bundle.manifest(files) | {"path": str(folder)}


def write_train_statement(home: Home, folder: Path) -> list[str]:
    """The statement of the bundle that was sealed, or else of the head's. None before the first KEEP."""
    with _reading(home) as journal:
        state = journal.state
        if not state.generation:
            return []
        files = _bundle(journal, state.seal.proposed.commit if state.seal else state.head)
    durable.write(path := folder / "train.intoto.json", files[bundle.STATEMENT])
    return [str(path)]


def verify(path: Path) -> dict[str, Any]:
    """A bundle, a statement, GEODE's records, or every campaign of the repository around `path`."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Name a repository, a bundle or a folder of GEODE records.")
    audit = Audit()
    if bundle.is_bundle(path):
        bundle.check(bundle.read_bundle(path), audit)
    elif path.name.endswith(".intoto.json"):
        _statement(path, audit)
    elif geode.holds_records(path):
        return geode.verify(path)
    else:
        _repository(path, audit)
    return audit.document()


@contextmanager
def _reading(home: Home) -> Iterator[Journal]:
    home.require_started()
    with (
        closing(Repository(home.root)) as repository,
        closing(Records(home.git_dir, home.campaign)) as records,
    ):
        yield Journal(repository, records, reader=True)


def _bundle(journal: Journal, head: str) -> bundle.Files:
    return bundle.build(journal.repository, journal.records, journal.state, head)


def _statement(path: Path, audit: Audit) -> None:
    """It must be the very statement that the records of the current repository give, and they must hold."""
    stated, (root, git_dir) = read_json(path), locate(Path.cwd())
    with audit.about(path.name):
        (subject,) = stated["subject"]
        if (name := subject["name"]) not in campaigns(git_dir):
            return audit.fail(f"this repository has no campaign {name!r}. Run this where the search ran")
        with _reading(Home(CAMPAIGN_FILE, root, git_dir, name)) as journal:
            campaign_check.check(journal, audit)
            if stated["predicateType"] != predicate_type("seal"):
                found = json.loads(_bundle(journal, subject["digest"]["gitCommit"])[bundle.STATEMENT])
            elif journal.state.seal:
                found = _seal_statement(journal, stated["predicate"])
            else:
                return audit.fail(f"{name} has not been sealed")
        audit.expect("", stated, found)
    return None


def _seal_statement(journal: Journal, stated: dict[str, Any]) -> dict[str, Any]:
    """Of the seal that a predicate names, as it read when that was the last one."""
    seals = journal.state.seals
    seal = next((each for each in seals if each.proposed.contract == stated["contract"]), seals[-1])
    found = status.seal_document(journal.records, journal.state, seal, journal.spends)
    if seal is not seals[-1]:
        found |= {total: stated[total] for total in ("spend", "canary")}
    for added in {"level", "open", "seals", "replaced", "earlier"} - stated.keys():
        if seal.proposed.note is None:  # Format 1 did not write these.
            del found[added]
    return status.seal_statement({"campaign": journal.campaign, "seal": found})


def _repository(path: Path, audit: Audit) -> None:
    root, git_dir = locate(path)
    with closing(Repository(root)) as repository:
        stored = campaigns(git_dir)
        anchored = {name.removeprefix(anchor_ref("")) for name in repository.refs(anchor_ref(""))}
        moved = repository.refs("refs/crucible/search/") | repository.refs("refs/crucible/eligible/")
        audit.fail(
            *(f"{name} has no records behind it" for name in moved if name.split("/", 3)[3] not in stored)
        )
        audit.fail(
            *(
                f"{name}: the ledger is missing. Run `crucible pull`"
                for name in sorted(anchored - set(stored))
            )
        )
        if not stored and not audit.problems:
            raise UserError(
                f"{path} holds no campaign, bundle or GEODE records. Run `crucible search` first."
            )
        for name in stored:
            with audit.about(name):
                try:
                    with closing(Records(git_dir, name)) as records:
                        campaign_check.check(Journal(repository, records, reader=True), audit)
                except sqlite3.DatabaseError as error:
                    audit.fail(f"the records are damaged: {error}")
