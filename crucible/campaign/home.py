"""Which campaign a command means, and where its records are. `status` loads this, so it needs no library."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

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
        """The campaign that the file describes, under its own name unless another is given."""
        file, root, git_dir = _located(file)
        if name and file.is_file():
            return cls(file, root, git_dir, name)
        stored = [] if name else campaigns(git_dir)
        if file == CAMPAIGN_FILE and not file.exists() and stored:
            if len(stored) > 1:
                raise UserError(f"There is no {file} here. Name a campaign: {', '.join(stored)}.")
            return cls(file, root, git_dir, stored[0])
        return cls(file, root, git_dir, _name_in(file))

    @classmethod
    def named(cls, file: Path, name: str) -> "Home":
        """Any campaign of the repository, with the file beside this one that describes it, if one does."""
        file, root, git_dir = _located(file)
        homes = [cls(each, root, git_dir, name) for each in (file, *sorted(file.parent.glob("*.toml")))]
        home = next((each for each in homes if each.described_in), homes[0])
        if not (home.started or home.described_in):
            stored = ", ".join(campaigns(git_dir)) or "none"
            raise UserError(f"There is no campaign {name!r}. This repository has: {stored}.")
        return home

    @classmethod
    def every(cls, file: Path) -> list["Home"]:
        return [cls.named(file, name) for name in campaigns(_located(file)[2])]

    @property
    def described_in(self) -> str | None:
        """The file, if it names this campaign."""
        with suppress(UserError):
            return str(self.file) if _name_in(self.file) == self.campaign else None
        return None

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


def _located(file: Path) -> tuple[Path, Path, Path]:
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
    return file, root, git_dir


def unchecked_settings(file: Path) -> dict[str, Any]:
    """Empty unless the file can be read at once."""
    with suppress(OSError, ValueError, RecursionError), file.open(encoding="utf-8-sig") as text:
        if (start := text.read(2**20)).count(".") < 2000:  # A key of many parts would take minutes.
            return tomllib.loads(start)
    return {}


def _name_in(file: Path) -> str:
    if not file.is_file():
        raise UserError(
            f"There is no campaign file {file}. Write one with `crucible init`, or name it with -c."
        )
    with suppress(ValueError, LookupError, TypeError):
        return checked_name(unchecked_settings(file)["name"])
    # The full reader is slow to load, and says what is wrong.
    from pydantic import AfterValidator, create_model

    from artifacts.settings import read_settings

    named = create_model("Campaign", name=(Annotated[str, AfterValidator(checked_name)], ...))
    return str(vars(read_settings(file, named))["name"])
