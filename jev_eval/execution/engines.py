"""A study's engines: as they are frozen, checked before a run, and described after it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pydantic import JsonValue

from actor.chat import Prices
from actor.judges import Judge, Reader
from actor.user_judges import PlainReader
from contracts.base import Frozen
from contracts.errors import UserError
from contracts.usage import FREE, Usage
from jev_eval.analysis.flags import Flag, flag
from jev_eval.execution.config import StudyLimits
from jev_eval.execution.journal import EngineReply
from jev_eval.kinds import Document

SCRIPTED = "a scripted stand-in. Its numbers say nothing about any model."


class FrozenEngine(Frozen):
    identity: dict[str, JsonValue]
    reader: Reader | PlainReader

    @property
    def real_model(self) -> bool:
        return self.identity["kind"] != "scripted"

    def fixed(self) -> dict[str, JsonValue]:
        """What a study may not change. List prices drift."""
        prices = self.reader.prices
        return self.identity | {"prices": prices.model_dump() if prices and not prices.listed else None}


def freeze_engines(engines: Mapping[str, Judge]) -> dict[str, FrozenEngine]:
    return {name: FrozenEngine(identity=e.identity(), reader=e.reader()) for name, e in engines.items()}


def check_engines(
    engines: Mapping[str, Judge], frozen: Mapping[str, FrozenEngine], limits: StudyLimits
) -> None:
    for name, engine in engines.items():
        engine.check()
        if frozen[name].identity["kind"] not in ("python", "log"):
            require_price(name, frozen[name].reader.prices, limits)


def require_price(name: str, prices: Prices | None, limits: StudyLimits) -> None:
    if limits.cost_usd is not None and prices is None:
        raise UserError(
            f"limits.cost_usd cannot be kept, as the price of {name} is unknown. Give its model "
            "prices = {input = ..., output = ...} in dollars per million tokens, or use limits.calls."
        )


def engine_record(engine: FrozenEngine, replies: Sequence[EngineReply]) -> Document:
    """Over all its calls, also those that failed."""
    return {
        "real_model": engine.real_model,
        "identity": engine.identity,
        "reported_models": sorted(
            {each.judgment.model for each in replies if each.judgment and each.judgment.model}
        ),
        "refusals": counted(each.refusal.code for each in replies if each.refusal),
        "failed_tries": counted(each.fault.ending.value for each in replies if each.fault),
        "spend": spend([each.usage for each in replies]),
    }


def engine_flags(name: str, record: Document, refusals: str) -> Iterator[Flag]:
    """`refusals` says what a refused reply does in this kind of study."""
    if not record["real_model"]:
        yield flag("scripted", SCRIPTED, name)
    if len(record["reported_models"]) > 1:
        yield flag("mixed_models", f"replies came from {', '.join(record['reported_models'][:5])}.", name)
    if record["refusals"]:
        yield flag("refusals", f"refused replies, which {refusals}: {listed(record['refusals'])}.", name)


def spend(usages: list[Usage]) -> Document:
    known = math.fsum(usage.known("cost_usd") for usage in usages)
    return sum(usages, FREE).model_dump() | {"cost_usd_at_least": known}


def counted(codes: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(codes).items()))


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {code}" for code, count in counts.items())
