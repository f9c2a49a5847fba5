"""The agent's home: settings, trust and conversations, in one folder that its tools cannot touch."""

import os
import re
import sqlite3
import uuid
from pathlib import Path
from typing import Any

from actor.memory.conversation import Conversation
from actor.memory.store import FILE
from actor.settings import ProjectSettings, Server, Settings
from artifacts import durable
from artifacts.lock import is_held
from artifacts.settings import read_settings
from contracts.base import digest, sha256
from contracts.errors import UserError

PROJECT_FILE = "crucible-agent.toml"


class Home:
    def __init__(self, folder: Path | None = None) -> None:
        named = folder or os.getenv("CRUCIBLE_AGENT_HOME") or "~/.crucible/agent"
        try:
            self.folder = Path(named).expanduser().resolve()
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except (OSError, RuntimeError) as error:
            fix = "Set CRUCIBLE_AGENT_HOME to a folder that you can write."
            raise UserError(f"The agent cannot keep its checkpoints in {named} ({error}). {fix}") from error

    def settings(self) -> Settings:
        file = self.folder / "settings.toml"
        return read_settings(file, Settings) if file.exists() else Settings()

    def conversation(self, id: str | None = None) -> Conversation:
        """The conversation of this id, which begins now if there is none."""
        return Conversation(self._conversation_folder(id or uuid.uuid4().hex[:12]))

    def existing(self, id: str) -> Conversation:
        if not (self._conversation_folder(id) / FILE).exists():
            raise UserError(f"There is no conversation {id} in {self.folder}. See: crucible agent list")
        return self.conversation(id)

    def unfinished(self, *command: str) -> Path:
        """A file that names the conversation of this command, for as long as it is unfinished."""
        return self.folder / "unfinished" / sha256(ascii(command).encode())

    def summaries(self) -> list[dict[str, Any]]:
        """The latest first."""
        found = []
        for file in self.folder.glob(f"conversations/*/{FILE}"):
            try:
                found += _summary(file.parent)
            except (sqlite3.Error, UserError, ValueError, LookupError) as error:
                damaged = {"id": file.parent.name, "updated": file.stat().st_mtime, "stop_reason": "damaged"}
                found.append(damaged | {"request": str(error), "model": None, "workspace": None})
        return sorted(found, key=lambda summary: -summary["updated"])

    def trusts(self, workspace: Path, name: str, server: Server) -> bool:
        return self._trust_file(workspace, name).exists() and (
            self._trust_file(workspace, name).read_text() == _terms(workspace, server)
        )

    def trust(self, workspace: Path, name: str, server: Server) -> None:
        durable.write(self._trust_file(workspace, name), _terms(workspace, server))

    def distrust(self, workspace: Path, name: str) -> None:
        self._trust_file(workspace, name).unlink(missing_ok=True)

    def _trust_file(self, workspace: Path, name: str) -> Path:
        return self.folder / "trust" / sha256(os.fsencode(f"{workspace.resolve()}\0{name}"))

    def _conversation_folder(self, id: str) -> Path:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,127}", id, re.ASCII):
            raise UserError(f"{id!r} is not the id of a conversation. See: crucible agent list")
        return self.folder / "conversations" / id


def _summary(folder: Path) -> list[dict[str, Any]]:
    """Empty for a conversation that never began."""
    with Conversation(folder) as conversation:
        steps, state = conversation.steps, conversation.state
        return [
            {
                "id": conversation.id,
                "updated": last.at,
                "request": steps[state.request.start].text,
                "stop_reason": state.request.stop_reason,
                **{key: state.labels.get(key) for key in ("model", "workspace")},
            }
            for last in steps[-1:]
        ]


def project_servers(workspace: Path) -> dict[str, Server]:
    file = workspace / PROJECT_FILE
    return read_settings(file, ProjectSettings).mcp if file.exists() else {}


def _terms(workspace: Path, server: Server) -> str:
    """Trust is in the entry and in the project's files that its command names, as they are now."""
    named = [workspace / word for word in server.command]
    files = [file for file in named if file.is_relative_to(workspace) and os.path.isfile(file)]  # noqa: PTH113
    return "1:" + digest([server.model_dump(mode="json"), [sha256(file.read_bytes()) for file in files]])


MAX_SOCKET_BYTES = 103
"""Of its path. macOS takes no more, and Linux hardly."""


def daemon_folder(home: Home) -> Path:
    """Only its owner can enter it, whatever the mode of the home."""
    folder = home.folder / "daemon"
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.chmod(0o700)
    return folder


def lock_file(home: Home) -> Path:
    return daemon_folder(home) / "lock"


def serving(home: Home) -> bool:
    return is_held(lock_file(home))


def socket_file(home: Home) -> Path:
    file = daemon_folder(home) / "socket"
    if len(bytes(file)) > MAX_SOCKET_BYTES:
        raise UserError(f"{file} is too long a path for a socket. Set CRUCIBLE_AGENT_HOME to a shorter one.")
    return file
