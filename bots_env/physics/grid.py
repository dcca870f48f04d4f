"""Finding the discs near a disc: through a grid of cells, or in a small world by trying all."""

import math
from typing import NamedTuple

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, lowest_bit
from bots_env.physics.vectors import squared_distance

SMALL_WORLD = 256
"""Up to this many discs, trying them all is quicker than keeping cells."""

_BLOCK = 32  # discs that are tried at once, with vector instructions
_BITS = np.uint32(1) << np.arange(_BLOCK, dtype=np.uint32)
_DISCS_PER_CELL = 2
_NOBODY = -1
_SLACK = 1e-6  # a rough search is wider by this share of its numbers, so rounding loses no disc


class Grid(NamedTuple):
    """One thread's scratch space. It describes one world at a time, the last one indexed."""

    columns: int
    rows: int
    cells_per_unit: float
    heads: Array  # (rows * columns,) the first disc in each cell; empty in a small world
    links: Array  # (discs,) the next disc in the same cell
    points: Array  # (blocks, 2 * _BLOCK) float32, all x and then all y; empty in a large world
    found: Array  # (discs,) the answer to the last search
    distances: Array  # (discs,) squared, beside `found`
    labels: Array  # (discs,) for a game's own use within one kernel


def make_grid(width: float, height: float, n_discs: int) -> Grid:
    """Cells are sized by density, not by range of sight, so memory follows the discs."""
    cell = max(math.sqrt(width * height * _DISCS_PER_CELL / n_discs), max(width, height) / n_discs)
    columns, rows = math.ceil(width / cell), math.ceil(height / cell)
    small = n_discs <= SMALL_WORLD
    blocks = math.ceil(n_discs / _BLOCK) if small else 0
    points = _private(blocks * 2 * _BLOCK, np.float32).reshape(blocks, 2 * _BLOCK)
    points[:] = np.inf
    return Grid(
        columns,
        rows,
        cells_per_unit=1 / cell,
        heads=np.zeros(0 if small else columns * rows, np.int32),
        links=np.zeros(n_discs, np.int32),
        points=points,
        found=_private(n_discs, np.uint32),
        distances=_private(n_discs, np.float64),
        labels=_private(n_discs, np.uint32),
    )


def _private(size: int, dtype: type) -> Array:
    """An array that shares no cache line with another, so that threads do not contend for it."""
    margin = 32
    return np.zeros(size + 2 * margin, dtype)[margin : margin + size]


@helper
def _cell(coordinate: float, cells_per_unit: float, count: int) -> int:
    return min(max(int(coordinate * cells_per_unit), 0), count - 1)


@helper
def clear(grid: Grid) -> None:
    for cell in range(len(grid.heads)):
        grid.heads[cell] = _NOBODY


@helper
def insert(grid: Grid, discs: Array, i: int) -> None:
    disc = discs[i]
    if len(grid.points) > 0:
        block, lane = i // _BLOCK, i % _BLOCK
        grid.points[block, lane], grid.points[block, _BLOCK + lane] = disc.x, disc.y
    elif disc.present:
        row = _cell(disc.y, grid.cells_per_unit, grid.rows)
        cell = row * grid.columns + _cell(disc.x, grid.cells_per_unit, grid.columns)
        grid.links[i] = grid.heads[cell]
        grid.heads[cell] = i


@helper
def index(grid: Grid, discs: Array) -> None:
    """Make the grid describe this world. Do so before searching it."""
    clear(grid)
    for i in range(len(discs)):
        insert(grid, discs, i)


@helper
def near(grid: Grid, discs: Array, i: int, distance: float, drift: float) -> int:
    """Put the other solid discs within `distance` of disc i's centre in `grid.found`; count them.

    `drift` is the furthest that any disc has moved since `index`. The order is arbitrary.
    """
    me, count = discs[i], 0
    span = (distance + drift) * (1 + _SLACK) + (me.x + me.y) * _SLACK
    if len(grid.points) > 0:
        for block in range(len(grid.points)):
            hits = _roughly_within(grid.points[block], me.x, me.y, span)
            if block == i // _BLOCK:
                hits &= ~(1 << i % _BLOCK)
            while hits:
                count = _keep(grid, discs, me, block * _BLOCK + lowest_bit(hits), distance, count)
                hits &= hits - 1
        return count

    scale = grid.cells_per_unit
    left, right = _cell(me.x - span, scale, grid.columns), _cell(me.x + span, scale, grid.columns)
    top, bottom = _cell(me.y - span, scale, grid.rows), _cell(me.y + span, scale, grid.rows)
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            j = int(grid.heads[row * grid.columns + column])
            while j != _NOBODY:
                if j != i:
                    count = _keep(grid, discs, me, j, distance, count)
                j = grid.links[j]
    return count


@helper
def _roughly_within(block: Array, x: float, y: float, span: float) -> int:
    """A bit for each point of the block. The loop compiles to a few vector instructions."""
    x32, y32, limit = np.float32(x), np.float32(y), np.float32(span * span)
    hits = np.uint32(0)
    for lane in range(_BLOCK):
        dx, dy = block[lane] - x32, block[_BLOCK + lane] - y32
        hits = np.uint32(hits | _BITS[lane] * np.uint32(dx * dx + dy * dy <= limit))
    return int(np.int64(hits))


@helper
def _keep(grid: Grid, discs: Array, me: Record, j: int, distance: float, count: int) -> int:
    """Add disc `j` to the `count` discs found so far if it passes the exact test."""
    other, k = discs[np.uint64(j)], np.uint64(count)  # unsigned indices need no wrapping
    squared = squared_distance(me, other)
    if squared > distance * distance or not other.solid:
        return count
    grid.found[k], grid.distances[k] = j, squared
    return count + 1
