"""Helpers with which a game's kernel writes an observation, and a policy's kernel reads one."""

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper
from bots_env.scenarios.layout import DX, DY, PRESENT, SLOT_SIZE, VX, VY

NO_SLOT = -1


@helper
def sense_selves(observations: Array, at: Record, arena: Record, discs: Array) -> None:
    """Empty one world's observations, then write each agent's velocity and gaps to the walls."""
    for i in range(observations.shape[0]):
        for k in range(observations.shape[1]):
            observations[i, k] = 0
    for i in range(len(observations)):
        seen, me = observations[i], discs[i]
        per_speed, flip = me.facing * arena.per_speed, int(me.facing < 0)
        left, right = me.x - arena.radius, arena.width - arena.radius - me.x
        top, bottom = me.y - arena.radius, arena.height - arena.radius - me.y
        seen[at.velocity], seen[at.velocity + 1] = me.vx * per_speed, me.vy * per_speed
        seen[at.walls + flip] = min(left * arena.per_sight, 1.0)
        seen[at.walls + 1 - flip] = min(right * arena.per_sight, 1.0)
        seen[at.walls + 2 + flip] = min(top * arena.per_sight, 1.0)
        seen[at.walls + 3 - flip] = min(bottom * arena.per_sight, 1.0)


@helper
def sense_disc(
    seen: Array, group: int, slots: int, n_flags: int, arena: Record, me: Record, other: Record
) -> int:
    """Write `other` in the first empty slot of the group that starts at `group`.

    Returns where the slot's flags start, or NO_SLOT if the group is full.
    """
    per_range, per_speed = me.facing * arena.per_range, me.facing * arena.per_speed
    start = group
    for _ in range(slots):
        slot = np.uint32(start)  # an unsigned index needs no wrapping
        if seen[slot + PRESENT] == 0:
            seen[slot + PRESENT] = 1
            seen[slot + DX] = (other.x - me.x) * per_range
            seen[slot + DY] = (other.y - me.y) * per_range
            seen[slot + VX], seen[slot + VY] = other.vx * per_speed, other.vy * per_speed
            return start + SLOT_SIZE
        start += SLOT_SIZE + n_flags
    return NO_SLOT


@helper
def sees(seen: Array, slot: int) -> bool:
    """Whether a slot holds a disc. A group starts with the slot of its nearest."""
    return bool(seen[slot + PRESENT] > 0)


@helper
def vector(seen: Array, start: int) -> tuple[float, float]:
    """A field of two numbers, in double precision."""
    return seen[start] * 1.0, seen[start + 1] * 1.0


@helper
def position(seen: Array, slot: int) -> tuple[float, float]:
    """From the observer to the disc in a slot, over `sight + 2 * radius`."""
    return vector(seen, slot + DX)


@helper
def velocity(seen: Array, slot: int) -> tuple[float, float]:
    """That of the disc in a slot, over `max_speed`."""
    return vector(seen, slot + VX)
