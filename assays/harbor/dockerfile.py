"""The Dockerfiles that need no container engine: FROM, WORKDIR, COPY and ENV, in their plain forms."""

import json
import posixpath
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from assays.harbor.shell import RESERVED, VARIABLES

_WITHOUT_EFFECT = {"LABEL", "MAINTAINER", "EXPOSE", "CMD"}
"""Harbor replaces an image's command with its own."""


class NeedsContainer(Exception):
    """Says what the local environment cannot honour, and quotes nothing of the task."""


@dataclass
class Recipe:
    image: str | None = None
    workdir: str = "/"
    variables: dict[str, str] = field(default_factory=lambda: dict(VARIABLES))
    folders: list[str] = field(default_factory=list)
    copies: list[tuple[Path, str]] = field(default_factory=list)
    """A file or folder, and where it goes. A target that ends in a slash is a folder."""

    def place(self, path: str) -> str:
        place = posixpath.normpath(posixpath.join(self.workdir, path))
        if taken := next((top for top in RESERVED if f"{place}/".startswith(f"{top}/")), None):
            raise NeedsContainer(f"it puts files under {taken}")
        return place


def read_recipe(context: Path) -> Recipe:
    """From a task's `environment` folder."""
    recipe = Recipe()
    for name in "docker-compose.yaml", ".dockerignore":
        if (context / name).exists():
            raise NeedsContainer(f"it has a {name}")
    if (context / "Dockerfile").exists():
        text = (context / "Dockerfile").read_text(encoding="utf-8-sig")
        for line in re.sub(r"\\[ \t]*\n", "", re.sub(r"(?m)^[ \t]*(#.*)?\n", "", text + "\n")).splitlines():
            word, _, rest = line.strip().replace("\t", " ").partition(" ")
            try:
                _follow(recipe, word.upper(), rest.strip(), context)
            except ValueError:
                raise NeedsContainer(f"its Dockerfile has a {word.upper()} that cannot be read") from None
    return recipe


def _follow(recipe: Recipe, word: str, rest: str, context: Path) -> None:
    if word in _WITHOUT_EFFECT:
        return
    if word not in ("FROM", "WORKDIR", "COPY", "ENV") or (word == "FROM" and recipe.image):
        raise NeedsContainer(f"its Dockerfile has {'several stages' if word == 'FROM' else word[:12]}")
    if "$" in rest or "<<" in rest or rest.startswith("--"):
        raise NeedsContainer(f"its Dockerfile has a {word} with a variable, a flag or a here-document")
    if word == "FROM":
        recipe.image, *_ = rest.split()
    elif word == "WORKDIR":
        recipe.workdir = recipe.place(" ".join(shlex.split(rest)))
        recipe.folders.append(recipe.workdir)
    elif word == "ENV":
        first, *others = shlex.split(rest)
        pairs = [pair.split("=", 1) for pair in (first, *others)]
        recipe.variables.update(dict(pairs) if "=" in first else {first: " ".join(others)})
    else:
        *patterns, target = json.loads(rest) if rest.startswith("[") else shlex.split(rest)
        place = recipe.place(target) + ("/" if target.endswith(("/", ".")) else "")
        recipe.copies += [(source, place) for pattern in patterns for source in _sources(pattern, context)]


def _sources(pattern: str, context: Path) -> list[Path]:
    pattern = posixpath.normpath(f"/{pattern}").lstrip("/")
    found = sorted(context.glob(pattern)) if pattern else [context]
    if not found or not all(path.resolve().is_relative_to(context.resolve()) for path in found):
        raise NeedsContainer("its Dockerfile copies a file that the environment folder does not have")
    return found
