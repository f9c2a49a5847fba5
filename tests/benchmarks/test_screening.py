import numpy as np
import pytest

from benchmarks.screening.loop import Campaign, Terms
from benchmarks.screening.rivals import RIVALS, result
from benchmarks.screening.tables import DRAFT, HEAD, Cell
from benchmarks.screening.worlds import Level, Shares, Shifts


class Counted(Shifts):
    def __init__(self):
        super().__init__(Level(0.5, 0.4, 30), Shares(), 1)
        self.edits, self.tasks = 0, []

    def edit(self, agent, number):
        self.edits += 1
        return super().edit(agent, number)

    def play(self, agent, task, seed):
        self.tasks.append(task)
        return super().play(agent, task, seed)

    def check(self, agent, price):
        assert 400 < len(self.tasks) + price * self.edits <= 500
        assert max(self.tasks) < 30
        assert self.points(agent) >= self.points(self.start)


@pytest.mark.parametrize("name", ["racing", "minibatch", "greedy"])
def test_a_rival_pays_for_every_episode_and_edit_and_meets_no_held_out_task(name):
    world = Counted()
    world.check(result(RIVALS[name], world, 500, 3), 3)


@pytest.mark.parametrize(
    ("strategy", "terms"),
    [("screen", Terms(cost=20, edits=4)), ("screen", Terms(rewrites=True)), ("single", Terms())],
)
def test_so_does_the_real_loop_with_its_confirmations(strategy, terms):
    world = Counted()
    world.check(Campaign(world, 500, terms).run(strategy).head, terms.cost / terms.edits)


def test_a_cell_is_judged_against_the_rival_with_the_best_mean():
    cell = Cell("", 600, [{DRAFT: 9, HEAD: 8, "a": 5, "b": 3}, {DRAFT: 7, HEAD: 4, "a": -1, "b": 3}])
    assert (cell.best, cell.ratio) == ("b", 2)
    assert cell.lead(DRAFT) == pytest.approx((5, np.std([6, 4], ddof=1) / np.sqrt(2)))


def test_the_seal_passes_a_real_gain():
    assert Campaign(Shifts(Level(0.5, 0.4), Shares(good=0.5), 1), 600, Terms()).run("screen").sealed()
