import time

from actor.agent import Limits
from actor.chat.pricing import Prices
from tests.support.agents import Probe, Stage
from tests.support.model_server import text, tool_call


def test_the_time_limit_cuts_a_slow_judge_short_and_holds_the_answer():
    with Stage("Done.", verdicts=[text("{}").after(60)]) as stage:
        started = time.monotonic()
        outcome = stage.agent(limits=Limits(seconds=1.5)).run("Go.")
        assert time.monotonic() - started < 30
    assert (outcome.stop_reason, outcome.pending_text) == ("time_limit", "Done.")


def test_no_call_starts_once_the_cost_limit_is_reached():
    calls = [tool_call("probe", {"n": n}) for n in range(9)]
    with Stage(*calls) as stage:
        model = stage.model(prices=Prices(input=1e5, output=1e5))
        each = stage.agent(Probe().tool, model=model, limits=Limits(rounds=1)).run("Go.").usage.cost_usd
        outcome = stage.agent(Probe().tool, model=model, limits=Limits(cost_usd=2.5 * each)).run("Go.")
    assert (outcome.stop_reason, outcome.rounds) == ("cost_limit", 3)


def test_an_unknown_price_is_not_free():
    with Stage(tool_call("probe", {})) as stage:
        outcome = stage.agent(Probe().tool, limits=Limits(cost_usd=100)).run("Go.")
    assert (outcome.stop_reason, outcome.rounds) == ("cost_limit", 1) and "unknown" in outcome.detail
