"""Plays episodes on a pool of warm evaluators for each checkout."""

import json
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from actor.redaction import redact
from actor.sandbox import Confinement, check_variables, named_variables
from actor.sandbox.environment import environment
from assays.command import words
from assays.command.answers import Fault, interpret
from assays.command.config import CommandConfig
from assays.command.hints import hints
from assays.command.tasks import read_packs
from assays.command.worker import Worker
from assays.protocol import Episode, Packs, Played, Site, Tasks
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.evidence import Outcome

MAX_QUOTED = 2000


class CommandAssay:
    runs_in_checkout = True

    def __init__(self, config: CommandConfig, site: Site) -> None:
        self.config, self.site = config, site
        self._writable = tuple(self._path(name) for name in config.writable)
        self._train: tuple[Path, ...] = ()
        self._sealed: tuple[Path, ...] = ()
        self._lock = threading.Lock()
        self._idle: defaultdict[Path, list[Worker]] = defaultdict(list)
        self._busy: dict[Worker, Path] = {}
        self._one_shot: set[Path] = set()
        self._streams = self._closed = False

    def identity(self) -> dict[str, JsonValue]:
        changing = (Path("/tmp"), Path(tempfile.gettempdir()), *self._writable)
        return {
            "kind": "command",
            **words.identity(self.config.command, self.site, changing),
            "env": [*sorted(set(self.config.env))],
            "network": self.config.network,
        }

    def packs(self, tasks: Tasks) -> Packs:
        packs = read_packs(tasks, self.site)
        self._train, self._sealed = packs.train_paths, packs.sealed_paths
        return packs

    def check(self, checkout: Path) -> None:
        check_variables(self.config.env)
        words.check(self.config.command, self.site, checkout)
        for path in self._writable:
            if not path.exists():
                raise UserError(f"The assay's `writable` names {path}, which does not exist. Create it.")

    def play(self, checkout: Path, episode: Episode) -> Played:
        started = time.monotonic()
        request = json.dumps({"task": episode.case.fields, "trial": episode.trial, "seed": episode.seed})
        retried: list[Ending] = []
        try:
            answer = self._ask(checkout, f"{request}\n".encode(), retried)
            outcome, trajectory = interpret(answer, time.monotonic() - started)
            return Played(outcome.model_copy(update={"retried_calls": tuple(retried)}), trajectory)
        except Fault as fault:
            detail, seconds = self._detail(fault, episode, checkout), time.monotonic() - started
            return Played(Outcome(ending=fault.ending, detail=detail, usage=fault.usage, seconds=seconds))

    def release(self, checkout: Path) -> None:
        with self._lock:
            idle = self._idle.pop(checkout, [])
            self._one_shot.discard(checkout)
            busy = [worker for worker, place in self._busy.items() if place == checkout]
            for worker in busy:  # Its own thread cleans up.
                del self._busy[worker]
        for worker in idle + busy:
            worker.process.kill()
        for worker in idle:
            worker.stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            checkouts = {*self._idle, *self._busy.values()}
        for checkout in checkouts:
            self.release(checkout)

    def _ask(self, checkout: Path, request: bytes, retried: list[Ending]) -> dict[str, Any]:
        with self._lock:
            worker = self._idle[checkout].pop() if self._idle[checkout] else None
            if worker:
                self._busy[worker] = checkout
        if worker:
            try:
                return self._use(worker, checkout, request)
            except Fault as fault:
                # A one-shot evaluator that reads ahead looks warm until it has exited.
                if (fault.ending, worker.answered, worker.process.returncode) != (Ending.ASSAY_ERROR, 1, 0):
                    raise
                # It may as well have been ducking a failure, so this goes on record and is not allowed twice.
                retried.append(fault.ending)
                self._one_shot.add(checkout)
        return self._use(self._start(checkout), checkout, request)

    def _use(self, worker: Worker, checkout: Path, request: bytes) -> dict[str, Any]:
        try:
            return worker.ask(request, self.config.timeout_seconds)
        except Fault:
            if worker not in self._busy:
                raise Fault(Ending.WORKER_LOST, "The evaluator was stopped.") from None
            raise
        finally:
            with self._lock:
                reusable = worker.reusable and checkout not in self._one_shot and not self._closed
                if keep := self._busy.pop(worker, None) and reusable:
                    self._idle[checkout].append(worker)
                    self._streams = True
            if not keep:
                worker.stop()

    def _start(self, checkout: Path) -> Worker:
        site = self.site
        confinement = Confinement(
            site.sandbox,
            view="whole",
            writable=(checkout, *self._writable),
            readable=(site.repository, *self._train),
            hidden=(*site.hidden, site.scratch, *self._sealed),
            network=self.config.network,
            env=self.config.env,
            # Bytecode is matched by size and second, so a cache could outlive a change to its source.
            variables={"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
        )
        try:
            worker = Worker(
                words.resolve(self.config.command, site, checkout), checkout, confinement, self._streams
            )
        except UserError as error:  # `check` passed, so the candidate may have removed the program.
            raise Fault(Ending.ASSAY_ERROR, str(error)) from None
        except OSError as error:
            raise Fault(Ending.SANDBOX, f"The evaluator could not be started: {error}") from None
        with self._lock:
            if self._closed:
                worker.process.kill()
            else:
                self._busy[worker] = checkout
        return worker

    def _detail(self, fault: Fault, episode: Episode, checkout: Path) -> str:
        if not fault.quoted:
            return fault.cause
        if episode.stage == "sealed":
            return f"{fault.cause} Its output is withheld, as it may quote a sealed task."
        text = redact(fault.quoted, named_variables(self.config.env).values())
        text = text.encode(errors="replace").decode()
        text = text if len(text) <= MAX_QUOTED else "..." + text[-MAX_QUOTED:]
        given = environment(Confinement(self.site.sandbox, env=self.config.env))
        advice = hints(text, given, self.site.repository, checkout)
        return "\n".join([f"{fault.cause} It said: {text}", *advice])

    def _path(self, name: str) -> Path:
        return (self.site.folder / Path(name).expanduser()).resolve()
