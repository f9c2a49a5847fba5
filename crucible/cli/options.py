"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The campaign file.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, max=1024, help="Episodes to play at once.")]
