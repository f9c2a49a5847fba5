from hypothesis import given, settings
from hypothesis import strategies as st

from contracts.spend import Spend
from contracts.usage import FREE, Usage

COUNTS = st.none() | st.integers(0, 1000)


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.builds(Usage, calls=COUNTS, tokens=COUNTS), min_size=1, max_size=5))
def test_a_stored_sum_bills_what_its_parts_would(parts):
    together, apart = Spend(), Spend()
    together.bill("producer", Usage.model_validate_json(sum(parts, FREE).model_dump_json()))
    for part in parts:
        apart.bill("producer", part)
    assert together.summary() == apart.summary()
