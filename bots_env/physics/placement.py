"""Finding free places: for all discs at the start, and for one disc beside another."""

import math

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, kernel, subroutine
from bots_env.physics.grid import Grid, index, near
from bots_env.physics.streams import shuffle, uniform
from bots_env.physics.vectors import length, squared_distance, turned, unit
from bots_env.physics.worlds import Worlds

MAX_COVER = 0.5
"""The share of the floor that discs may cover. Random placement jams at about 0.547."""

_TRIES = 100_000  # for one disc; then the world is taken to be jammed, and is placed afresh
_CLEARANCE = 0.01  # in radii: the gap left beside a disc that is set down
_WALLS = 4
_NOBODY = 2**32 - 1


@kernel
def scatter(worlds: Worlds, keep_clear: Array) -> None:
    """Place all discs uniformly without overlap. The absent lie in the middle, and are not solid.

    Only agents may start in a world's `keep_clear` boxes, (W, boxes, 4), each (x0, y0, x1, y1).
    """
    n_agents = worlds.actions.shape[1]
    for w in worlds.active:
        discs, stream, order = worlds.discs[w], worlds.streams[w], worlds.order[w][:n_agents]
        arena, placed = worlds.arena[w], 0
        while placed < len(discs):
            if placed == 0:
                for cell in range(len(worlds.grid.starts)):
                    worlds.grid.starts[cell] = _NOBODY
                shuffle(stream, order)
                for i in range(len(discs)):
                    discs[i].solid = False
            # The other discs have less room, so they go first.
            turn = len(discs) - 1 - placed
            i = int(order[turn]) if turn < n_agents else turn
            boxes = keep_clear[w][: 0 if turn < n_agents else keep_clear.shape[1]]
            discs[i].x, discs[i].y = arena.width / 2, arena.height / 2
            fits = not discs[i].present or _place(arena, worlds.grid, discs, i, stream, boxes)
            placed = placed + 1 if fits else 0


@helper
def _place(arena: Record, grid: Grid, discs: Array, i: int, stream: Record, boxes: Array) -> bool:
    diameter = 2 * arena.radius
    for _ in range(_TRIES):
        x = arena.radius + uniform(stream) * (arena.width - diameter)
        y = arena.radius + uniform(stream) * (arena.height - diameter)
        discs[i].x, discs[i].y = x, y
        if not _in_any(boxes, x, y) and _take_spot(grid, discs, i, diameter + arena.skin):
            return True
    return False


@helper
def _take_spot(grid: Grid, discs: Array, i: int, distance: float) -> bool:
    """Make disc i solid, unless one that has been placed lies within `distance`.

    Discs are added one by one here, so each cell is a chain: `starts` has its first, and `cells`
    each one's next.
    """
    me, span = discs[i], 1.01 * distance  # with some to spare, for rounding
    for row in range(_cell(me.y - span, grid, grid.rows), _cell(me.y + span, grid, grid.rows) + 1):
        left, right = _cell(me.x - span, grid, grid.columns), _cell(me.x + span, grid, grid.columns)
        for cell in range(row * grid.columns + left, row * grid.columns + right + 1):
            j = grid.starts[cell]
            while j != _NOBODY:
                if squared_distance(me, discs[j]) <= distance * distance:
                    return False
                j = grid.cells[j]
    cell = _cell(me.y, grid, grid.rows) * grid.columns + _cell(me.x, grid, grid.columns)
    me.solid, grid.cells[i], grid.starts[cell] = True, grid.starts[cell], i
    return True


@helper
def _cell(coordinate: float, grid: Grid, count: int) -> int:
    return min(max(int(coordinate * grid.cells_per_unit), 0), count - 1)


@helper
def _in_any(boxes: Array, x: float, y: float) -> bool:
    inside = False
    for k in range(len(boxes)):
        x0, y0, x1, y1 = boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]
        inside |= x0 <= x <= x1 and y0 <= y <= y1
    return inside


@kernel
def find_overlap(arenas: Array, grid: Grid, discs: Array) -> tuple[int, int]:
    """Two solid discs of one world that overlap by more than rounding, or (-1, -1)."""
    arena = arenas[0]
    index(grid, discs)
    for i in range(len(discs)):
        if discs[i].solid and near(grid, discs, i, 2 * arena.radius - arena.skin, 0.0) > 0:
            return i, int(grid.found[0])
    return -1, -1


