"""The `[assay]` table of a Harbor campaign."""

from typing import ClassVar, Literal, Self

from pydantic import Field, JsonValue, model_validator

from actor.chat import ChatModel
from actor.chat.catalogue import SMALL
from assays.harbor.loading import import_harbor
from assays.protocol import AssayConfig


class HarborConfig(AssayConfig):
    version: ClassVar[int] = 2

    kind: Literal["harbor"] = "harbor"
    agent: str = "actor"
    """Ours ("actor"), the name of a Harbor agent such as "claude-code", or an import path, module:Class."""
    model: str | ChatModel | None = None
    """The agent's model. For the actor, also a table with its endpoint and prices."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """The agent's options, as Harbor's --agent-kwarg takes them."""
    env: tuple[str, ...] = ()
    """Names of variables for the agent's commands in the environment."""
    instructions: tuple[str, ...] | None = None
    """Files added to each task's instruction, from the repository's root. By default, the surface's files."""
    skills: tuple[str, ...] | None = None
    """Skill folders for the agent, from the repository's root. By default, the surface's folders."""
    dataset: str | None = None
    """A folder of tasks, or a registry's "name@version". Counts and names in [tasks] draw from it."""
    registry: str | None = None
    """A registry.json to look the dataset up in, in place of Harbor's own."""
    family: str = "family"
    """The key of a task's [metadata] that groups tasks which are alike."""
    reward: str = "reward"
    """Which reward counts, where a verifier writes several."""
    environment: str = "auto"
    """Ours ("local"), one of Harbor's such as "docker", or "module:Class". auto: Docker if it runs."""
    environment_kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """The environment's options, as Harbor's --environment-kwarg takes them."""
    timeout_multiplier: float = Field(default=1.0, gt=0, le=1000)
    """Scales every time limit that the tasks set."""

    @model_validator(mode="after")
    def _model_fits(self) -> Self:
        if self.agent == "actor" and self.model is None:
            raise ValueError(f'the actor needs a model, such as model = "{SMALL}"')
        if self.agent != "actor" and isinstance(self.model, ChatModel):
            raise ValueError("a Harbor agent takes the model's name only: put its options in kwargs")
        return self

    def import_libraries(self) -> None:
        import_harbor()
