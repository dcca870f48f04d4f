"""Accelerating and moving. Discs move one at a time, each as far as its first contact."""

import math

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, kernel
from bots_env.compilation.abreast import ABREAST, abreast
from bots_env.compilation.simd import either, signed, snapshot, unsigned
from bots_env.physics.grid import (
    AHEAD,
    Grid,
    fetch_cell,
    fetch_disc,
    has_cells,
    index,
    is_tiny,
    keep,
    near,
    suspects,
)
from bots_env.physics.vectors import length, unit
from bots_env.physics.worlds import AX, AY, NO_DISC, Worlds

_JUST_UNDER_ONE = 1 - 2.0**-50  # keeps a limited speed within the limit after rounding
_AMPLE = 1 + 1e-6  # covers the rounding in the time of a grazing contact
_NEVER = 2.0  # times are fractions of a cycle


@kernel
def move(worlds: Worlds) -> None:
    """Accelerate every agent by its action, then move every movable disc in this cycle's order."""
    for w in worlds.active:
        arena, discs, actions = snapshot(worlds.arena[w]), worlds.discs[w], worlds.actions[w]
        order = worlds.order[w][: arena.n_movable]
        grid, agents = worlds.grid, discs[: len(actions)]
        index(grid, discs)  # early, for its stores take a while to become readable as vectors
        for i in range(len(discs)):
            discs[i].collided, discs[i].hit = False, NO_DISC
        for start in range(0, len(actions), ABREAST):
            action = abreast(actions, start)
            _accelerate(arena, abreast(agents, start), action[AX], action[AY])

        if is_tiny(grid, discs):
            _move_few(arena, grid, discs, order)
        else:
            _move_many(arena, grid, discs, order)


@helper
def _move_few(arena: Record, grid: Grid, discs: Array, order: Array) -> None:
    """All searches are made beforehand. A disc that can meet nothing need not wait for its turn."""
    span = 2 * arena.radius + arena.skin + 2 * arena.max_speed
    for i in range(len(order)):
        grid.cells[i] = suspects(arena, grid, discs, i, span)
    waiting, n_waiting = grid.grades[0], 0
    for turn in range(len(order)):
        i = waiting[unsigned(n_waiting)] = unsigned(order[turn])
        disc = discs[i]
        is_free = _meets_no_wall(arena, disc) & (grid.cells[i] == 0) & disc.solid
        x, y = disc.x + disc.vx, disc.y + disc.vy
        disc.x, disc.y = either(is_free, x, disc.x), either(is_free, y, disc.y)
        n_waiting += disc.solid & ~is_free
    for turn in range(n_waiting):
        i = unsigned(waiting[turn])
        count = keep(grid, discs, i, _reach(arena, discs[i]), 0, signed(grid.cells[i]), 0)
        _travel(arena, grid.found, count, discs, i, len(order))


