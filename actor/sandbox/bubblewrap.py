"""Confinement by namespaces: the command sees a file system built from the view."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from actor.sandbox.confinement import Confinement
from actor.sandbox.toolchain import within
from actor.sandbox.view import Access, View

# `--die-with-parent` alone is not enough: it fires when the spawning thread ends, and misses a parent that
# dies during start-up. So bwrap's parent is this shell, and a watcher kills the group at the lifeline's end.
_WATCH = """
{ read -r _ < "$0"; kill -9 0; } > /dev/null 2>&1 &
"$@"
status=$?
kill -9 $!
wait $! 2> /dev/null
exit $status
"""
# As the namespace's first process this is reaped only once all the others are gone, so nothing is still
# writing when the caller looks at the files. Bubblewrap's own first process is not waited for.
_INIT = ("/bin/sh", "-c", '"$@"; exit $?', "sh")
SCRATCH = Path("/dev/shm")
"""Holds the private home and temp folder of the whole view."""

MECHANISMS = ("bubblewrap", "namespaces")
"""Those that take bubblewrap's arguments."""


def launcher(mechanism: str) -> list[str]:
    if mechanism == "bubblewrap":
        return [shutil.which("bwrap") or "bwrap"]
    return [sys.executable, "-IS", str(Path(__file__).with_name("namespaces.py"))]


def command(argv: Sequence[str], cwd: Path, confinement: Confinement, view: View, lifeline: int) -> list[str]:
    return [
        *("/bin/sh", "-c", _WATCH, f"/proc/{os.getpid()}/fd/{lifeline}"),
        *confinement.prelude,
        *launcher(confinement.mechanism),
        *("--unshare-all", "--die-with-parent", "--as-pid-1", "--cap-drop", "ALL"),
        *(["--share-net"] if confinement.network else []),
        *_mounts(view, _private_folders(confinement), confinement.sources),
        # In a session of its own, the command's `kill 0` cannot reach the watcher.
        *("--chdir", str(cwd), "--", *_INIT, shutil.which("setsid", path=os.defpath) or "setsid", *argv),
    ]


def variables(confinement: Confinement) -> dict[str, str]:
    if confinement.view == "whole":
        return {"HOME": str(SCRATCH / "home"), "TMPDIR": str(SCRATCH / "tmp")}
    return {"HOME": str(_private_folders(confinement)[-1]), "TMPDIR": "/tmp"}


def kernel_settings() -> list[str]:
    """Read-only mounts, to follow that of /proc. Root needs no capability to write to these."""
    paths = [] if os.geteuid() else [Path("/proc", name) for name in ("sys", "sysrq-trigger", "irq", "bus")]
    return [word for path in paths if path.exists() for word in ("--ro-bind", str(path), str(path))]


def _private_folders(confinement: Confinement) -> list[Path]:
    """Empty and writable. The home keeps its path, so that what is shown of it is where tools look."""
    if confinement.view == "whole":
        return []
    return [Path("/tmp"), Path.home().resolve()] if Path.home().name else [Path("/tmp")]


def _mounts(view: View, private: list[Path], sources: Mapping[Path, Path]) -> list[str]:
    mounts: dict[Path, list[str]] = {path: ["--tmpfs"] for path in private if not view.access(path)}
    mounts |= {Path("/proc"): ["--proc"], Path("/dev"): ["--dev"]}
    mounts |= {SCRATCH / name: ["--dir"] for name in ("home", "tmp")}
    mounts |= {
        path: ["--symlink", str(to)] for path, to in view.links.items() if not view.access(path.parent)
    }
    masks = [] if view.access(Path("/")) else [Path("/")]
    replaced = [place for place, source in sources.items() if place != source]
    for path, access in view.rules.items():
        if access is Access.WRITE and path.is_char_device():
            mounts[path] = ["--dev-bind", str(path)]
        elif access:
            mounts[path] = ["--bind" if access is Access.WRITE else "--ro-bind", str(path)]
        elif path.is_dir():
            mounts[path] = ["--tmpfs"]
            masks.append(path)
        else:
            mounts[path] = ["--ro-bind", "/dev/null"]  # Mounted nodev, so it cannot be opened.
        # A mount point cannot be renamed. If a parent could, the next sandbox would not cover the path.
        for parent in path.parents:
            if view.access(parent) is Access.WRITE and not within(parent, *replaced):
                mounts.setdefault(parent, ["--bind", str(parent)])
    mounts |= {place: ["--bind", str(source)] for place, source in sources.items()}
    return [
        *(word for path in sorted(mounts) for word in (*mounts[path], str(path))),
        *kernel_settings(),
        *(word for path in masks for word in ("--remount-ro", str(path))),
    ]
