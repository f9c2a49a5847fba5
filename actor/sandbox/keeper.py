"""A script that runs one command where there is no PID namespace, and then kills all that it left behind.

It stops when the command ends, on SIGTERM, or when its parent dies. It imports nothing of ours.
Arguments: the lifeline's descriptor, that of a file with a sandlock policy or `null`, and the command.
"""

import ctypes
import json
import os
import signal
import sys
from _thread import start_new_thread
from contextlib import suppress
from typing import Any, NoReturn

_PR_SET_CHILD_SUBREAPER = 36
_CAPABILITY_VERSION_3 = 0x20080522


def main() -> int:
    lifeline, policy_file, argv = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    with os.fdopen(policy_file) as stream:
        policy = json.load(stream)
    if policy is None:
        return _keep(lifeline, argv, None)
    import tempfile

    with tempfile.TemporaryDirectory(prefix="sandbox-", ignore_cleanup_errors=True) as private:
        policy["fs_writable"].append(private)
        os.environ.setdefault("HOME", private)
        os.environ.setdefault("TMPDIR", private)
        return _keep(lifeline, argv, policy)


def _keep(lifeline: int, argv: list[str], policy: dict[str, Any] | None) -> int:
    if sys.platform == "linux":  # Orphans then become our children, however they detach.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    awaited = {signal.SIGTERM, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if not (child := os.fork()):
        os.close(lifeline)
        _become(argv, policy)
    start_new_thread(_watch, (lifeline,))
    try:
        while signal.sigwait(awaited) == signal.SIGCHLD:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == child:
                    code = os.waitstatus_to_exitcode(ended[1])
                    return code if code >= 0 else 128 - code
        return 128 + signal.SIGKILL
    finally:
        _kill_descendants(child)


def _watch(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _become(argv: list[str], policy: dict[str, Any] | None) -> NoReturn:
    code = 126
    try:
        os.setsid()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        if policy is None:
            os.execvp(argv[0], argv)
        import sandlock

        header, no_capabilities = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
        if ctypes.CDLL(None).capset(header, no_capabilities):
            raise OSError("capabilities could not be dropped")
        # Entries of a folder that is granted one by one may have gone since.
        for key in ("fs_readable", "fs_writable"):
            policy[key] = [path for path in policy[key] if os.access(path, os.F_OK)]
        code = sandlock.Sandbox(**policy).run_interactive(argv)
    except Exception as error:
        print(f"sandbox: {argv[0]}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(code)


def _kill_descendants(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError, FileNotFoundError):
        while True:  # Each death hands us the next generation.
            with open(f"/proc/self/task/{os.getpid()}/children") as children:
                for pid in children.read().split():
                    os.kill(int(pid), signal.SIGKILL)
            os.wait()


if __name__ == "__main__":
    sys.exit(main())
