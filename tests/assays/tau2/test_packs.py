from functools import cache

import pytest

from assays.protocol import Packs
from assays.tau2.install import locate
from assays.tau2.packs import Tau2Tasks, case_of
from contracts.errors import UserError


@cache
def catalogue(domain):
    return Tau2Tasks(locate().folder(domain))


def assert_apart(train, sealed):
    for key in ("id", "family", "content"):
        assert not {getattr(case, key) for case in train} & {getattr(case, key) for case in sealed}


@pytest.mark.parametrize(
    ("domain", "sizes"), [("telecom", (74, 28)), ("retail", (74, 23)), ("airline", (30, 10))]
)
def test_the_default_sealed_pack_is_what_the_test_split_has_apart_from_train(domain, sizes):
    train = catalogue(domain).train("train")
    sealed = catalogue(domain).sealed(None, train)
    assert (len(train), len(sealed)) == sizes
    assert_apart(train, sealed)


def test_training_on_all_of_base_seals_other_tasks_or_says_that_none_are_left():
    train = catalogue("telecom").train("base")
    sealed = catalogue("telecom").sealed(None, train)
    assert len(sealed) == 40
    assert_apart(train, sealed)
    everything = catalogue("airline").train("base")
    with pytest.raises(UserError, match="sealed = 0"):
        catalogue("airline").sealed(None, everything)
    assert catalogue("airline").sealed(0, everything) == []


def test_counts_are_nested_and_leave_the_test_split_for_last():
    retail = catalogue("retail")
    assert retail.train(30)[:10] == retail.train(10)
    assert {case.id for case in retail.train(74)} == {case.id for case in retail.train("train")}
    sealed = retail.sealed(45, retail.train(10))
    assert len(sealed) == 45
    assert_apart(retail.train(10), sealed)


def test_content_and_family_do_not_depend_on_the_id():
    (case,) = catalogue("retail").train(("3",))
    assert case_of(case.fields | {"id": "other"})[1:3] == (case.family, case.content)


@pytest.mark.parametrize(
    ("train", "sealed", "message"),
    [
        ("trian", None, "base, test, train"),
        (0, None, "names no task"),
        (-1, None, "negative"),
        (51, None, "only 50 exist"),
        ("train", 20, "only 10 exist apart from train"),
        ("train", "train", "every task shares"),
        (("1", "1"), None, "1 and 2 have one id"),
        (("1",), ("MARKER",), "id number 1 is not in this domain"),
        (("1",), ("1",), "1 of the 1 ids share"),
    ],
)
def test_a_pack_that_cannot_be_made_says_why_and_names_no_sealed_task(train, sealed, message):
    airline = catalogue("airline")
    with pytest.raises(UserError, match=message) as caught:
        Packs(airline.train(train), airline.sealed(sealed, airline.train(train)))
    assert "MARKER" not in str(caught.value)
