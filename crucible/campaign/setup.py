"""A campaign file made ready to run: its repository, sandbox, assay and packs. It spends nothing."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from pathlib import Path
from typing import Any

from actor.sandbox import pick
from artifacts.lock import exclusive
from artifacts.records import Records
from artifacts.repository import Repository
from artifacts.scratch import scratch_in
from artifacts.settings import read_settings
from assays.kinds import build
from assays.protocol import Assay, Case, Packs, Site
from assays.runner import EpisodeRunner, LocalRunner
from assays.survey import Survey, Surveyor
from attestation.confirmation import stored_contract
from attestation.journal import Journal
from attestation.state import State
from contracts.base import digest
from contracts.contract import Budget, Contract, Pack, SealedPack, Task, join_copies
from contracts.errors import UserError, needs_extra
from crucible.campaign.config import Config
from crucible.campaign.hidden import tracked_secrets
from crucible.campaign.home import Home

MAX_PAIRS = 1_000_000


@dataclass(frozen=True)
class Setup:
    home: Home
    config: Config
    repository: Repository
    site: Site
    assay: Assay
    runner: EpisodeRunner
    packs: Packs

    @cached_property
    def survey(self) -> Survey | None:
        return self.assay.survey(self.packs.train) if isinstance(self.assay, Surveyor) else None

    @property
    def idle(self) -> dict[str, Any] | None:
        return self.survey.floor(self.pack(self.packs.train)) if self.survey else None

    def listed(self, cases: list[Case]) -> Pack:
        """With the families that the tasks name."""
        tasks = tuple(Task(id=case.id, family=case.family, content=case.content) for case in cases)
        return Pack(tasks=tasks, trials=self.config.tasks.trials)

    def pack(self, cases: list[Case]) -> Pack:
        return Pack(tasks=join_copies(self.listed(cases).tasks), trials=self.config.tasks.trials)

    def contract(self, start: str, budget: Budget) -> Contract:
        config, identity, sealed = self.config, self.assay.identity(), None
        if self.packs.sealed:
            pack = self.pack(self.packs.sealed)
            sealed = SealedPack(
                digest=pack.digest, tasks=len(pack.tasks), families=pack.families, trials=pack.trials
            )
        return Contract(
            campaign=config.name,
            start=start,
            surface=config.surface,
            seed=config.seed,
            rule=config.rule,
            pack=self.pack(self.packs.train),
            sealed=sealed,
            assay=identity,
            assay_version=config.assay.version,
            seal_alpha=config.seal.alpha,
            sandbox=self.site.sandbox,
            budget=budget,
        )


@contextmanager
def open_setup(
    home: Home, room: Path, config: Config | None = None, echo: Callable[[bytes], None] | None = None
) -> Iterator[Setup]:
    """`room` is a folder under the git directory that the caller has locked. `echo` plays here, by hand."""
    config = _continuing(home, config or read_settings(home.file, Config))
    with ExitStack() as stack:
        repository = stack.enter_context(closing(Repository(home.root)))
        scratch = stack.enter_context(scratch_in(room))
        folder = home.file.absolute().parent
        site = Site(folder, home.root, scratch, (home.git_dir,), config.surface, pick(config.sandbox), echo)
        assay = stack.enter_context(closing(build(config.assay, site)))
        packs = _arranged(assay.packs(config.tasks), config.tasks.trials)
        if config.tasks.practice and not packs.practice:
            raise UserError("tasks.practice names no task that is apart from train and sealed. Name others.")

        def omit(commit: str) -> frozenset[str]:
            return tracked_secrets(repository, commit, packs.sealed_paths, config.surface)

        runner: EpisodeRunner = LocalRunner(assay, repository, site, omit)
        if config.scheduler and not echo:
            with needs_extra("dask"):
                from assays.cluster.runner import ClusterRunner

            private = replace(site, hidden=(*site.hidden, *packs.sealed_paths))
            cluster = ClusterRunner(config.scheduler, config.assay, assay, private, repository, omit)
            runner = stack.enter_context(closing(cluster))
        yield Setup(home, config, repository, site, assay, runner, packs)


@contextmanager
def writing(home: Home) -> Iterator[tuple[Setup, Journal]]:
    """Under the campaign's lock, with whatever a crash left undone finished."""
    with (
        exclusive(home.lock, f"The campaign {home.campaign}"),
        open_setup(home, home.folder) as setup,
        closing(Records(home.git_dir, home.campaign)) as records,
    ):
        journal = Journal(setup.repository, records)
        journal.recover()
        yield setup, journal


def _continuing(home: Home, config: Config) -> Config:
    if not home.started:
        return config
    with home.reading() as records:
        frozen = State.of(records.ledger()).frozen
        assay = config.assay.continuing(stored_contract(records, frozen).assay) if frozen else config.assay
    return config.model_copy(update={"assay": assay})


def _arranged(packs: Packs, trials: int) -> Packs:
    """In an order that does not depend on the file's, and with the sealed tasks under hashed names."""
    if max(len(packs.train), len(packs.sealed)) * trials > MAX_PAIRS:
        raise UserError(f"A pack may have {MAX_PAIRS:,} pairs (tasks × trials). Use fewer tasks or trials.")
    for (one, other), aspect in product(combinations(("practice", "train", "sealed"), 2), Case._fields[:3]):
        taken = {getattr(case, aspect) for case in getattr(packs, other)}
        if shared := sum(getattr(case, aspect) in taken for case in getattr(packs, one)):
            raise UserError(
                f"The {one} and {other} tasks overlap: {shared} {one} tasks have the same {aspect} as a "
                f"{other} task. They must be disjoint by id, family and content, so move or remove those."
            )
    ordered = enumerate(sorted(packs.sealed, key=lambda case: (case.content, case.id)), 1)
    masked = [case._replace(id=f"sealed-{n}", family=digest(case.family)[:16]) for n, case in ordered]
    return replace(packs, train=sorted(packs.train, key=lambda case: case.id), sealed=masked)
