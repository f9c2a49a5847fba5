"""Selection by Score: candidates are scored in both orders, and the best mean wins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from contracts.base import sha256
from jev_eval.analysis.document import analyse
from jev_eval.analysis.records import DECIMALS, AnalysisOptions, Document, ItemJudgment, Response, share


@dataclass(slots=True, kw_only=True)
class Scoring(Response):
    """One engine on one pool. Its usage is that of both orders together."""

    pool: str
    grades: Mapping[str, int]
    """The oracle's grade of each candidate."""
    forward: Mapping[str, float] | None = None
    """Scores by candidate, not by position. None if that order was not admitted."""
    reverse: Mapping[str, float] | None = None

    def winner(self, *orders: Mapping[str, float] | None) -> str | None:
        """Ties go by a hash, so neither position nor spelling has an advantage."""
        if not (leaders := self.leaders(*orders)):
            return None
        return min(leaders, key=lambda name: sha256(f"{self.pool}\u241f{name}".encode()))

    def leaders(self, *orders: Mapping[str, float] | None) -> list[str]:
        scored = [order for order in orders if order is not None]
        if self.status != "admitted" or len(scored) < len(orders):
            return []
        totals = {name: round(sum(order[name] for order in scored), DECIMALS) for name in self.grades}
        top = max(totals.values())
        return [name for name, total in totals.items() if total == top]

    def judgment(self) -> ItemJudgment:
        """The pool as an item, which is right if the winner has the best grade."""
        winner = self.winner(self.forward, self.reverse)
        best = max(sorted(self.grades), key=lambda name: (self.grades[name], name == winner))
        response = {field.name: getattr(self, field.name) for field in fields(Response)}
        if winner is None and self.status == "admitted":
            response["status"] = "refused"
        return ItemJudgment(item=self.pool, gold=best, answer=winner, **response)


def analyse_scores(scorings: Sequence[Scoring], options: AnalysisOptions) -> Document:
    document = analyse([scoring.judgment() for scoring in scorings], options)
    for engine, numbers in document["engines"].items():
        for name in ("macro_f1", "kappa", "classes"):  # Every pool has candidates of its own.
            numbers.pop(name, None)
        numbers |= _selection(
            [scoring for scoring in scorings if scoring.engine == engine], numbers["faults"]
        )
    return document


def _selection(pools: list[Scoring], faults: int) -> Document:
    won = [
        (pool, winner) for pool in pools if (winner := pool.winner(pool.forward, pool.reverse)) is not None
    ]
    regret = sum(max(pool.grades.values()) - pool.grades[winner] for pool, winner in won)
    grades = [list(pool.grades.values()) for pool in pools]
    return {
        "order_consistent": sum(pool.winner(pool.forward) == pool.winner(pool.reverse) for pool, _ in won),
        "ties": sum(len(pool.leaders(pool.forward, pool.reverse)) > 1 for pool, _ in won),
        "mean_regret": None if faults else share(regret, len(won)),
        "chance_accuracy": sum(each.count(max(each)) / len(each) for each in grades) / len(grades),
    }
