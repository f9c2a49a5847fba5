"""The Python API. Each call returns the document that the command of the same name prints with `--json`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contracts.errors import InfrastructureError, RecordError, UserError
from crucible.campaign.home import CAMPAIGN_FILE, Home
from crucible.campaign.progress import Progress
from crucible.campaign.status import status

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = [
    "Campaign",
    "InfrastructureError",
    "Progress",
    "RecordError",
    "UserError",
    "ablate",
    "compare",
    "pull",
    "score",
    "verify",
]

Where = str | PathLike[str]


class Campaign:
    """The campaign that a file describes or, by its `name`, another of the same repository."""

    def __init__(self, file: Where = CAMPAIGN_FILE, name: str | None = None) -> None:
        self.home = Home.named(Path(file), name) if name else Home.of(Path(file))

    def plan(
        self, gain: float = 0.1, pilot: Where | None = None, simulations: int = 1000, jobs: int | None = None
    ) -> dict[str, Any]:
        """Check the set-up, and forecast power and cost. It spends nothing. See `ok` and `problems`."""
        from artifacts.settings import validated
        from crucible.planning.plan import Options, plan

        options = validated(Options, {"gain": gain, "simulations": simulations, "jobs": jobs})
        return plan(self.home, options, Path(pilot) if pilot else None)

    def search(
        self, jobs: int | None = None, progress: Progress | None = None, finish: int | None = None
    ) -> dict[str, Any]:
        """Run the campaign, or carry it on. With `finish`, only measure that stopped attempt to the end."""
        from crucible.search.run import search

        return search(self.home, jobs, progress or Progress(), finish)

    def next(
        self,
        name: str | None = None,
        previous: str | None = None,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Run a new campaign from the last head. The file, and this object, then stand for the new one."""
        from crucible.search.continuing import begin

        self.home = begin(self.home, name, previous, progress or Progress())
        return self.search(jobs, progress)

    def push(self, remote: str | None = None) -> dict[str, Any]:
        """Send the records to a git remote. See `outcome`."""
        from crucible.sealing import sharing

        return sharing.push(self.home, remote)

    def status(self) -> dict[str, Any]:
        return status(self.home)

    def report(self, file: Where | None = None, format: str | None = None) -> dict[str, Any]:
        """Write the page, or with `format="md"` the summary. With no file, only return the answer."""
        from crucible.reporting.report import report

        return report(self.home, Path(file) if file else None, format)

    def show(self, task: str | None = None, **which: Any) -> dict[str, Any]:
        """Stored episodes of a train task, or those that fail. Keywords: attempt, arm, edit, trial, id."""
        from crucible.reporting.episodes import show

        return show(self.home, task, **which)

    def play(self, task: str, **how: Any) -> dict[str, Any]:
        """One train episode, off the record. Keywords: attempt, commit, working_tree, trial, seed, echo."""
        from crucible.reporting.playing import play

        return play(self.home, task, **how)

    def query(self, sql: str) -> "DataFrame":
        """One SELECT on `attempts`, `edits`, `episodes`, `trajectories` or `seal`, as a pandas frame."""
        from crucible.reporting import data

        return data.frame(self.home, sql)

    def attempts(self) -> "DataFrame":
        return self.query("FROM attempts")

    def episodes(self) -> "DataFrame":
        """Every playing of a train task. Sealed episodes are in no table."""
        return self.query("FROM episodes")

    def export(self, folder: Where, format: str | None = None) -> dict[str, Any]:
        """Write the tables as `parquet`, `csv` or both, and the in-toto statements."""
        from crucible.reporting import data
        from crucible.sealing import proofs

        written = data.export(self.home, Path(folder), format)
        written["files"] += proofs.write_train_statement(self.home, Path(folder))
        return written

    def bundle(self, folder: Where) -> dict[str, Any]:
        """Write the train bundle of the current head."""
        from crucible.sealing import proofs

        return proofs.write_bundle(self.home, Path(folder))

    def seal(
        self, bundle: Where | None = None, jobs: int | None = None, progress: Progress | None = None
    ) -> dict[str, Any]:
        """Spend the sealed tasks on one test of a bundle's head, or of the current head."""
        from crucible.sealing.seal import seal

        return seal(self.home, Path(bundle) if bundle else None, jobs, progress or Progress())


def pull(
    remote: str | None = None, *, campaign: str | None = None, fork: str | None = None, path: Where = "."
) -> dict[str, Any]:
    """Bring campaigns from a git remote into the repository around `path`. See each one's `outcome`."""
    from crucible.sealing import sharing

    return sharing.pull(Path(path), remote, campaign, fork)


def verify(path: Where = ".") -> dict[str, Any]:
    """Recheck hashes, links and verdicts: of a repository, a bundle, a statement or GEODE's records."""
    from crucible.sealing import proofs

    return proofs.verify(Path(path))


def ablate(
    commit: str | None = None,
    *,
    file: Where = CAMPAIGN_FILE,
    episodes: int | None = None,
    margin: float = 0.03,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Measure what each paragraph of the surface is worth, in a commit or in the working tree."""
    from crucible import ablation

    return ablation.ablate(Path(file), commit, episodes, margin, jobs, progress or Progress())


def compare(
    baseline: str,
    candidate: str | None = None,
    *,
    file: Where = CAMPAIGN_FILE,
    only: Sequence[str] = (),
    output: Where | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **rule: Any,
) -> dict[str, Any]:
    """Measure two commits, or the working tree against one. Other keywords override keys of `[rule]`."""
    from crucible.comparing import run

    request = run.Request(baseline, candidate, only, rule, Path(output) if output else None)
    return run.compare(Path(file), request, jobs, progress or Progress())


def score(
    baseline: Where,
    candidate: Where,
    *,
    id: str | None = None,
    metric: str | None = None,
    columns: Sequence[str] = (),
    total: int | None = None,
    **rule: Any,
) -> dict[str, Any]:
    """Apply the rule to two existing result sets. Other keywords are the keys of `[rule]`."""
    from artifacts.settings import validated
    from contracts.rule import Rule
    from crucible import scoring

    wanted = scoring.Selection(id=id, metric=metric, total=total)
    return scoring.score(Path(baseline), Path(candidate), validated(Rule, rule), wanted, columns)
