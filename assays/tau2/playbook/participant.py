"""A script as the agent or the user of tau2's orchestrator."""

from collections.abc import Callable, Generator
from typing import Any, Literal

from assays.tau2.playbook.rules import ScriptedCall

type Script[Result] = Generator[str | list[ScriptedCall], list[str], Result]
"""Yields what it says or the tools it calls, and is sent the other side's reply or one result per call."""


class Participant:
    """It inherits from nothing, as the two packagings of tau2 name their base classes differently."""

    def __init__(self, role: Literal["assistant", "user"], begin: Callable[[str], Script[None]]) -> None:
        self._role = role
        self._begin = begin
        self._script: Script[None] | None = None
        self._calls = 0

    def generate_next_message(self, message: Any, state: None) -> tuple[Any, None]:
        from tau2.data_model.message import AssistantMessage, UserMessage

        heard = [part.content or "" for part in getattr(message, "tool_messages", [message])]
        if self._script is None:
            self._script = self._begin(heard[0])
            move = next(self._script)
        else:
            move = self._script.send(heard)
        kind = UserMessage if self._role == "user" else AssistantMessage
        if isinstance(move, str):
            return kind(role=self._role, content=move, cost=0.0), state
        return kind(role=self._role, tool_calls=[self._tool_call(call) for call in move], cost=0.0), state

    def _tool_call(self, call: ScriptedCall) -> dict[str, Any]:
        self._calls += 1
        return {"id": f"{self._role}_{self._calls}", "requestor": self._role, **call._asdict()}

    def get_init_state(self, message_history: Any = None) -> None:
        """The script holds the state."""

    def set_seed(self, seed: int) -> None:
        """Slips are drawn before the episode starts."""

    def is_stop(self, message: Any) -> bool:
        """Only the customer ends a call, with one of tau2's own tokens."""
        return False

    def stop(self, message: Any = None, state: None = None) -> None:
        """There is nothing to release."""
