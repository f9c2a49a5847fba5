"""The settings, files and workers of an assay that runs the user's code."""

import os
import re
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from actor.redaction import is_secret, redact
from actor.sandbox import Confinement, bubblewrap, check_variables, find_program, named_variables
from actor.sandbox.environment import environment
from actor.sandbox.toolchain import within
from assays.command.tasks import read_packs, task_file
from assays.isolation.answers import Fault, interpret
from assays.isolation.changes import is_loaded
from assays.isolation.config import IsolatedConfig
from assays.isolation.files import ArmFiles, CopiedFiles, Files, LayeredFiles
from assays.isolation.pool import Pool
from assays.isolation.tree import WorkingTree, holds_data
from assays.isolation.worker import Worker
from assays.protocol import Episode, Packs, Played, Site, Tasks
from contracts.base import sha256
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.evidence import Outcome
from contracts.surface import FROZEN_FILES, in_surface

MAX_QUOTED = 2000
_OF_THE_MACHINE = re.compile(r"(?i)HOME|TMPDIR|SSH_AUTH_SOCK|CUDA_VISIBLE_DEVICES|\w+_PROXY")
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b")


class IsolatedAssay[Config: IsolatedConfig](ABC):
    _layered: bool | None = None

    def __init__(self, config: Config, site: Site) -> None:
        self.config, self.site = config, site
        self.tree = WorkingTree(site.repository)
        self.writable, self.hidden = (
            tuple(map(self._path, paths)) for paths in (config.writable, config.hidden)
        )
        self.train_paths: tuple[Path, ...] = ()
        """With the practice file and, for an agent that is apart, other tables that hold answers."""
        self._sealed: tuple[Path, ...] = ()
        self._pools: list[Pool] = []
        self._absent: dict[Path, list[str]] = {}
        self._lock = threading.Lock()

    def identity(self) -> dict[str, JsonValue]:
        """A value goes in as a short hash, in case it is a secret under an unusual name."""
        names = sorted(set(self.config.env))
        public = named_variables([n for n in names if not (is_secret(n) or _OF_THE_MACHINE.fullmatch(n))])
        return {
            "env": [*names],
            "env_values": {name: sha256(os.fsencode(redact(value)))[:8] for name, value in public.items()},
            "network": self.config.network,
            "hidden": [Path(name).name for name in self.config.hidden],
        }

    def packs(self, tasks: Tasks) -> Packs:
        _require("hidden", self.hidden)
        packs = read_packs(tasks, self.site)
        self.train_paths, self._sealed = packs.train_paths, packs.sealed_paths
        if tasks.practice is not None:
            self.train_paths += (task_file(self.site, "practice", tasks.practice),)
        return packs

    def check(self, checkout: Path) -> None:
        check_variables(self.config.env)
        self._check_paths()
        self._arm(checkout, ())
        self._check_imports()
        try:
            self.try_start(checkout)
        except OSError as error:
            raise UserError(f"The evaluator could not be started: {error}") from None
        except Fault as fault:
            raise UserError(f"{self._detail(fault)}\nMend that, and commit.") from None

    def play(self, checkout: Path, episode: Episode) -> Played:
        started = time.monotonic()
        try:
            answer, seconds, altered = self.answer(checkout, episode, started + self.config.timeout_seconds)
            outcome, trajectory = interpret(answer, seconds)
        except Fault as fault:
            detail = self._detail(fault, sealed=episode.stage == "sealed")
            seconds = time.monotonic() - started
            return Played(Outcome(ending=fault.ending, detail=detail, usage=fault.usage, seconds=seconds))
        except UserError as error:  # `check` passed, so the candidate may have brought it about.
            return Played(Outcome(ending=Ending.ASSAY_ERROR, detail=str(error)))
        except OSError as error:
            return Played(
                Outcome(ending=Ending.SANDBOX, detail=f"The evaluator could not be started: {error}")
            )
        if altered is not None and self.site.surface:
            holds = not any(self._is_frozen(path, checkout) for path in altered)
            outcome = outcome.model_copy(update={"checks": outcome.checks | {FROZEN_FILES: holds}})
        return Played(outcome, trajectory)

    def untracked_data(self) -> list[str]:
        """What episodes find in the working tree alone, other than settings, tools and tasks."""
        apart = (*self.hidden, *self.writable, *self.train_paths, *self._sealed)
        return [name for name in self.tree.untracked if holds_data(self.tree.root / name, apart)]

    def release(self, checkout: Path) -> None:
        self._absent.pop(checkout, None)
        for pool in self._pools:
            pool.release(checkout)

    def close(self) -> None:
        for pool in self._pools:
            pool.release(None)

    @abstractmethod
    def programs(self) -> Sequence[str]:
        """Those whose installed packages an episode may use."""

    @abstractmethod
    def try_start(self, checkout: Path) -> None:
        """Raise `Fault` if the evaluator cannot start. It gets no task."""

    @abstractmethod
    def answer(
        self, checkout: Path, episode: Episode, deadline: float
    ) -> tuple[dict[str, Any], float, list[str] | None]:
        """The answer, its seconds and, where the arm's code ran beside the grading, the files it altered."""

    def pool(
        self,
        python: Sequence[str],
        order: Callable[[Files], dict[str, Any]],
        hidden: Callable[[Path], Sequence[Path]],
        secret: bool = True,
    ) -> Pool:
        """`order` tells a worker what to load. `hidden` is what it must not see, given the checkout.

        What is not `secret` is only left out of the arm's files.
        """

        def make(checkout: Path) -> Worker:
            unseen = (*self._sealed, *hidden(checkout))
            arm, confinement = (
                self._arm(checkout, unseen),
                self._confinement(unseen if secret else self._sealed),
            )
            return self._worker(python, arm, confinement)

        self._pools.append(Pool(make, lambda worker, deadline: worker.load(order(worker.files), deadline)))
        return self._pools[-1]

    def _worker(self, python: Sequence[str], arm: ArmFiles, confinement: Confinement) -> Worker:
        """The first finds out whether the kernel, AppArmor and the repository's file system allow layers."""
        if self._layered is not False and self.site.sandbox in bubblewrap.MECHANISMS:
            try:
                worker = Worker(python, LayeredFiles(arm, self._folder(), confinement), self.site.echo)
            except Fault:
                if self._layered:
                    raise
            else:
                self._layered = True
                return worker
        worker = Worker(python, CopiedFiles(arm, self._folder(), confinement), self.site.echo)
        self._layered = False
        return worker

    def _folder(self) -> Path:
        return self.site.scratch / f"w{uuid.uuid4().hex[:12]}"

    def _arm(self, checkout: Path, hidden: Sequence[Path]) -> ArmFiles:
        with self._lock:
            if checkout not in self._absent:
                self.tree.complete(checkout, self.hidden)
                self._absent[checkout] = self.tree.absent_from(checkout)
            absent = self._absent[checkout]
        root = self.tree.root
        inside = [str(path.relative_to(root)) for path in hidden if within(path, root) and path != root]
        return ArmFiles(self.tree, checkout, [*absent, *inside])

    def _confinement(self, hidden: Sequence[Path]) -> Confinement:
        return Confinement(
            self.site.sandbox,
            view="whole",
            writable=self.writable,
            hidden=(*self.site.hidden, self.site.scratch, *hidden),
            network=self.config.network,
            env=self.config.env,
            # Bytecode is matched by size and second, so a cache could outlive a change to its source.
            variables={"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
        )

    def _is_frozen(self, path: str, checkout: Path) -> bool:
        return not in_surface(path, self.site.surface) and (
            os.path.lexists(checkout / path) or is_loaded(path)
        )

    def _check_imports(self) -> None:
        programs = [*filter(None, (find_program(name, self.tree.root) for name in self.programs()))]
        if path := self.tree.installed_copy(programs, self.site.surface):
            raise UserError(
                f"A copy of {path} is installed, so both arms would run that. Use `pip install -e`."
            )
        in_place = self.site.sandbox in bubblewrap.MECHANISMS
        if not in_place and (way := next(self.tree.ways_back(programs), None)):
            raise UserError(
                f'{way}, so both arms would run its code: sandbox "{self.site.sandbox}" cannot show an '
                "arm at the repository's path. Use bubblewrap, or reach that code by a relative path."
            )

    def _check_paths(self) -> None:
        root = self.tree.root
        _require("writable", self.writable)
        shared = [path for path in self.writable if within(path, root) and path != root]
        for name in self.tree.tracked if shared else ():
            if within(root / name, *shared) and in_surface(name, self.site.surface):
                raise UserError(
                    f"The assay's `writable` covers {name}, so both arms would share it. Narrow it."
                )

    def _detail(self, fault: Fault, sealed: bool = False) -> str:
        cause = fault.cause
        if fault.ending is Ending.TIMEOUT:
            limit = self.config.timeout_seconds
            cause = f"The evaluator did not finish in {limit:g} s. If it needs longer, raise timeout_seconds."
        if not fault.quoted:
            return cause
        if sealed:
            return f"{cause} Its output is withheld, as it may quote a sealed task."
        text = redact(fault.quoted, named_variables(self.config.env).values())
        text = text.encode(errors="replace").decode()
        text = text if len(text) <= MAX_QUOTED else "..." + text[-MAX_QUOTED:]
        return "\n".join([f"{cause} It said: {text}", *self.hints(text)])

    def hints(self, said: str) -> Iterator[str]:
        """Why code that works in the user's shell may crash here, going by its last words."""
        given = environment(Confinement(self.site.sandbox, env=self.config.env))
        for name in sorted(set(_VARIABLE.findall(said)).intersection(os.environ).difference(given)):
            yield f"{name} is set, but the evaluator gets only what assay.env names. Add it there."
        if "Read-only file system" in said or (
            self.site.sandbox == "sandlock" and "Permission denied" in said
        ):
            yield "Write to the working folder or to $TMPDIR, or name the path in assay.writable."

    def _path(self, name: str) -> Path:
        return (self.site.folder / Path(name).expanduser()).resolve()


def _require(key: str, paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise UserError(f"The assay's `{key}` names {path}, which does not exist. Create it.")