@helper
def _move_many(arena: Record, grid: Grid, discs: Array, order: Array) -> None:
    drift = 0.0  # the furthest that any has gone
    for turn in range(len(order)):
        i = unsigned(order[turn])
        if has_cells(grid):
            fetch_disc(discs, order[min(turn + AHEAD, len(order) - 1)])
            fetch_cell(grid, discs[order[min(turn + AHEAD // 2, len(order) - 1)]])
        if discs[i].solid:
            count = near(grid, discs, i, _reach(arena, discs[i]), drift)
            drift = max(drift, length(discs[i].vx, discs[i].vy))
            _travel(arena, grid.found, count, discs, i, len(order))


@helper
def _reach(arena: Record, disc: Record) -> float:
    """How far from its centre the centre of a disc that it meets in its move can be."""
    contact, way = 2 * arena.radius + arena.skin, min(abs(disc.vx) + abs(disc.vy), arena.max_speed)
    return float(min((contact + way) * _AMPLE, contact + arena.max_speed))


@helper
def limit_speed(arena: Record, disc: Record, share: float) -> None:
    """Keep a disc within this share of `max_speed`, from now to the episode's end. 1 frees it."""
    disc.speed_limit = max(share, 0.0) * arena.max_speed
    _set_velocity(arena, disc, disc.vx, disc.vy)


@helper
def _accelerate(arena: Record, disc: Record, ax: float, ay: float) -> None:
    scale = disc.facing * arena.max_acceleration / max(length(ax, ay), 1.0)
    _set_velocity(arena, disc, disc.vx + ax * scale, disc.vy + ay * scale)


@helper
def _set_velocity(arena: Record, disc: Record, vx: float, vy: float) -> None:
    speed, limit = length(vx, vy), min(arena.max_speed, disc.speed_limit)
    scale = either(speed > limit, limit / speed * _JUST_UNDER_ONE, 1.0)
    disc.vx, disc.vy = vx * scale, vy * scale


@helper
def _travel(arena: Record, found: Array, count: int, discs: Array, i: int, n_movable: int) -> None:
    """It can meet only the first `count` discs of `found`."""
    disc, low = discs[i], arena.radius
    right, bottom = arena.width - low, arena.height - low
    if count == 0 and _meets_no_wall(arena, disc):  # the usual move
        disc.x, disc.y = disc.x + disc.vx, disc.y + disc.vy
        return

    to_disc, other = _first_contact(arena, found, count, discs, i)
    to_side = _time_to_wall(disc.x, disc.vx, low, right)
    to_end = _time_to_wall(disc.y, disc.vy, low, bottom)
    time = min(min(to_side, to_end), min(to_disc, 1.0))
    disc.x = min(max(disc.x + disc.vx * time, low), right)
    disc.y = min(max(disc.y + disc.vy * time, low), bottom)
    if to_side == time or to_end == time:
        disc.vx = -disc.vx if to_side == time else disc.vx
        disc.vy = -disc.vy if to_end == time else disc.vy
    elif to_disc == time:
        disc.hit = other
        _bounce(arena, disc, discs[other], other < n_movable)


@helper
def _meets_no_wall(arena: Record, disc: Record) -> bool:
    low, right, bottom = arena.radius, arena.width - arena.radius, arena.height - arena.radius
    return _is_inside(disc.x, disc.vx, low, right) & _is_inside(disc.y, disc.vy, low, bottom)


@helper
def _is_inside(position: float, velocity: float, low: float, high: float) -> bool:
    """Whether a whole move ends between two walls."""
    return min(position + velocity - low, high - position - velocity) > 0


@helper
def _time_to_wall(position: float, velocity: float, low: float, high: float) -> float:
    if _is_inside(position, velocity, low, high) or velocity == 0:
        return _NEVER
    return ((high if velocity > 0 else low) - position) / velocity


@helper
def _first_contact(
    arena: Record, found: Array, count: int, discs: Array, i: int
) -> tuple[float, int]:
    """When disc `i` would first meet another on its present course, and which."""
    disc = discs[i]
    diameter = 2 * arena.radius
    contact = diameter + arena.skin
    if count == 0:
        return _NEVER, NO_DISC

    speed = length(disc.vx, disc.vy)
    ux, uy = unit(disc.vx, disc.vy)
    first, first_time, first_across = NO_DISC, _NEVER, 0.0
    for k in range(count):
        j = int(found[k])
        dx, dy = discs[j].x - disc.x, discs[j].y - disc.y
        along, across = dx * ux + dy * uy, dy * ux - dx * uy
        if along > 0 and abs(across) < diameter:
            time = max(along - math.sqrt(contact * contact - across * across), 0.0) / speed
            # In a jam a disc already touches several. The most head-on wins, not the lowest index.
            squarer = abs(across) < abs(first_across) or across == abs(first_across)
            if time < first_time or (time == first_time and squarer):
                first, first_time, first_across = j, time, across
    return first_time, first


@helper
def _bounce(arena: Record, disc: Record, other: Record, other_is_movable: bool) -> None:
    disc.collided = other.collided = True
    nx, ny = unit(other.x - disc.x, other.y - disc.y)
    closing = (disc.vx - other.vx) * nx + (disc.vy - other.vy) * ny
    if closing <= 0:  # the other is already leaving faster, and has yet to take its turn
        return
    if other_is_movable:
        _set_velocity(arena, other, other.vx + closing * nx, other.vy + closing * ny)
    else:
        closing *= 2
    _set_velocity(arena, disc, disc.vx - closing * nx, disc.vy - closing * ny)
