"""Writing the state that centralised critics see: the part that every game shares.

A state has a `viewer`: the first seat of the team whose frame and order it is in, or `WORLD`.
"""

from typing import Any

from bots_env.arrays import Array
from bots_env.compilation import helper, kernel
from bots_env.compilation.simd import unsigned
from bots_env.physics.worlds import EXTRA, Worlds
from bots_env.scenarios.messages import sign

WORLD = -1


@helper
def seat_at(viewer: int, k: int, n_seats: int) -> int:
    """The seat that a state lists k-th: the viewer's team comes first, and the others follow."""
    seat = max(viewer, 0) + k
    return seat if seat < n_seats else seat - n_seats


@helper
def write_discs(row: Array, worlds: Worlds, w: int, viewer: int) -> int:
    """Write the positions, the velocities and the time. Returns the index after them."""
    arena, discs, n_seats = worlds.arena[w], worlds.discs[w], worlds.rewards.shape[1]
    facing, count = 1.0 if viewer == WORLD else float(discs[viewer].facing), len(discs)
    width, height, max_speed = arena.width, arena.height, arena.max_speed
    for k in range(count):
        disc = discs[unsigned(seat_at(viewer, k, n_seats) if k < n_seats else k)]
        x, y = facing * (2 * disc.x / width - 1), facing * (2 * disc.y / height - 1)
        vx, vy = facing * disc.vx / max_speed, facing * disc.vy / max_speed
        place, motion = unsigned(2 * k), unsigned(2 * (count + k))
        row[place], row[place + 1], row[motion], row[motion + 1] = x, y, vx, vy
    row[4 * count] = min(worlds.clocks[w].cycle / arena.max_cycles, 1) if arena.max_cycles else 0
    return 4 * count + 1


@kernel
def write_messages(worlds: Worlds, viewer: int, rows: Array, start: int, bits: int) -> None:
    """From `start` in each row, write what each agent has said, in the order of `write_discs`."""
    n_seats = worlds.rewards.shape[1]
    for n, w in enumerate(worlds.active):
        for k in range(n_seats):
            action = worlds.actions[w, seat_at(viewer, k, n_seats)]
            for j in range(bits):
                rows[n, start + k * bits + j] = sign(action[EXTRA + j])


@kernel
def write_presence(worlds: Worlds, viewer: int, rows: Array) -> None:
    """End each row with whether each disc is present, in the order of `write_discs`."""
    n_seats, count = worlds.rewards.shape[1], worlds.discs.shape[1]
    for n, w in enumerate(worlds.active):
        for k in range(count):
            disc = worlds.discs[w, seat_at(viewer, k, n_seats) if k < n_seats else k]
            rows[n, rows.shape[1] - count + k] = disc.present


@kernel
def write_state(worlds: Worlds, state: Any, settings: Array, viewer: int, rows: Array) -> None:
    for k, w in enumerate(worlds.active):
        write_discs(rows[k], worlds, w, viewer)
