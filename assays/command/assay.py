"""Plays each episode in a fresh process of the evaluator or, with `warm`, many in one."""

import json
import select
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import JsonValue

from assays.command import words
from assays.command.config import CommandConfig
from assays.command.listener import Listener
from assays.isolation.answers import Fault
from assays.isolation.assay import IsolatedAssay
from assays.isolation.worker import Worker
from assays.protocol import Episode, Site
from contracts.endings import Ending

START_SECONDS = 60
"""How long `check` waits for the evaluator to read its input or fail."""


class CommandAssay(IsolatedAssay[CommandConfig]):
    def __init__(self, config: CommandConfig, site: Site) -> None:
        super().__init__(config, site)
        self._workers = self.pool(
            (sys.executable, "-IS"),
            lambda files: {"command": words.resolve(config.command, site, files.top)},
            lambda _: self.hidden,
        )
        self._listeners = WeakKeyDictionary[Worker, Listener]()

    def identity(self) -> dict[str, JsonValue]:
        changing = (Path("/tmp"), Path(tempfile.gettempdir()), *self.writable)
        named = words.identity(self.config.command, self.site, changing)
        return {"kind": "command", **named, "warm": self.config.warm, **super().identity()}

    def check(self, checkout: Path) -> None:
        words.check(self.config.command, self.site, checkout)
        super().check(checkout)

    def programs(self) -> Sequence[str]:
        return self.config.command[0], "python3", "python"

    def try_start(self, checkout: Path) -> None:
        """It has started once it reads. It gets the first character of a request, and never the rest."""
        deadline, listener, status = time.monotonic() + START_SECONDS, Listener(), None
        with self._workers.worker(checkout, deadline) as worker:
            worker.start(listener.add)
            worker.give(b"{", last=False)
            unread = select.poll()
            unread.register(worker.requests, select.POLLIN)
            patience = min(deadline, time.monotonic() + self.config.timeout_seconds)
            while status is None and unread.poll(0) and time.monotonic() < patience:
                with suppress(TimeoutError):
                    status = worker.wait(time.monotonic() + 0.005)
            if status is not None and (status or not listener.last):
                said = worker.printed.text().strip() or listener.tail.text().strip()
                cause = f"The evaluator exited with status {status} before it was given a task."
                raise Fault(Ending.ASSAY_ERROR, cause, said)

    def answer(
        self, checkout: Path, episode: Episode, deadline: float
    ) -> tuple[dict[str, Any], float, list[str] | None]:
        mark, warm = uuid.uuid4().hex, self.config.warm
        request = {"task": episode.case.fields, "trial": episode.trial, "seed": episode.seed, "episode": mark}
        with self._workers.worker(checkout, deadline) as worker:
            started = time.monotonic()
            if not worker.running:
                self._listeners[worker] = Listener()
                worker.start(self._listeners[worker].add)
            (listener := self._listeners[worker]).expect(mark)
            worker.give(f"{json.dumps(request)}\n".encode(), last=not warm)
            status = worker.wait(deadline, lambda: warm and bool(listener.last or listener.too_long))
            if status is None and not listener.certain:
                # That may have been stray output, so this episode ends as one in a fresh process does.
                worker.give()
                status = worker.wait(deadline)
            seconds = time.monotonic() - started
            worker.clean()
            altered, said = list(worker.altered), worker.printed.text().strip()
            listener = copy(listener)  # Another episode may take a warm worker as soon as it is back.
        if status is not None:
            listener.add(b"\n")
        if status and not (warm and listener.certain):
            cause = f"The evaluator exited with status {status}, so no answer of its counts."
            said = said or listener.tail.text().strip()
            raise Fault(Ending.ASSAY_ERROR, cause, said, listener.last)
        return listener.answer(), seconds, altered
