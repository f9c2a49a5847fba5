"""Loads a function once for each job, and plays each episode in a copy of that process."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from actor.sandbox import Tail, find_program
from artifacts.tables.table import Header
from assays.command.tasks import in_other_worktrees
from assays.isolation.answers import MAX_ANSWER, TOO_LONG, Fault
from assays.isolation.assay import IsolatedAssay
from assays.isolation.files import Files
from assays.isolation.pool import Pool
from assays.protocol import Episode, Packs, Site, Tasks
from assays.python.config import PythonConfig
from assays.python.functions import Function
from assays.python.gold import gold_tables
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.surface import in_surface


class PythonAssay(IsolatedAssay[PythonConfig]):
    def __init__(self, config: PythonConfig, site: Site) -> None:
        super().__init__(config, site)
        self._python = str(site.repository / config.python) if "/" in config.python else config.python
        self._grading = Function(config.function or str(config.grader))
        self._agents = None
        if config.agent:
            self._agents = self._loading(Function(config.agent), self._hidden_from_agent)
            self._graders = self._loading(self._grading, self._surface, secret=False)
        else:
            self._graders = self._loading(self._grading, lambda _: self.hidden)

    def identity(self) -> dict[str, JsonValue]:
        named = self.config.model_dump(mode="json", include={"kind", "function", "agent", "grader", "inputs"})
        return named | super().identity()

    def packs(self, tasks: Tasks) -> Packs:
        packs = super().packs(tasks)
        for key, cases in ("train", packs.train), ("sealed", packs.sealed):
            found = Header({name: None for case in cases for name in case.fields})
            for name in self.config.inputs if cases else ():
                if found.position(name) is None:
                    raise UserError(f"assay.inputs names {name}, which no task of tasks.{key} has. Mend it.")
        if self._agents:
            root, cases = self.tree.root, [*packs.train, *packs.sealed]
            folders = root, *{path.parent for path in (*self.train_paths, *packs.sealed_paths)}
            surface = {root / name for name in self.tree.tracked if in_surface(name, self.site.surface)}
            self.train_paths += tuple(set(gold_tables(folders, cases, self.config.inputs)) - surface)
        return packs

    def check(self, checkout: Path) -> None:
        if not find_program(self._python, checkout):
            raise UserError(
                f"assay.python is {self.config.python}, which was not found. Name an interpreter."
            )
        file = self._grading.file(checkout)
        if file is None:
            raise UserError(
                f"The assay names {self._grading.target}, which is in no file of the commit. "
                "Commit it, and give its path from the top of the repository."
            )
        if in_surface(file, self.site.surface):
            raise UserError(f"The surface covers {file}, so a candidate could grade itself. Narrow it.")
        if self.config.agent and Function(self.config.agent).file(checkout) == file:
            raise UserError(f"The agent must not see {file}, which holds the grader. Give each its own file.")
        super().check(checkout)

    def programs(self) -> Sequence[str]:
        return [self._python]

    def try_start(self, checkout: Path) -> None:
        for pool in filter(None, (self._agents, self._graders)):
            with pool.worker(checkout, time.monotonic() + self.config.timeout_seconds) as worker:
                worker.clean()

    def answer(
        self, checkout: Path, episode: Episode, deadline: float
    ) -> tuple[dict[str, Any], float, list[str] | None]:
        task = episode.case.fields
        if not self._agents:
            value, seconds, altered = call(self._graders, checkout, episode, [task], deadline)
            return _as_answer(value), seconds, altered
        header, cells = Header(task), list(task.values())
        places = {name: header.position(name) for name in self.config.inputs}
        inputs = {name: cells[place] for name, place in places.items() if place is not None}
        output, seconds, _ = call(self._agents, checkout, episode, [inputs], deadline)
        value, _, _ = call(self._graders, checkout, episode, [task, output], deadline)
        turns = ("user", inputs), ("assistant", output)
        trajectory = [{"role": role, "content": _text(content)} for role, content in turns]
        return {"trajectory": trajectory} | _as_answer(value), seconds, None

    def hints(self, said: str) -> Iterator[str]:
        yield from super().hints(said)
        if self._agents and any(word in said for word in ("No module named", "No such file", "Permission")):
            yield "The agent cannot see the grader's file or the tasks, nor the grader the surface."
        if "No module named" in said:
            yield f"It ran under {self.config.python}. assay.python can name another interpreter."

    def _loading(
        self, function: Function, hidden: Callable[[Path], Sequence[Path]], secret: bool = True
    ) -> Pool:
        def order(files: Files) -> dict[str, Any]:
            return {"function": function.order(files.arm.checkout)}

        return self.pool([self._python], order, hidden, secret)

    def _hidden_from_agent(self, checkout: Path) -> list[Path]:
        grader = self.tree.root / str(self._grading.file(checkout))
        paths = [*self.hidden, *self.train_paths, grader, *grader.parent.glob(f"__pycache__/{grader.stem}.*")]
        return paths + [twin for path in paths for twin in in_other_worktrees(path, self.site)]

    def _surface(self, checkout: Path) -> list[Path]:
        """The grader gets none of it, so no code of the candidate's can run there."""
        files = (parent / name for parent, _, names in checkout.walk() for name in names)
        paths = (str(file)[len(str(checkout)) + 1 :] for file in files) if self.site.surface else ()
        return [self.tree.root / path for path in paths if in_surface(path, self.site.surface)]


def call(
    pool: Pool, checkout: Path, episode: Episode, arguments: list[Any], deadline: float
) -> tuple[Any, float, list[str]]:
    returned = Tail(MAX_ANSWER)
    with pool.worker(checkout, deadline) as worker:
        started = time.monotonic()
        worker.start(returned.add)
        worker.give(
            json.dumps({"arguments": arguments, "seed": episode.seed, "trial": episode.trial}).encode()
        )
        status = worker.wait(deadline)
        seconds = time.monotonic() - started
        worker.clean()
        altered, said = list(worker.altered), worker.printed.text().strip()
    if status or not returned.seen:
        raise Fault(Ending.ASSAY_ERROR, f"The function did not return (status {status}).", said)
    if returned.seen > MAX_ANSWER:
        raise Fault(Ending.BAD_ANSWER, TOO_LONG)
    try:
        return json.loads(returned.text()), seconds, altered
    except (ValueError, RecursionError):
        raise Fault(Ending.BAD_ANSWER, "The function's value could not be read as JSON.") from None


def _as_answer(value: Any) -> dict[str, Any]:
    """A bare number or truth value is the reward."""
    answer: dict[str, Any] = value if isinstance(value, dict) else {"reward": value}
    return answer | {"reward": float(answer["reward"])} if isinstance(answer.get("reward"), bool) else answer


def _text(value: Any) -> str:
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
