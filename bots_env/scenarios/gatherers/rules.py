"""The rules of Gatherers: picking up, carrying, dropping, resting, scoring and winning."""

import math

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, kernel
from bots_env.physics.grid import Grid, index
from bots_env.physics.placement import spot_beside
from bots_env.physics.sight import look
from bots_env.physics.vectors import length, turned, unit
from bots_env.physics.worlds import AX, AY, INTERACT, Worlds
from bots_env.scenarios.gatherers.state import (
    BLUE,
    NONE,
    RED,
    GatherersState,
    base_at,
    team_of,
    way_home,
)

MEASURES = ("score", "margin")
_SCORE, _MARGIN = range(len(MEASURES))

EVENTS = ("pick_ups", "steals", "deliveries")
_PICK_UPS, _STEALS, _DELIVERIES = range(len(EVENTS))

# The dense reward.
_MARGIN_WEIGHT = 0.1
_PROGRESS_WEIGHT = 2.0
_HOME_BONUS = 0.3


@kernel
def begin(worlds: Worlds, state: GatherersState, records: Array) -> None:
    settings = records[0]
    for w in worlds.active:
        discs, agents, food = worlds.discs[w], state.agents[w], state.food[w]
        for i in range(len(agents)):
            discs[i].facing = 1.0 if team_of(settings, i) == RED else -1.0
            agent = agents[i]
            agent.food, agent.carry_timer, agent.rest_timer, agent.potential = NONE, 0, 0, 0.0
            agent.from_home = False
        for piece in range(len(food)):
            food[piece].carrier = NONE
        _count_scores(settings, discs, food, state.scores[w], worlds.measures[w])


@kernel
def interact(worlds: Worlds, state: GatherersState, records: Array) -> None:
    """Resting agents coast; the others pick up food, in this cycle's order."""
    settings, arena = records[0], worlds.arena[0]
    for w in worlds.active:
        discs, actions = worlds.discs[w], worlds.actions[w]
        agents, food = state.agents[w], state.food[w]
        index(worlds.grid, discs)
        for i in worlds.order[w]:
            if i >= len(agents):
                continue
            if agents[i].rest_timer > 0:
                actions[i, AX] = actions[i, AY] = actions[i, INTERACT] = 0
            elif actions[i, INTERACT] > 0 and agents[i].food == NONE:
                piece = _food_in_reach(settings, arena, worlds.grid, discs, food, i)
                if piece != NONE:
                    _pick_up(settings, discs[len(agents) + piece], agents[i], food, i, piece)
                    worlds.events[w, i, _PICK_UPS] += 1
                    worlds.events[w, i, _STEALS] += food[piece].base == 1 - team_of(settings, i)


@helper
def _food_in_reach(
    settings: Record, arena: Record, grid: Grid, discs: Array, food: Array, i: int
) -> int:
    """The nearest loose piece in reach, preferring those outside the agent's base, or NONE."""
    at_home = NONE
    for k in range(look(arena, grid, discs, i, settings.reach + 2 * arena.skin)):
        piece = int(grid.found[k]) - (len(discs) - len(food))
        if piece >= 0 and food[piece].base != team_of(settings, i):
            return piece
        if piece >= 0 and at_home == NONE:
            at_home = piece
    return at_home


@helper
def _pick_up(
    settings: Record, disc: Record, agent: Record, food: Array, i: int, piece: int
) -> None:
    agent.food, food[piece].carrier, disc.solid = piece, i, False
    agent.from_home = food[piece].base == team_of(settings, i)
    agent.carry_timer = settings.carry_cycles + 1  # the cycle of the pick-up does not count
    agent.potential = _potential(settings, team_of(settings, i), disc)


@kernel
def conclude(worlds: Worlds, state: GatherersState, records: Array) -> None:
    """Run the timers, drop food that is due, then score and reward."""
    settings, arena = records[0], worlds.arena[0]
    for w in worlds.active:
        discs, rewards = worlds.discs[w], worlds.rewards[w]
        agents, food, scores = state.agents[w], state.food[w], state.scores[w]
        for i in range(len(agents)):
            agents[i].rest_timer = max(agents[i].rest_timer - 1, 0)
            rewards[i] = 0
            if agents[i].food != NONE:
                agents[i].carry_timer = max(agents[i].carry_timer - 1, 0)
                _ride(discs[len(agents) + agents[i].food], discs[i])

        index(worlds.grid, discs)
        for i in worlds.order[w]:
            if i < len(agents) and agents[i].food != NONE:
                load = discs[len(agents) + agents[i].food]
                if agents[i].carry_timer == 0:
                    _drop(settings, arena, worlds.grid, discs, agents[i], food, i, load)
                    is_home = load.solid and base_at(settings, load) == team_of(settings, i)
                    worlds.events[w, i, _DELIVERIES] += is_home and not agents[i].from_home
                if settings.reward_dense:
                    potential = _potential(settings, team_of(settings, i), load)
                    rewards[i] = _PROGRESS_WEIGHT * (potential - agents[i].potential)
                    agents[i].potential = potential

        margin = scores[RED] - scores[BLUE]
        _count_scores(settings, discs, food, scores, worlds.measures[w])
        gain = scores[RED] - scores[BLUE] - margin
        if gain != 0:
            weight = _MARGIN_WEIGHT if settings.reward_dense else 1.0
            for i in range(len(agents)):
                rewards[i] += weight * (gain if team_of(settings, i) == RED else -gain)
        worlds.clocks[w].terminated = max(scores[RED], scores[BLUE]) == len(food)


@helper
def _ride(load: Record, carrier: Record) -> None:
    load.x, load.y, load.vx, load.vy = carrier.x, carrier.y, carrier.vx, carrier.vy


@helper
def _drop(
    settings: Record,
    arena: Record,
    grid: Grid,
    discs: Array,
    agent: Record,
    food: Array,
    i: int,
    load: Record,
) -> None:
    """Set the load down and start to rest, unless there is no room for it."""
    ux, uy = unit(discs[i].vx, discs[i].vy)
    if ux == 0 and uy == 0:
        dx, dy = way_home(settings, team_of(settings, i), discs[i])
        ux, uy = unit(dx, dy)
    angle = math.radians(settings.drop_angle)
    ux, uy = turned(ux, uy, math.cos(angle), math.sin(angle))
    free, x, y = spot_beside(arena, grid, discs, i, ux, uy)
    if free:
        load.x, load.y, load.vx, load.vy, load.solid = x, y, 0.0, 0.0, True
        food[agent.food].carrier = NONE
        agent.food, agent.rest_timer = NONE, settings.rest_cycles


@helper
def _potential(settings: Record, team: int, load: Record) -> float:
    """What a piece's place is worth to a team. Only differences are paid, so a loop earns 0."""
    dx, dy = way_home(settings, team, load)
    bonus = _HOME_BONUS if base_at(settings, load) == team else 0.0
    return float(bonus - length(dx, dy) / settings.width)


@helper
def _count_scores(
    settings: Record, discs: Array, food: Array, scores: Array, measures: Array
) -> None:
    n_agents = len(measures)
    red = blue = 0
    for piece in range(len(food)):
        disc = discs[n_agents + piece]
        base = base_at(settings, disc) if disc.solid else NONE
        food[piece].base = base
        red += base == RED
        blue += base == BLUE
    scores[RED], scores[BLUE] = red, blue
    for i in range(n_agents):
        ours, theirs = (red, blue) if team_of(settings, i) == RED else (blue, red)
        measures[i, _SCORE], measures[i, _MARGIN] = ours, ours - theirs
