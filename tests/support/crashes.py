"""Run a campaign in a process that dies, or finds the disk full, at its n-th durable write."""

import errno
import multiprocessing
import os
import signal

import crucible
from artifacts import durable
from artifacts.records import Records
from artifacts.repository import Repository

PRELOADED = [
    "crucible.search.run",
    "crucible.sealing.seal",
    "assays.command.assay",
    "jev_eval.panel.kind",
    "actor.systemone",
    "tests.support.crashes",
    "pytest",
    "httpcore2",
    "h2.connection",
    "tests.support.studies",
]
"""One fork server serves every test, with the modules that its first user names."""
WRITES = (
    (Records, "append"),
    (Records, "add_episode"),
    (Repository, "write_objects"),
    (Repository, "update_refs"),
    (durable, "write"),
)


def crash(world, command, at, how):
    """Whether the command got as far as that write. `how` is `kill` or `full`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=_run, args=(world.repo / "crucible.toml", command, at, how))
    process.start()
    process.join()
    assert process.exitcode in (0, 3, -signal.SIGKILL)
    return process.exitcode != 0


def _run(file, command, at, how):
    writes = 0

    def failing(write):
        def wrapper(*args, **keywords):
            nonlocal writes
            writes += 1
            if writes >= at:
                if how == "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(*args, **keywords)

        return wrapper

    for owner, name in WRITES:
        setattr(owner, name, failing(getattr(owner, name)))
    try:
        getattr(crucible.Campaign(file), command)()
    except OSError as error:
        raise SystemExit(3 if error.errno == errno.ENOSPC else 1) from None
