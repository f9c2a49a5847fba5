"""What one pack can show: rates by effect size, the smallest gain, and the size that a gain needs."""

import math
from typing import Any

from contracts.contract import Contract
from contracts.promotion import can_keep
from contracts.statistics import Families, Floats
from crucible.planning.power import Design, Rate
from crucible.planning.rehearsal import Forecast, Rehearsal
from crucible.planning.sizing import Sizing
from crucible.search.single.noise import Noise

EFFECTS = (-0.1, 0.0, 0.05, 0.1, 0.2)
_SIZING_SHARE = 0.4
"""Of the simulations, for each step of a search for a size."""


def stage(contract: Contract, noise: Noise, seen: Floats | None, gain: float, draws: int) -> dict[str, Any]:
    pack = contract.pack
    families = Families(pack)
    design = Design(contract.rule.in_rewards(), families.of_task, pack.trials, noise, seen)
    sizing = Sizing(design, math.ceil(draws * _SIZING_SHARE))
    rehearsal = Rehearsal(contract, design, draws)
    # Under a margin the question is what an equally good candidate needs, and a KEEP at the margin is false.
    margin = design.rule.margin
    sized, boundary = (0.0, -round(margin, 9)) if margin else (gain, 0.0)
    room = sized <= 1 - noise.mean
    needed = sizing.families(sized) if room else None
    effects = {
        effect: _effect(effect, rehearsal.forecast(effect))
        for effect in sorted({*EFFECTS, gain, boundary})
        if 0 <= noise.mean + effect <= 1
    }
    return {
        "tasks": len(pack.tasks),
        "families": families.count,
        "trials": pack.trials,
        "pairs": pack.pairs,
        "can_pass": can_keep(families.count, contract.rule),
        "head_mean": round(noise.mean, 4),
        "false_keep_rate": effects[boundary]["rate"] if boundary in effects else None,
        "effects": list(effects.values()),
        "smallest_gain": sizing.smallest_gain(),
        "needed": {
            "trials": sizing.trials(sized) if room else None,
            "families": needed,
            "tasks": needed and math.ceil(needed * len(pack.tasks) / families.count),
        },
    }


def _effect(gain: float, found: Forecast) -> dict[str, Any]:
    def rounded(rate: Rate | None) -> list[float | None]:
        return [round(part, 4) for part in rate] if rate else [None, None]

    names = "rate", "error", "full_pack_rate", "full_pack_error"
    rates = dict(zip(names, rounded(found.keep) + rounded(found.full_pack), strict=True))
    return {"gain": gain, **rates, "pairs": found.pairs and round(found.pairs, 1)}
