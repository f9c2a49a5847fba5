"""The tau2 assay as the supervisor sees it. This process never imports tau2."""

import json
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from actor.chat import ChatModel, prices
from artifacts import durable
from assays.protocol import Case, Episode, Packs, Played, Site, Tasks
from assays.survey import Survey
from assays.tau2.config import Tau2Config
from assays.tau2.install import find, locate
from assays.tau2.packs import Tau2Tasks
from assays.tau2.pool import Pool
from contracts.base import sha256
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.evidence import Outcome

_NOT_IDENTITY = {"python", "data", "timeout_seconds", "call_retries", "families"}
"""Paths stand for the code and data that are hashed. The next two decide only when a fault is declared.
Families are named only where they are not by steps."""


class Tau2Assay:
    def __init__(self, config: Tau2Config, site: Site) -> None:
        self._config, self._site = config, site
        python, data = (
            site.folder.absolute() / Path(path).expanduser() if path else None
            for path in (config.python, config.data)
        )
        self._install = locate(python, data)
        self._pool = Pool(self._install, _priced(config).model_dump_json(exclude_unset=True), site.scratch)

    @cached_property
    def _policy(self) -> str:
        if self._config.policy:
            return self._config.policy
        if len(self._site.surface) != 1 or set(self._site.surface[0]) & set("*?["):
            raise UserError("The surface is not a single file. Set assay.policy to the agent's policy file.")
        return self._site.surface[0]

    def identity(self) -> dict[str, JsonValue]:
        return self._identity

    @cached_property
    def _identity(self) -> dict[str, JsonValue]:
        settings = self._config.model_dump(mode="json", exclude=_NOT_IDENTITY | set(self._config.models))
        models = {role: model.identity() for role, model in self._config.models.items()}
        if judge := self._config.verifier():
            models["verifier"] = judge.identity()
        return {
            **settings,
            **models,
            **({"families": "scenario"} if self._config.by_scenario else {}),
            "policy": self._policy,
            "tau2": self._install.identity(settings["domain"]),
        }

    def packs(self, tasks: Tasks) -> Packs:
        catalogue = Tau2Tasks(self._install.folder(self._config.domain), self._config.by_scenario)
        train = catalogue.train(tasks.train)
        gold = self._install.gold_paths()
        if self._config.python and (default := find(Path(sys.executable))):
            gold = tuple(dict.fromkeys(gold + default.gold_paths()))
        sealed = catalogue.sealed(tasks.sealed, train)
        return Packs(train, sealed, gold, gold, catalogue.practice(tasks.practice, train + sealed))

    def check(self, checkout: Path) -> None:
        self._read_policy(checkout)
        for model in self._config.models.values():
            model.key()  # the worker checks the rest, which can take LiteLLM
        self._pool.start()

    def _read_policy(self, checkout: Path) -> str:
        path = (checkout / self._policy).resolve()
        if not (path.is_relative_to(checkout.resolve()) and path.is_file()):
            raise UserError(
                f"The policy {self._policy} is not a committed file of the repository. "
                "Commit it, or set assay.policy to its path from the repository's root."
            )
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise UserError(f"The policy {self._policy} is not UTF-8 text. Save it as UTF-8.") from error

    def play(self, checkout: Path, episode: Episode) -> Played:
        try:
            policy = self._read_policy(checkout)
        except UserError as error:  # `check` passed on the head, so the candidate did this
            code = Ending.AGENT_CRASH
            return Played(Outcome(ending=code, reward=0.0, failure_code=code.value, detail=str(error)))
        started = time.monotonic()
        request = {"policy": policy, "fields": episode.case.fields, "seed": episode.seed}
        kept = self._ungraded(request)
        earlier = json.loads(kept.read_bytes()) if kept.exists() else {}
        fields, trajectory = self._follow(request | {"played": earlier.get("played")})
        played = fields.pop("played", None)
        fields |= {"seconds": time.monotonic() - started, "carried": earlier.get("usage", {})}
        outcome = Outcome.model_validate(fields)
        if outcome.ending.scored:
            kept.unlink(missing_ok=True)
        elif played and not earlier:
            usage = {role: used for role, used in fields["usage"].items() if role in ("agent", "user")}
            durable.write(kept, json.dumps({"played": played, "usage": usage}))
        return Played(outcome, trajectory)

    def survey(self, cases: list[Case]) -> Survey | None:
        """The playbook costs nothing to run, and has nothing to learn from this."""
        if not self._config.models:
            return None
        found = {}
        for case in cases:
            with suppress(OSError):  # Whatever is wrong, this task's episodes will say.
                for report in self._pool.reports({"fields": case.fields}, self._config.timeout_seconds):
                    found[case.id] = report
        return Survey(
            idle={case.id: found.get(case.id, {}).get("idle") for case in cases},
            broken=[task for task, report in found.items() if report["broken"]],
        )

    def _ungraded(self, request: dict[str, Any]) -> Path:
        """Where this episode's conversation waits if its judge fails. It outlasts the run."""
        asked = json.dumps([self._identity, self._config.version, request], sort_keys=True)
        return self._site.scratch.parent / "ungraded" / f"{sha256(asked.encode())}.json"

    def _follow(self, request: dict[str, Any]) -> tuple[dict[str, Any], JsonValue]:
        """An episode reports its bill as it goes, so one that is cut off is still charged."""
        outcome: dict[str, Any] = {}
        ending, detail = Ending.WORKER_LOST, "the episode's process ended without an answer"
        try:
            for report in self._pool.reports(request, self._config.timeout_seconds):
                outcome |= report
                if "ending" in outcome:
                    return outcome, outcome.pop("trajectory")
        except TimeoutError:
            ending = Ending.TIMEOUT
            detail = f"the episode ran past assay.timeout_seconds ({self._config.timeout_seconds:g})"
        except UserError as error:
            ending, detail = Ending.CONFIGURATION, str(error)
        except OSError as error:
            detail = f"{detail}: {error}"
        return outcome | {"ending": ending, "detail": detail}, None

    def release(self, checkout: Path) -> None:
        """Nothing is warm in a checkout: each episode reads the policy anew."""

    def close(self) -> None:
        self._pool.close()


def _priced(config: Tau2Config) -> Tau2Config:
    """With our list prices written in, as the worker's environment may hold an older table."""
    models = {role: model for role in config.models if isinstance(model := getattr(config, role), ChatModel)}
    priced = {role: model.model_copy(update={"prices": prices(model)}) for role, model in models.items()}
    return config.model_copy(update=priced)
