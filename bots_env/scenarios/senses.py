"""Helpers with which a game's kernel writes an observation, and a policy's kernel reads one."""

from bots_env.compilation import Array, Record, helper
from bots_env.scenarios.layout import DX, DY, PRESENT, SLOT_SIZE, VX, VY

NO_SLOT = -1


@helper
def sense_self(seen: Array, at: Record, arena: Record, me: Record) -> None:
    """Empty the observation, then write the agent's velocity and its gaps to the walls."""
    for k in range(len(seen)):
        seen[k] = 0
    per_speed, per_sight = me.facing / arena.max_speed, 1 / arena.sight
    seen[at.velocity], seen[at.velocity + 1] = me.vx * per_speed, me.vy * per_speed
    flip = int(me.facing < 0)
    seen[at.walls + flip] = _share((me.x - arena.radius) * per_sight)
    seen[at.walls + 1 - flip] = _share((arena.width - arena.radius - me.x) * per_sight)
    seen[at.walls + 2 + flip] = _share((me.y - arena.radius) * per_sight)
    seen[at.walls + 3 - flip] = _share((arena.height - arena.radius - me.y) * per_sight)


@helper
def _share(value: float) -> float:
    return value if value < 1.0 else 1.0


@helper
def sense_disc(
    seen: Array, group: int, slots: int, n_flags: int, arena: Record, me: Record, other: Record
) -> int:
    """Write `other` in the first empty slot of the group that starts at `group`.

    Returns where the slot's flags start, or NO_SLOT if the group is full.
    """
    per_distance = me.facing / (arena.sight + 2 * arena.radius)
    per_speed = me.facing / arena.max_speed
    slot = group
    for _ in range(slots):
        if seen[slot + PRESENT] == 0:
            seen[slot + PRESENT] = 1
            seen[slot + DX] = (other.x - me.x) * per_distance
            seen[slot + DY] = (other.y - me.y) * per_distance
            seen[slot + VX] = other.vx * per_speed
            seen[slot + VY] = other.vy * per_speed
            return slot + SLOT_SIZE
        slot += SLOT_SIZE + n_flags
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
    return vector(seen, slot + DX)


@helper
def velocity(seen: Array, slot: int) -> tuple[float, float]:
    return vector(seen, slot + VX)
