"""Finding the discs near a disc: through a grid of cells, or in a small world by trying all."""

import math
from typing import NamedTuple, Self

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, subroutine
from bots_env.compilation.packing import Packed
from bots_env.compilation.simd import (
    ROW,
    lowest_bit,
    points_within,
    prefetch,
    row_equal,
    signed,
    store_points,
    unsigned,
)
from bots_env.physics.vectors import squared_distance

SMALL_WORLD = 128
"""Up to this many discs, trying them all is quicker than keeping cells."""

AHEAD = 8
"""The turns of a loop in which a fetch from memory arrives."""

_DISCS_PER_CELL = 4
_CROWDED = 32  # cells are made smaller if the average disc shares its own with more than this
_MOST_TRIES = 6  # sizes of cell, in one call of `index`
_SLACK = 1e-6  # a rough search is wider by this share of its numbers, so rounding loses no disc

LABEL = np.dtype([("start", np.uint32), ("slot_size", np.uint32), ("flags", np.uint32)])


class _Arrays(NamedTuple):
    columns: int
    rows: int
    cells_per_unit: float  # at which they just cover the arena
    scale: Array  # (1,) the present cells per unit
    starts: Array  # (rows * columns + 2,) where each cell's discs begin in `members`
    members: Array  # (discs,)
    cells: Array  # (discs,) each disc's during `index`, and then free
    points: Array  # (2, discs) in float32, the x and the y of each member
    found: Array  # the answer to the last search, or a short-lived list of discs or of ROW * ROW
    distances: Array  # (discs,) squared, beside `found`
    groups: Array  # (discs,) LABEL
    starts_in_row: Array  # (ROW,) int16, those of `groups` again, in a world of up to ROW discs
    grades: Array  # (ROW, ROW) int16, for `sense_groups` in such a world


class Grid(Packed, _Arrays):
    """One thread's scratch space. It describes one world at a time, the last one indexed.

    The discs are listed cell by cell and row by row, so that those of neighbouring cells are tried
    together. The cells wrap round at the grid's edges, so they may be smaller than would cover the
    arena. A small world is one cell.
    """

    def __new__(cls, *parts: object, **named: object) -> Self:
        if len(parts) > len(cls._fields):  # a view that release 0.2 pickled has one more array
            parts = parts[:10] + parts[11:]
        return super().__new__(cls, *parts, **named)  # type: ignore[arg-type]


def make_grid(width: float, height: float, n_discs: int) -> Grid:
    """Cells are sized by density, not by range of sight, so memory follows the discs."""
    cell = max(math.sqrt(width * height * _DISCS_PER_CELL / n_discs), max(width, height) / n_discs)
    columns, rows = (
        math.ceil(side / cell) if n_discs > SMALL_WORLD else 1 for side in (width, height)
    )
    room = n_discs + 2 * ROW  # vectors are read whole
    return Grid(
        columns,
        rows,
        cells_per_unit=1 / cell,
        scale=_private(1, np.float64),
        starts=_private(columns * rows + 2, np.uint32),
        members=np.arange(room, dtype=np.uint32),
        cells=_private(room, np.uint32),
        points=_private(2 * room, np.float32).reshape(2, room),
        found=_private(max(room, ROW * ROW), np.uint32),
        distances=_private(room, np.float64),
        groups=_private(3 * n_discs, np.uint32).view(LABEL),
        starts_in_row=_private(ROW, np.int16),
        grades=_private(ROW * ROW, np.int16).reshape(ROW, ROW),
    )


def _private(size: int, dtype: type) -> Array:
    """An array that starts a cache line, and shares none with an array of another thread."""
    margin = 64
    whole: Array = np.zeros(size + 3 * margin, dtype)
    start = margin + -whole.ctypes.data % 64 // whole.itemsize
    return whole[start : start + size]


@helper
def has_cells(grid: Grid) -> bool:
    return len(grid.starts) > 3


@helper
def is_tiny(grid: Grid, discs: Array) -> bool:
    """Whether one row of lanes holds all the discs, each in the lane of its index."""
    return len(discs) <= ROW and not has_cells(grid)


@helper
def index(grid: Grid, discs: Array) -> None:
    """Make the grid describe this world. Do so before searching it."""
    if has_cells(grid):
        _fill_cells(grid, discs)
    else:
        store_points(grid.points, discs)


@subroutine
def _fill_cells(grid: Grid, discs: Array) -> None:
    """A counting sort, with cells that shrink for as long as that thins out a crowd."""
    scale, best_scale, best, tries = grid.cells_per_unit, 0.0, math.inf, 0
    while True:
        load, tries = _count_cells(grid, discs, scale), tries + 1
        if load <= _CROWDED or tries >= _MOST_TRIES:
            break
        if 2 * load < best or 4 * load >= len(discs):
            best_scale, best, scale = scale, load, scale * math.sqrt(load / _DISCS_PER_CELL)
        else:  # a long line of discs wraps onto itself
            scale, tries = best_scale, _MOST_TRIES
    grid.scale[0], starts = scale, grid.starts
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for i in range(len(discs)):
        if discs[i].present:
            place = starts[grid.cells[i] + unsigned(1)]
            starts[grid.cells[i] + unsigned(1)] += 1
            grid.members[place] = i
            grid.points[0, place], grid.points[1, place] = discs[i].x, discs[i].y


