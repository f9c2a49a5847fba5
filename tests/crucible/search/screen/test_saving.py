import numpy as np

from crucible.search.screen.saving import Use, savings


def test_savings_are_told_from_the_size_of_a_task_and_from_noise():
    random, uses = np.random.default_rng(0), []
    for episode in range(200):
        edits = frozenset(n for n in (1, 2, 3) if random.random() < 0.5)
        amount = (1 + episode % 20) * 0.7 ** (1 in edits) * 1.2 ** (2 in edits) * random.lognormal(0, 0.2)
        uses.append(Use(edits, str(episode % 20), amount))
    found = savings(uses)
    assert 0 < found[1].lower < -np.log(0.7) < found[1].upper and found[2].upper < 0
    assert abs(found[3].effect) < 0.08
    assert savings(uses[:10]) == savings([use._replace(amount=0) for use in uses]) == {}
