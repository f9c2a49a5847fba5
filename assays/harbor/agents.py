"""The agent of a campaign. Its object runs unconfined, so a candidate gives it text, never code."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from harbor.agents.factory import AgentFactory
from harbor.models.trial.config import AgentConfig
from harbor.skills import resolve_skills

from actor.chat import ChatModel
from actor.redaction import redact
from actor.sandbox import named_variables
from artifacts.inputs import MIB, decode, read_bytes
from artifacts.settings import validated
from assays.harbor.config import HarborConfig
from assays.protocol import Site
from contracts.base import sha256
from contracts.errors import UserError
from contracts.surface import in_surface

ACTOR = "assays.harbor.agent:ActorAgent"
MAX_INSTRUCTIONS = 4 * MIB
_VERSIONED = {"abc", "actor", "assays", "harbor", "typing"}
"""Packages that the contract names by version, or that hold nothing of an agent."""


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Let an import path name a module beside the campaign file. It shadows nothing and leaves no cache."""
    was, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = was


class CampaignAgent:
    def __init__(self, config: HarborConfig, site: Site) -> None:
        self._config, self._site = config, site
        self._model: ChatModel | None = None
        self.settings: dict[str, Any] = {"name": config.agent, "model_name": config.model}
        kwargs = config.kwargs
        if config.agent == "actor":
            table = config.model_dump(mode="json")["model"]
            self._model = validated(ChatModel, table if isinstance(table, dict) else {"name": table})
            self.settings, kwargs = {"name": ACTOR}, kwargs | {"model": table}
        self.settings |= {"kwargs": kwargs, "env": {name: f"${{{name}}}" for name in config.env}}
        try:
            with importing_from(site.folder):
                self._class = AgentFactory.get_agent_class_from_config(AgentConfig(**self.settings))
        except Exception as error:
            raise UserError(f"assay.agent: {error}") from None
        self._sources = self._own_code()

    def _own_code(self) -> dict[str, str]:
        """Hashes of the modules that define the agent, and of those in the repository that they import."""
        top, hashes = self._site.repository.resolve(), {}
        waiting = [base.__module__ for base in self._class.__mro__]
        while waiting:
            name = waiting.pop()
            file = _file_of(name)
            if file is None or name in hashes or name.partition(".")[0] in _VERSIONED:
                continue
            if file.is_relative_to(top) and in_surface(file.relative_to(top).as_posix(), self._site.surface):
                raise UserError(
                    f"The surface covers {file.relative_to(top)}, which is the agent's code. Harbor runs it "
                    'unconfined, so it cannot be a candidate. To improve code, use kind = "command".'
                )
            hashes[name] = sha256(file.read_bytes())
            waiting += [other for other in _imports(name, file) if _is_users(_file_of(other), top)]
        return hashes

    def identity(self) -> dict[str, Any]:
        return {"model": self._model.identity() if self._model else self._config.model, "code": self._sources}

    def check(self, checkout: Path) -> None:
        named_variables(self._config.env)
        if self.surface(checkout)[1] and not self._class.capabilities.skills:
            raise UserError(f"The agent {self._config.agent} takes no skills. Give it assay.instructions.")
        try:
            AgentFactory.run_preflight(AgentConfig(**self.settings))
        except (Exception, SystemExit) as error:
            raise UserError(f"The agent {self._config.agent} cannot run: {redact(str(error))}") from None

    def surface(self, checkout: Path) -> tuple[list[str], list[str]]:
        """The texts to add to each instruction, and the paths of the skill folders."""
        files, folders = self._config.instructions, self._config.skills
        if files is None and folders is None:
            names = [name.removesuffix("/**").removesuffix("/SKILL.md") for name in self._site.surface]
            folders = tuple(name for name in names if (checkout / name).is_dir())
            files = tuple(name for name in names if name not in folders)
        paths = [_inside(checkout, name) for name in files or ()]
        texts = [decode(read_bytes(path, MAX_INSTRUCTIONS), Path(path.name)) for path in paths]
        skills = [str(_inside(checkout, name)) for name in folders or ()]
        try:
            resolve_skills(skills)
        except (OSError, ValueError) as error:
            raise UserError(str(error).replace(f"{checkout.resolve()}/", "")) from None
        return texts, skills


def _file_of(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file).resolve() if file else None


def _is_users(file: Path | None, top: Path) -> bool:
    return file is not None and file.is_relative_to(top) and "site-packages" not in file.parts


def _imports(module: str, file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes() if file.suffix == ".py" else "")):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), sys.modules[module].__package__)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _inside(checkout: Path, name: str) -> Path:
    path, top = (checkout / name).resolve(), checkout.resolve()
    if not (path.exists() and all(at.resolve().is_relative_to(top) for at in (path, *path.rglob("*")))):
        raise UserError(
            f"{name} is not a committed file or folder, or links out of the repository. Commit it, "
            "or name what the agent is to get in assay.instructions and assay.skills."
        )
    return path
