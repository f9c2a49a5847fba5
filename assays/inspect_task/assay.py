"""Plays each sample of an Inspect task as an episode, with the task's own solver and scorer."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from actor.redaction import redact
from actor.sandbox import Confinement, find_program
from assays.inspect_task.config import InspectConfig
from assays.isolation.assay import IsolatedAssay
from assays.protocol import Episode, Packs, Site, Tasks
from assays.python.assay import call
from contracts.errors import UserError
from contracts.surface import in_surface

_SCRIPT = Path(__file__).with_name("script") / "crucible_inspect.py"
_OWN = "_of_the_dataset"


class InspectAssay(IsolatedAssay[InspectConfig]):
    def __init__(self, config: InspectConfig, site: Site) -> None:
        super().__init__(config, site)
        self._python = str(site.repository / config.python) if "/" in config.python else config.python
        self._file = config.task.partition("@")[0]
        self._settings = config.model_dump(
            mode="json", include={"kind", "task", "model", "task_args", "metric"}
        )
        function = {"folder": str(_SCRIPT.parent), "module": _SCRIPT.stem, "name": "play"}
        self._players = self.pool([self._python], lambda _: {"function": function}, lambda _: self.hidden)

    def identity(self) -> dict[str, JsonValue]:
        return self._settings | super().identity()

    def packs(self, tasks: Tasks) -> Packs:
        """Every episode loads the task's own dataset, so only a table of its own can be sealed."""
        scorer = self.site.repository / self._file  # It often holds the samples too.
        if isinstance(tasks.train, str) and tasks.train != "all":
            packs = super().packs(tasks)
            return replace(packs, train_paths=(*packs.train_paths, scorer))
        table, dataset = self._own_samples(tasks.train)
        packs = super().packs(tasks.model_copy(update={"train": str(table)}))
        train = [case._replace(fields=case.fields | {_OWN: True}) for case in packs.train]
        return replace(packs, train=train, train_paths=(*dataset, scorer))

    def check(self, checkout: Path) -> None:
        if not (checkout / self._file).is_file():
            raise UserError(f"assay.task names {self._file}, which is in no commit. Commit it.")
        if in_surface(self._file, self.site.surface):
            raise UserError(
                f"The surface covers {self._file}, so a candidate could grade itself. Move what may change, "
                "such as the prompt or the solver, to a file of its own."
            )
        self._require_python()
        super().check(checkout)

    def programs(self) -> Sequence[str]:
        return [self._python]

    def try_start(self, checkout: Path) -> None:
        with self._players.worker(checkout, time.monotonic() + self.config.timeout_seconds) as worker:
            worker.clean()

    def answer(
        self, checkout: Path, episode: Episode, deadline: float
    ) -> tuple[dict[str, Any], float, list[str] | None]:
        fields = episode.case.fields
        return call(self._players, checkout, episode, [fields, _OWN in fields], deadline)

    def _confinement(self, hidden: Sequence[Path]) -> Confinement:
        usual = super()._confinement(hidden)
        return replace(usual, variables={**usual.variables, "CRUCIBLE_INSPECT": json.dumps(self._settings)})

    def _require_python(self) -> None:
        if not find_program(self._python, self.site.repository):
            raise UserError(
                f"assay.python is {self.config.python}, which was not found. Name an interpreter."
            )

    def _own_samples(self, wanted: str | int | tuple[str, ...]) -> tuple[Path, tuple[Path, ...]]:
        """A table of all, the first so many or those with these ids, and the dataset's file if it has one."""
        self._require_python()
        file = self.site.scratch / "inspect-samples.jsonl"
        done = subprocess.run(
            [self._python, "-B", str(_SCRIPT), str(file)],
            cwd=self.site.repository,
            env=os.environ | {"CRUCIBLE_INSPECT": json.dumps(self._settings)},
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )
        if done.returncode:
            said = redact(done.stderr.decode(errors="replace")).strip().rpartition("\n")[2][-500:]
            raise UserError(f"{self.config.task} could not be loaded under {self.config.python}: {said}")
        listing = json.loads(file.read_bytes())
        samples = {sample["id"]: sample for sample in listing["samples"]}
        if len(samples) < listing["count"]:
            raise UserError(f"Two samples of {self.config.task} have one id. Give each its own.")
        ids = wanted if isinstance(wanted, tuple) else [*samples][: None if wanted == "all" else int(wanted)]
        if unknown := [name for name in ids if name not in samples]:
            raise UserError(f"tasks.train names {unknown[0]!r}, which is no sample of {self.config.task}.")
        rows = (samples[name] | {"family": (samples[name]["metadata"] or {}).get("family")} for name in ids)
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return file, tuple(filter(Path.is_file, [Path(listing["location"] or ".")]))
