from hypothesis import given
from hypothesis import strategies as st

from contracts.usage import Usage
from jev_eval.execution.budget import StudyBudget
from jev_eval.execution.config import StudyLimits


def bill(cents):
    return Usage(calls=3, tokens=10, cost_usd=cents / 100)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=4), st.integers(200, 900), st.randoms())
def test_work_of_a_steady_price_uses_the_limit_and_never_passes_it(prices, cap, random):
    price = {str(name): cents for name, cents in enumerate(prices)}
    budget, flying, spent = StudyBudget(StudyLimits(cost_usd=cap / 100), price), [], 0
    while flying or not budget.refusal(list(price)):
        if budget.busy(list(price)) or budget.refusal(list(price)):
            name = flying.pop(random.randrange(len(flying)))
            budget.in_flight[name] -= 1
            budget.pay(name, bill(price[name]), answered=True)
            spent += price[name]
        else:
            budget.in_flight.update(list(price))
            flying += price
    assert cap - sum(prices) < spent <= cap


def test_work_that_ended_without_a_bill_is_reserved_at_the_dearest():
    budget = StudyBudget(StudyLimits(cost_usd=1), ["a"])
    budget.pay("a", bill(40), answered=True)
    assert budget.refusal(["a"]) is None
    budget.pay("a", Usage(), answered=False)
    assert ("is reached" in budget.refusal(["a"]), budget.spend()) == (True, "at least $0.4000")


def test_an_arm_that_never_bills_stops_the_run_and_gets_another_chance_in_the_next():
    now, later = (StudyBudget(StudyLimits(cost_usd=1), ["a"]) for _ in range(2))
    for _ in range(2):
        assert now.refusal(["a"]) is None
        now.pay("a", Usage(), answered=True)
        later.pay("a", Usage(), answered=True, earlier=True)
    assert ("a reports no usage" in now.refusal(["a"]), later.refusal(["a"])) == (True, None)
