"""What a report reads: a campaign of this repository, or a bundle."""

import json
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from actor.redaction import redact, redacted
from artifacts.lock import is_held
from artifacts.records import STAGES, Records
from artifacts.repository import Repository
from attestation import bundle
from attestation.audit import Audit
from attestation.confirmation import parse
from attestation.state import State
from contracts.evidence import Row
from contracts.spend import Spend
from crucible.campaign import status
from crucible.campaign.home import CAMPAIGN_FILE, Home
from crucible.campaign.secrets import reachable_secrets
from crucible.reporting.heads import Document


@dataclass(frozen=True)
class Source:
    records: Records
    state: State
    status: Document
    contracts: dict[str, Document]
    """By id: the frozen one, then its amendments."""
    patch: Callable[[str, str], str]
    """From one commit to another. Empty where it is not at hand."""
    secrets: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        records: Records,
        state: State,
        status: Document,
        patch: Callable[[str, str], str],
        secrets: Sequence[str] = (),
    ) -> Self:
        texts = {entry.contract: records.document(entry.contract_sha256) for entry in state.contracts}
        status = _without_keys(status, secrets) | {
            part: [_without_keys(each, secrets) for each in status[part]] for part in ("attempts", "edits")
        }
        return cls(
            records, state, status, {key: json.loads(text) for key, text in texts.items()}, patch, secrets
        )

    @property
    def contract(self) -> Document:
        """The one in force. Empty if the first search failed before it froze one."""
        return self.contracts.get(self.status["contract"], {})

    @property
    def tasks(self) -> dict[str, str]:
        """The family of each train task."""
        return (
            {task["id"]: task["family"] for task in self.contract["pack"]["tasks"]} if self.contract else {}
        )

    def trajectory(self, episode: int) -> Any:
        """Earlier releases stored keys as they came."""
        return redacted(self.records.trajectory(episode), self.secrets)

    def diff(self, before: str, after: str) -> str:
        return redact(self.patch(before, after), self.secrets)


def _without_keys(document: Document, secrets: Sequence[str]) -> Document:
    texts = {key: document.get(key) for key in ("summary", "detail", "stop_detail")}
    return document | {key: redact(text, secrets) for key, text in texts.items() if text}


@contextmanager
def open_campaign(home: Home) -> Iterator[Source]:
    with home.reading() as records, closing(Repository(home.root)) as repository:
        found = status.of_records(home, records, is_held(home.lock))
        yield Source.of(records, State.of(records.ledger()), found, repository.diff, reachable_secrets(home))


class _Unpacked(Records):
    """A bundle's contents as records that last for one command."""

    def __init__(self, folder: Path, campaign: str) -> None:
        super().__init__(folder, campaign)
        self._db.execute("PRAGMA synchronous = OFF")


@contextmanager
def open_bundle(path: Path) -> Iterator[Source]:
    """It has the rows and patches of its KEEPs. It has no trajectory, no seal, and no total of spend."""
    files, audit = bundle.read_bundle(path), Audit()
    bundle.check(files, audit)
    audit.require(f"No report was written. The bundle {path} does not hold:")
    name, ledger = bundle.manifest(files)["campaign"], files["ledger.jsonl"].decode().splitlines()
    state, patches = State.of(ledger), {}
    contracts = [text.decode() for file, text in files.items() if file.startswith("contract")]
    with (
        tempfile.TemporaryDirectory(prefix="crucible-bundle-") as folder,
        closing(_Unpacked(Path(folder), "bundle")) as records,
    ):
        for number, entry in enumerate(ledger):
            records.append(entry, [] if number else contracts, {})
        for kept in state.kept:
            part = f"attempts/{kept.number:04}/"
            patches[kept.proposed.commit] = files.get(part + "change.patch", b"").decode(errors="replace")
            for arm in "baseline", "candidate":
                for line in filter(None, files[f"{part}{arm}.jsonl"].decode().split("\n")):
                    records.add_episode("train", kept.number, arm, parse(Row, line), None, Spend())
        home = Home(Path(folder, CAMPAIGN_FILE), Path(folder), Path(folder), name)
        found = status.document(home, records, state, dict.fromkeys(STAGES, Spend()))
        found |= {"episodes": None, "spend": None, "bundle": str(path), "next_reason": "bundle"}
        found["next"] = shlex.join(["crucible", "verify", str(path)])
        yield Source.of(records, state, found, lambda _, after: patches.get(after, ""))
