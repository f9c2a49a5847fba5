"""Every reader of results. A new one needs a module of its own and a place in `READERS`."""

from collections.abc import Callable
from pathlib import Path

from crucible.scoring.harbor import harbor_results
from crucible.scoring.results import Results
from crucible.scoring.table import table_results
from crucible.scoring.tau2 import tau2_results

READERS: list[Callable[[Path, bool], Results | None]] = [harbor_results, tau2_results, table_results]
"""Asked in turn. Each returns None for a path that is not of its kind, but the last takes any."""


def read_results(path: Path, priced: bool = False) -> Results:
    """A folder stands for its `results.json`, if it has one. `priced` asks for what episodes used, too."""
    if (path / "results.json").is_file():
        path /= "results.json"
    return next(results for read in READERS if (results := read(path, priced)))
