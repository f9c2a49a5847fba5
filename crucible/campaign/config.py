"""The campaign file."""

from typing import Literal

from pydantic import Field, field_validator

from assays.kinds import AnyAssay
from assays.protocol import Tasks
from attestation.ledger import ContractFrozen
from attestation.state import State
from contracts.base import Frozen
from contracts.contract import Budget
from contracts.rule import Rule
from crucible.campaign.home import checked_name
from crucible.campaign.producer_config import ProducerConfig


class SealConfig(Frozen):
    """The `[seal]` table."""

    alpha: float | None = Field(default=None, gt=0, le=0.5)
    """The largest chance of a false ELIGIBLE. By default the smaller of 0.05 and rule.alpha."""


class SearchConfig(Frozen):
    """The `[search]` table. It is no part of the contract, so it may change between runs."""

    strategy: Literal["screen", "single"] = "screen"
    """`screen` tries many edits in each episode and confirms the good ones together; `single`, each."""


class Config(Frozen):
    name: str
    """Names the campaign's records and refs."""
    surface: tuple[str, ...] = Field(min_length=1)
    """The only files, folders or globs that a candidate may change, from the repository's root."""
    objective: str = "Raise the mean reward on the train tasks."
    """What the producer is asked to achieve."""
    seed: int = Field(default=0, ge=0, lt=2**53)
    """With the name, this fixes the seed of every episode."""
    jobs: int = Field(default=4, ge=1, le=1024)
    """Episodes played at once. It never changes a verdict."""
    sandbox: Literal["auto", "bubblewrap", "namespaces", "sandlock", "none"] = "auto"
    """How producers and candidate code are confined. Every verdict says which was in force."""
    scheduler: str | None = Field(default=None, pattern=r"^(tcp|tls)://")
    """The address of a Dask scheduler, such as tls://host:8786, whose workers play the episodes."""
    producer: ProducerConfig
    assay: AnyAssay
    tasks: Tasks
    search: SearchConfig = Field(default_factory=SearchConfig)
    rule: Rule = Field(default_factory=Rule)
    seal: SealConfig = Field(default_factory=SealConfig)
    budget: Budget = Field(default_factory=Budget)

    _name = field_validator("name")(checked_name)

    def screens(self, state: State | None) -> bool:
        """A campaign of format 1 began under `single`, and stays there until its file names a strategy."""
        if state and state.contracts and state.contracts[0].format != ContractFrozen.format:
            return self.search.strategy == "screen" and bool(self.search.model_fields_set)
        return self.search.strategy == "screen"
