"""Judges: engines that answer Choice, Noul and Score questions. No HTTP or model library loads with them."""

from typing import Annotated

from pydantic import Field

from actor.judges.chat import ChatJudge
from actor.judges.jev import JevJudge, jev_from_keys
from actor.judges.nli import NliJudge
from actor.judges.protocol import Judge, State, ask
from actor.judges.reading import JudgeCall, Judgment, Reader

JudgeConfig = Annotated[JevJudge | ChatJudge | NliJudge, Field(discriminator="kind")]

__all__ = [
    "ChatJudge",
    "JevJudge",
    "Judge",
    "JudgeCall",
    "JudgeConfig",
    "Judgment",
    "NliJudge",
    "Reader",
    "State",
    "ask",
    "jev_from_keys",
]
