import random

from contracts.contract import Pack, Task
from crucible.search.screen.model import Observation
from crucible.search.screen.policy import Ask, Confirm, Done, Edit, Left, Play, Screening, Settle


def pack(tasks):
    return Pack(tasks=tuple(Task(id=f"t{n}", family=f"t{n}", content="") for n in range(tasks)), trials=1)


def screen(edits, play, episodes, tasks=40):
    screening, edits, confirmed = Screening(pack(tasks)), list(edits), []
    while True:
        match screening.next(Left(episodes, len(edits), 2 * tasks)):
            case Ask():
                screening.add(edits.pop(0))
            case Play(planned):
                screening.observe([Observation(*each, play(each)) for each in planned])
                episodes -= len(planned)
            case Settle(number, state):
                screening.settle(number, state)
            case Confirm(chosen):
                confirmed.append(chosen)
                screening.judged(chosen, True)
                episodes -= 2 * tasks
            case Done():
                return screening, confirmed, episodes


def test_the_good_edit_is_confirmed_without_the_bad_one():
    draw = random.Random(0).random
    _, confirmed, left = screen(
        [Edit(1, 1), Edit(2, 2)],
        lambda each: float(draw() < 0.5 + 0.3 * (1 in each.edits) - 0.3 * (2 in each.edits)),
        600,
    )
    assert confirmed == [{1}]
    assert left >= 0


def test_a_lone_edit_goes_straight_to_confirmation():
    screening, confirmed, left = screen([Edit(1, 1)], None, 600)
    assert (confirmed, left, screening.states) == ([{1}], 520, {1: "adopted"})
