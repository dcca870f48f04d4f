"""The former name of part of `simd`."""

from bots_env.compilation.simd import ROW, row_is_finite, rows_differ, store_halves

__all__ = ["ROW", "row_is_finite", "rows_differ", "store_halves"]
