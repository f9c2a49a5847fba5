"""The supervisor's side. It still decides what is played, and alone writes the records."""

import asyncio
import pickle
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress

from distributed import Client, Event, Future, KilledWorker, Worker
from pydantic import JsonValue

from artifacts.objects import Object, Objects
from assays.cluster.transfer import objects_of, pack_folder, read
from assays.cluster.tree import Needs
from assays.cluster.worker import (
    CleanupPlugin,
    EpisodeRequest,
    RunnerPlugin,
    code_digest,
    play_once,
    setup_problem,
)
from assays.isolation.assay import IsolatedAssay
from assays.protocol import Assay, AssayConfig, Episode, Played, Site
from contracts.endings import Ending
from contracts.errors import InfrastructureError, UserError
from contracts.evidence import Outcome

CONNECT_SECONDS = 10
EMPTY_SECONDS = 30
"""How long an episode waits in a cluster that has no worker."""


class ClusterRunner:
    def __init__(
        self,
        address: str,
        config: AssayConfig,
        assay: Assay,
        site: Site,
        store: Objects,
        omit: Callable[[str], frozenset[str]],
    ) -> None:
        self._config, self._identity, self._site = config, assay.identity(), site
        self._needs = (
            Needs(assay.train_paths, assay.untracked_data()) if isinstance(assay, IsolatedAssay) else None
        )
        self._store, self._omit = store, omit
        self._name = f"crucible-{uuid.uuid4().hex}"
        self._arms: tuple[str, ...] = ()
        self._objects: list[Object] = []
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise InfrastructureError(
                f"No Dask scheduler could be reached at {address}: {error}\n"
                "Start one, or remove `scheduler` to play the episodes on this machine."
            ) from error

    def check(self, commit: str) -> None:
        client, self._omitted = self._client, self._omit(commit)
        if not client.nthreads():
            raise InfrastructureError(
                "The Dask scheduler has no worker. Start one with `dask worker ADDRESS`."
            )
        self._sent = objects_of(self._store, commit, self._omitted)
        identity: dict[str, JsonValue] = {"code": code_digest(), "assay": self._identity}
        objects = read(self._store, self._sent)
        try:
            client.register_plugin(CleanupPlugin(self._name, client.id))
            client.register_plugin(
                RunnerPlugin(
                    self._name,
                    self._config,
                    self._site,
                    identity,
                    commit,
                    objects,
                    self._omitted,
                    self._needs,
                )
            )
        except ImportError as error:
            raise UserError(
                f"The cluster lacks crucible-jev ({error}). Install it on every machine."
            ) from error
        if problems := list(filter(None, client.run(_setup_problem, self._name).values())):
            raise UserError(problems[0])

    def prepare(self, *commits: str) -> None:
        needed = {
            sha: kind
            for commit in commits
            for sha, kind in objects_of(self._store, commit, self._omitted).items()
            if sha not in self._sent
        }
        self._arms, self._objects = commits, read(self._store, needed)

    def play(self, episode: Episode) -> Played:
        folder, key = episode.case.folder, f"episode-{uuid.uuid4().hex}"
        request = EpisodeRequest(episode, self._arms, self._objects, pack_folder(folder) if folder else None)
        try:  # As bytes, so that Dask neither searches the task for keys of its own nor prints it.
            played = self._await(
                self._client.submit(play_once, self._name, key, pickle.dumps(request), key=key)
            )
        except (KilledWorker, CancelledError, OSError, RuntimeError) as error:
            return Played(
                Outcome(ending=Ending.WORKER_LOST, detail=f"the cluster failed ({type(error).__name__})")
            )
        with suppress(OSError, RuntimeError):
            Event(key, self._client).clear()
        return played

    def close(self) -> None:
        self._client.close()

    def _await(self, future: "Future[Played]") -> Played:
        worker_seen = time.monotonic()
        while time.monotonic() - worker_seen < EMPTY_SECONDS:
            with suppress(TimeoutError):
                return Played(*future.result(timeout=2))
            if self._client.nthreads():
                worker_seen = time.monotonic()
        future.cancel()
        return Played(Outcome(ending=Ending.CONFIGURATION, detail="the Dask cluster has no worker left"))


async def _setup_problem(name: str, dask_worker: Worker) -> str | None:
    return await asyncio.to_thread(setup_problem, name, dask_worker)
