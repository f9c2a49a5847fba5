"""A script that lives in a sandbox, and starts a process for each episode: a command, or a copy of itself.

It runs under the user's Python, from 3.9, and imports nothing of ours. Standard input is a socket, on which
each step is answered with a status: its own start, then what to load, then each episode's three pipes.
"""

from __future__ import annotations

import ctypes
import gc
import json
import os
import signal
import socket
import sys
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if sys.platform == "linux":  # Orphans then become our children, however they detach.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    channel.sendall(b"0\n")
    with channel.makefile("rb") as stream:
        order = json.loads(stream.readline())
    os.environ.update(order["variables"])
    episode = _command(order["command"]) if "command" in order else _function(**order["function"])
    started_by_loading = _children()
    gc.freeze()
    channel.setblocking(True)
    channel.sendall(b"0\n")
    while pipes := socket.recv_fds(channel, 1, 3)[1]:
        if not (child := os.fork()):
            channel.close()
            _play(episode, pipes)
        for pipe in pipes:
            os.close(pipe)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        _kill_leftovers(child, started_by_loading)
        channel.sendall(b"%d\n" % (code if code >= 0 else 128 - code))


def _play(episode: Callable[[list[int]], None], pipes: list[int]) -> None:
    code = 1
    try:
        os.setsid()
        episode(pipes)
        code = 0
    except BaseException as error:
        _report(error)
    finally:
        os._exit(code)


def _command(words: list[str]) -> Callable[[list[int]], None]:
    os.get_exec_path()  # It imports a module, which no episode should wait for.

    def episode(pipes: list[int]) -> None:
        for stream, pipe in enumerate(pipes):
            os.dup2(pipe, stream)
            os.close(pipe)
        for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(ignored_by_python, signal.SIG_DFL)
        try:
            os.execvp(words[0], words)
        except OSError as error:
            os.write(2, f"{words[0]}: {error.strerror}\n".encode(errors="replace"))
            os._exit(127)

    return episode


def _function(folder: str, module: str, name: str) -> Callable[[list[int]], None]:
    import inspect
    import random

    sys.path[:] = [path for path in sys.path if path != os.path.dirname(os.path.realpath(__file__))]
    sys.path[:0] = dict.fromkeys([os.path.abspath(folder), os.getcwd()])
    __import__(module)
    function = getattr(sys.modules[module], name)
    signature = inspect.signature(function)
    wanted = {"seed", "trial"}.intersection(signature.parameters)
    if inspect.iscoroutinefunction(function):
        __import__("asyncio")
    sys.stdout.flush()
    positions = _positions()

    def episode(pipes: list[int]) -> None:
        requests, answers, printed = pipes
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        with open(requests, "rb") as stream:
            request = json.load(stream)
        for file, position in positions.items():  # A copy shares these with the last copy.
            os.lseek(file, position, os.SEEK_SET)
        random.seed(request["seed"])
        if "numpy.random" in sys.modules:  # Or every copy would draw the same numbers.
            sys.modules["numpy.random"].seed(request["seed"] % 2**32)
        value = function(*request["arguments"], **{key: request[key] for key in wanted})
        if inspect.iscoroutine(value):
            value = __import__("asyncio").run(value)
        sys.stdout.flush()
        with open(answers, "wb") as out:
            out.write(json.dumps(value, default=_plain).encode())

    return episode


def _plain(value: Any) -> Any:
    for method in "tolist", "model_dump":  # numpy's values and pydantic's
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"The function returned a {type(value).__name__}. Return only what JSON can hold.")


def _positions() -> dict[int, int]:
    """Of the files that are open for reading."""
    import fcntl

    positions = {}
    for file in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
                positions[file] = os.lseek(file, 0, os.SEEK_CUR)
    return positions


def _children() -> set[int]:
    with suppress(OSError), open(f"/proc/self/task/{os.getpid()}/children", "rb") as listing:
        return set(map(int, listing.read().split()))
    return set()


def _kill_leftovers(group: int, spared: set[int]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    while children := _children() - spared:  # Each death hands us the next generation.
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _report(error: BaseException) -> None:
    """The traceback, from where it enters the user's code."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    sys.stderr.flush()


if __name__ == "__main__":
    try:
        main()
    except BaseException as failure:
        _report(failure)
        os._exit(1)
    os._exit(0)
