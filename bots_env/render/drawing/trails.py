"""Where the discs have just been."""

import numpy as np

from bots_env.arrays import Array
from bots_env.scenarios.view import WorldView

LENGTH = 12
LONGEST_MOVE = 1.01
"""In units of `max_speed`. A disc that went further was put there, as dropped food is."""

_MOST_POINTS = 12_000  # a larger crowd has shorter trails, and in the end none


class Trails:
    """`history`, (length, W, discs, 2), has each world's cycle c in row c % length."""

    def __init__(self, history: Array | None = None) -> None:
        self.history = None if history is None else np.array(history)

    def follow(self, worlds: WorldView) -> None:
        """Note the present of a view of many worlds. Call it after every cycle and restart."""
        length = trail_length(worlds.settings.n_discs)
        if length < 2:
            return
        now, cycles = worlds.positions.astype(np.float32), worlds.cycle
        if self.history is None:
            self.history = now[None].repeat(length, axis=0)
        if (cycles == cycles[0]).all():  # as in any single world, where a frame shows the saving
            self.history[cycles[0] % length if cycles[0] else slice(None)] = now
        else:
            self.history[:, cycles == 0] = now[cycles == 0]
            self.history[cycles % length, np.arange(len(now))] = now

    def of(self, world: int, cycle: int) -> Array:
        """One world's last positions up to `cycle`, oldest first: (cycles, discs, 2)."""
        if self.history is None:
            return np.zeros((0, 0, 2), np.float32)
        oldest = (cycle + 1) % len(self.history)
        return np.concatenate([self.history[oldest:, world], self.history[:oldest, world]])

    @staticmethod
    def history_from(points: Array, cycle: int) -> Array:
        """The history of a single world for which `of` gives these points."""
        missing = trail_length(points.shape[1]) - len(points)
        whole = np.concatenate([points[:1].repeat(missing, axis=0), points])
        return np.roll(whole, cycle + 1, axis=0)[:, None]


def trail_length(n_discs: int) -> int:
    return min(LENGTH, _MOST_POINTS // n_discs)
