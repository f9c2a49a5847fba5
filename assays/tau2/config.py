"""The `[assay]` table of a tau2 campaign."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from actor.chat import ChatModel
from actor.judges import ChatJudge, JevJudge, Judge
from assays.protocol import AssayConfig, AssumedUse
from assays.tau2.install import Domain
from assays.tau2.packs import WRITTEN_BY_HAND
from contracts.base import Frozen


def _kind(player: Any) -> str:
    return "script" if player in ("playbook", "scripted") else "model"


Model = Annotated[ChatModel, Tag("model")]
Agent = Annotated[Model | Annotated[Literal["playbook"], Tag("script")], Discriminator(_kind)]
User = Annotated[Model | Annotated[Literal["scripted"], Tag("script")], Discriminator(_kind)]


class ActorConfig(Frozen):
    judge: Literal["llm", "jev", "none"] = "llm"
    """Who verifies each message to the customer: the agent's own model, Jev, or nobody."""
    repairs: int = Field(default=2, ge=0, le=10)
    """Further tries at a message after a negative verdict."""
    reflect_every: int = Field(default=0, ge=0)
    """Tool rounds between reflections. 0 is none."""


class Tau2Config(AssayConfig):
    version: ClassVar[int] = 2

    kind: Literal["tau2"] = "tau2"
    domain: Domain
    """telecom, retail or airline."""
    agent: Agent
    """The model that follows the policy, or "playbook" for the keyless telecom script."""
    user: User
    """The model that plays the customer, or "scripted" beside the playbook agent."""
    judge: ChatModel | None = None
    """The model for tasks that are graded by one. By default, the user's."""
    actor: ActorConfig | None = None
    """With this table, the agent's model runs on the actor, in place of tau2's own loop."""
    slip: float = Field(default=0.0, ge=0, le=1)
    """The chance that the playbook agent overlooks a rule."""
    families: Literal["scenario", "steps"] | None = None
    """What makes tasks one family. By default near-copied scenarios, but in telecom the same gold steps."""
    policy: str | None = None
    """The agent's policy file, from the repository's root. By default, the one file of the surface."""
    max_steps: int = Field(default=200, ge=1, le=10_000)
    """Turns of the agent, the user and the tools in one episode."""
    max_errors: int = Field(default=10, ge=1)
    """Failed tool calls that end an episode."""
    timeout_seconds: float = Field(default=1800, gt=0, le=86_400)
    """Seconds after which an episode counts as hung."""
    call_retries: int = Field(default=4, ge=0, le=20)
    """How often a model call is made again after a provider's fault."""
    send_seed: bool = True
    """Send the episode's seed with each model call. Turn it off for an endpoint that refuses one."""
    python: str | None = None
    """The interpreter of an environment with Sierra's checkout, in place of the tau2 extra."""
    data: str | None = None
    """The data folder for that checkout. By default, the one beside its source."""

    @model_validator(mode="after")
    def _players_fit(self) -> Self:
        scripted = self.agent == "playbook"
        if scripted != (self.user == "scripted"):
            raise ValueError('agent = "playbook" and user = "scripted" go together: name a model for both')
        if scripted and self.domain != "telecom":
            raise ValueError('the playbook agent plays only domain = "telecom"')
        if scripted and self.actor:
            raise ValueError("the actor needs a model: name one as agent, or remove [assay.actor]")
        if self.slip and not scripted:
            raise ValueError('slip applies only to agent = "playbook": remove it')
        return self

    @property
    def models(self) -> dict[str, ChatModel]:
        """By role."""
        players = {"agent": self.agent, "user": self.user, "judge": self.judge or self.user}
        return {role: model for role, model in players.items() if isinstance(model, ChatModel)}

    @property
    def by_scenario(self) -> bool:
        return self.families == "scenario" if self.families else self.domain in WRITTEN_BY_HAND

    def continuing(self, frozen: dict[str, Any]) -> Self:
        keeps_steps = (
            self.families is None and "families" not in frozen and frozen.get("domain") == self.domain
        )
        return self.model_copy(update={"families": "steps"}) if keeps_steps else self

    def assumed_use(self) -> dict[str, AssumedUse]:
        return {
            "agent": AssumedUse(self.models.get("agent"), (30e3, 300e3)),
            "user": AssumedUse(self.models.get("user"), (5e3, 100e3)),
        }

    def verifier(self) -> Judge | None:
        """The actor's judge. It is part of the contract, so Jev with no key is an error, not the LLM."""
        if self.actor is None or self.actor.judge == "none":
            return None
        return JevJudge() if self.actor.judge == "jev" else ChatJudge(model=self.models["agent"])