@subroutine
def spot_beyond(arena: Record, grid: Grid, discs: Array, i: int) -> tuple[bool, float, float]:
    """For a disc with no room beside it: whether any spot is free, and the nearest.

    That one lies beside some other disc, so they are asked in ever wider rings. After setting a
    disc down there, `index` again.
    """
    me, apart = discs[i], (2 + _CLEARANCE) * arena.radius
    best_x, best_y, best = 0.0, 0.0, math.inf
    inner, outer = 0.0, 2 * apart
    while inner < min(best + apart, arena.width + arena.height):
        for j in range(len(discs)):
            away = math.sqrt(squared_distance(me, discs[j]))
            if discs[j].solid and inner < away <= outer and away < best + apart:
                ux, uy = unit(me.x - discs[j].x, me.y - discs[j].y)
                free, x, y = spot_beside(arena, grid, discs, j, ux, uy)
                if free and length(x - me.x, y - me.y) < best:
                    best_x, best_y, best = x, y, length(x - me.x, y - me.y)
        inner, outer = outer, 2 * outer
    return best < math.inf, best_x, best_y


@subroutine
def spot_beside(
    arena: Record, grid: Grid, discs: Array, i: int, wanted_x: float, wanted_y: float
) -> tuple[bool, float, float]:
    """Whether there is a free spot all but touching disc `i`, and the one nearest a direction.

    Each wall and neighbour blocks an arc of directions, so the answer is the wanted direction
    itself or the end of an arc. Other discs may have been set down like this since `index`.
    """
    disc = discs[i]
    apart = (2 + _CLEARANCE) * arena.radius
    n_arcs = _WALLS + near(grid, discs, i, 2 * apart, apart)
    best_x, best_y, best = 0.0, 0.0, -math.inf
    for candidate in range(-1, 2 * n_arcs):
        ux, uy = wanted_x, wanted_y
        if candidate >= 0:
            nx, ny, cos = _blocked_arc(arena, grid, discs, i, candidate // 2, apart)
            if cos >= 1:
                continue
            sin = math.sqrt(1 - cos * cos)
            ux, uy = turned(nx, ny, cos, sin if candidate % 2 else -sin)
        # Of two spots that are equally near, the one at the positive angle wins.
        nearness = ux * wanted_x + uy * wanted_y + 1e-12 * (wanted_x * uy - wanted_y * ux)
        if nearness > best and _is_free(arena, grid, discs, i, n_arcs, apart, ux, uy):
            best_x, best_y, best = ux, uy, nearness
            if candidate < 0:
                break
    x = min(max(disc.x + apart * best_x, arena.radius), arena.width - arena.radius)
    y = min(max(disc.y + apart * best_y, arena.radius), arena.height - arena.radius)
    return best > -math.inf, x, y


@helper
def _is_free(
    arena: Record, grid: Grid, discs: Array, i: int, n_arcs: int, apart: float, ux: float, uy: float
) -> bool:
    for arc in range(n_arcs):
        nx, ny, cos = _blocked_arc(arena, grid, discs, i, arc, apart)
        if ux * nx + uy * ny > cos + 1e-9:
            return False
    return True


@helper
def _blocked_arc(
    arena: Record, grid: Grid, discs: Array, i: int, arc: int, apart: float
) -> tuple[float, float, float]:
    """The direction of the middle of an arc, and the cosine of half its angle."""
    disc = discs[i]
    if arc == 0:
        return -1.0, 0.0, (disc.x - arena.radius) / apart
    if arc == 1:
        return 1.0, 0.0, (arena.width - arena.radius - disc.x) / apart
    if arc == 2:
        return 0.0, -1.0, (disc.y - arena.radius) / apart
    if arc == 3:
        return 0.0, 1.0, (arena.height - arena.radius - disc.y) / apart
    j = grid.found[arc - _WALLS]
    dx, dy = discs[j].x - disc.x, discs[j].y - disc.y
    nx, ny = unit(dx, dy)
    return nx, ny, length(dx, dy) / (2 * apart)
