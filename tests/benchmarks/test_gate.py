import numpy as np
import pytest

from benchmarks.gate.figures import average
from benchmarks.gate.worlds import REPORTED, shifted


@pytest.mark.parametrize("change", [-0.2, 0, 0.1])
def test_a_candidate_has_exactly_its_stated_gain(change):
    rng = np.random.default_rng(0)
    head = REPORTED[3].draw(74, rng)
    assert shifted(head, change, rng).mean() - head.mean() == pytest.approx(change, abs=1e-8)


def test_the_error_is_the_standard_error():
    assert average([1, 2, 3, 6]) == pytest.approx((3, np.std([1, 2, 3, 6], ddof=1) / 2))
