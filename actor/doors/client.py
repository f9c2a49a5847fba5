"""`crucible agent chat`: it needs no key, runs no tool, and only carries words to and from the daemon."""

import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from actor import terminal
from actor.calls.plan import Call
from actor.doors import wire
from actor.home import Home, serving, socket_file
from contracts.errors import InfrastructureError, UserError

_ABSENT = "No daemon is serving. Start one: crucible agent serve --model provider/NAME"


class Chat:
    def __init__(self, home: Home, conversation: str | None) -> None:
        if not serving(home):
            raise UserError(_ABSENT)
        if conversation:
            home.existing(conversation).close()
        self._file, self.conversation = socket_file(home), conversation

    def talk(self) -> list[dict[str, Any]]:
        """At a terminal, neither Ctrl-C nor a request that is refused ends the chat."""
        outcomes = []
        for prompt in _prompts():
            try:
                outcomes.append(self.ask(prompt))
            except (KeyboardInterrupt, UserError) as error:
                if not terminal.has_human():
                    raise
                terminal.tell(str(error) or "\nIt stops once the step in hand is done.")
            else:
                terminal.show_answer(outcomes[-1])
        return outcomes

    def ask(self, prompt: str | None) -> dict[str, Any]:
        """The outcome. With no prompt, the last request is carried on."""
        with socket.socket(socket.AF_UNIX) as connection:
            try:
                connection.connect(str(self._file))
            except (FileNotFoundError, ConnectionRefusedError):
                raise UserError(_ABSENT) from None
            wire.send(connection, version=wire.VERSION, prompt=prompt, conversation=self.conversation)
            try:
                return self._follow(connection)
            except KeyboardInterrupt:
                wire.send(connection, stop=True)
                raise

    def _follow(self, connection: socket.socket) -> dict[str, Any]:
        for message in wire.received(connection):
            match message:
                case {"conversation": id} if id != self.conversation:
                    self.conversation = id
                    terminal.tell(f"Conversation {id}")
                case {"event": event}:
                    terminal.watch(event)
                case {"approve": call, "why": why}:
                    wire.send(
                        connection, approved=terminal.has_human() and terminal.approve(Call(**call), why)
                    )
                case {"outcome": dict(outcome)}:
                    return outcome
                case {"error": error}:
                    raise UserError(error)
        resume = f"crucible agent chat --resume {self.conversation}" if self.conversation else "ask again"
        raise InfrastructureError(f"The daemon went away. Start it again, then: {resume}")


def _prompts() -> Iterator[str | None]:
    """Each line of standard input, until it ends. None stands for `/continue`."""
    if at_terminal := terminal.has_human():
        terminal.tell("Type a request. /continue carries the last one on; Ctrl-C stops it; Ctrl-D leaves.")
        with suppress(ImportError):
            import readline  # noqa: F401  (it gives `input` editing and history)
    with suppress(EOFError, *[KeyboardInterrupt] * at_terminal):
        while True:
            if line := input("> " if at_terminal and sys.stdout.isatty() else "").strip():
                yield None if line == "/continue" else line
