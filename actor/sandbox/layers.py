"""A script that lays a private layer over some folders, and then runs a sandbox's launcher.

Writes land in the layer, in memory, and never reach the folder. Arguments: a JSON plan, and the command.
The plan has an empty `stage` folder, the `places` to cover, and the `real` paths in them that stay as they
are. The first place shows the `checkout` above its own files, without the `absent` ones. Standard input is a
socket, to which go the places that could be covered, each with a descriptor of its layer and of the result.
"""

import json
import os
import socket
import stat
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actor.sandbox import namespaces
else:
    import namespaces

_READ_ONLY, _DETACH = 1, 2


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        plan = json.load(file)
    namespaces.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS, {})
    namespaces.mount("tmpfs", plan["stage"], 0, None)
    os.chdir(plan["stage"])
    repository, *others = plan["places"]
    _remove(plan["absent"], "absent")
    os.mkdir("empty")
    # The checkout may lie inside the repository, which the kernel allows only at one remove.
    _overlay("repository", [repository, "empty"], "")
    descriptors = _cover("0", repository, ["absent", plan["checkout"], "repository"])
    trees, covered = {repository: namespaces.copy_of("0/shown", 0)}, [repository]
    for name, place in enumerate(others, 1):
        try:
            descriptors += _cover(str(name), place, [place])
        except OSError:  # Another file system is mounted inside it.
            trees[place] = namespaces.copy_of(place, _READ_ONLY)
        else:
            trees[place] = namespaces.copy_of(f"{name}/shown", 0)
            covered.append(place)
    trees = {path: namespaces.copy_of(path, 0) for path in plan["real"]} | trees
    os.chdir("/")
    namespaces.call("umount2", plan["stage"], _DETACH)
    for place in sorted(trees):
        namespaces.attach(trees[place], place)
    with socket.socket(fileno=os.dup(0)) as channel:
        socket.send_fds(channel, [json.dumps(covered).encode() + b"\n"], descriptors)
    os.execvp(sys.argv[2], sys.argv[2:])


def _remove(paths: list[str], layer: str) -> None:
    os.mkdir(layer)
    for path in sorted(paths):
        with suppress(NotADirectoryError, FileExistsError):  # It lies in a folder that was removed.
            os.makedirs(os.path.dirname(f"{layer}/{path}"), exist_ok=True)
            os.mknod(f"{layer}/{path}", stat.S_IFCHR, 0)


def _cover(name: str, place: str, below: list[str]) -> list[int]:
    for part in "layer", "work":
        os.makedirs(f"{name}/{part}")
    os.chmod(f"{name}/layer", os.stat(place).st_mode)
    _overlay(f"{name}/shown", below, f",upperdir={name}/layer,workdir={name}/work")
    return [os.open(f"{name}/{part}", os.O_PATH) for part in ("layer", "shown")]


def _overlay(place: str, below: list[str], options: str) -> None:
    """By descriptor, as a path may hold the commas and colons that separate options."""
    lower = ":".join(f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in below)
    namespaces.mount("overlay", place, 0, f"userxattr,lowerdir={lower}{options}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"sandbox: {error}")