@helper
def _count_cells(grid: Grid, discs: Array, scale: float) -> float:
    """Count each cell's discs, two places on in `starts`. Returns the mean over the discs."""
    for cell in range(len(grid.starts)):
        grid.starts[cell] = 0
    pairs = 0
    for i in range(len(discs)):
        if discs[i].present:
            cell = grid.cells[i] = _cell_of(grid, discs[i], scale)
            pairs += grid.starts[cell + unsigned(2)] * discs[i].solid  # others may lie in a heap
            grid.starts[cell + unsigned(2)] += 1
    return 1 + 2 * pairs / len(discs)


@helper
def _cell_of(grid: Grid, disc: Record, scale: float) -> int:
    row = _wrapped(int(disc.y * scale), grid.rows)
    return unsigned(row * grid.columns + _wrapped(int(disc.x * scale), grid.columns))


@helper
def _wrapped(cell: int, count: int) -> int:
    return cell if 0 <= cell < count else max(cell, 0) % count


@helper
def plan_visits(grid: Grid, discs: Array, first: int, end: int) -> int:
    """List for `visit` the discs from `first` to `end` - 1 that are present, and count them."""
    count, plan, members = 0, grid.cells, grid.members
    if has_cells(grid):
        for k in range(grid.starts[len(grid.starts) - 1]):
            i = plan[unsigned(count)] = members[k]
            count += (first <= i) & (i < end)
    else:
        for seat in range(first, end):
            plan[unsigned(count)] = seat
            count += discs[unsigned(seat)].present
    return count


@helper
def visit(grid: Grid, discs: Array, rows: Array, k: int) -> int:
    """Disc k of the plan, for a loop that looks from each and writes its row of `rows`.

    In a large world, neighbours then come one after another, and find each other in the cache.
    What the loop will soon need is fetched: a later disc and its row, or the next world's row.
    """
    i, row_bytes = signed(grid.cells[unsigned(k)]), rows.strides[0]
    soon = signed(grid.cells[unsigned(k + AHEAD)]) if has_cells(grid) else len(rows) + i
    prefetch(rows, soon * row_bytes, row_bytes)
    if has_cells(grid):
        fetch_disc(discs, soon)
    return i


@helper
def fetch_disc(discs: Array, i: int) -> None:
    """Have disc i brought into the cache: two lines of 64 bytes, as it may lie across both."""
    prefetch(discs, i * discs.itemsize, 65)


@helper
def fetch_cell(grid: Grid, disc: Record) -> None:
    """Have the points and the members of a disc's cell brought into the cache."""
    start = signed(grid.starts[_cell_of(grid, disc, grid.scale[0])]) * grid.points.itemsize
    prefetch(grid.points, start, 129)
    prefetch(grid.points, start + grid.points.strides[0], 129)
    prefetch(grid.members, start, 1)


@helper
def near(grid: Grid, discs: Array, i: int, distance: float, drift: float) -> int:
    """Put the other solid discs within `distance` of disc i's centre in `grid.found`; count them.

    `drift` is the furthest that any disc has moved since `index`. The order is arbitrary.
    """
    me, count = discs[i], 0
    span = _with_slack(distance + drift, me.x + me.y)
    if not has_cells(grid):
        for start in range(0, len(discs), ROW):
            hits = _others_within(grid, me, i, span, start, len(discs))
            count = keep(grid, discs, i, distance, start, hits, count)
        return count

    left, across = _cells_between(me.x, span, grid.scale[0], grid.columns)
    top, down = _cells_between(me.y, span, grid.scale[0], grid.rows)
    for k in range(down):
        row, first, end = _wrapped(top + k, grid.rows) * grid.columns, left, left + across
        while end > 0:  # twice, if the cells wrap round
            start = signed(grid.starts[row + first])
            stop = signed(grid.starts[row + min(end, grid.columns)])
            while start < stop:
                hits = _others_within(grid, me, i, span, start, stop)
                count, start = keep(grid, discs, i, distance, start, hits, count), start + ROW
            first, end = 0, end - grid.columns
    return count


@helper
def _others_within(grid: Grid, me: Record, i: int, span: float, start: int, stop: int) -> int:
    """A bit for each of a row of members that `index` saw within `span` of disc i, but for that."""
    hits = points_within(grid.points, start, me.x, me.y, span * span)
    return signed(hits & ~row_equal(grid.members, start, i) & (1 << min(stop - start, ROW)) - 1)


@helper
def suspects(arena: Record, grid: Grid, discs: Array, i: int, distance: float) -> int:
    """In a tiny world: a bit for each other disc that `index` may have seen within `distance`."""
    span = _with_slack(distance, arena.width + arena.height)
    x, y = grid.points[0, unsigned(i)], grid.points[1, unsigned(i)]
    hits: int = points_within(grid.points, 0, x, y, span * span)
    return hits & (1 << len(discs)) - 1 & ~(1 << i)


@helper
def _with_slack(distance: float, coordinates: float) -> float:
    return distance * (1 + _SLACK) + coordinates * _SLACK


@helper
def _cells_between(middle: float, span: float, scale: float, count: int) -> tuple[int, int]:
    """The first of the columns or rows that lie within `span` of a coordinate, and how many."""
    low, high = max(middle - span, 0.0) * scale, (middle + span) * scale
    if not high - low < count:
        return 0, count
    return _wrapped(int(low), count), min(int(high) - int(low) + 1, count)


@helper
def keep(
    grid: Grid, discs: Array, i: int, distance: float, start: int, hits: int, count: int
) -> int:
    """To the `count` found so far, add the members from `start` that pass the exact test."""
    while hits:
        j, place = grid.members[unsigned(start + lowest_bit(hits))], unsigned(count)
        squared = squared_distance(discs[i], discs[j])
        grid.found[place], grid.distances[place] = j, squared
        count += (squared <= distance * distance) & discs[j].solid
        hits &= hits - 1
    return count
