"""The rules of Gatherers: picking up, carrying, dropping, resting, scoring and winning."""

import math

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, kernel
from bots_env.compilation.simd import either, snapshot, unsigned
from bots_env.physics.grid import Grid, index
from bots_env.physics.motion import limit_speed
from bots_env.physics.placement import spot_beside, spot_beyond
from bots_env.physics.sight import look, may_see
from bots_env.physics.vectors import turned, unit
from bots_env.physics.worlds import AX, AY, INTERACT, Worlds
from bots_env.scenarios.gatherers.rewards import carrying_reward, pay_teams, potential
from bots_env.scenarios.gatherers.state import BLUE, NONE, RED, GatherersState, base_at, way_home

MEASURES = ("score", "margin")
_SCORE, _MARGIN = range(len(MEASURES))

EVENTS = ("pick_ups", "steals", "deliveries")
_PICK_UPS, _STEALS, _DELIVERIES = range(len(EVENTS))


@kernel
def begin(worlds: Worlds, state: GatherersState, records: Array) -> None:
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, agents, food = worlds.discs[w], state.agents[w], state.food[w]
        for i in range(len(agents)):
            me, agent = discs[i], agents[i]
            me.facing = 1.0 if me.team == RED else -1.0
            share = settings.red_speed if me.team == RED else settings.blue_speed
            if share < 1:
                limit_speed(arena, me, share)
            agent.food, agent.carry_timer, agent.rest_timer, agent.potential = NONE, 0, 0, 0.0
            agent.from_home = False
        for piece in range(len(food)):
            food[piece].carrier, food[piece].x, food[piece].y = NONE, 0.0, 0.0
            for team in (RED, BLUE):
                food[piece].potentials[team] = potential(settings, team, discs[len(agents) + piece])
                food[piece].paid[team] = 0
        _count_scores(settings, discs, food, state.scores[w], worlds.measures[w])


@kernel
def interact(worlds: Worlds, state: GatherersState, records: Array) -> None:
    """Resting agents coast; the others pick up food, in this cycle's order."""
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, actions = worlds.discs[w], worlds.actions[w]
        agents, food = state.agents[w], state.food[w]
        grid, reach = worlds.grid, settings.reach + 2 * arena.skin
        index(grid, discs)
        askers, count, may_reach = grid.found, 0, False
        for i in range(len(agents)):
            if agents[i].rest_timer > 0:
                actions[i, AX] = actions[i, AY] = actions[i, INTERACT] = 0
            askers[unsigned(count)] = i
            count += _wants(agents[i], actions[i])
        for k in range(count):
            may_reach |= may_see(arena, grid, discs, askers[k], reach, len(agents))
        if not may_reach:
            continue
        for i in worlds.order[w]:
            if i < len(agents) and _wants(agents[i], actions[i]):
                piece = _food_in_reach(arena, grid, discs, len(agents), food, i, reach)
                if piece != NONE:
                    team = discs[i].team
                    _pick_up(settings, discs[len(agents) + piece], agents[i], team, food[piece])
                    agents[i].food, food[piece].carrier = piece, i
                    worlds.events[w, i, _PICK_UPS] += 1
                    worlds.events[w, i, _STEALS] += food[piece].base == 1 - team


@helper
def _wants(agent: Record, action: Array) -> bool:
    return bool((action[INTERACT] > 0) & (agent.food == NONE))


@helper
def _food_in_reach(
    arena: Record, grid: Grid, discs: Array, n_agents: int, food: Array, i: int, reach: float
) -> int:
    """The nearest loose piece in reach, preferring those outside the agent's base, or NONE."""
    at_home = NONE
    for k in range(look(arena, grid, discs, i, reach)):
        piece = int(grid.found[k]) - n_agents
        if 0 <= piece < len(food):
            if food[piece].base != discs[i].team:
                return piece
            if at_home == NONE:
                at_home = piece
    return at_home


@helper
def _pick_up(settings: Record, load: Record, agent: Record, team: int, piece: Record) -> None:
    load.solid, agent.from_home = False, piece.base == team
    agent.carry_timer = settings.carry_cycles + 1  # the cycle of the pick-up does not count
    agent.potential = potential(settings, team, load)


