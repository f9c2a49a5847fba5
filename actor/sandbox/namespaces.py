"""A script that stands in for `bwrap` where that is not installed. It needs Linux 5.12 and user namespaces.

It takes those of bubblewrap's arguments that we pass, and always acts as with `--unshare-all
--die-with-parent --as-pid-1 --cap-drop ALL`. It starts for every command, so it imports next to nothing.
"""

import _signal  # type: ignore[import-not-found]
import ctypes
import os
import sys

_OPERANDS = {
    **dict.fromkeys(["--unshare-all", "--unshare-user", "--share-net", "--die-with-parent", "--as-pid-1"], 0),
    **dict.fromkeys(["--new-session", "--clearenv"], 0),
    **dict.fromkeys(["--cap-drop", "--uid", "--gid", "--chdir"], 1),
    **dict.fromkeys(["--tmpfs", "--proc", "--dev", "--dir", "--remount-ro"], 1),
    **dict.fromkeys(["--bind", "--ro-bind", "--dev-bind", "--symlink"], 2),
}
# From linux/mount.h, linux/prctl.h and linux/sockios.h. The calls have these numbers on x86, Arm and RISC-V.
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC = 1, 2, 4, 8
_HERE, _EMPTY_PATH, _RECURSIVE, _PRIVATE_TREE, _CLONE, _FROM_DESCRIPTOR = -100, 0x1000, 0x8000, 0x44000, 1, 4
_DEATH_SIGNAL, _DROP_CAPABILITY, _NO_NEW_PRIVILEGES, _DETACH, _SET_INTERFACE_FLAGS = 1, 24, 38, 2, 0x8914
_BINDS = {"--dev-bind": 0, "--bind": _NO_DEVICES, "--ro-bind": _NO_DEVICES | _READ_ONLY}
_STAGE = "/tmp"
"""Where the new root is put together. Only this process sees it covered."""

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    words, steps = sys.argv[1:], []
    while (word := words.pop(0)) != "--":
        steps += _spelt_out(word, *(words.pop(0) for _ in range(_OPERANDS[word])))
    options = {step[0]: step[-1] for step in steps}
    call("prctl", _DEATH_SIGNAL, _signal.SIGKILL)
    _leave_namespaces(options)
    if first := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(first, 0)[1])
        os._exit(code if code >= 0 else 128 - code)
    call("prctl", _DEATH_SIGNAL, _signal.SIGKILL)
    with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
        capabilities = range(int(last.read()) + 1)
    _enter_root(steps)
    os.chdir(options["--chdir"])
    if "--new-session" in options:
        os.setsid()
    for capability in capabilities:  # With none to regain, the command has none, even as user 0.
        call("prctl", _DROP_CAPABILITY, capability)
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    for ignored_by_python in _signal.SIGPIPE, _signal.SIGXFSZ:
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    os.execve(words[0], words, {} if "--clearenv" in options else os.environ)


def _spelt_out(*step: str) -> list[tuple[str, ...]]:
    if step[0] != "--dev":
        return [step]
    devices = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty")]
    links = {"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx"}
    return [
        *[("--tmpfs", "/dev"), ("--dir", "/dev/shm"), ("--pts", "/dev/pts")],
        *[("--dev-bind", device, device) for device in devices],
        *[("--symlink", target, f"/dev/{name}") for name, target in links.items()],
    ]


def _leave_namespaces(options: dict[str, str]) -> None:
    own = os.CLONE_NEWUSER | os.CLONE_NEWNS | os.CLONE_NEWPID | os.CLONE_NEWIPC | os.CLONE_NEWUTS
    unshare(own if "--share-net" in options else own | os.CLONE_NEWNET, options)
    if "--share-net" not in options:
        import socket

        with socket.socket() as handle:
            call("ioctl", handle.fileno(), _SET_INTERFACE_FLAGS, b"lo".ljust(16, b"\0") + b"\1" + bytes(23))


def unshare(namespaces: int, options: dict[str, str]) -> None:
    user, group = os.geteuid(), os.getegid()
    call("unshare", namespaces)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{options.get('--uid', user)} {user} 1"),
        ("gid_map", f"{options.get('--gid', group)} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())
    call("mount", None, "/", None, _PRIVATE_TREE, None)


def _enter_root(steps: list[tuple[str, ...]]) -> None:
    """Sources are taken hold of first. Places are then looked up inside the new root, never outside it."""
    trees = [copy_of(step[1], _BINDS[step[0]]) if step[0] in _BINDS else None for step in steps]
    outside = os.open("/", os.O_PATH)
    if root := next((tree for step, tree in zip(steps, trees, strict=True) if tree and step[-1] == "/"), 0):
        attach(root, _STAGE)
    else:
        _make("--tmpfs", _STAGE)
    os.chroot(_STAGE)
    for step, tree in zip(steps, trees, strict=True):
        if tree is None:
            _make(*step)
        elif tree != root:
            attach(tree, step[-1])
    os.fchdir(outside)
    os.chroot(".")
    os.chdir(_STAGE)
    call("pivot_root", ".", ".")
    call("umount2", ".", _DETACH)


def _make(*step: str) -> None:
    match step:
        case "--dir", place:
            os.makedirs(place, exist_ok=True)
        case "--symlink", target, place:
            os.makedirs(os.path.dirname(place), exist_ok=True)
            os.symlink(target, place)
        case "--tmpfs", place:
            mount("tmpfs", place, _NO_DEVICES, "mode=755")
        case "--pts", place:
            mount("devpts", place, _NO_EXEC, "newinstance,ptmxmode=0666,mode=620")
        case "--proc", place:
            mount("proc", place, _NO_DEVICES | _NO_EXEC, None)
        case "--remount-ro", place:
            _restrict(_HERE, place, 0, _READ_ONLY)


def mount(kind: str, place: str, restrictions: int, options: str | None) -> None:
    os.makedirs(place, exist_ok=True)
    call("mount", kind, place, kind, _NO_SUID | restrictions, options)


def copy_of(source: str, restrictions: int) -> int:
    """A copy of what is mounted at and below `source`, not yet attached anywhere."""
    tree = call("syscall", _OPEN_TREE, _HERE, source, _CLONE | _RECURSIVE | os.O_CLOEXEC)
    _restrict(tree, "", _EMPTY_PATH | _RECURSIVE, _NO_SUID | restrictions)
    return tree


def _restrict(base: int, path: str, flags: int, restrictions: int) -> None:
    attributes = (ctypes.c_uint64 * 4)(restrictions)
    call("syscall", _MOUNT_SETATTR, base, path, flags, attributes, ctypes.sizeof(attributes))


def attach(tree: int, place: str) -> None:
    if os.path.isdir(tree):
        os.makedirs(place, exist_ok=True)
    elif not os.path.lexists(place):
        os.makedirs(os.path.dirname(place), exist_ok=True)
        os.mknod(place)
    call("syscall", _MOVE_MOUNT, tree, "", _HERE, os.path.realpath(place), _FROM_DESCRIPTOR)
    os.close(tree)


def call(name: str, *arguments: object) -> int:
    typed = [
        os.fsencode(each) if isinstance(each, str) else ctypes.c_long(each) if isinstance(each, int) else each
        for each in arguments
    ]
    result: int = getattr(_libc, name)(*typed)
    if result < 0:
        paths = [each for each in arguments if isinstance(each, str) and each]
        raise OSError(ctypes.get_errno(), " ".join([name, *paths]) + f": {os.strerror(ctypes.get_errno())}")
    return result


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"sandbox: {error}")
