"""How the worlds, or the seats of one world, are divided among threads."""

from itertools import pairwise

import numpy as np

from bots_env.arrays import Array
from bots_env.physics.grid import Grid
from bots_env.physics.worlds import Worlds

_SMALL = 0.2  # of an ordinary share
_MOST_KEPT = 16  # ways to split, which cover the usual swings of the lead


def count_shares(threads: int) -> int:
    """One for each. Beyond two, small ones follow for whoever is free, as cores may differ."""
    return threads + max(threads - 2, 0)


class Shares(dict[int, list[Worlds]]):
    """The worlds of a mask, split when asked for. The key is a `WorkerPool`'s `lead`."""

    def __init__(self, worlds: Worlds, which: Array, threads: int, grids: list[Grid]) -> None:
        self._worlds, self._active = worlds, np.flatnonzero(which).copy()
        self._threads, self._grids = threads, grids

    def __missing__(self, lead: int) -> list[Worlds]:
        if len(self) >= _MOST_KEPT:
            self.clear()
        n_small = count_shares(self._threads) - self._threads
        ends = np.cumsum([1 + lead / 100, *[1] * (self._threads - 1), *[_SMALL] * n_small])
        ends = np.rint(ends / ends[-1] * len(self._active)).astype(int)
        parts = np.split(self._active, ends[:-1])
        self[lead] = [
            self._worlds._replace(active=part, grid=grid).packed()
            for part, grid in zip(parts, self._grids, strict=False)
            if len(part)
        ]
        return self[lead]


def share_seats(worlds: Worlds, grids: list[Grid]) -> list[Worlds]:
    """An equal part of `worlds.observers` for each grid."""
    first, end = worlds.observers
    ends = [first + (end - first) * k // len(grids) for k in range(len(grids) + 1)]
    return [*map(worlds.for_observers, pairwise(ends), grids)]
