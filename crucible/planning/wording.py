"""What the plan assumed, and what it sees coming, in words."""

from collections.abc import Iterator

from contracts.contract import Budget, Contract
from contracts.spend import UNITS
from crucible.planning.costs import Tariff
from crucible.planning.pilot import Pilot
from crucible.planning.rehearsal import MOST_PAIRS
from crucible.search.single.noise import Noise


def assumptions(contract: Contract, pilot: Pilot, noise: Noise, tariff: Tariff) -> list[str]:
    found = []
    if not pilot.source:
        found.append(f"pass-or-fail rewards with a mean of {noise.mean} (no pilot; give one with --pilot)")
    elif not any(task.id in pilot.rewards for task in contract.pack.tasks):
        found.append("the pilot's tasks resemble these, though no id matches")
    if pilot.unscored:
        found.append(f"the pilot's {pilot.unscored:,} unscored episode(s) were like its others")
    if not pilot.repeats:
        found.append(f"a correlation of {noise.correlation:.2f} between a task's trials")
    if not pilot.differences:
        found.append("the arms' luck is independent")
    if tariff.assumed_tokens:
        tokens = " and ".join(
            f"{low:,.0f}–{high:,.0f} {role}" for role, (low, high) in tariff.assumed_tokens.items()
        )
        found.append(f"{tokens} tokens an episode")
    if contract.rule.stops_early and contract.pack.pairs > MOST_PAIRS:
        found.append(f"no early stop, which is not simulated past {MOST_PAIRS:,} pairs")
    if contract.rule.minimize:
        found.append(f"the saving in {contract.rule.minimize} is large enough to be shown")
    if contract.rule.scale:
        found.append(f"a point is a hundredth of the score's range, {contract.rule.width / 100:g}")
    return [*found, "a gain is spread over the tasks", "no veto or fault"]


def budget_notes(
    budget: Budget, tariff: Tariff, affordable: dict[str, list[int]], pairs: int
) -> Iterator[str]:
    """Of the limits that `search` cannot weigh before it has played."""
    for unit, episodes in affordable.items():
        if unit != "episodes" and episodes[0] < 4 * pairs:
            counts = " to ".join(dict.fromkeys(str(max(end // pairs - 1, 0)) for end in episodes))
            yield f"The rest of budget.{unit} covers {counts} fully measured candidate(s) beside the head."
    for unit in UNITS:
        if getattr(budget, unit) is not None and any(use[unit] is None for use in tariff.episode.values()):
            yield (
                f"budget.{unit} is set, and no episode's {unit} is known yet. "
                "If the assay does not report it, the search stops after one episode."
            )
