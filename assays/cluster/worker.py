"""A worker's side: its own object store, checkouts, sandbox and warm assay, for one run of one campaign."""

import asyncio
import pickle
import tempfile
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from distributed import Event, Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_worker
from pydantic import JsonValue

from actor.sandbox.choice import Choice, pick
from artifacts.checkout import Checkout
from artifacts.objects import Object, Objects
from artifacts.scratch import scratch_in
from assays.cluster.transfer import unpack_folder
from assays.cluster.tree import Needs, at_both, moved, working_tree
from assays.isolation.assay import IsolatedAssay
from assays.kinds import build
from assays.protocol import AssayConfig, Episode, Played, Site
from assays.runner import LocalRunner
from contracts.base import differences, digest, sha256
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.evidence import Outcome


@dataclass(frozen=True)
class EpisodeRequest:
    """One episode, with all that any worker needs beyond the run's first commit."""

    episode: Episode
    arms: tuple[str, ...]
    objects: list[Object]
    folder: bytes | None


@dataclass(repr=False)
class RunnerPlugin(WorkerPlugin):
    """Dask gives a copy to every worker, also to one that joins or restarts later."""

    name: str
    config: AssayConfig
    site: Site
    identity: dict[str, JsonValue]
    commit: str
    objects: list[Object]
    omit: frozenset[str]
    needs: Needs | None
    """Set for an assay that runs the user's code."""

    def setup(self, worker: Worker) -> None:
        self._worker, self._lock, self._stack = worker, threading.Lock(), ExitStack()
        self._runner: LocalRunner | None = None
        self._arms: tuple[str, ...] | None = None

    def teardown(self, worker: Worker) -> None:
        self._stack.close()

    def ready(self) -> LocalRunner:
        with self._lock:
            self._runner = self._runner or self._open()
            return self._runner

    def play(self, request: EpisodeRequest) -> Played:
        runner, episode = self.ready(), request.episode
        with self._lock:
            if self._arms != request.arms:
                self._store.write_objects(request.objects)
                runner.prepare(*request.arms)
                self._arms = request.arms
        if not (request.folder and episode.case.folder):
            return runner.play(episode)
        with tempfile.TemporaryDirectory(dir=self._scratch) as parent:
            unpack_folder(request.folder, Path(parent))
            case = episode.case._replace(folder=Path(parent, episode.case.folder.name))
            return runner.play(episode._replace(case=case))

    def _open(self) -> LocalRunner:
        self._stack.close()
        home = Path(self._worker.local_directory, self.name)
        home.mkdir(exist_ok=True)
        self._scratch = self._stack.enter_context(scratch_in(home))
        (git_dir := self._scratch / "objects.git").mkdir()
        self._store = self._stack.enter_context(closing(Objects(git_dir)))
        self._store.git.run("init", "--quiet", "--bare", "--template=")
        self._store.write_objects(self.objects)
        files = Checkout(self._store, self._scratch / "files", self.omit)
        files.show(self.commit)
        config, site = self.config, replace(self.site, folder=files.path, repository=files.path)
        if self.needs:
            top = working_tree(self.site.repository, self.needs, files, self._store, self.commit)
            config, site = moved(config, self.site, top)
        site = replace(
            site,
            scratch=self._scratch,
            hidden=(*site.hidden, home.parent.parent, *_key_files(self._worker.security)),
            sandbox=pick(cast(Choice, self.site.sandbox)),
        )
        assay = self._stack.enter_context(closing(build(config, site)))
        if self.needs and isinstance(assay, IsolatedAssay):
            assay.train_paths = at_both(self.needs.train_paths, self.site.repository, site.repository)
        found = {"code": code_digest(), "assay": assay.identity()}
        if changed := [key for key, _, _ in differences(self.identity, found)]:
            raise UserError(
                f"It differs from the supervisor in {', '.join(changed)}. "
                "Install the same crucible-jev, benchmark and settings on every machine."
            )
        runner = LocalRunner(assay, self._store, site, lambda _: self.omit)
        runner.check(self.commit)
        return runner


def code_digest() -> str:
    """Of the installed code that a worker must share with its supervisor."""
    root = Path(__file__).parents[2]
    files = (
        file for part in ("actor", "artifacts", "assays", "contracts") for file in (root / part).rglob("*.py")
    )
    return digest({file.relative_to(root).as_posix(): sha256(file.read_bytes()) for file in files})


def _key_files(security: Any) -> list[Path]:
    """With one of these, candidate code could have the cluster run anything, outside the sandbox."""
    keys = (
        getattr(security, f"tls_{role}_{part}")
        for role in ("worker", "client", "scheduler")
        for part in ("key", "cert")
    )
    return [Path(key).absolute() for key in keys if key and "\n" not in key]


class CleanupPlugin(SchedulerPlugin):
    """Removes the workers' plugins when their supervisor goes, however it goes."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self._client = name, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                self._removal = asyncio.create_task(scheduler.unregister_worker_plugin(None, self.name))


def setup_problem(name: str, dask_worker: Worker) -> str | None:
    """Why this worker cannot play, if it cannot."""
    plugin: Any = dask_worker.plugins[name]
    try:
        plugin.ready()
    except UserError as error:
        return f"The worker {dask_worker.address} cannot play. {error}"
    return None


def play_once(name: str, key: str, request: bytes) -> Played:
    """Dask runs a task again when its worker dies, by default. An event turns that into a fault."""
    worker, started = get_worker(), Event(key)
    if started.is_set():
        return Played(Outcome(ending=Ending.WORKER_LOST, detail="its worker was lost"))
    started.set()
    if problem := setup_problem(name, worker):
        return Played(Outcome(ending=Ending.CONFIGURATION, detail=problem))
    plugin: Any = worker.plugins[name]
    try:
        return Played(*plugin.play(pickle.loads(request)))
    except (OSError, UserError) as error:
        return Played(Outcome(ending=Ending.SANDBOX, detail=f"on {worker.address}: {error}"))
