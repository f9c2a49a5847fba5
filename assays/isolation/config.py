"""The keys that the command and Python assays share."""

from pydantic import Field

from assays.protocol import AssayConfig


class IsolatedConfig(AssayConfig):
    env: tuple[str, ...] = ()
    """Names of the environment variables that it gets, such as API keys."""
    network: bool = True
    """Whether it may use the network."""
    writable: tuple[str, ...] = ()
    """Paths whose changes outlast an episode, such as a log or a cache."""
    hidden: tuple[str, ...] = ()
    """Paths that the arm's code must not read. A grader that is named apart still can."""
    timeout_seconds: float = Field(default=600, gt=0)
    """The time for one episode, with start-up."""
