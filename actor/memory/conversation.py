"""A conversation: its steps, its state and its receipts, changed in memory and made durable by `save`.

An effect's receipt is saved before it starts, under the number that its result will have. So a receipt with
no step of that number is an effect whose end nobody saw. There is at most one, since the loop stops at it.
"""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from actor.chat import ToolCall
from actor.hooks import Observer
from actor.memory.steps import ConversationState, Step
from actor.memory.store import Store, Write
from actor.outcome import Effect, Review, Stop, StopReason
from actor.redaction import redacted
from artifacts.lock import exclusive
from contracts.errors import UserError


class Conversation:
    """Kept in `folder`, whose name is its id. With no folder, checkpoints are off."""

    def __init__(self, folder: Path | None = None, id: str | None = None) -> None:
        self.folder = folder
        self.id = id or (folder.name if folder else uuid.uuid4().hex[:12])
        self.observers: Sequence[Observer] = ()
        self._store = Store(folder)
        self._children: dict[int, Conversation] = {}
        self.restore()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for child in self._children.values():
            child.close()
        self._store.close()

    def restore(self) -> None:
        """The one way back: every run starts here, whether or not the last one died."""
        self.state = ConversationState.model_validate(
            next(iter(self._store.read("SELECT json FROM state")), {})
        )
        steps = self._store.read("SELECT json FROM steps ORDER BY number")
        self.steps = [Step.model_validate(step) for step in steps]
        self._writes: list[Write] = []
        self._events: list[dict[str, Any]] = []

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be its only writer."""
        with ExitStack() as stack:
            if self.folder:
                stack.enter_context(exclusive(self.folder / "lock", f"Conversation {self.id}"))
            self.restore()
            yield

    def add(self, step: Step) -> None:
        self._writes.append(("INSERT INTO steps VALUES (?, ?)", (len(self.steps), json.dumps(step.stored()))))
        self.steps.append(step)
        self._bill(step)

    def add_review(self, review: Review) -> None:
        row = (self.state.request.start, review.model_dump_json())
        self._writes.append(("INSERT INTO reviews (request, json) VALUES (?, ?)", row))
        self._bill(review)
        self.note("review", **review.model_dump(mode="json", exclude={"responses"}))

    def _bill(self, work: Step | Review) -> None:
        self.state.request.usage += work.usage
        self.state.request.seconds += work.seconds

    def note(self, event: str, **fields: Any) -> None:
        """Put an event on the timeline, and show it to the observers."""
        self._events.append(entry := {"event": event, "at": time.time(), **redacted(fields)})
        for observe in self.observers:
            with suppress(Exception):
                observe(deepcopy(entry) | {"conversation": self.id})

    def save(self) -> None:
        self._writes.append(("REPLACE INTO state VALUES (0, ?)", (self.state.model_dump_json(),)))
        try:
            self._store.save(self._writes, self._events)
        except sqlite3.Error as error:
            raise Stop(
                StopReason.CHECKPOINT_FAILED, f"The checkpoint could not be saved: {error}."
            ) from error
        self._writes, self._events = [], []

    def pending(self) -> tuple[ToolCall, ...]:
        """The calls of the last batch that have no result yet."""
        done = len(self.last_results())
        return self.steps[-done - 1].message.tool_calls[done:] if self.steps else ()

    def last_results(self) -> list[Step]:
        return list(takewhile(lambda step: step.kind == "result", reversed(self.steps)))[::-1]

    def give_receipt(self, tool: str, arguments: dict[str, Any]) -> None:
        effect = Effect(conversation=self.id, step=len(self.steps), tool=tool, arguments=redacted(arguments))
        row = (effect.step, json.dumps(effect.model_dump()))
        self._writes.append(("INSERT INTO receipts (step, effect) VALUES (?, ?)", row))
        self.save()

    def uncertain(self) -> Effect | None:
        """The effect that waits for reconciliation, here or in a sub-agent."""
        query = "SELECT effect FROM receipts WHERE step = ? AND reconciled IS NULL"
        if found := self._store.read(query, len(self.steps)):
            return Effect.model_validate(found[0])
        return self.child(len(self.steps)).uncertain() if self.has_child(len(self.steps)) else None

    def reconciled(self) -> dict[str, Any] | None:
        """What the user said of the next call's effect: `done` and `note`."""
        query = "SELECT reconciled FROM receipts WHERE step = ? AND reconciled IS NOT NULL"
        return next(iter(self._store.read(query, len(self.steps))), None)

    def reconcile(self, done: bool, note: str = "") -> Effect:
        """Say whether the uncertain effect took place. Either way, that call never runs again."""
        with self.held():
            if (effect := self.uncertain()) is None:
                raise UserError(f"Conversation {self.id} has no uncertain effect.")
            if effect.conversation != self.id:
                return self.child(len(self.steps)).reconcile(done, note)
            finding = json.dumps(redacted({"done": done, "note": note}))
            self._writes.append(("UPDATE receipts SET reconciled = ? WHERE step = ?", (finding, effect.step)))
            self.note("reconciled", step=effect.step, tool=effect.tool, done=done, note=note)
            self.save()
        return effect

    def child(self, step: int) -> "Conversation":
        """The conversation of the sub-agent that the call at this step starts."""
        if step not in self._children:
            folder = self.folder / "delegated" / str(step) if self.folder else None
            self._children[step] = Conversation(folder, f"{self.id}/{step}")
        return self._children[step]

    def has_child(self, step: int) -> bool:
        return step in self._children or bool(
            self.folder and (self.folder / "delegated" / str(step)).exists()
        )

    def reviews(self) -> list[Review]:
        """Of the request in hand."""
        query = "SELECT json FROM reviews WHERE request = ? ORDER BY number"
        return [Review.model_validate(row) for row in self._store.read(query, self.state.request.start)]

    def timeline(self) -> list[dict[str, Any]]:
        """With the events of sub-agents, in the order of time."""
        events = self._store.read("SELECT json FROM timeline ORDER BY number")
        events = [event | {"conversation": self.id} for event in events]
        for step in filter(self.has_child, range(len(self.steps) + 1)):
            events += self.child(step).timeline()
        return sorted(events, key=lambda event: event["at"])
