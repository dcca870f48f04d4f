"""Finding the discs near a point: through a grid of cells, or in a small world by trying all."""

import math
from typing import NamedTuple

import numpy as np

from bots_env.compilation import Array, helper

SMALL_WORLD = 96
"""Up to this many discs, trying them all is quicker than keeping cells."""

_DISCS_PER_CELL = 2
_NOBODY = -1


class Grid(NamedTuple):
    """One thread's scratch space. It describes one world at a time, the last one indexed."""

    columns: int
    rows: int
    cells_per_unit: float
    heads: Array  # (rows * columns,) the first disc in each cell; empty in a small world
    links: Array  # (discs,) the next disc in the same cell
    found: Array  # (discs,) the answer to the last search
    distances: Array  # (discs,) squared, beside `found`; written by `sight.look`


def make_grid(width: float, height: float, n_discs: int) -> Grid:
    """Cells are sized by density, not by range of sight, so memory follows the discs."""
    cell = max(math.sqrt(width * height * _DISCS_PER_CELL / n_discs), max(width, height) / n_discs)
    columns, rows = math.ceil(width / cell), math.ceil(height / cell)
    return Grid(
        columns,
        rows,
        1 / cell,
        heads=np.zeros(columns * rows if n_discs > SMALL_WORLD else 0, np.int32),
        links=np.zeros(n_discs, np.int32),
        found=_private(n_discs, np.uint32),
        distances=_private(n_discs, np.float64),
    )


def _private(size: int, dtype: type) -> Array:
    """An array that shares no cache line with another, so that threads do not contend for it."""
    margin = 32
    return np.zeros(size + 2 * margin, dtype)[margin:-margin]


@helper
def _cell(coordinate: float, cells_per_unit: float, count: int) -> int:
    return min(max(int(coordinate * cells_per_unit), 0), count - 1)


@helper
def clear(grid: Grid) -> None:
    for cell in range(len(grid.heads)):
        grid.heads[cell] = _NOBODY


@helper
def insert(grid: Grid, discs: Array, i: int) -> None:
    if len(grid.heads) > 0:
        row = _cell(discs[i].y, grid.cells_per_unit, grid.rows)
        cell = row * grid.columns + _cell(discs[i].x, grid.cells_per_unit, grid.columns)
        grid.links[i] = grid.heads[cell]
        grid.heads[cell] = i


@helper
def index(grid: Grid, discs: Array) -> None:
    """Make the grid describe this world. Do so before searching it."""
    if len(grid.heads) > 0:
        clear(grid)
        for i in range(len(discs)):
            insert(grid, discs, i)


@helper
def near(grid: Grid, discs: Array, x: float, y: float, distance: float, drift: float) -> int:
    """Put the solid discs centred within `distance` of (x, y) in `grid.found`, and count them.

    `drift` is the furthest that any disc has moved since `index`. The order is arbitrary.
    """
    limit = distance * distance
    count = np.uint64(0)
    if len(grid.heads) == 0:
        for i in range(len(discs)):
            # Always storing, and counting only a hit, leaves no branch to mispredict.
            grid.found[count] = i
            dx, dy = discs[i].x - x, discs[i].y - y
            count += np.uint64((dx * dx + dy * dy <= limit) & discs[i].solid)
        return int(np.int64(count))

    span = (distance + drift) * (1 + 1e-6)  # rounding must not lose a disc on a cell's edge
    scale = grid.cells_per_unit
    left, right = _cell(x - span, scale, grid.columns), _cell(x + span, scale, grid.columns)
    for row in range(_cell(y - span, scale, grid.rows), _cell(y + span, scale, grid.rows) + 1):
        for column in range(left, right + 1):
            i = grid.heads[row * grid.columns + column]
            while i != _NOBODY:
                grid.found[count] = i
                dx, dy = discs[i].x - x, discs[i].y - y
                count += np.uint64((dx * dx + dy * dy <= limit) & discs[i].solid)
                i = grid.links[i]
    return int(np.int64(count))
