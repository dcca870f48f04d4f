"""The arrays that hold any number of worlds."""

from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.compilation.packing import Packed
from bots_env.physics.grid import Grid

ARENA = np.dtype(
    [
        ("width", np.float64),
        ("height", np.float64),
        ("radius", np.float64),
        ("sight", np.float64),
        ("max_speed", np.float64),
        ("max_acceleration", np.float64),
        ("skin", np.float64),  # discs stop this far apart, so that rounding cannot overlap them
        ("per_speed", np.float64),  # 1 / max_speed, as multiplying is quicker than dividing
        ("per_sight", np.float64),  # 1 / sight
        ("per_range", np.float64),  # 1 / (sight + 2 * radius), the furthest a seen centre can be
        ("max_cycles", np.int64),  # 0 for no limit
        ("n_movable", np.int64),  # the first so many discs move, and the others stand
    ],
    align=True,
)

DISC = np.dtype(
    [
        ("x", np.float64),  # these two come first, and in this order
        ("y", np.float64),
        ("vx", np.float64),
        ("vy", np.float64),
        ("speed_limit", np.float64),  # its own, if that is under the arena's
        ("facing", np.float32),  # 1, or -1 for an agent whose frame is turned by 180 degrees
        ("team", np.int32),  # an agent's, counting from 0; else NO_TEAM
        ("hit", np.int32),  # the disc that it ran into in its last move, or NO_DISC
        ("present", np.bool_),  # it takes part in this episode; if not, it is never solid
        ("solid", np.bool_),  # a disc that is not solid is neither moved, hit nor seen
        ("collided", np.bool_),  # it met another disc in the last cycle
    ],
    align=True,
)

CLOCK = np.dtype(
    [
        ("seed", np.uint64),
        ("episode", np.int64),  # episodes begun since the seed was set
        ("cycle", np.int64),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("staged", np.bool_),  # the caller chose this episode's first positions and velocities
    ],
    align=True,
)

NO_DISC = -1
"""Stands for the index of a disc where there is none."""

NO_TEAM = -1

AX, AY, INTERACT = range(3)
"""The parts of every action."""

EXTRA = 3
"""Where the extras of an action begin, in a game whose `action_layout` has any."""


def skin_of(width: Any, height: Any) -> Any:
    return 1e-12 * np.maximum(width, height)


class _Arrays(NamedTuple):
    active: Array  # the worlds that a kernel is to work on; each share has its own
    grid: Grid  # likewise
    observers: tuple[int, int]  # `observe` may leave out the seats outside this range
    arena: Array  # (W,) ARENA
    clocks: Array  # (W,) CLOCK
    streams: Array  # (W,) STREAM, for the rules
    seat_streams: Array  # (W, A) STREAM, for whichever bot has the seat
    discs: Array  # (W, N) DISC
    order: Array  # (W, movable discs) this cycle's order of turns
    actions: Array  # (W, A, width) float32, this cycle's, each in its agent's frame
    rewards: Array  # (W, A) float32
    measures: Array  # (W, A, K) float32, whatever else the game reports of each agent
    events: Array  # (W, A, E) int64, how often each of the game's events has happened this episode
    events_before: Array  # the same as this cycle began


class Worlds(Packed, _Arrays):
    """W worlds of N discs each: A agents, then the other movable discs, then stationary ones."""

    def for_observers(self, seats: tuple[int, int], grid: Grid | None = None) -> "Worlds":
        """The same, with other `observers` and perhaps a grid. It is kept, to be packed once."""
        kept: dict[object, Worlds] = vars(self).setdefault("_narrowed", {})
        if (key := (seats, id(grid))) not in kept:
            kept[key] = self._replace(observers=seats, grid=grid or self.grid).packed()
        return kept[key]
