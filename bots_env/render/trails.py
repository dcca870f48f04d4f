"""Where the discs have just been."""

import numpy as np

from bots_env.batch.simulation import Simulation
from bots_env.compilation import Array

LENGTH = 12
_MOST_POINTS = 12_000  # a larger crowd has shorter trails, and in the end none


class Trails:
    """The last positions in world 0, as `points`: (cycles, discs, 2), oldest first."""

    def __init__(self) -> None:
        self.points: Array = np.zeros((0, 0, 2), np.float32)
        self.moment: tuple[int, ...] = ()

    def follow(self, simulation: Simulation) -> None:
        """Note the present. Anything but the same cycle or the next begins new trails."""
        length = min(LENGTH, _MOST_POINTS // simulation.settings.n_discs)
        if length < 2:
            return
        now = simulation.view(0).positions.astype(np.float32)[None]
        clock = simulation.worlds.clocks[0]
        seed, episode, cycle = int(clock["seed"]), int(clock["episode"]), int(clock["cycle"])
        if self.points.shape[1:] != now.shape[1:]:
            self.points = now
        elif self.moment == (seed, episode, cycle):
            self.points = np.concatenate([self.points[:-1], now])
        elif self.moment == (seed, episode, cycle - 1):
            self.points = np.concatenate([self.points[1 - length :], now])
        else:
            self.points = now
        self.moment = seed, episode, cycle
