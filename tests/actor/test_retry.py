import pickle
import random
import time
from email.utils import formatdate

import pytest

from actor.retry import CallError, Retry, retry_after
from contracts.endings import Ending
from contracts.usage import Usage


def failing(ending, **fields):
    def call():
        raise CallError(ending, "no", Usage(calls=1, tokens=10, cost_usd=0.25), **fields)

    return call


def waits_of(call):
    waits = []
    with pytest.raises(CallError) as caught:
        Retry(sleep=waits.append).run(call)
    return waits, caught.value


def test_the_last_failure_lists_and_bills_every_try():
    _, error = waits_of(failing(Ending.EMPTY_REPLY))
    error = pickle.loads(pickle.dumps(error))
    assert error.retried == (Ending.EMPTY_REPLY,) * 4
    assert error.usage == Usage(calls=5, tokens=50, cost_usd=1.25)


def test_waits_double_with_jitter_and_leave_the_global_generator_alone():
    state = random.getstate()
    waits, _ = waits_of(failing(Ending.SERVER_ERROR))
    assert all(top / 2 <= wait <= top for wait, top in zip(waits, [0.5, 1, 2, 4], strict=True))
    assert waits != waits_of(failing(Ending.SERVER_ERROR))[0]
    assert random.getstate() == state


def test_no_try_comes_before_retry_after():
    waits, _ = waits_of(failing(Ending.RATE_LIMIT, retry_after=20))
    assert 20 <= min(waits) <= max(waits) <= 25


def test_a_very_long_retry_after_is_handed_to_the_caller():
    waits, error = waits_of(failing(Ending.RATE_LIMIT, retry_after=3600))
    assert (waits, error.retry_after) == ([], 3600)


@pytest.mark.parametrize("ending", ["quota", "authentication", "configuration", "context_overflow"])
def test_what_no_retry_can_mend_is_tried_once(ending):
    assert waits_of(failing(Ending(ending)))[0] == []


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        *(({"retry-after": value}, None) for value in ["soon", "nan", "inf", "-1", ""]),
    ],
)
def test_retry_after_in_each_form(headers, seconds):
    assert retry_after(headers) == seconds


def test_retry_after_as_a_date():
    assert 500 < retry_after({"Retry-After": formatdate(time.time() + 600, usegmt=True)}) <= 600


def test_a_rate_limit_that_names_no_wait_is_outlasted():
    assert 60 <= sum(waits_of(failing(Ending.RATE_LIMIT))[0]) <= 120
