"""Runs single Harbor trials for any number of threads, on the one event loop that Harbor's clients expect."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from actor.redaction import redact
from assays.harbor.loading import import_harbor
from assays.harbor.results import FinishedTrial, read_trial
from contracts.endings import Ending
from contracts.evidence import Outcome

STOP_SECONDS = 60
"""How long closing waits for environments to be torn down."""


def local_environment(hidden: Sequence[Path] = ()) -> dict[str, Any]:
    """Harbor's settings for our environment."""
    return {"import_path": "assays.harbor.local:LocalEnvironment", "kwargs": {"hidden": [*map(str, hidden)]}}


class Runner:
    def __init__(self, environment: dict[str, Any] | None = None) -> None:
        """`environment` is Harbor's `EnvironmentConfig`, such as `{"type": "docker"}`. By default, ours."""
        import_harbor()
        self._environment = environment or local_environment()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="harbor", daemon=True)
        self._thread.start()
        self._lock, self._closed = threading.Lock(), False
        self._trials: set[asyncio.Task[Any] | None] = set()

    def run(
        self,
        task: Path,
        agent: dict[str, Any],
        trials: Path,
        name: str | None = None,
        *,
        equip: Callable[[Any], None] | None = None,
        reward: str = "reward",
        **settings: Any,
    ) -> FinishedTrial:
        """Run one trial in the new folder `trials / name`, which is kept. A failure is in the outcome.

        `agent` is Harbor's `AgentConfig`, and `settings` are further keys of its `TrialConfig`. Both are
        stored in the folder. `equip` is called with the agent object, to hand it what cannot be stored.
        """
        started, folder = time.monotonic(), trials.absolute() / (name or f"trial-{uuid4().hex[:12]}")
        folder.mkdir(parents=True)
        config = settings | {"task": {"path": task.absolute()}, "agent": agent}
        config |= {"environment": self._environment, "trials_dir": folder.parent, "trial_name": folder.name}
        try:
            with self._lock:
                if self._closed:
                    raise CancelledError
                running = asyncio.run_coroutine_threadsafe(self._run(config, equip), self._loop)
            ran = running.result()
        except CancelledError:
            ran = Outcome(ending=Ending.WORKER_LOST, detail="The trial was stopped.")
        if isinstance(ran, Outcome):
            trial = FinishedTrial(folder, ran)
        else:
            trial = read_trial(folder, reward, traced=ran.capabilities.atif)
        return trial._replace(
            outcome=trial.outcome.model_copy(update={"seconds": time.monotonic() - started})
        )

    async def _run(self, config: dict[str, Any], equip: Callable[[Any], None] | None) -> Any:
        """The agent that ran, or the `Outcome` of a trial that could not."""
        from harbor.models.trial.config import TrialConfig
        from harbor.trial.trial import Trial

        self._trials.add(asyncio.current_task())
        ending = Ending.CONFIGURATION
        try:
            trial = await Trial.create(TrialConfig.model_validate(config))
            if equip:
                equip(trial.agent)
            ending = Ending.ASSAY_ERROR
            await trial.run()
        except (Exception, SystemExit) as error:
            return Outcome(ending=ending, detail=redact(f"{type(error).__name__}: {error}")[:1000])
        finally:
            self._trials.remove(asyncio.current_task())
        return trial.agent

    def close(self) -> None:
        """Stop the trials under way. Their callers get `WORKER_LOST`."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._cancel(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _cancel(self) -> None:
        for trial in filter(None, self._trials):
            trial.cancel()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:  # Harbor shields its clean-up.
            await asyncio.wait(others, timeout=STOP_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