@kernel
def conclude(worlds: Worlds, state: GatherersState, records: Array) -> None:
    """Run the timers, drop food that is due, then score and reward."""
    for w in worlds.active:
        settings, discs, rewards = records[w], worlds.discs[w], worlds.rewards[w]
        agents, food, scores = state.agents[w], state.food[w], state.scores[w]
        # Listed first, since a CPU would often guess wrongly who carries.
        carriers, count, is_due = worlds.grid.found, 0, False
        for i in range(len(agents)):
            agents[i].rest_timer, rewards[i] = max(agents[i].rest_timer - 1, 0), 0
            carriers[unsigned(count)] = i
            count += agents[i].food != NONE
        for turn in range(count):
            i = carriers[turn]
            agent, k = agents[i], unsigned(agents[i].food)
            agent.carry_timer = max(agent.carry_timer - 1, 0)
            load = discs[unsigned(len(agents) + k)]
            _ride(load, discs[i])
            if agent.carry_timer == 0:
                is_due = True
            else:
                rewards[i] = carrying_reward(settings, discs[i].team, agent, food[k], load)
        if is_due:
            _drop_in_turn(worlds, w, settings, agents, food)

        margin = scores[RED] - scores[BLUE]
        _count_scores(settings, discs, food, scores, worlds.measures[w])
        everything = settings.n_food
        winner = RED if scores[RED] == everything else BLUE if scores[BLUE] == everything else NONE
        pay_teams(settings, discs, food, rewards, scores[RED] - scores[BLUE] - margin, winner)
        worlds.clocks[w].terminated = winner != NONE


@helper
def _drop_in_turn(worlds: Worlds, w: int, settings: Record, agents: Array, food: Array) -> None:
    arena, discs = worlds.arena[w], worlds.discs[w]
    index(worlds.grid, discs)
    for i in worlds.order[w]:
        if i < len(agents) and (agents[i].food != NONE) & (agents[i].carry_timer == 0):
            agent, team = agents[i], discs[i].team
            piece, load = food[agent.food], discs[len(agents) + agent.food]
            if _drop(settings, arena, worlds.grid, discs, i, load):
                piece.carrier, agent.food, agent.rest_timer = NONE, NONE, settings.rest_cycles
                is_home = base_at(settings, load) == team
                worlds.events[w, i, _DELIVERIES] += is_home and not agent.from_home
            worlds.rewards[w, i] = carrying_reward(settings, team, agent, piece, load)


@helper
def _ride(load: Record, carrier: Record) -> None:
    load.x, load.y, load.vx, load.vy = carrier.x, carrier.y, carrier.vx, carrier.vy


@helper
def _drop(settings: Record, arena: Record, grid: Grid, discs: Array, i: int, load: Record) -> bool:
    """Set down the load of agent i, unless there is no room for it."""
    ux, uy = unit(discs[i].vx, discs[i].vy)
    if ux == 0 and uy == 0:
        dx, dy = way_home(settings, discs[i].team, discs[i])
        ux, uy = unit(dx, dy)
    angle = math.radians(settings.drop_angle)
    ux, uy = turned(ux, uy, math.cos(angle), math.sin(angle))
    free, x, y = spot_beside(arena, grid, discs, i, ux, uy)
    goes_further = not free and settings.blocked_drop_beyond
    if goes_further:
        free, x, y = spot_beyond(arena, grid, discs, i)
    if free:
        load.x, load.y, load.vx, load.vy, load.solid = x, y, 0.0, 0.0, True
    if goes_further:
        index(grid, discs)
    return free


@helper
def _count_scores(
    settings: Record, discs: Array, food: Array, scores: Array, measures: Array
) -> None:
    n_agents = len(measures)
    loads, red, blue, fixed = discs[n_agents:], 0, 0, snapshot(settings)
    for piece in range(len(food)):
        disc = loads[piece]
        base = either(disc.solid, base_at(fixed, disc), NONE)
        food[piece].base = base
        red += base == RED
        blue += base == BLUE
    scores[RED], scores[BLUE] = red, blue
    reds = np.float32(red), np.float32(red - blue)
    blues = np.float32(blue), np.float32(blue - red)
    for i in range(n_agents):
        measures[i, _SCORE], measures[i, _MARGIN] = reds if discs[i].team == RED else blues
