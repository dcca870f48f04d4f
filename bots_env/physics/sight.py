"""Who sees whom, nearest first."""

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper
from bots_env.physics.grid import Grid, near
from bots_env.physics.vectors import squared_distance


@helper
def within(arena: Record, disc: Record, other: Record, gap: float) -> bool:
    """Whether the edges of two discs are at most `gap` apart, exactly as `look` judges it."""
    distance = gap + 2 * arena.radius
    return bool(squared_distance(disc, other) <= distance * distance)


@helper
def look(arena: Record, grid: Grid, discs: Array, i: int, gap: float) -> int:
    """Put the solid discs within `gap` of disc `i` in `grid.found`, nearest first; count them."""
    count = near(grid, discs, i, gap + 2 * arena.radius, 0.0)
    _sort(grid.found, grid.distances, count, discs, discs[i].facing)
    return count


@helper
def _sort(found: Array, distances: Array, count: int, discs: Array, facing: float) -> None:
    """Shell sort: an insertion sort for the usual handful, and not quadratic for a crowd."""
    stride = 1
    while 9 * stride < count:
        stride = 3 * stride + 1
    while stride > 0:
        step = np.uint64(stride)  # unsigned indices need no wrapping
        for k in range(stride, count):
            place = np.uint64(k)
            j, distance = found[place], distances[place]
            while place >= step:
                ahead = place - step
                if distances[ahead] < distance or (
                    distances[ahead] == distance
                    and _wins_tie(discs[found[ahead]], discs[j], facing)
                ):
                    break
                found[place], distances[place] = found[ahead], distances[ahead]
                place = ahead
            found[place], distances[place] = j, distance
        stride //= 3


@helper
def _wins_tie(a: Record, b: Record, facing: float) -> bool:
    """Equal distances go by position in the viewer's frame, so mirrored scenes look alike."""
    return bool(facing * a.x < facing * b.x or (a.x == b.x and facing * a.y < facing * b.y))
