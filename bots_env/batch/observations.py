"""The one owner of observations: where kernels write them, and what of that a caller gets."""

import math
from collections.abc import Callable

import numpy as np

from bots_env.arrays import Array


class Observations:
    """Kernels write into `all`, (W, seats, D), and trust its shape.

    So no array that a caller has held goes to a kernel. With bots, who read `all`, callers get
    copies. Without bots they get its very memory: once if `copy`, and else again and again, but
    each time as an array of their own.
    """

    def __init__(self, shape: tuple[int, int, int], learners: Array, copy: bool) -> None:
        self._learners = learners
        self._shape = (shape[0], len(learners), shape[2])
        self._memory = None if copy else bytearray(4 * math.prod(self._shape))
        self._is_private = self._shape != shape
        self.all: Array = np.zeros(shape, np.float32) if self._is_private else self._new_array()

    def _new_array(self) -> Array:
        if self._memory is None:
            return np.empty(self._shape, np.float32)
        return np.frombuffer(self._memory, np.float32).reshape(self._shape)

    def prepare(self, fill_idle: Callable[[Array], None] | None) -> None:
        """Call before kernels write. `fill_idle` writes the worlds that they will skip, if any."""
        if not self._is_private:
            self.all = self._new_array()
            if fill_idle is not None:
                fill_idle(self.all)

    def hand_out(self) -> Array:
        """The learners' observations. No kernel may write again before `prepare`."""
        if self._is_private:
            return self.all.take(self._learners, axis=1, out=self._new_array(), mode="clip")
        return self.all

    def copy(self) -> Array:
        """The learners' observations, in an array that kernels may go on without."""
        return self.all.take(self._learners, axis=1)
