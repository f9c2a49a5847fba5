"""One sandbox with `server.py` in it. It plays one episode at a time, and is cleaned in between."""

import json
import os
import select
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

from actor.sandbox import Tail, send, spawn
from artifacts.checkout import remove
from assays.isolation.answers import Fault
from assays.isolation.changes import Changes, is_loaded
from assays.isolation.files import Files
from contracts.endings import Ending

type Sink = Callable[[bytes], None]

OPEN_SECONDS = 120
_SERVER = str(Path(__file__).with_name("server.py"))


class Worker:
    def __init__(self, python: Sequence[str], files: Files, echo: Sink | None) -> None:
        self.files = files
        self.printed = Tail(2**14)
        """What the present process has written to stderr."""
        self.running = False
        """Whether a process has been started, and has not ended."""
        self.altered: set[str] = set()
        """The repository's files that loading or the last episode changed, and new ones that would be run."""
        self._altered_by_loading: set[str] = set()
        self.reusable = False
        self._echo, self._prints_answers = echo, True
        self._changes: list[Changes] = []
        self._descriptors: list[int] = []
        self._input: int | None = None
        self._unsent, self._end_input, self._received = memoryview(b""), False, b""
        self._channel, theirs = socket.socketpair()
        with theirs:
            streams: dict[str, Any] = {"stdin": theirs, "stdout": PIPE, "stderr": STDOUT}
            self.process = spawn([*python, _SERVER], files.top, files.confinement, **streams)
        assert self.process.stdout
        self._own_output = self.process.stdout.fileno()
        os.set_blocking(self._own_output, False)
        self._sinks: dict[int, Sink] = {self._own_output: self._note}
        try:
            self._open(time.monotonic() + OPEN_SECONDS)
        except BaseException:
            self.stop()
            raise

    def load(self, order: dict[str, Any], deadline: float) -> None:
        self._channel.sendall(json.dumps(order | {"variables": self._variables}).encode() + b"\n")
        self._line(deadline)
        if "function" in order:
            self._prints_answers = False
            self._look()
            self._altered_by_loading = self.altered
            for changes in self._changes:
                changes.accept()

    def start(self, output: Sink) -> None:
        """Start a process, whose answer goes to `output`."""
        (requests, self._input), (answers, answering), (errors, erring) = os.pipe(), os.pipe(), os.pipe()
        for pipe in self._input, answers, errors:
            os.set_blocking(pipe, False)
        self.printed, self.running = Tail(2**14), True
        self._sinks |= {answers: output, errors: self._note}
        self.requests = requests
        """The process's end of its input, which holds what it has not read."""
        with suppress(OSError):  # `wait` says why the server has gone.
            socket.send_fds(self._channel, [b"\n"], [requests, answering, erring])
        os.close(answering)
        os.close(erring)

    def give(self, data: bytes = b"", last: bool = True) -> None:
        """Queue input, and with `last` its end."""
        self._unsent, self._end_input = memoryview(bytes(self._unsent) + data), last
        self._feed()

    def wait(self, deadline: float, enough: Callable[[], bool] = lambda: False) -> int | None:
        """The process's exit status, or None once it has said enough. Raises `TimeoutError` or `Fault`."""
        if (line := self._line(deadline, enough)) is None:
            return None
        self._drain()
        self._close_pipes()
        return int(line) if line.isdigit() else 1

    def clean(self) -> None:
        """Take back the episode's changes. Where that cannot be done, a new worker must start."""
        self.reusable = self.running
        with suppress(OSError):  # A warm process may be at work, and any other may have locked a folder.
            found = zip(self._changes, self._look(), strict=True)
            self.reusable = self.running or all(changes.undo(*paths) for changes, paths in found)

    def stop(self) -> None:
        self.process.kill()
        for pipe in self._sinks.keys() - {self._own_output}:
            # Its input ends only once it is dead, or it would take that for a request and go to work.
            hung_up = select.poll()
            hung_up.register(pipe, select.POLLHUP)
            hung_up.poll(1000)
        with self.process:
            self._close_pipes()
        self._channel.close()
        while self._descriptors:
            os.close(self._descriptors.pop())
        with suppress(OSError):  # The run's scratch folder goes in the end.
            remove(self.files.folder)

    def _open(self, deadline: float) -> None:
        """Wait for the sandbox. None of the user's code has run yet."""
        covered = json.loads(self._line(deadline) or "") if self.files.confinement.prelude else []
        self._line(deadline)
        self._variables = self.files.variables(covered)
        self._changes = self.files.watch(covered, self._descriptors)

    def _look(self) -> list[tuple[list[str], list[str]]]:
        new, altered = self._changes[0].find()
        self.altered = {*self._altered_by_loading, *altered, *filter(is_loaded, new)}
        return [(new, altered), *(changes.find() for changes in self._changes[1:])]

    def _line(self, deadline: float, enough: Callable[[], bool] = lambda: False) -> bytes | None:
        while b"\n" not in self._received:
            if enough():
                return None
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            poll = select.poll()
            for pipe in self._channel.fileno(), *self._sinks:
                poll.register(pipe, select.POLLIN)
            if self._unsent and self._input is not None:
                poll.register(self._input, select.POLLOUT)
            for pipe, _ in poll.poll(1000 * min(left, 60)):
                if pipe in self._sinks:
                    self._read(pipe)
                elif pipe == self._input:
                    self._feed()
                else:
                    self._receive()
        line, _, self._received = self._received.partition(b"\n")
        return line

    def _receive(self) -> None:
        data = b""
        with suppress(ConnectionError):
            data, descriptors, _, _ = socket.recv_fds(self._channel, 2**16, 0 if self._changes else 16)
            self._descriptors += descriptors
        self._received = (self._received + data)[-(2**16) :]
        if not data:
            self._drain()
            cause = "The evaluator could not be loaded." if not self.running else "The evaluator was killed."
            ending = Ending.ASSAY_ERROR
            if not self._changes:
                ending, cause = Ending.SANDBOX, "The evaluator's sandbox could not be started."
            raise Fault(ending, cause, self.printed.text().strip())

    def _feed(self) -> None:
        if self._input is not None:
            self._unsent = send(self._input, self._unsent)
            if self._end_input and not self._unsent:
                os.close(self._input)
                self._input = None

    def _read(self, pipe: int) -> bool:
        """Whether there may be more at once."""
        try:
            chunk = os.read(pipe, 2**16)
        except BlockingIOError:
            return False
        if not chunk:
            self._forget(pipe)
            return False
        self._sinks[pipe](chunk)
        if self._echo and (self._prints_answers or self._sinks[pipe] == self._note):
            self._echo(chunk)
        return True

    def _note(self, chunk: bytes) -> None:
        self.printed.add(chunk)

    def _drain(self) -> None:
        """Take in what the pipes hold, but do not follow a process that is still writing."""
        for pipe in list(self._sinks):
            for _ in range(17):
                if not self._read(pipe):
                    break

    def _forget(self, pipe: int) -> None:
        del self._sinks[pipe]
        if pipe != self._own_output:
            os.close(pipe)

    def _close_pipes(self) -> None:
        for pipe in self._sinks.keys() - {self._own_output}:
            self._forget(pipe)
        if self.running:
            os.close(self.requests)
        if self._input is not None:
            os.close(self._input)
        self.running, self._input, self._unsent = False, None, memoryview(b"")
