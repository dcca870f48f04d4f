"""The rules of Friendly: making friends, losing them, and the reward for staying close."""

import math

from bots_env.arrays import Array, Record
from bots_env.compilation import by_seats, helper, kernel
from bots_env.physics.grid import Grid, index, plan_visits, visit
from bots_env.physics.sight import look, within
from bots_env.physics.vectors import squared_distance
from bots_env.physics.worlds import INTERACT, Worlds
from bots_env.scenarios.friendly.state import NOBODY, FriendlyState, may_befriend

MEASURES = ("closeness", "has_friend", "collided")
_CLOSENESS, _HAS_FRIEND, _COLLIDED = range(len(MEASURES))


@kernel
def begin(worlds: Worlds, state: FriendlyState, records: Array) -> None:
    for w in worlds.active:
        for i in range(state.friends.shape[1]):
            state.friends[w, i] = state.wishes[w, i] = NOBODY


@kernel
def interact(worlds: Worlds, state: FriendlyState, records: Array) -> None:
    """Read every wish against what its agent observed; only then grant them, in turn."""
    _wish(worlds, state, records)
    _grant(worlds, state, records)


@by_seats
@kernel
def _wish(worlds: Worlds, state: FriendlyState, records: Array) -> None:
    first, end = worlds.observers
    for w in worlds.active:
        arena = worlds.arena[w]
        discs, friends, wishes = worlds.discs[w], state.friends[w], state.wishes[w]
        index(worlds.grid, discs)
        wishes[first:end] = NOBODY
        for turn in range(plan_visits(worlds.grid, discs, first, end)):
            i = visit(worlds.grid, discs, worlds.actions[w], turn)
            u = worlds.actions[w, i, INTERACT]
            if u > 0:
                wishes[i] = _candidate(arena, worlds.grid, discs, friends, i, u)


@kernel
def _grant(worlds: Worlds, state: FriendlyState, records: Array) -> None:
    for w in worlds.active:
        friends, wishes = state.friends[w], state.wishes[w]
        for i in worlds.order[w]:
            if i < len(friends) and wishes[i] != NOBODY and may_befriend(friends, i, wishes[i]):
                friends[i] = wishes[i]


interact.stages = (_wish, _grant)


@helper
def _candidate(arena: Record, grid: Grid, discs: Array, friends: Array, i: int, u: float) -> int:
    """Number ceil(u * m) of agent i's m candidates, nearest first."""
    m = 0
    for k in range(look(arena, grid, discs, i, arena.sight)):
        grid.found[m] = grid.found[k]
        m += may_befriend(friends, i, grid.found[k])
    # A float32 u may lie a rounding above k / m, as 0.2 does, and still means candidate k.
    return int(grid.found[math.ceil(u * m * (1 - 2.0**-23)) - 1]) if m > 0 else NOBODY


@by_seats
@kernel
def conclude(worlds: Worlds, state: FriendlyState, records: Array) -> None:
    """End the friendships that are out of sight, and reward the rest."""
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, friends, measures = worlds.discs[w], state.friends[w], worlds.measures[w]
        for i in range(*worlds.observers):
            me, closeness = discs[i], 0.0
            if friends[i] != NOBODY and within(arena, me, discs[friends[i]], arena.sight):
                gap = math.sqrt(squared_distance(me, discs[friends[i]])) - 2 * arena.radius
                closeness = min(max(1 - gap / arena.sight, 0.0), 1.0)
            else:
                friends[i] = NOBODY
            worlds.rewards[w, i] = closeness - settings.collision_penalty * me.collided
            measures[i, _CLOSENESS] = closeness
            measures[i, _HAS_FRIEND] = friends[i] != NOBODY
            measures[i, _COLLIDED] = me.collided
