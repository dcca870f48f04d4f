"""Helpers with which a game's kernel writes an observation, and a policy's kernel reads one."""

from bots_env.arrays import Array, Record
from bots_env.compilation import helper
from bots_env.compilation.simd import signed, unsigned
from bots_env.scenarios.layout import DX, DY, PRESENT, SLOT_SIZE, VX, VY

NO_SLOT = -1

Frame = tuple[float, float, float, float]


@helper
def sense_selves(observations: Array, at: Record, arena: Record, discs: Array) -> None:
    """Empty one world's observations, then write each agent's velocity and gaps to the walls."""
    numbers = observations.flat
    for k in range(observations.size):
        numbers[k] = 0
    # Read once, for LLVM cannot know that the loop leaves them as they are.
    velocity, walls, radius = unsigned(at.velocity), unsigned(at.walls), arena.radius
    far_x, far_y = arena.width - radius, arena.height - radius
    per_speed, per_sight = arena.per_speed, arena.per_sight
    for i in range(len(observations)):
        seen, me = observations[i], discs[i]
        scale, flip = me.facing * per_speed, int(me.facing < 0)
        vx, vy = me.vx * scale, me.vy * scale
        left, right = min((me.x - radius) * per_sight, 1.0), min((far_x - me.x) * per_sight, 1.0)
        top, bottom = min((me.y - radius) * per_sight, 1.0), min((far_y - me.y) * per_sight, 1.0)
        seen[velocity], seen[velocity + 1] = vx, vy
        seen[walls + flip], seen[walls + (1 ^ flip)] = left, right
        seen[walls + (2 | flip)], seen[walls + (3 ^ flip)] = top, bottom


@helper
def sense_disc(
    seen: Array, group: int, slots: int, n_flags: int, arena: Record, me: Record, other: Record
) -> int:
    """Write `other` in the first empty slot of the group that starts at `group`.

    Returns where the slot's flags start, or NO_SLOT if the group is full.
    """
    slot = empty_slot(seen, group, slots, SLOT_SIZE + n_flags)
    if slot == NO_SLOT:
        return NO_SLOT
    write_slot(seen, slot, frame_of(arena, me), other)
    return slot + SLOT_SIZE


@helper
def empty_slot(seen: Array, group: int, slots: int, size: int) -> int:
    """Where the first empty slot of a group starts, or NO_SLOT."""
    start = signed(group)
    for _ in range(slots):
        if seen[unsigned(start + PRESENT)] == 0:
            return start
        start += size
    return NO_SLOT


@helper
def frame_of(arena: Record, me: Record) -> Frame:
    """An agent's x and y, and what it multiplies others' offsets and velocities by."""
    return me.x, me.y, me.facing * arena.per_range, me.facing * arena.per_speed


@helper
def write_slot(seen: Array, slot: int, frame: Frame, other: Record) -> None:
    """Write `other` in the slot that starts at `slot`, all but its flags."""
    x, y, per_range, per_speed = frame
    dx, dy = (other.x - x) * per_range, (other.y - y) * per_range
    vx, vy, at = other.vx * per_speed, other.vy * per_speed, unsigned(slot)
    seen[at + PRESENT], seen[at + DX], seen[at + DY] = 1, dx, dy
    seen[at + VX], seen[at + VY] = vx, vy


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
