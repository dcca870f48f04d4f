"""Staging small scenes, and playing them."""

import itertools

import numpy as np

from bots_env import couriers_v0, friendly_v0, gatherers_v0, tag_v0
from bots_env.batch.storage import named_arrays

COAST = (0, 0, 0)
INTERACT = (0, 0, 1)


def friendly(positions, velocities=None, seed=0, **settings):
    env = friendly_v0.parallel_env(n_agents=len(positions), **settings)
    return env, env.reset(seed, {"positions": positions, "velocities": velocities})[0]


def tag(positions, velocities=None, it=(0,), **settings):
    """Who is it is drawn, so this looks for a seed that draws those of `it`."""
    env = tag_v0.parallel_env(n_agents=len(positions), n_it=len(it), **settings)
    for seed in itertools.count():
        observations, _ = env.reset(seed, {"positions": positions, "velocities": velocities})
        if env.world.is_it[list(it)].all():
            break
    return env, observations


def gatherers(red=(), blue=(), food=((150, 20),), velocities=None, seed=0, **settings):
    """`velocities` maps a disc's index to its velocity."""
    env = gatherers_v0.parallel_env(n_red=len(red), n_blue=len(blue), n_food=len(food), **settings)
    positions = [*red, *blue, *food]
    moving = [(velocities or {}).get(i, (0, 0)) for i in range(len(positions))]
    return env, env.reset(seed, {"positions": positions, "velocities": moving})[0]


def couriers(agents, parcels=((150, 150),), velocities=None, seed=0, **settings):
    env = couriers_v0.parallel_env(n_agents=len(agents), n_parcels=len(parcels), **settings)
    positions = [*agents, *parcels]
    moving = [(velocities or {}).get(i, (0, 0)) for i in range(len(positions))]
    return env, env.reset(seed, {"positions": positions, "velocities": moving})[0]


def silent(env, action=COAST):
    """An action with a 0 for each number of the game's that it lacks."""
    return (*action, *[0] * (env.settings.action_layout.width - len(action)))


def step(env, cycles=1, **actions):
    """Agents that are not named coast. Returns the last step's result."""
    for _ in range(cycles):
        result = env.step({agent: silent(env, actions.get(agent, COAST)) for agent in env.agents})
    return result


def random_actions(env, rng):
    layout = env.settings.action_layout
    if env.settings.continuous_actions:
        return {agent: rng.uniform(-1, 1, layout.width).astype(np.float32) for agent in env.agents}
    return {agent: rng.integers(layout.n_discrete) for agent in env.agents}


def play(env, cycles, seed=0):
    """Play random actions; return every observation and reward as bytes, to compare exactly."""
    rng, trace = np.random.default_rng(seed), []
    for _ in range(cycles):
        if env.agents:
            observations, rewards, *_ = env.step(random_actions(env, rng))
            trace += [*observations.values(), np.array([*rewards.values()]), env.world.positions]
    return b"".join(array.tobytes() for array in trace)


def all_state(env):
    """Everything that decides the future of an environment, random streams included."""
    simulation = getattr(env, "simulation", env)
    arrays = named_arrays(simulation.scenario, simulation.worlds, simulation.state)
    return {name: array.tolist() for name, array in arrays.items()}


def half_bots(game):
    """Scripted bots in some of the seats."""
    if game is gatherers_v0:
        return {"blue": "gatherer", "red_1": "random"}
    return {"agent": game.entries.game.baseline, "agent_0": None, "agent_2": None}
