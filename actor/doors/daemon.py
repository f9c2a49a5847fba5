"""`crucible agent serve`: one process for chat clients, channels and schedules."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from actor.answering import answer
from actor.assembly import PromptText, agent_from_options, check_workspace
from actor.calls.plan import Call
from actor.doors import schedules, wire
from actor.doors.channels.channel import channels
from actor.doors.jobs import Jobs
from actor.doors.workers import DaemonContext, ThreadGroup, cause, log
from actor.home import Home, lock_file, socket_file
from actor.options import AgentOptions
from artifacts.lock import exclusive
from artifacts.settings import validated
from contracts.base import Frozen
from contracts.errors import InfrastructureError, UserError

GRACE_SECONDS = 10.0
"""For the calls and replies that are under way when it is told to stop."""


def serve(options: AgentOptions) -> dict[str, Any]:
    home, threads, started = Home(), ThreadGroup(), time.monotonic()
    with ExitStack() as stack:
        stack.enter_context(exclusive(lock_file(home), f"The daemon of {home.folder}"))
        agent = replace(
            stack.enter_context(agent_from_options(options, home, log)), interrupted=threads.stopping.is_set
        )
        context = DaemonContext(agent, home, stack.enter_context(Jobs(home)), threads)
        bound = channels(home.settings(), context)
        stack.callback(threads.stop, GRACE_SECONDS)
        listener = stack.enter_context(_listening(file := socket_file(home)))
        threads.start(partial(schedules.run_due, context))
        for channel in bound:
            log(f"{channel.service.name}: bound to {', '.join(channel.service.sources) or 'nothing yet'}.")
            threads.start(channel.listen, awaited=False)
        with suppress(KeyboardInterrupt):
            log(f"Serving {agent.labels['workspace']} on {file}. To talk to it: crucible agent chat")
            while not threads.stopping.is_set():
                with suppress(TimeoutError):
                    threads.start(ClientConnection(listener.accept()[0], context).serve)
        log("Stopping. What is unfinished carries on at the next start.")
    if threads.failure:
        raise InfrastructureError(
            f"The daemon failed. Mend this, then start it again: {cause(threads.failure)}"
        )
    return {"socket": str(file), "seconds": time.monotonic() - started}


@contextmanager
def _listening(file: Path) -> Iterator[socket.socket]:
    """The caller holds the lock, so a socket that is there already is stale."""
    file.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        usual = os.umask(0o177)
        try:
            listener.bind(str(file))
        finally:
            os.umask(usual)
        try:
            listener.listen()
            listener.settimeout(0.5)
            yield listener
        finally:
            file.unlink(missing_ok=True)


class _ClientRequest(Frozen):
    version: int
    prompt: PromptText | None
    conversation: str | None


class ClientConnection:
    """The daemon's side of one request from a chat client."""

    def __init__(self, connection: socket.socket, context: DaemonContext) -> None:
        self._connection, self._context = connection, context
        self._incoming = wire.received(connection)
        self._decisions = SimpleQueue[bool]()
        self._gone, self._stopped = threading.Event(), threading.Event()

    def serve(self) -> None:
        with self._connection:
            try:
                wire.send(self._connection, outcome=self._run(next(self._incoming, {})))
            except Exception as error:
                wire.send(self._connection, error=cause(error))
            finally:
                with suppress(OSError):
                    self._connection.shutdown(socket.SHUT_RDWR)

    def _run(self, first: dict[str, Any]) -> dict[str, Any]:
        if first.get("version") != wire.VERSION:
            raise UserError("The daemon is of another release than this client. Start it again.")
        request, home, agent = validated(_ClientRequest, first), self._context.home, self._context.agent
        self._context.threads.start(self._listen, awaited=False)
        agent = replace(
            agent,
            approver=self._approve,
            observers=[*agent.observers, lambda event: wire.send(self._connection, event=event)],
            interrupted=lambda: self._stopped.is_set() or self._context.threads.stopping.is_set(),
            limits=replace(agent.limits, seconds=float("inf")),
        )
        with home.existing(request.conversation) if request.conversation else home.conversation() as held:
            check_workspace(held.state.labels, agent.labels["workspace"], "Start the daemon there.")
            wire.send(self._connection, conversation=held.id)
            with self._context.turn(held.id):
                held.restore()
                return answer(agent, request.prompt, held)

    def _listen(self) -> None:
        for message in self._incoming:
            if message.get("stop"):
                self._stopped.set()
            self._decisions.put(message.get("approved") is True)
        self._gone.set()
        self._decisions.put(False)

    def _approve(self, call: Call, why: str) -> bool:
        if self._gone.is_set():
            return False
        wire.send(self._connection, approve=asdict(call), why=why)
        return self._decisions.get()
