"""The warm parent. It loads tau2 and plays nothing itself: tau2 keeps state from one episode to the next."""

import gc
import json
import math
import os
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from assays.tau2.config import Tau2Config
from assays.tau2.loading import import_tau2
from contracts.errors import UserError

if TYPE_CHECKING:
    from assays.tau2.episode import EpisodePlayer

GRACE_SECONDS = 5
"""How long after its timeout an episode that cannot even notice the closed socket is ended by the kernel."""


def main() -> None:
    gc.disable()
    control = socket.socket(fileno=0)
    with control.makefile("rb") as lines:
        config = Tau2Config.model_validate_json(lines.readline())
    import_tau2()
    from assays.tau2.episode import EpisodePlayer

    try:
        player = EpisodePlayer(config)
    except UserError as error:
        sys.exit(str(error))
    gc.freeze()  # collections in a fork would otherwise copy every page of the parent
    gc.set_threshold(50_000)
    gc.enable()
    signal.signal(signal.SIGCHLD, _reap)
    with suppress(OSError):
        control.sendall(b"r")
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            if os.fork() == 0:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                _play(player, socket.socket(fileno=descriptors[0]))
            os.close(descriptors[0])
    os.killpg(0, signal.SIGKILL)


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _play(player: "EpisodePlayer", channel: socket.socket) -> NoReturn:
    def report(message: dict[str, Any]) -> None:
        channel.sendall(json.dumps(message).encode() + b"\n")

    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.alarm(math.ceil(player.config.timeout_seconds) + GRACE_SECONDS)
        request = json.loads(channel.makefile("rb").readline())
        threading.Thread(target=_leave_when_closed, args=[channel], daemon=True).start()
        (player.play if "policy" in request else player.survey)(report=report, **request)
    except Exception:
        traceback.print_exc(file=sys.stderr)
    finally:
        os._exit(0)


def _leave_when_closed(channel: socket.socket) -> None:
    with suppress(OSError):
        channel.recv(1)
    os._exit(0)
