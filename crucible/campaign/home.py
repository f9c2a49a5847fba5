"""Which campaign a command means, and where its records are. `status` loads this, so it needs no library."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from artifacts.location import locate
from artifacts.records import Records, campaign_folder, campaigns
from contracts.errors import UserError

CAMPAIGN_FILE = Path("crucible.toml")


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9](?:[\w-]|\.(?!\.|lock$|$)){0,99}", name, re.ASCII):
        raise ValueError(
            "use up to 100 letters, digits, dashes, underscores and single dots, such as refunds-2"
        )
    return name


@dataclass(frozen=True)
class Home:
    file: Path
    root: Path
    git_dir: Path
    campaign: str

    @classmethod
    def of(cls, file: Path, name: str | None = None) -> "Home":
        """The repository is the one around the file, or else the one around the current folder.

        The default file may also lie in a folder above, up to the repository's root.
        """
        try:
            root, git_dir = locate(file.parent)
        except UserError:
            root, git_dir = locate(Path.cwd())
        if file == CAMPAIGN_FILE:
            depth = len(Path.cwd().parts) - len(root.resolve().parts)
            above = (Path(*[".."] * steps, file) for steps in range(depth + 1))
            file = next(filter(Path.exists, above), file)
        if name and file.is_file():
            return cls(file, root, git_dir, name)
        stored = [] if name else campaigns(git_dir)
        if file == CAMPAIGN_FILE and not file.exists() and len(stored) == 1:
            return cls(file, root, git_dir, stored[0])
        return cls(file, root, git_dir, _name_in(file))

    @property
    def folder(self) -> Path:
        return campaign_folder(self.git_dir, self.campaign)

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def started(self) -> bool:
        return self.campaign in campaigns(self.git_dir)

    def require_started(self) -> None:
        if not self.started:
            raise UserError(f"The campaign {self.campaign} has not started. Run: crucible search")

    @contextmanager
    def reading(self) -> Iterator[Records]:
        """The records as they stand now, also while a search runs."""
        self.require_started()
        with closing(Records(self.git_dir, self.campaign)) as records:
            records.snapshot()
            yield records


def _name_in(file: Path) -> str:
    if not file.is_file():
        raise UserError(
            f"There is no campaign file {file}. Write one with `crucible init`, or name it with -c."
        )
    with (
        suppress(ValueError, LookupError, TypeError, RecursionError),
        file.open(encoding="utf-8-sig") as text,
    ):
        if (start := text.read(2**20)).count(".") < 2000:  # A key of many parts would take minutes.
            return checked_name(tomllib.loads(start)["name"])
    # The full reader is slow to load, and says what is wrong.
    from pydantic import AfterValidator, create_model

    from artifacts.settings import read_settings

    named = create_model("Campaign", name=(Annotated[str, AfterValidator(checked_name)], ...))
    return str(vars(read_settings(file, named))["name"])
