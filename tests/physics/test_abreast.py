"""Arithmetic on four agents at once, against the same helper on one."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bots_env.authoring import either, helper, kernel, unit
from bots_env.compilation.abreast import ABREAST, abreast

RECORD = np.dtype([("x", "f8"), ("y", "f4"), ("n", "i4"), ("on", "?"), ("sum", "f8")], align=True)
NUMBERS = st.sampled_from([0.0, -0.0, 1.0]) | st.floats(-1e3, 1e3, width=32)


@helper
def work_out(own, row):
    row[0], row[1] = unit(own.x, own.y * 1.0)
    row[2] = (own.x < own.n) & (own.y != own.x)
    row[3] = either(own.n == own.on, min(own.x, own.y * 1.0), max(row[3] * 1.0, own.x))
    own.sum = own.sum + own.n / 3 - own.x


@kernel
def work_out_both_ways(records, rows):
    for i in range(records.shape[1] - 1):
        work_out(records[0, i], rows[0, i])
    for start in range(0, records.shape[1] - 1, ABREAST):
        work_out(abreast(records[1, :-1], start), abreast(rows[1, :-1], start))


@given(
    st.lists(st.tuples(NUMBERS, NUMBERS, st.integers(-2, 2), st.booleans(), NUMBERS), max_size=9)
)
def test_four_abreast_get_the_same_bits_as_one_and_nothing_past_the_end_is_written(given):
    records = np.array([[*given, (5, 5, 5, 1, 5)]] * 2, RECORD)
    rows = np.full((*records.shape, 4), 0.5, np.float32)
    work_out_both_ways(records, rows)
    assert rows[0].tobytes() == rows[1].tobytes()
    assert records["sum"][0].tobytes() == records["sum"][1].tobytes()
