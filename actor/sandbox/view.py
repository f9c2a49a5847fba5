"""One table of paths and access, which each mechanism then enforces."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from actor.sandbox.confinement import Confinement
from actor.sandbox.toolchain import installation, toolchain, within

_SYSTEM_SECRETS = tuple(Path("/etc", name) for name in ("shadow", "shadow-", "gshadow", "ssh", "ssl/private"))


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


@dataclass(frozen=True)
class View:
    rules: dict[Path, Access]
    """Real paths that exist, parents first. Each differs from what it would inherit."""
    links: dict[Path, Path]
    """The symbolic links on the way to those paths."""

    def access(self, path: Path) -> Access:
        return next((self.rules[at] for at in reversed(self.rules) if within(path, at)), Access.NONE)

    def below(self, folder: Path) -> dict[Path, Access]:
        return {
            path: access for path, access in self.rules.items() if path != folder and within(path, folder)
        }


def view_of(confinement: Confinement, argv: Sequence[str], cwd: Path) -> View:
    layers: list[tuple[Iterable[Path], Access]]
    if confinement.view == "whole":
        layers = [([Path("/"), *installation()], Access.READ)]
    else:
        # Tools that lie in a writable folder stay writable.
        tools = [path for path in toolchain(argv) if not within(path, *confinement.writable)]
        layers = [(tools, Access.READ), (_SYSTEM_SECRETS, Access.NONE)]
    if not within(cwd, *confinement.writable):
        layers.append(([cwd], Access.READ))
    layers += [
        (confinement.readable, Access.READ),
        (confinement.writable, Access.WRITE),
        (confinement.hidden, Access.NONE),
    ]
    view, wanted, seen = View({}, {}), {}, set[Path]()
    for paths, access in layers:
        for path in paths:
            if os.access(path, os.F_OK):
                wanted[real := Path(os.path.realpath(path))] = access
                if access and real != path:
                    _find_links(path.absolute(), view.links, seen)
    for path, access in sorted(wanted.items()):
        if view.access(path) != access:
            view.rules[path] = access
    return view


def _find_links(path: Path, links: dict[Path, Path], seen: set[Path]) -> None:
    while path not in seen:
        seen.add(path)
        if path.is_symlink():
            place = Path(os.path.realpath(path.parent), path.name)
            links[place] = path.readlink()
            _find_links(place.parent / links[place], links, seen)
        path = path.parent
