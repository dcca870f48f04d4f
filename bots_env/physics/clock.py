"""The start of an episode, the turn of a cycle, and the end."""

import math

from bots_env.arrays import Array
from bots_env.compilation import helper, kernel
from bots_env.compilation.simd import copy_bytes
from bots_env.physics.streams import as_uniform, branch, shuffle
from bots_env.physics.worlds import NO_DISC, Worlds

_NOT_A_SEAT = -1


@kernel
def begin_episode(worlds: Worlds) -> None:
    """Zero the clock, bring the discs to rest, and seed the episode's streams.

    The streams follow from the seed and the episode's number alone, so how one episode was
    played never changes how the next one starts.
    """
    for w in worlds.active:
        clock = worlds.clocks[w]
        key = branch(clock.seed, clock.episode)
        clock.episode += 1
        clock.cycle = 0
        clock.terminated = clock.truncated = clock.staged = False
        worlds.streams[w].state = key
        for i in range(worlds.seat_streams.shape[1]):
            worlds.seat_streams[w, i].state = branch(key, i)
            for k in range(worlds.actions.shape[2]):
                worlds.actions[w, i, k] = 0
            worlds.rewards[w, i] = 0
            for k in range(worlds.measures.shape[2]):
                worlds.measures[w, i, k] = 0
            for k in range(worlds.events.shape[2]):
                worlds.events[w, i, k] = 0
        for i in range(worlds.discs.shape[1]):
            disc = worlds.discs[w, i]
            disc.vx = disc.vy = 0.0
            disc.facing, disc.speed_limit = 1.0, math.inf
            disc.solid, disc.collided, disc.hit = disc.present, False, NO_DISC
        for i in range(worlds.order.shape[1]):
            worlds.order[w, i] = i


@kernel
def draw_for_episodes(clocks: Array, purpose: int, draws: Array) -> None:
    """A number in [0, 1) for each world's present episode. It uses up nothing of any stream."""
    for w in range(len(clocks)):
        key = branch(clocks[w].seed, clocks[w].episode - 1)
        draws[w] = as_uniform(branch(branch(key, _NOT_A_SEAT), purpose))


@helper
def begin_cycle(worlds: Worlds, w: int) -> None:
    """Count the cycle of world `w` and draw its order of turns."""
    clock, arena = worlds.clocks[w], worlds.arena[w]
    clock.cycle += 1
    clock.truncated = 0 < arena.max_cycles <= clock.cycle
    copy_bytes(worlds.events_before[w], 0, worlds.events[w], worlds.events.strides[0])
    order = worlds.order[w]
    shuffle(worlds.streams[w], order[: arena.n_movable])
    for i in range(arena.n_movable, len(order)):  # absent or standing, but each is listed once
        order[i] = i


@kernel
def settle_endings(clocks: Array) -> int:
    """Count the worlds whose episodes are over. A win on the last cycle is no truncation."""
    count = 0
    for w in range(len(clocks)):
        clock = clocks[w]
        clock.truncated &= not clock.terminated
        count += clock.terminated or clock.truncated
    return count
