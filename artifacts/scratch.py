"""A working folder that does not outlive its process, however that ends."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Waits for the end of its input, which only our exit or death brings. The second try is for
# files that a dying worker was still writing, or made unreadable.
_JANITOR = 'read _; rm -rf "$@" || { sleep 0.2; chmod -R u+rwx "$@"; rm -rf "$@"; }'


@contextmanager
def scratch_in(parent: Path, alone: bool = True) -> Iterator[Path]:
    """If the caller is `alone` in `parent`, by a lock, other scratch folders there are from a power cut."""
    folder = Path(tempfile.mkdtemp(prefix="scratch-", dir=parent))
    command = ["sh", "-c", _JANITOR, "janitor", *map(str, parent.glob("scratch-*") if alone else [folder])]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
        yield folder
