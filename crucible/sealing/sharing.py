"""`crucible push` and `pull`. A campaign travels as one commit, which holds its records as files and has its
own commits as parents. Records only grow, so a copy is ahead of another, behind it, or has parted from it.
"""

import json
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from actor.redaction import redacted
from artifacts.location import locate
from artifacts.lock import exclusive
from artifacts.objects import FILE, Entry, Object, commit_object
from artifacts.portable import PortableRecords
from artifacts.remote import Remote
from artifacts.repository import OURS, Repository
from attestation import spent, verify
from attestation.audit import Audit
from attestation.journal import Journal
from attestation.screening import draft_ref
from attestation.state import eligible_ref, search_ref
from contracts.errors import RecordError, UserError
from crucible.campaign.home import CAMPAIGN_FILE, Home, checked_name
from crucible.campaign.secrets import reachable_secrets

FORMAT = "crucible.shared.v1"
SHARED, FORKS = f"{OURS}shared/", f"{OURS}forks/"
MANIFEST = "manifest.json"
_CRUCIBLE = "crucible@localhost"
History = list[list[Any]]


class _Copy(NamedTuple):
    """A campaign as the remote has it, checked."""

    files: dict[str, bytes]
    history: History
    refs: dict[str, str]


def push(home: Home, remote_name: str | None) -> dict[str, Any]:
    home.require_started()
    remote, name = Remote.named(home.root, remote_name), SHARED + home.campaign
    with closing(Repository(home.root)) as repository, _locked(home) as records:
        (journal := Journal(repository, records)).recover()
        audit, theirs = Audit(), remote.refs(OURS)
        _push_spent(repository, remote, theirs)
        verify.check(journal, audit)
        audit.require("Nothing was pushed. The records do not hold:")
        _require_published(journal, remote)
        outcome, ours = "ahead", records.history()
        if name in theirs:
            remote.fetch([name])
            outcome = _compared(ours, _copy(repository, home.campaign, theirs[name]).history)
        if outcome == "parted":
            commit = _packed(journal, records, reachable_secrets(home), None)
            remote.push([f"{commit}:{FORKS}{home.campaign}/{commit[:12]}"])
            return _document(home.campaign, outcome) | {"fork": f"{home.campaign}/{commit[:12]}"}
        if outcome == "ahead":
            remote.push([f"{_packed(journal, records, reachable_secrets(home), theirs.get(name))}:{name}"])
    return _document(home.campaign, "pushed" if outcome == "ahead" else outcome)


def pull(path: Path, remote_name: str | None, campaign: str | None, fork: str | None) -> dict[str, Any]:
    """Every campaign of the remote, unless one is named. It needs no campaign file."""
    home = Home(CAMPAIGN_FILE, *locate(path), campaign or "")
    remote = Remote.named(home.root, remote_name)
    theirs = remote.refs(OURS)
    sources = {name.removeprefix(SHARED): name for name in theirs if name.startswith(SHARED)}
    if fork:
        sources = {fork.partition("/")[0]: FORKS + fork} if FORKS + fork in theirs else {}
    elif home.campaign:
        sources = {name: source for name, source in sources.items() if name == home.campaign}
    with closing(Repository(home.root)) as repository:
        spent.fetch(repository, remote, theirs)
        if not sources:
            named = fork or home.campaign
            raise UserError(
                f"The remote has no campaign{f' {named}' * bool(named)}. Run `crucible push` where it ran."
            )
        remote.fetch(list(sources.values()))
        found = [
            _take(replace(home, campaign=name), repository, theirs[ref]) for name, ref in sources.items()
        ]
    return {"campaigns": found}


def is_behind(home: Home, repository: Repository, remote: Remote, theirs: dict[str, str]) -> bool:
    """Whether another clone has pushed more of this campaign. `theirs` are the remote's refs."""
    if (name := SHARED + home.campaign) not in theirs:
        return False
    remote.fetch([name])
    with closing(PortableRecords(home.git_dir, home.campaign)) as records:
        return (
            _compared(records.history(), _copy(repository, home.campaign, theirs[name]).history) == "behind"
        )


def _take(home: Home, repository: Repository, commit: str) -> dict[str, Any]:
    try:
        copy = _copy(repository, home.campaign, commit)
    except RecordError as error:
        return _document(home.campaign, "refused") | {"detail": str(error)}
    with _locked(home) as records:
        outcome = _compared(records.history(), copy.history)
        if outcome == "behind":
            records.fill(copy.files)
        if outcome in ("behind", "same"):
            Journal(repository, records).adopt()
            ours = repository.refs(OURS)
            repository.update_refs((name, sha, ours.get(name)) for name, sha in copy.refs.items())
    return _document(home.campaign, "pulled" if outcome == "behind" else outcome)


def _document(campaign: str, outcome: str) -> dict[str, Any]:
    return {"campaign": campaign, "outcome": outcome, "fork": None, "detail": None}


@contextmanager
def _locked(home: Home) -> Iterator[PortableRecords]:
    with (
        exclusive(home.lock, f"The campaign {home.campaign}"),
        closing(PortableRecords(home.git_dir, home.campaign)) as records,
    ):
        yield records


def _compared(ours: History, theirs: History) -> str:
    def begins(short: History, long: History) -> bool:
        return all(part == whole[: len(part)] for part, whole in zip(short, long, strict=True))

    ahead, behind = begins(theirs, ours), begins(ours, theirs)
    return "same" if ahead and behind else "ahead" if ahead else "behind" if behind else "parted"


