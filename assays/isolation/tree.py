"""The user's working tree, whose data an arm gets, and whose code it must not get."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from actor.sandbox.toolchain import SCRIPT_SUFFIXES, within
from artifacts.location import locate, own_git_dir
from artifacts.objects import SUBMODULE
from artifacts.plumbing import Plumbing
from contracts.errors import UserError
from contracts.surface import in_surface

_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d+)\n")
_OR_HIDE = "If no episode needs it, list it in assay.hidden."


class WorkingTree:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def tracked(self) -> dict[str, int]:
        """The mode of each path."""
        return {row.partition("\t")[2]: int(row[:6], 8) for row in self._git("ls-files", "-z", "--stage")}

    @cached_property
    def submodules(self) -> list[str]:
        return [path for path, mode in self.tracked.items() if mode == SUBMODULE]

    @cached_property
    def untracked(self) -> list[str]:
        """With the ignored ones. A folder that holds no tracked file is one path."""
        paths = (path.rstrip("/") for path in self._git("ls-files", "-z", "--others", "--directory"))
        return [path for path in paths if Path(path).name != "__pycache__"]

    def absent_from(self, checkout: Path) -> list[str]:
        """What would show through the checkout, though it is the working tree's code and not the arm's."""
        absent = []
        for path in self.tracked:
            try:
                os.lstat(f"{checkout}/{path}")
            except FileNotFoundError:
                absent.append(path)
            except OSError:  # The arm has a file in place of its folder.
                continue
        caches = {Path(path).parent / "__pycache__" for path in self.tracked if path.endswith(".py")}
        stale = (path for path in caches if (self.root / path).is_dir() and (checkout / path.parent).is_dir())
        return absent + list(map(str, stale))

    def complete(self, checkout: Path, hidden: Iterable[Path]) -> None:
        """Give a checkout its LFS files, and refuse one whose data this machine has not fetched."""
        for path in self.submodules:
            folder = self.root / path
            if (checkout / path).is_dir() and not within(folder, *hidden) and not any(folder.glob("*")):
                raise UserError(
                    f"The submodule {path} is empty. Run `git submodule update --init`. {_OR_HIDE}"
                )
        for path in self._in_lfs:
            file = checkout / path
            small = file.is_file() and not file.is_symlink() and file.stat().st_size < 1024
            if (
                small
                and not within(self.root / path, *hidden)
                and (found := _POINTER.match(file.read_bytes()))
            ):
                self._fill(file, path, found[1].decode(), int(found[2]))

    def ways_back(self, programs: Iterable[Path]) -> Iterator[str]:
        """How code in a copy at another path would still run the working tree's."""
        top = re.compile(re.escape(str(self.root)) + r"(?![\w.-])(?!/[^\s'\"]*site-packages)")
        prefixes = {program.parent.parent for program in programs} | set(self._environments())
        for prefix in sorted(prefixes):
            for file in prefix.glob("lib/python3*/*-packages/*"):
                pointer = file.suffix in (".pth", ".egg-link") or "editable" in file.name
                if pointer and file.is_file() and top.search(file.read_text(errors="replace")):
                    yield f"{file} is an editable install of the working tree"
        for folder in (self.root / path for path in self.untracked if Path(path).name == "node_modules"):
            for link in filter(Path.is_symlink, (*folder.glob("*"), *folder.glob("@*/*"))):
                if within(link.resolve(), self.root) and "node_modules" not in link.resolve().parts:
                    yield f"{link} links to the working tree"
        for path in self._git("grep", "-zlF", "--cached", "-e", str(self.root), ok=(0, 1)):
            if Path(path).suffix in SCRIPT_SUFFIXES:
                yield f"{path} names the working tree by its absolute path"

    def installed_copy(self, programs: Iterable[Path], surface: Sequence[str]) -> str | None:
        """A surface file that `pip install .` has copied, and that only the copy makes importable."""
        modules = [path for path in self.tracked if path.endswith(".py") and in_surface(path, surface)]
        for prefix in {program.parent.parent for program in programs} if modules else ():
            for file in prefix.glob("lib/python3*/*-packages/*.dist-info/direct_url.json"):
                source = re.search(r'"file://([^"]*)"', file.read_text(errors="replace"))
                if source and within(Path(unquote(source[1])), self.root):
                    record = file.with_name("RECORD").read_text(errors="replace").splitlines()
                    copies = tuple(f"/{line.partition(',')[0]}" for line in record)
                    if path := next((path for path in modules if path.endswith(copies)), None):
                        return path
        return None

    def _environments(self) -> Iterator[Path]:
        yield Path.home() / ".local"
        folders = (self.root / path for path in self.untracked)
        yield from (folder for folder in folders if os.access(folder / "pyvenv.cfg", os.F_OK))

    @cached_property
    def _in_lfs(self) -> list[str]:
        if not any(path.endswith(".gitattributes") for path in self.tracked):
            return []
        return self._git("ls-files", "-z", ":(attr:filter=lfs)")

    def _fill(self, file: Path, path: str, oid: str, size: int) -> None:
        store = locate(self.root)[1] / "lfs" / "objects"
        for source in store / oid[:2] / oid[2:4] / oid, self.root / path:
            if source.is_file() and source.stat().st_size == size:
                file.unlink()
                try:
                    file.hardlink_to(source)  # No episode writes to a checkout.
                except OSError:
                    shutil.copyfile(source, file)
                return
        raise UserError(f"{path} is in Git LFS, and has not been fetched. Run `git lfs pull`. {_OR_HIDE}")

    def _git(self, *words: str, ok: tuple[int, ...] = (0,)) -> list[str]:
        return os.fsdecode(Plumbing(own_git_dir(self.root), self.root).run(*words, ok=ok)).split("\0")[:-1]


def holds_data(path: Path, apart: Sequence[Path]) -> bool:
    """Whether this is, or holds, a file that is no setting, cache or installed tool."""
    tool = path.name in ("node_modules", "__pycache__") or os.access(path / "pyvenv.cfg", os.F_OK)
    if tool or path.name.startswith(".") or path.suffix in (".toml", ".egg-info") or within(path, *apart):
        return False
    return path.is_symlink() or not path.is_dir() or any(holds_data(entry, apart) for entry in path.glob("*"))
