from contextlib import ExitStack

import pytest

from tests.assays.arms import Arms


@pytest.fixture
def way():
    return "layers"


@pytest.fixture
def arms(tmp_path, way, monkeypatch):
    with ExitStack() as stack:
        yield Arms(tmp_path, way, stack, monkeypatch)
