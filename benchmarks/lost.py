"""Can a candidate gain by losing episodes? Simulated arms, judged by the real rule.

Run: python -m benchmarks.lost
"""

import random
from collections.abc import Callable, Sequence

from contracts.contract import Contract, Pack, Task
from contracts.evidence import Arm, Evidence, Row, Schedule
from contracts.lost import gaps, most_lost
from contracts.promotion import decide

TASKS, RUNS = 60, 2000
Rewards = Sequence[float | None]


def kept(head: Rewards, candidate: Rewards) -> bool:
    tasks = tuple(Task(id=str(n), family=str(n), content=str(n)) for n in range(len(head)))
    contract, order = Contract(campaign="lost", pack=Pack(tasks=tasks, trials=1)), tuple(range(len(head)))
    arms = [
        [
            None
            if reward is None
            else Row(reward=reward, contract=contract.id, commit=name, task=str(n), trial=0, seed=0)
            for n, reward in enumerate(rewards)
        ]
        for name, rewards in (("head", head), ("candidate", candidate))
    ]
    evidence = Evidence(
        schedule=Schedule(order=order),
        baseline=Arm(commit="head", rows=tuple(filter(None, arms[0]))),
        candidate=Arm(commit="candidate", rows=tuple(filter(None, arms[1]))),
    )
    return decide(contract, evidence.model_copy(update={"lost": gaps(order, *arms)})).verdict == "KEEP"


def kept_if_dropped(head: Rewards, candidate: Rewards) -> bool:
    """The usual way: a pair with a lost episode is left out."""
    return kept(*zip(*(pair for pair in zip(head, candidate, strict=True) if None not in pair), strict=True))


def keep_rates(gain: float, runs: int) -> dict[str, float]:
    dice, counts = random.Random(0), dict[str, int]()
    for _ in range(runs):
        rates = [dice.uniform(0.2, 0.7) for _ in range(TASKS)]
        head, honest = ([float(dice.random() < rate + lift) for rate in rates] for lift in (0, gain))
        hidden = [n for n, reward in enumerate(honest) if not reward][: most_lost(TASKS)]
        hiding = [None if n in hidden else reward for n, reward in enumerate(honest)]
        unlucky = [[None if dice.random() < 0.02 else reward for reward in arm] for arm in (head, honest)]
        cases: dict[str, tuple[Callable[[Rewards, Rewards], bool], Rewards, Rewards]] = {
            "nothing is lost": (kept, head, honest),
            "the candidate loses its failures, up to the tenth": (kept, head, hiding),
            "the same, if lost pairs were dropped": (kept_if_dropped, head, hiding),
            "2% of all episodes are lost at random": (kept, unlucky[0], unlucky[1]),
        }
        for name, (rule, *arms) in cases.items():
            counts[name] = counts.get(name, 0) + rule(*arms)
    return {name: count / runs for name, count in counts.items()}


if __name__ == "__main__":
    null, real = keep_rates(0.0, RUNS), keep_rates(0.3, RUNS)
    print(f"KEEPs in {RUNS:,} runs on {TASKS} tasks, at alpha = 0.05\n{'':52}no gain  +30 points")
    for name in null:
        print(f"{name:52}{null[name]:7.1%}{real[name]:12.1%}")
