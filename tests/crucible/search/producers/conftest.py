from contextlib import closing

import pytest

from tests.support.proposers import EpisodeRunner


@pytest.fixture
def bench(tmp_path):
    with closing(EpisodeRunner(tmp_path)) as bench:
        yield bench
