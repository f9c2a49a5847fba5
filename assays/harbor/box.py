"""Moved to `assays.harbor.shell`."""

from assays.harbor.shell import VARIABLES, launcher

__all__ = ["VARIABLES", "launcher"]
