"""Accelerating and moving. Discs move one at a time, each as far as its first contact."""

import math

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, kernel
from bots_env.physics.grid import Grid, index, near
from bots_env.physics.vectors import length, unit
from bots_env.physics.worlds import AX, AY, NO_DISC, Worlds

_JUST_UNDER_ONE = 1 - 2.0**-50  # keeps a limited speed within the limit after rounding
_NEVER = 2.0  # times are fractions of a cycle


@kernel
def move(worlds: Worlds) -> None:
    """Accelerate every agent by its action, then move every movable disc in this cycle's order."""
    for w in worlds.active:
        arena, discs, actions = worlds.arena[w], worlds.discs[w], worlds.actions[w]
        order = worlds.order[w][: arena.n_movable]
        for i in range(len(discs)):
            discs[i].collided, discs[i].hit = False, NO_DISC
        for i in range(len(actions)):
            _accelerate(arena, discs[i], actions[i, AX] * 1.0, actions[i, AY] * 1.0)
        index(worlds.grid, discs)
        for i in order:
            if discs[i].solid:
                _travel(arena, worlds.grid, discs, i, len(order))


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
    scale = limit / speed * _JUST_UNDER_ONE if speed > limit else 1.0
    disc.vx, disc.vy = vx * scale, vy * scale


@helper
def _travel(arena: Record, grid: Grid, discs: Array, i: int, n_movable: int) -> None:
    disc, radius = discs[i], arena.radius
    to_disc, other = _first_contact(arena, grid, discs, i)
    to_side = _time_to_wall(disc.x, disc.vx, radius, arena.width - radius)
    to_end = _time_to_wall(disc.y, disc.vy, radius, arena.height - radius)
    time = min(min(to_side, to_end), min(to_disc, 1.0))

    disc.x = min(max(disc.x + disc.vx * time, radius), arena.width - radius)
    disc.y = min(max(disc.y + disc.vy * time, radius), arena.height - radius)
    if to_side == time or to_end == time:
        disc.vx = -disc.vx if to_side == time else disc.vx
        disc.vy = -disc.vy if to_end == time else disc.vy
    elif to_disc == time:
        disc.hit = other
        _bounce(arena, disc, discs[other], other < n_movable)


@helper
def _time_to_wall(position: float, velocity: float, low: float, high: float) -> float:
    if min(position + velocity - low, high - position - velocity) > 0 or velocity == 0:
        return _NEVER
    return ((high if velocity > 0 else low) - position) / velocity


@helper
def _first_contact(arena: Record, grid: Grid, discs: Array, i: int) -> tuple[float, int]:
    """When disc `i` would first meet another on its present course, and which."""
    disc = discs[i]
    diameter = 2 * arena.radius
    contact = diameter + arena.skin
    count = near(grid, discs, i, contact + arena.max_speed, arena.max_speed)
    if count == 0:
        return _NEVER, i

    speed = length(disc.vx, disc.vy)
    ux, uy = unit(disc.vx, disc.vy)
    first, first_time, first_across = i, _NEVER, 0.0
    for k in range(count):
        j = int(grid.found[k])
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
