"""The kinds of study. A study file names its `kind`, and so does the frozen copy that marks a run folder."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

from contracts.errors import UserError

if TYPE_CHECKING:
    from jev_eval.progress import StudyProgress

STUDY_FILE = Path("study.toml")
FROZEN = "frozen-study.json"
KINDS = {"panel": "jev_eval.panel.kind", "end-to-end": "jev_eval.end_to_end.kind"}
"""The module that is each kind's `StudyKind`."""

type Document = dict[str, Any]
type Status = Literal["complete", "awaiting_freeze", "incomplete", "invalid"]
"""An invalid run is over, and has no primary result."""


@dataclass(frozen=True)
class StudyJob:
    """One `run` of a study file."""

    file: Path
    progress: "StudyProgress"
    jobs: int | None = None
    freeze: bool = False
    """Go on from the selection split to the test split."""


class StudyKind(Protocol):
    """A document names its `study`, `kind` and `status`. Importing a kind loads no model or HTTP library."""

    def run(self, job: StudyJob) -> Document:
        """Run the study, or carry it on, in `run_folder`. If it ends early, `stopped` says why."""

    def freeze(self, file: Path) -> Document: ...

    def recompute(self, folder: Path, changes: dict[str, Any]) -> Document:
        """From stored bytes alone, with a list of `problems`. `changes` asks for a post-hoc analysis too."""

    def publish(self, folder: Path, target: Path, with_text: bool) -> dict[str, str]:
        """Write a redacted run folder that recomputes. Returns what was done to each file."""

    def show(self, document: Document) -> None: ...


def kind_named(name: object, source: Path | str) -> StudyKind:
    if not isinstance(name, str) or name not in KINDS:
        raise UserError(f"{source}: kind must be one of: {', '.join(KINDS)}.")
    return cast(StudyKind, import_module(KINDS[name]))


def run_folder(file: Path, name: str) -> Path:
    return file.parent / "runs" / name
