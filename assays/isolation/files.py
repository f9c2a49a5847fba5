"""The two ways to give a worker private files: a layer over the real ones, or else a copy."""

import json
import os
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from actor.sandbox import Confinement, bubblewrap
from actor.sandbox.toolchain import within
from assays.isolation.changes import Changes
from assays.isolation.tree import WorkingTree

LAYERS = (sys.executable, "-ESs", str(Path(bubblewrap.__file__).with_name("layers.py")))
MAX_COPIED_BYTES, MAX_COPIED_FILES = 2**24, 1000
"""A larger untracked file or folder is shown in place, read-only."""


@dataclass(frozen=True)
class ArmFiles:
    """What an episode is to find in the repository."""

    tree: WorkingTree
    checkout: Path
    absent: Sequence[str]


class Files(ABC):
    """In `folder`, which is new. `confinement` holds what the assay's settings ask for."""

    def __init__(self, arm: ArmFiles, folder: Path, confinement: Confinement) -> None:
        self.arm, self.folder = arm, folder
        self.top = arm.tree.root
        """Where the worker finds the repository."""
        self._private = self._seen_as = folder / "private"
        for name in "home", "tmp":
            (self._private / name).mkdir(parents=True)
        if confinement.mechanism in bubblewrap.MECHANISMS:
            self._seen_as = bubblewrap.SCRATCH
            self.confinement = replace(confinement, sources={self._seen_as: self._private})
        else:
            self.confinement = replace(confinement, writable=(*confinement.writable, self._private))

    @abstractmethod
    def watch(self, covered: list[str], descriptors: list[int]) -> list[Changes]:
        """The repository comes first. The arguments are what `layers.py` sent, if it ran."""

    def variables(self, covered: list[str]) -> dict[str, str]:
        found = {"TMPDIR": str(self._seen_as / "tmp"), "HOME": str(home := Path.home())}
        if self.confinement.mechanism != "none" and str(home.resolve()) not in covered:
            found["HOME"] = str(self._seen_as / "home")
            for entry in home.glob("[!.]*"):
                (self._private / "home" / entry.name).symlink_to(entry)
        return {name: value for name, value in found.items() if name not in self.confinement.env}


class LayeredFiles(Files):
    """The arm lies over the working tree, at its path. The home and temp folders get a layer too."""

    def __init__(self, arm: ArmFiles, folder: Path, confinement: Confinement) -> None:
        super().__init__(arm, folder, confinement)
        usual = {path.resolve() for path in (Path("/tmp"), Path(tempfile.gettempdir()), Path.home())}
        real = (*confinement.writable, self.top)
        places = [self.top, *(p for p in sorted(usual) if p.name and p.is_dir() and not within(p, *real))]
        plan = {
            "stage": folder / "stage",
            "checkout": arm.checkout,
            "absent": arm.absent,
            "places": places,
            "real": [self._private, *confinement.writable],
        }
        (folder / "plan.json").write_text(json.dumps(plan, default=str))
        self.confinement = replace(
            self.confinement,
            writable=(*places, *confinement.writable),
            prelude=(*LAYERS, str(folder / "plan.json")),
        )

    def watch(self, covered: list[str], descriptors: list[int]) -> list[Changes]:
        paths = [Path(f"/proc/{os.getpid()}/fd/{number}") for number in descriptors]
        repository = Changes(paths[0], paths[1], (self.arm.checkout, self.top), self.arm.absent)
        below = [(Path(place),) for place in covered[1:]]
        return [repository, *map(Changes, paths[2::2], paths[3::2], below), Changes(self._private)]


class CopiedFiles(Files):
    """Bubblewrap and our launcher show the copy at the repository's path. /tmp is read-only."""

    def __init__(self, arm: ArmFiles, folder: Path, confinement: Confinement) -> None:
        super().__init__(arm, folder, confinement)
        root, self._copy = arm.tree.root, folder / "files"
        self._left_out = {*(arm.checkout / path for path in arm.absent), *confinement.hidden}
        self._left_out |= {root / path for path in arm.absent}
        shutil.copytree(arm.checkout, self._copy, symlinks=True, ignore=self._ignored)
        shared = {path for path in confinement.writable if within(path, root) and path != root}
        large = self._add_data(shared)
        if confinement.mechanism in bubblewrap.MECHANISMS:
            self.confinement = replace(
                self.confinement,
                writable=(root, *confinement.writable),
                readable=tuple(large),
                sources={**self.confinement.sources, root: self._copy, **{path: path for path in shared}},
            )
            return
        self.top = self._copy
        self.confinement = replace(self.confinement, writable=(*self.confinement.writable, self._copy))
        for path in sorted({*large, *shared}):
            link = self._copy / path.relative_to(root)
            if not within(path.parent, *large, *shared):
                shutil.rmtree(link, ignore_errors=True)
                link.unlink(missing_ok=True)
                link.symlink_to(path)

    def watch(self, covered: list[str], descriptors: list[int]) -> list[Changes]:
        return [Changes(self._copy), Changes(self._private)]

    def _add_data(self, shared: set[Path]) -> list[Path]:
        """Copy what is untracked and small, and return the rest."""
        tree, large = self.arm.tree, []
        for name in *tree.untracked, *tree.submodules:
            source, target = tree.root / name, self._copy / name
            if source in self._left_out or source in shared or not os.access(source, os.R_OK):
                continue
            if target.is_symlink() or target.is_file():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                target.symlink_to(source.resolve())
            elif not _is_small(source) and not any(target.glob("*")):
                large.append(source)
            elif source.is_dir():
                shutil.copytree(source, target, True, self._ignored, _add, dirs_exist_ok=True)
            else:
                _add(source, target)
        return large

    def _ignored(self, folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in self._left_out]


def _add(source: str | Path, target: str | Path) -> None:
    """The arm's own file wins. A socket or a pipe is no data."""
    if Path(source).is_file() and os.access(source, os.R_OK) and not os.path.lexists(target):
        shutil.copy2(source, target)


def _is_small(path: Path) -> bool:
    if not path.is_dir():
        return path.stat().st_size <= MAX_COPIED_BYTES
    size = 0
    for count, file in enumerate(path.rglob("*")):
        size += file.lstat().st_size
        if size > MAX_COPIED_BYTES or count > MAX_COPIED_FILES or file.name == "pyvenv.cfg":
            return False
    return True
