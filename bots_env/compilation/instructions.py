"""The former name of part of `simd`."""

from bots_env.compilation.simd import copy_bytes, either, lowest_bit, prefetch, unsigned

__all__ = ["copy_bytes", "either", "lowest_bit", "prefetch", "unsigned"]
