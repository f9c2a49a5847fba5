"""A long-lived sandbox whose root is a folder of ours, and a shell in it that runs commands.

The host never opens a path that the sandbox could have changed: data crosses in files that the host made and
holds open.
"""

import asyncio
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

from actor.sandbox import Confinement, bubblewrap, spawn
from actor.sandbox.choice import probe
from actor.sandbox.view import view_of
from contracts.errors import UserError

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix")
"""This machine's, and read-only."""
RESERVED = (*SYSTEM, "/proc", "/dev", "/run", "/tests", "/logs/verifier")
VARIABLES = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
KILLED = 137

_EXCHANGE = "/run/exchange"
# As process 1, this shell cannot be signalled from inside.
_SERVER = 'set -m; exec 2> /dev/null; while IFS= read -r -d "" order; do eval "$order"; done'


class LocalSandboxError(Exception):
    """The sandbox did not start, or was lost. Trial results know it by this name."""


class SharedFile(NamedTuple):
    file: IO[bytes]
    inside: str
    """Its path in the sandbox."""


@cache
def launcher() -> list[str]:
    """Sandlock is no fallback: ordinary commands fail in its chroot, so right answers would score 0."""
    for mechanism in bubblewrap.MECHANISMS:
        if probe(mechanism) is None:
            return bubblewrap.launcher(mechanism)
    raise UserError(
        "The local environment needs Linux with user namespaces, which do not work here. "
        "On Ubuntu 24.04, run as root: apt install bubblewrap apparmor-profiles && "
        "apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict "
        "(this lasts until a restart)."
    )


def arguments(home: Path, hidden: Sequence[Path], network: bool, grading: bool) -> list[str]:
    """Both phases see the same root. Only the grading one has /tests and /logs/verifier to write to.

    Every folder that leads to a mount point is one itself, so no phase can swap it for a symlink.
    """
    words = ["--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-drop", "ALL"]
    words += ["--as-pid-1", "--new-session", "--clearenv", *(["--share-net"] if network else [])]
    words += ["--bind", str(home / "root"), "/", "--bind", str(home / "logs"), "/logs"]
    for name, place in ("tests", "/tests"), ("verifier", "/logs/verifier"):
        words += ["--bind" if grading else "--ro-bind", str(home / name), place]
    words += ["--proc", "/proc", *bubblewrap.kernel_settings(), "--dev", "/dev", "--tmpfs", "/run"]
    words += ["--bind", str(home / "exchange"), _EXCHANGE]
    if (resolver := Path("/etc/resolv.conf").resolve()).is_relative_to("/run") and resolver.exists():
        words += ["--ro-bind", str(resolver), str(resolver)]
    return [*words, *_system(hidden), "--chdir", "/"]


def _system(hidden: Sequence[Path]) -> Iterator[str]:
    rules = view_of(Confinement("bubblewrap", hidden=tuple(hidden)), ["/bin/bash"], Path("/usr")).rules
    masked = [path for path, access in rules.items() if not access]
    for folder in filter(Path.exists, map(Path, SYSTEM)):
        yield from ("--ro-bind", str(folder), str(folder))
        real = folder.resolve()
        for path in (path for path in masked if real in path.parents):
            mask = ["--tmpfs"] if path.is_dir() else ["--ro-bind", "/dev/null"]
            yield from (*mask, str(folder / path.relative_to(real)))


def make_folders(home: Path) -> None:
    for name in "root/root", "root/tmp", "logs/agent", "logs/artifacts", "tests", "verifier", "exchange":
        (home / name).mkdir(parents=True)


class SandboxShell:
    def __init__(self, home: Path, arguments: Sequence[str]) -> None:
        self._home, self._numbers = home, count()
        self._waiting: dict[bytes, asyncio.Future[int]] = {}
        self._last_output = ""
        argv = [*launcher(), *arguments, "--", "/bin/bash", "-c", _SERVER]
        pipe = subprocess.PIPE
        # The launcher confines. `spawn` adds that the whole tree ends with `kill`, or with this process.
        self._process = spawn(
            argv, home, Confinement("none"), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
        )
        self._listener = asyncio.create_task(self._listen())

    @contextmanager
    def shared_file(self) -> Iterator[SharedFile]:
        with tempfile.NamedTemporaryFile(dir=self._home / "exchange", delete_on_close=False) as file:
            yield SharedFile(file, f"{_EXCHANGE}/{Path(file.name).name}")

    async def run(self, script: str, out: SharedFile, err: SharedFile, timeout: float | None = None) -> int:
        """The script's exit status. What it starts in the background lives on, unless time runs out."""
        number = next(self._numbers)
        status = self._waiting[b"%d" % number] = asyncio.Future[int]()
        news: list[asyncio.Future[Any]] = [status, self._listener]
        streams = f"< /dev/null >> {out.inside} 2>> {err.inside}"
        self._send(f"{{ (eval {shlex.quote(script)}) {streams}; echo {number} $?; }} & job[{number}]=$!")
        try:
            async with asyncio.timeout(timeout):
                while not status.done():
                    if self._listener.done():
                        raise LocalSandboxError(f"The local sandbox ended: {self._last_output}")
                    await asyncio.wait(news, timeout=1, return_when=asyncio.FIRST_COMPLETED)
                    if not status.done():
                        # A command can kill the shell that would report on it.
                        self._send(f"kill -0 ${{job[{number}]}} || echo {number} {KILLED}")
            return status.result()
        finally:
            del self._waiting[b"%d" % number]
            if not status.done():
                self._send(f"kill -9 -- -${{job[{number}]}}")

    async def close(self) -> None:
        """When this returns, no process of the sandbox is left."""
        self._process.kill()
        await self._listener
        await asyncio.to_thread(self._process.__exit__, None, None, None)

    def _send(self, order: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError, ValueError):  # The listener tells of a sandbox that has gone.
            self._process.stdin.write(os.fsencode(order.replace("\0", "")) + b"\0")

    async def _listen(self) -> None:
        lines = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(lines)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, self._process.stdout)
        while not lines.at_eof():
            with suppress(ValueError):  # Anything else that reaches this pipe.
                line = await lines.readline()
                self._last_output = line.decode(errors="replace").strip() or self._last_output
                number, code = line.split()
                if (status := self._waiting.get(number)) and not status.done():
                    status.set_result(int(code))
