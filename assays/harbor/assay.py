"""The Harbor assay: one episode is one trial, with an arm's instructions and skills."""

import os
import threading
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from actor.redaction import redacted
from artifacts.checkout import remove
from assays.harbor import environments
from assays.harbor.agents import CampaignAgent, importing_from
from assays.harbor.config import HarborConfig
from assays.harbor.runner import Runner
from assays.harbor.tasks import HarborTasks, content_of, folder_of
from assays.harbor.transcript import read_transcript
from assays.protocol import Case, Episode, Packs, Played, Site, Tasks
from contracts.contract import Stage
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.evidence import Outcome

_NOT_IDENTITY = {"dataset", "registry"}
"""They say where tasks lie. The packs hold the tasks' hashes."""


class HarborAssay:
    def __init__(self, config: HarborConfig, site: Site) -> None:
        self._config, self._site = config, site
        self._agent = CampaignAgent(config, site)
        self._packs = Packs([], [])
        self._vetted: set[str] = set()
        self._lock = threading.Lock()
        self._running: Runner | None = None

    def identity(self) -> dict[str, JsonValue]:
        settings = self._config.model_dump(mode="json", exclude=_NOT_IDENTITY) | self._agent.identity()
        settings |= {"environment": self._environment[0], "harbor": version("harbor")}
        return dict(self._without_keys(settings))

    def packs(self, tasks: Tasks) -> Packs:
        self._packs = HarborTasks(self._config, self._site).packs(tasks)
        return self._packs

    def check(self, checkout: Path) -> None:
        self._agent.check(checkout)
        self._vet([(case, "train") for case in (*self._packs.train, *self._packs.practice)])
        self._vet([(case, "sealed") for case in self._packs.sealed])

    def play(self, checkout: Path, episode: Episode) -> Played:
        try:
            _require_unchanged(episode.case)
            self._vet([(episode.case, episode.stage)])
        except UserError as error:
            return Played(Outcome(ending=Ending.CONFIGURATION, detail=str(error)))
        try:
            instructions, skills = self._agent.surface(checkout)
        except UserError as error:  # `check` passed on the head, so the candidate did this.
            code = Ending.AGENT_CRASH
            return Played(Outcome(ending=code, reward=0.0, failure_code=code.value, detail=str(error)))
        trial = self._runner().run(
            folder_of(episode.case),
            self._agent.settings | {"skills": skills},
            self._site.scratch / "trials",
            reward=self._config.reward,
            extra_instructions=instructions,
            timeout_multiplier=self._config.timeout_multiplier,
        )
        detail, messages = self._without_keys([trial.outcome.detail, read_transcript(trial.folder)])
        remove(trial.folder)
        if detail and episode.stage == "sealed":
            detail = "The cause is withheld, as it may quote a sealed task."
        return Played(trial.outcome.model_copy(update={"detail": detail}), messages)

    def release(self, checkout: Path) -> None:
        """Nothing is warm in a checkout: each episode reads the surface anew."""

    def close(self) -> None:
        with self._lock:
            if self._running:
                self._running.close()

    @cached_property
    def _environment(self) -> tuple[str, dict[str, Any]]:
        site, config = self._site, self._config
        hidden = (site.repository, site.scratch, *site.hidden, *self._packs.train_paths)
        with importing_from(site.folder):
            return environments.choose(config.environment, config.environment_kwargs, hidden)

    def _runner(self) -> Runner:
        with self._lock:
            if not self._running:
                self._running = Runner(self._environment[1])
            return self._running

    def _vet(self, cases: list[tuple[Case, Stage]]) -> None:
        """Once on each machine: a cluster's worker meets its tasks one by one, and has tools of its own."""
        runner = self._runner()
        fresh = {
            folder_of(case): "a sealed task" if stage == "sealed" else case.id
            for case, stage in cases
            if case.content not in self._vetted
        }
        if fresh and self._environment[0] == "local":
            environments.vet(fresh, runner, self._site.scratch / "trials", self._config.reward)
        self._vetted |= {case.content for case, _ in cases}

    def _without_keys(self, value: Any) -> Any:
        return redacted(value, [os.environ.get(name, "") for name in self._config.env])


def _require_unchanged(case: Case) -> None:
    with suppress(OSError, ValueError):
        if content_of(folder_of(case)) == case.content:
            return
    raise UserError(f"The task {case.id} has changed since this run began. Put it back.")
