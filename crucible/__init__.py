"""Keep only the agent changes that are real."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crucible.api import (
        Campaign,
        InfrastructureError,
        Progress,
        RecordError,
        UserError,
        ablate,
        compare,
        pull,
        score,
        verify,
    )

__all__ = [
    "Campaign",
    "InfrastructureError",
    "Progress",
    "RecordError",
    "UserError",
    "ablate",
    "compare",
    "pull",
    "score",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Nothing is imported sooner, as `python -m crucible` has yet to take the current folder off the path."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("crucible.api"), name)
