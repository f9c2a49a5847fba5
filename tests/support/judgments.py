"""Judgments written in a line, for the tests of the analysis."""

from jev_eval.analysis import ItemJudgment


def choice(item, engine, right, confidence=None, **fields):
    """A two-label Choice whose gold alternates, so that no engine's answer is constant by accident."""
    gold, other = ("a", "b") if item % 2 else ("b", "a")
    said, unsaid = (gold, other) if right else (other, gold)
    probabilities = None if confidence is None else {said: confidence, unsaid: 1 - confidence}
    return ItemJudgment(
        item=f"i{item}", engine=engine, gold=gold, answer=said, probabilities=probabilities, **fields
    )


def noul(item, engine, gold, p, **fields):
    answer = str(p >= 0.5).lower()
    return ItemJudgment(
        item=f"i{item}", engine=engine, gold=str(gold).lower(), answer=answer, noul=p, **fields
    )


def paired(items, lost=0):
    """The LLM is always right, and Jev wrong on the first `lost` items."""
    return [
        choice(i, engine, engine == "llm" or i >= lost) for i in range(items) for engine in ("llm", "jev")
    ]


def compared(document, metric):
    return next(each for each in document["comparisons"] if each["metric"] == metric)


def flagged(document):
    return {each["code"] for each in document["flags"]}
