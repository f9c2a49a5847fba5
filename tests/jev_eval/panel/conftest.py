import pytest

from actor.retry import Retry
from jev_eval.execution import dispatch
from tests.support.studies import laboratory


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "RETRY", Retry(first_wait=0.002))
    with laboratory(tmp_path) as found:
        found.write()
        yield found
