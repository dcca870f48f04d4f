"""The rules of Couriers: picking up, loading, delivering, new parcels and the reward."""

from bots_env.authoring import (
    Array,
    Record,
    Worlds,
    below,
    either,
    helper,
    index,
    kernel,
    length,
    limit_speed,
    look,
    may_see,
    uniform,
    unsigned,
)
from bots_env.scenarios.couriers.state import N_DEPOTS, NONE, CouriersState, corner_at, depot_centre

MEASURES = ("score",)
(_SCORE,) = range(len(MEASURES))

EVENTS = ("pick_ups", "deliveries", "misdeliveries")
_PICK_UPS, _DELIVERIES, _MISDELIVERIES = range(len(EVENTS))

PROGRESS_WEIGHT = 2.0
"""What a carrier earns for each width of the arena by which it nears the right depot."""

_TRIES = 100  # spots for a new parcel, in one cycle


@kernel
def begin(worlds: Worlds, state: CouriersState, records: Array) -> None:
    for w in worlds.active:
        for i in range(state.agents.shape[1]):
            _empty(state.agents[w, i])
        for k in range(state.unplaced.shape[1]):
            state.unplaced[w, k] = False


@helper
def _empty(agent: Record) -> None:
    agent.parcel = agent.address = NONE
    agent.load_timer = agent.shown_timer = 0
    agent.distance = agent.paid = 0.0


@kernel
def conclude(worlds: Worlds, state: CouriersState, records: Array) -> None:
    """Carriers load, travel or deliver. Then the empty pick up parcels, and new ones appear."""
    for w in worlds.active:
        settings, discs, rewards = records[w], worlds.discs[w], worlds.rewards[w]
        agents, unplaced, n_right = state.agents[w], state.unplaced[w], 0
        index(worlds.grid, discs)
        weight = PROGRESS_WEIGHT / settings.width if settings.reward_dense else 0.0
        for i in range(len(agents)):
            agent, me = agents[i], discs[i]
            rewards[i] = _travel(settings, discs, len(agents), i, agent, weight)
            depot = corner_at(settings, me.x, me.y, settings.depot_size)
            if agent.load_timer > 0:
                agent.load_timer -= 1
                if agent.load_timer == 0:
                    limit_speed(worlds.arena[w], me, 1.0)
            elif min(agent.parcel, depot) != NONE:  # it carries a parcel, and is in a depot
                is_right = depot == agent.address
                worlds.events[w, i, _DELIVERIES if is_right else _MISDELIVERIES] += 1
                n_right += is_right
                rewards[i] -= agent.paid
                unplaced[agent.parcel] = True
                _empty(agent)
        for i in range(len(agents) if n_right else 0):
            rewards[i] += n_right
            worlds.measures[w, i, _SCORE] += n_right
        _pick_up_parcels(worlds, settings, w, agents, len(unplaced))
        for k in range(len(unplaced) if _any(unplaced) else 0):
            if unplaced[k]:
                unplaced[k] = not _place(worlds, settings, w, len(agents) + k)


@helper
def _any(flags: Array) -> bool:
    found = False
    for k in range(len(flags)):
        found |= flags[k]
    return found


@helper
def _travel(
    settings: Record, discs: Array, n_agents: int, i: int, agent: Record, weight: float
) -> float:
    """Take an agent's parcel along, if it has one. Returns the reward for its progress.

    Half of the agents carry, and an `if` on that would be guessed wrong often enough to cost 5%.
    """
    me, carries = discs[i], agent.parcel != NONE
    load = discs[unsigned(either(carries, n_agents + agent.parcel, i))]
    load.x, load.y = me.x, me.y
    agent.shown_timer = max(agent.shown_timer - 1, 0)
    before, agent.distance = agent.distance, _distance_to(settings, agent.address, me)
    reward: float = either(carries, weight * (before - agent.distance), 0.0)
    agent.paid += reward
    return reward


@helper
def _distance_to(settings: Record, depot: int, me: Record) -> float:
    x, y = depot_centre(settings, depot)
    return length(x - me.x, y - me.y)


@helper
def _pick_up_parcels(
    worlds: Worlds, settings: Record, w: int, agents: Array, n_parcels: int
) -> None:
    """In this cycle's order, each empty agent takes the nearest parcel within its reach."""
    arena, grid, discs = worlds.arena[w], worlds.grid, worlds.discs[w]
    reach = settings.reach + 2 * arena.skin
    may_reach = False
    for i in range(len(agents)):  # in most cycles nobody is near one, and this is quick to tell
        may_reach |= may_see(arena, grid, discs, i, reach, len(agents)) & (agents[i].parcel == NONE)
    if not may_reach:
        return
    for i in worlds.order[w]:
        if i < len(agents) and discs[i].present and agents[i].parcel == NONE:
            for k in range(look(arena, grid, discs, i, reach)):
                parcel = int(grid.found[k]) - len(agents)
                if 0 <= parcel < n_parcels:
                    _load(worlds, settings, w, i, agents[i], parcel)
                    break


@helper
def _load(worlds: Worlds, settings: Record, w: int, i: int, agent: Record, parcel: int) -> None:
    me, load = worlds.discs[w, i], worlds.discs[w, worlds.rewards.shape[1] + parcel]
    load.solid, load.x, load.y = False, me.x, me.y
    agent.parcel, agent.address = parcel, below(worlds.streams[w], N_DEPOTS)
    agent.load_timer, agent.shown_timer = settings.load_cycles, settings.shown_cycles
    agent.distance = _distance_to(settings, agent.address, me)
    if agent.load_timer > 0:
        limit_speed(worlds.arena[w], me, 0.0)
    worlds.events[w, i, _PICK_UPS] += 1


@helper
def _place(worlds: Worlds, settings: Record, w: int, j: int) -> bool:
    """Put disc j at a random free spot, clear of the depots. Returns whether it has found one."""
    arena, discs, stream = worlds.arena[w], worlds.discs[w], worlds.streams[w]
    parcel, diameter = discs[j], 2 * arena.radius
    clear = settings.depot_size + diameter + settings.reach
    index(worlds.grid, discs)
    for _ in range(_TRIES):
        parcel.x = arena.radius + uniform(stream) * (arena.width - diameter)
        parcel.y = arena.radius + uniform(stream) * (arena.height - diameter)
        is_clear = corner_at(settings, parcel.x, parcel.y, clear) == NONE
        if is_clear and look(arena, worlds.grid, discs, j, arena.skin) == 0:
            parcel.solid = True
            return True
    return False
