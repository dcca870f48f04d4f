"""The one owner of observations: where kernels write them, and what of that a caller gets."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from bots_env.arrays import Array

_FLOAT32 = np.dtype(np.float32)


class Observations:
    """Kernels write into `all`, (W, seats, D), and trust its shape.

    A caller can reshape an array in place, so no array that a caller has held goes to a kernel.
    With bots, who read `all`, the caller gets copies. Without bots the caller gets `all` itself,
    and the next step writes a new array. Unless `copy` is true, those arrays share one memory.
    """

    def __init__(self, shape: tuple[int, int, int], learners: Array, copy: bool) -> None:
        self._learners = learners
        own = (shape[0], len(learners), shape[2])
        self._new_array: Callable[[], Array] = partial(np.empty, own, _FLOAT32)
        if not copy:
            memory = bytearray(4 * math.prod(own))
            self._new_array = lambda: np.ndarray(own, _FLOAT32, memory)
        self._is_private = own != shape
        self.all: Array = np.zeros(shape, np.float32) if self._is_private else self._new_array()

    def renew(self) -> bool:
        """Call before kernels write. Returns whether `all` is now blank, in every world."""
        if not self._is_private:
            self.all = self._new_array()
        return not self._is_private

    def hand_out(self) -> Array:
        """The learners' observations. No kernel may write again before `renew`."""
        if self._is_private:
            return self.all.take(self._learners, axis=1, out=self._new_array(), mode="clip")
        return self.all

    def copy(self) -> Array:
        """The learners' observations, in an array that kernels may go on without."""
        return self.all.take(self._learners, axis=1)
