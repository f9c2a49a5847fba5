"""Contracts and evidence from plain lists of rewards."""

from contracts.contract import Contract, Pack, Task
from contracts.evidence import Arm, Evidence, Row, Schedule
from contracts.rule import Rule


def contract_of(families, trials=1, **rule):
    """`families` is a number of tasks, each a family of its own, or the family of each task."""
    families = range(families) if isinstance(families, int) else families
    tasks = [Task(id=f"t{at}", family=str(family), content=str(at)) for at, family in enumerate(families)]
    return Contract(campaign="test", start="a" * 40, rule=Rule(**rule), pack=Pack(tasks=tasks, trials=trials))


def arm_of(contract, commit, results, generation=0):
    """By pair: a reward, a dict of a row's fields, or None for a missing row."""
    rows = []
    for pair, result in enumerate(results):
        if result is not None:
            task, trial = contract.pack.pair(pair)
            seed = contract.episode_seed(generation, task.id, trial)
            names = {"contract": contract.id, "commit": commit, "generation": generation}
            fields = result if isinstance(result, dict) else {"reward": float(result)}
            rows.append(Row(**names | {"task": task.id, "trial": trial, "seed": seed} | fields))
    return Arm(commit=commit, rows=rows)


def evidence_of(contract, baseline, candidate, schedule=None, generation=0, halted=None, stop=None):
    return Evidence(
        generation=generation,
        schedule=schedule or Schedule(order=range(contract.pack.pairs)),
        baseline=arm_of(contract, "head", baseline, generation),
        candidate=arm_of(contract, "candidate", candidate, generation),
        halted=halted,
        stop=stop,
    )