def _pins(campaign: str) -> tuple[str, ...]:
    return f"{OURS}candidates/{campaign}/", f"{OURS}edits/{campaign}/", draft_ref(campaign)


def _packed(journal: Journal, records: PortableRecords, secrets: Sequence[str], previous: str | None) -> str:
    repository, state = journal.repository, journal.state
    refs = {name: sha for prefix in _pins(journal.campaign) for name, sha in repository.refs(prefix).items()}
    files = records.files(partial(_without_keys, secrets, set()))
    files[MANIFEST] = json.dumps({"format": FORMAT, "refs": refs}, indent=1).encode()
    blobs = {path: Object("blob", data) for path, data in files.items()}
    trees = repository.edited_trees(None, {path: Entry(FILE, blob.sha) for path, blob in blobs.items()})
    waiting = [state.unsubmitted.commit if state.unsubmitted else None, state.screening.draft]
    waiting += [attempt.proposed.commit for attempt in state.attempts if attempt.open]
    waiting += [edit["commit"] for edit in state.continued.edits] if state.continued else []
    parents = dict.fromkeys(filter(None, [previous, state.head, *refs.values(), *waiting]))
    message = f"Records of the campaign {journal.campaign}"
    commit = commit_object(trees[-1].sha, "\nparent ".join(parents), message, repository.date(state.head))
    repository.write_objects([*dict.fromkeys([*blobs.values(), *trees, commit])])
    return commit.sha


def _without_keys(secrets: Sequence[str], bound: set[int], table: str, row: list[Any]) -> list[Any]:
    """Format 1 stored trajectories as they came, and bound none by a hash, so these can be redacted."""
    if table == "episodes" and json.loads(row[5]).get("trajectory_sha256"):
        bound.add(row[0])
    if table not in ("ledger", "episodes", "trajectories"):
        return row
    value = json.loads(row[5 if table == "episodes" else 1])
    if (clean := redacted(value, secrets)) == value:
        return row
    if table == "trajectories" and row[0] not in bound:
        return [row[0], json.dumps(clean)]
    raise UserError(
        f"The campaign was not pushed: row {row[0]} of its table `{table}` holds a key that was not known as "
        "one when it was stored. Start the next campaign with `crucible next`, and push that."
    )


def _copy(repository: Repository, campaign: str, commit: str) -> _Copy:
    """Nothing of it is taken until all of it has been verified."""
    audit = Audit()
    with audit.about(campaign), tempfile.TemporaryDirectory(dir=repository.git_dir) as folder:
        entries = repository.entries(commit)
        files = dict(zip(entries, repository.read_objects([e.sha for e in entries.values()]), strict=True))
        manifest = json.loads(files[MANIFEST])
        if manifest["format"] != FORMAT:
            raise UserError(f"it has the format {manifest['format']}. Upgrade crucible-jev")
        with closing(PortableRecords(Path(folder), checked_name(campaign))) as records:
            try:
                records.fill(files)
            except sqlite3.Error as error:
                raise RecordError(f"its records are damaged: {error}") from error
            journal = Journal(repository, records)
            foreign = journal.state.refs.keys() - {search_ref(campaign), eligible_ref(campaign)}
            *folders, draft = _pins(campaign)
            foreign |= {
                name for name in manifest["refs"] if name != draft and not name.startswith((*folders,))
            }
            audit.fail(*(f"it would set {name}" for name in sorted(foreign)))
            verify.check_records(journal, audit)
            copy = _Copy(files, records.history(), manifest["refs"])
    audit.require("The remote's records do not hold, so none was taken:")
    return copy


def _push_spent(repository: Repository, remote: Remote, theirs: dict[str, str]) -> None:
    """Whatever else fails, other clones must learn which tasks are spent."""
    spent.fetch(repository, remote, theirs)
    missing = [name for name in repository.refs(spent.spent_ref("")) if name not in theirs]
    for names in batched(missing, 500):
        remote.push([f"{name}:{name}" for name in names])


def _require_published(journal: Journal, remote: Remote) -> None:
    """A commit takes its whole history along, and that may hold sealed tasks or keys."""
    repository, frozen = journal.repository, journal.state.frozen
    if not frozen:
        raise UserError(f"The campaign {journal.campaign} has not started. Run: crucible search")
    branches = remote.refs("refs/heads/")
    carried = journal.state.continued
    starts = [frozen.start, *([carried.head] if carried and carried.edits else [])]

    def unpublished() -> list[str]:
        """The user's own commits. Those that Crucible made hold only files of the surface."""
        listed = "".join(f"{rev}\n" for rev in [*starts, *(f"^{tip}" for tip in branches.values())])
        words = "rev-list", "--ignore-missing", "--format=%ce", "--stdin"
        lines = repository.git.run(*words, stdin=listed.encode()).decode(errors="replace").split("\n")
        return [line[7:19] for line, by in zip(lines[::2], lines[1::2], strict=False) if by != _CRUCIBLE]

    if unpublished():
        remote.fetch(list(branches))
    if commits := unpublished():
        raise UserError(
            f"The campaign builds on your commit {commits[0]}, which is on no branch of the remote. Pushing "
            "the campaign would publish it, with all its files. If you want that, run `git push` first."
        )
