from contextlib import closing

import pytest

from tests.support.proposers import Project


@pytest.fixture
def bench(tmp_path):
    with closing(Project(tmp_path)) as bench:
        yield bench
