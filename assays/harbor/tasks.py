"""Task folders, their content hashes, and the packs that are drawn from them."""

import asyncio
import hashlib
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from harbor.models.task.task import Task
from pydantic_core import to_json

from actor.redaction import redact
from assays.harbor.config import HarborConfig
from assays.protocol import Case, Packs, Site, Tasks, apart
from contracts.base import digest, sha256
from contracts.errors import UserError
from contracts.surface import in_surface

_ASKED = ("instruction.md", "trajectory.json", "environment", "tests", "steps")
_LABELS = ("task", "metadata", "source")
_LITTER = ("__pycache__", ".DS_Store")

type Named = list[tuple[str, Path]]
"""Task folders with their names, which in Harbor's cache are not the folders' own."""


def find_tasks(folder: Path) -> list[Path]:
    """The task that a folder is, or those directly in it. One that lacks a file is still found."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a Harbor task, or a folder of them.")
    places = [folder] if (folder / "task.toml").exists() else sorted(folder.iterdir())
    if found := [at for at in places if (at / "task.toml").exists() or (at / "instruction.md").exists()]:
        return found
    raise UserError(f"{folder} holds no Harbor task. Each is a folder with task.toml and instruction.md.")


def content_of(folder: Path) -> str:
    """What a task asks, where it runs and how it is graded. Renaming or regrouping it changes nothing."""
    settings = tomllib.loads((folder / "task.toml").read_text(encoding="utf-8"))
    hashes = {"task.toml": sha256(to_json({key: settings[key] for key in sorted({*settings} - {*_LABELS})}))}
    for path in _files(folder):
        with path.open("rb") as file:
            hashes[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)


def _files(folder: Path) -> Iterator[Path]:
    for top in (folder / name for name in _ASKED):
        for path in (top, *top.rglob("*")):
            if path.is_file() and not any(part in _LITTER for part in path.relative_to(folder).parts):
                yield path


def folder_of(case: Case) -> Path:
    assert case.folder
    return case.folder


class HarborTasks:
    """Reads tasks from the user's folders or Harbor's cache, never from a checkout."""

    def __init__(self, config: HarborConfig, site: Site) -> None:
        self._config, self._site = config, site
        self._hidden: dict[Path, None] = {}

    def packs(self, tasks: Tasks) -> Packs:
        """A list is taken as it is. A sealed folder or a count is kept apart from the other pack."""
        sealed = [] if isinstance(tasks.sealed, int) else self._named("sealed", tasks.sealed or ())
        if isinstance(tasks.train, int):
            others = [] if self._is_dataset(tasks.sealed) else sealed
            train = self._draw("train", tasks.train, others, by_family=bool(tasks.sealed) and not others)
        else:
            train = self._named("train", tasks.train)
        if not train:
            raise UserError("tasks.train names no task. Give a folder of tasks, a list or a count.")
        if isinstance(tasks.sealed, int):
            sealed = self._draw("sealed", tasks.sealed, train) if tasks.sealed else []
        elif isinstance(tasks.sealed, str) and not (sealed := apart(sealed, train)):
            raise UserError(
                "tasks.sealed: every task shares its name, its family or its content with a train task. "
                "Seal other tasks, or leave the key out to search without a seal."
            )
        if isinstance(tasks.practice, int):
            practice = self._draw("practice", tasks.practice, train + sealed) if tasks.practice else []
        else:
            practice = self._named("practice", tasks.practice or ())
        return Packs(train, sealed, tuple(self._hidden), tuple(self._hidden), practice)

    def _named(self, key: str, choice: str | tuple[str, ...]) -> list[Case]:
        if isinstance(choice, str):
            folders = self._found(self._path(choice))
        elif self._config.dataset is None or not choice:
            folders = [task for name in choice for task in self._found(self._path(name))]
        else:
            known = dict(self._dataset)
            if place := next((place for place, name in enumerate(choice, 1) if name not in known), None):
                raise UserError(
                    f"tasks.{key}: name number {place} is not in the dataset. Check its spelling."
                )
            folders = [(name, known[name]) for name in choice]
        return self._cases(folders, key, private=key == "sealed")

    def _draw(self, key: str, count: int, others: list[Case], by_family: bool = False) -> list[Case]:
        """In a fixed shuffle. Taking whole families leaves some for a pack that is drawn later."""
        cases = apart(self._cases(self._dataset, key, private=True), others)
        cases.sort(key=lambda case: (digest(case.family) if by_family else "", digest(case.id)))
        if not 0 <= count <= len(cases):
            beside = " apart from the other pack" if others else ""
            raise UserError(f"tasks.{key} asks for {count} tasks, but the dataset has {len(cases)}{beside}.")
        return cases[:count]

    def _cases(self, folders: Named, key: str, private: bool) -> list[Case]:
        cases = []
        for place, (name, folder) in enumerate(folders, 1):
            try:
                family = Task(folder).config.metadata.get(self._config.family)
                family = name if family in (None, "") else str(family)
                cases.append(Case(name, family, content_of(folder), {}, folder))
            except (OSError, ValueError, RuntimeError) as error:
                which = f"task number {place}" if private else folder
                cause = type(error).__name__ if private else error
                raise UserError(
                    f"tasks.{key}: {which} is not a valid Harbor task ({cause}). Mend it."
                ) from None
        return cases

    @cached_property
    def _dataset(self) -> Named:
        name = self._config.dataset
        if name is None:
            raise UserError('A count in [tasks] needs assay.dataset: a folder of tasks, or "name@version".')
        if "@" not in name or self._path(name).exists():
            return self._found(self._path(name))
        registry = self._path(self._config.registry) if self._config.registry else None
        try:
            with ThreadPoolExecutor(1) as thread:  # The caller may have an event loop of its own.
                folders = thread.submit(asyncio.run, _download(name, registry)).result()
        except Exception as error:
            raise UserError(f"Harbor could not get the dataset {name}: {redact(str(error))}") from None
        for _, folder in folders:
            self._hide(folder)
        return sorted(folders)

    def _is_dataset(self, choice: object) -> bool:
        dataset = self._config.dataset
        return isinstance(choice, str) and dataset is not None and self._path(choice) == self._path(dataset)

    def _found(self, folder: Path) -> Named:
        """Hiding the whole folder also hides the tasks' names."""
        tasks, whole = find_tasks(folder), not self._site.folder.resolve().is_relative_to(folder)
        for place in [folder, *filter(Path.is_symlink, tasks)] if whole else tasks:
            self._hide(place.resolve())
        return [(task.name, task) for task in tasks]

    def _hide(self, folder: Path) -> None:
        top, surface = self._site.repository.resolve(), self._site.surface
        if folder.is_relative_to(top) and any(
            in_surface(path.relative_to(top).as_posix(), surface) for path in folder.rglob("*")
        ):
            raise UserError("The surface covers task files, which are frozen. Narrow it, or move the tasks.")
        self._hidden[folder] = None

    def _path(self, name: str) -> Path:
        return (self._site.folder / Path(name).expanduser()).resolve()


async def _download(dataset: str, registry: Path | None) -> Named:
    from harbor.models.job.config import DatasetConfig
    from harbor.tasks.client import TaskClient

    name, _, version = dataset.partition("@")
    pin = {"ref" if "/" in name else "version": version}
    tasks = await DatasetConfig(name=name, registry_path=registry, **pin).get_task_configs()
    ids = [task.get_task_id() for task in tasks]
    results = (await TaskClient().download_tasks(ids)).results
    return [(task.get_name(), result.path.resolve()) for task, result in zip(ids, results, strict=True)]
