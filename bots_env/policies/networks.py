"""The arithmetic of a network's layer, for compiled policies."""

from bots_env.arrays import Array
from bots_env.compilation import helper
from bots_env.compilation.simd import LANES, WIDE, add_narrow_rows, add_wide_rows


@helper
def weighted_sum(
    sums: Array, width: int, table: Array, rows: Array, weights: Array, count: int
) -> None:
    """Set `sums[:width]` to `table[:width]` plus each `weights[k] * table[rows[k]:][:width]`.

    The first `count` rows are added in order, so the result is the same on any batch. `rows` is
    int64, and the others are float32. All are flat and contiguous. `sums` and `table` must have 8
    numbers to spare at the end, which not even `NUMBA_BOUNDSCHECK` checks.
    """
    at = 0
    while at + WIDE <= width:
        add_wide_rows(sums, at, table, rows, weights, count)
        at += WIDE
    while at < width:
        add_narrow_rows(sums, at, table, rows, weights, count)
        at += LANES
