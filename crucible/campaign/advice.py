"""The command to run next, which must work as things stand. `status` loads this, so it needs no library."""

import shlex
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from attestation.campaigns import gathered, may_replace_sealed
from attestation.state import State, eligible_ref
from contracts.errors import UserError
from contracts.spend import UNITS
from crucible.campaign.home import CAMPAIGN_FILE, Home, unchecked_settings

MENDABLE = ("outage", "consecutive_invalid", *(f"{unit}_unknown" for unit in UNITS))
"""The stop reasons after which the same search goes on, once their cause is mended."""


class Advice(NamedTuple):
    reason: str
    """`crucible.reporting.answer` has the words for each."""
    command: str


def command(campaign: str, file: str | None, *words: str) -> str:
    """A `crucible` command for this campaign. Where no file describes it, only those that read can work."""
    if file is None:
        naming = [campaign] if words[0] in ("status", "report", "query") else ["--campaign", campaign]
    else:
        naming = [] if Path(file) == CAMPAIGN_FILE else ["-c", file]
    return shlex.join(["crucible", *words, *naming])


def advice(home: Home, state: State, running: bool) -> Advice:
    file = home.described_in

    def ours(reason: str, word: str) -> Advice:
        if file is None and reason != "running":
            return _without_file(home)
        return Advice(reason, command(home.campaign, file, word))

    if running:
        return ours("running", "status")
    if state.open_seal and state.open_seal.note:
        return ours("seal_open", "seal")
    if state.seal and state.seal.verdict == "KEEP":
        start, ref = state.seal.proposed.baseline, eligible_ref(home.campaign)
        reason = _merging(home, start, state.seal.proposed.commit)
        words = {
            "eligible": ("merge", ref),
            "uncommitted": ("status",),
            "conflict": ("diff", start[:12], ref),
        }
        return Advice(reason, _git(home, *words[reason])) if reason in words else ours(reason, "next")
    if state.seal:
        return ours("unconfirmed", "show")
    if state.stopped is None or _raised(home, state, state.stopped.reason):
        return ours("unfinished", "search")
    if state.stopped.reason in MENDABLE:
        return ours("mendable", "search")
    if not state.generation:
        return ours("nothing_kept", "show")
    frozen = state.contracts[-1]
    if may_replace_sealed(home.git_dir, state) or _seen_since(home, frozen.at):
        reason = "spent" if frozen.sealed_tasks else "no_sealed_tasks"
        return Advice(reason, _git(home, "diff", frozen.start[:12], state.head[:12]))
    return ours("unsealed", "seal")


def _seen_since(home: Home, time: str) -> bool:
    """Whether some sealed tasks were used meanwhile. That is slow to read, so only where others have run."""
    times = gathered(
        home.git_dir,
        lambda records, other: [other.last.at] if other.last and records.campaign != home.campaign else [],
    )
    if not home.described_in or max(times, default="") < time:
        return False
    from crucible.campaign.seen import sightings
    from crucible.campaign.setup import open_setup

    with (
        suppress(UserError),
        TemporaryDirectory(prefix="crucible-status-", dir=home.git_dir) as room,
        open_setup(home, Path(room), echo=lambda _: None) as setup,
    ):
        return bool(sightings(setup))
    return False


def _raised(home: Home, state: State, limit: str) -> bool:
    """Whether the file now allows more of what stopped the search."""
    budget = unchecked_settings(home.file).get("budget") if home.described_in else None
    was, now = state.budget.get(limit), budget.get(limit) if isinstance(budget, dict) else None
    was = was or (state.screening.allowance if limit == "episodes" else None)
    return isinstance(was, int | float) and isinstance(now, int | float) and now > was


def _without_file(home: Home) -> Advice:
    """`crucible next` gives the file the name of the campaign that follows."""
    following = gathered(
        home.git_dir,
        lambda records, other: (
            [records.campaign] * (getattr(other.continued, "earlier", None) == home.campaign)
        ),
    )
    if following:
        return Advice("continued", command(following[-1], None, "status"))
    return Advice("no_file", command(home.campaign, None, "show"))


def _merging(home: Home, start: str, commit: str) -> str:
    """How the user's branch stands to the change. A squash or a copy of it counts as `merged`."""
    from artifacts.location import own_git_dir
    from artifacts.plumbing import Plumbing
    from artifacts.repository import Repository
    from crucible.campaign.carrying import Conflict, applied

    with closing(Repository(home.root)) as repository:
        branch = repository.resolve("HEAD")
        shared = branch and repository.git.run("merge-base", branch, commit, ok=(0, 1)).decode().strip()
        if not (branch and shared):
            return "conflict"
        changed = set(repository.changed_paths(start, commit))
        if shared == commit or changed.isdisjoint(repository.changed_paths(branch, commit)):
            return "merged"
        if changed.intersection(repository.changed_paths(shared, branch)):
            with suppress(Conflict):
                applied(repository, branch, {}, shared, commit)
                return "branch_moved"
            return "conflict"
    listing = ("--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "--", *changed)
    return "uncommitted" if Plumbing(own_git_dir(home.root), home.root).run(*listing) else "eligible"


def _git(home: Home, *words: str) -> str:
    inside = Path.cwd().is_relative_to(home.root)
    return shlex.join(["git", *([] if inside else ["-C", str(home.root)]), *words])
