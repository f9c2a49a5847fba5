"""What a confined command may reach."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Confinement:
    """The longest path decides. Where one path is in several lists, hidden wins, then writable."""

    mechanism: str
    """What `pick` returned."""
    view: Literal["listed", "whole"] = "listed"
    """`listed`: system folders, installed tools and a private temp folder.
    `whole`: every file read-only, and a private TMPDIR."""
    writable: tuple[Path, ...] = ()
    """The working folder is only readable unless it is listed here."""
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    network: bool = True
    env: tuple[str, ...] = ()
    """Names of variables to pass on. Each must be set."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Further variables, with their values."""
    sources: Mapping[Path, Path] = field(default_factory=dict)
    """Places at which another folder is shown, writable. Only for bubblewrap and our launcher."""
    prelude: tuple[str, ...] = ()
    """A command that changes the file system first, and then runs either of those two."""
