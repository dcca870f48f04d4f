"""Who sees whom, nearest first."""

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, subroutine
from bots_env.compilation.simd import LANES, ROW, count_bits, either, lanes_under, signed, unsigned
from bots_env.physics.grid import Grid, is_tiny, near, suspects
from bots_env.physics.vectors import squared_distance


@helper
def within(arena: Record, disc: Record, other: Record, gap: float) -> bool:
    """Whether the edges of two discs are at most `gap` apart, exactly as `look` judges it."""
    distance = gap + 2 * arena.radius
    return bool(squared_distance(disc, other) <= distance * distance)


@helper
def look(arena: Record, grid: Grid, discs: Array, i: int, gap: float) -> int:
    """Put the solid discs within `gap` of disc `i` in `grid.found`, nearest first; count them."""
    count = near(grid, discs, signed(i), gap + 2 * arena.radius, 0.0)
    if count > 1 and not (count <= ROW and _rank(grid.found, grid.distances, count)):
        _sort(grid.found, grid.distances, count, discs, discs[i].facing)
    return count


@helper
def may_see(arena: Record, grid: Grid, discs: Array, i: int, gap: float, first: int) -> bool:
    """False only if `look` would find no disc from index `first` on. It is much quicker.

    Disc i must be where it was at `index`.
    """
    later = suspects(arena, grid, discs, i, gap + 2 * arena.radius) >> first
    return bool(either(is_tiny(grid, discs), later != 0, True))


@helper
def is_nearer(me: Record, one: Record, other: Record) -> bool:
    """Whether `look` lists one disc before another."""
    first, second = squared_distance(me, one), squared_distance(me, other)
    return bool(first < second or (first == second and _wins_tie(one, other, me.facing)))


@helper
def _rank(found: Array, distances: Array, count: int) -> bool:
    """Sort without a jump, each disc going after those that are nearer; or find a tie, and fail."""
    everyone, taken = (1 << count) - 1, 0
    for k in range(count):
        key = distances[k]
        nearer = lanes_under(distances, 0, key) | lanes_under(distances, LANES, key) << LANES
        for start in range(2 * LANES, count, LANES):
            nearer |= lanes_under(distances, start, key) << start
        place = count_bits(nearer & everyone)
        found[unsigned(ROW + place)], distances[unsigned(ROW + place)] = found[k], key
        taken |= 1 << place
    if taken == everyone:
        for k in range(count):
            found[k], distances[k] = found[ROW + k], distances[ROW + k]
    return bool(taken == everyone)


@subroutine
def _sort(found: Array, distances: Array, count: int, discs: Array, facing: float) -> None:
    """Shell sort: an insertion sort for a handful, and not quadratic for a crowd."""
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
