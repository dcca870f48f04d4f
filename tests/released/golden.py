"""Episodes, reduced to digests of every bit that a caller gets.

The digests in tests/samples are of Gatherers under the `FORMER` rules.
"""

import hashlib
from pathlib import Path

import gymnasium
import numpy as np

from bots_baselines import Friendly, Gatherer, Idle, Learned, Raider, Random
from bots_env import friendly_v0, gatherers_v0

SAMPLES = Path(__file__).parents[1] / "samples"

FORMER = {"reward": "dense", "blocked_drop": "hold"}
RULES = {"gatherers": FORMER, "friendly": {}}
QUICK_WINS = FORMER | {"n_food": 2, "width": 150, "height": 150, "max_cycles": 120}
POLICIES = {
    "gatherers": {"gatherer": Gatherer, "raider": Raider, "learned": Learned},
    "friendly": {"friendly": Friendly, "learned": Learned},
}
ANY_GAME = {"random": Random, "idle": Idle}
GAMES = {"gatherers": gatherers_v0, "friendly": friendly_v0}
EVENTS = {"pick_ups", "steals", "deliveries", "tags", "times_tagged"}  # that the samples know


def digest(*values):
    """Keys, dtypes, shapes and bits all count."""
    return hashlib.sha256(b"".join(_parts(values))).hexdigest()[:16]


def _parts(value):
    if isinstance(value, dict):
        value = sorted(value.items())
    if isinstance(value, tuple | list):
        for item in value:
            yield from _parts(item)
    else:
        array = np.asarray(value)
        yield f"{array.dtype}{array.shape}".encode() + array.tobytes()


def actions(cycle, shape, continuous=True, width=3):
    """Varied actions that depend on no library's random numbers."""
    codes = (cycle // 7 * 5 + 11 * np.arange(np.prod(shape, dtype=int)).reshape(shape)) % 18
    if not continuous:
        return codes
    extras = [(codes >> k) % 3 - 1 for k in range(width - 3)]
    return np.stack([codes % 5 / 2 - 1, codes % 3 - 1, codes / 8 - 1, *extras], axis=-1)


def _trace(step, cycles):
    """The digest of each tenth of a run, so that a failure shows when it departs."""
    return [digest(*map(step, part)) for part in np.array_split(np.arange(cycles), 10)]


def play_batch(env, cycles=300):
    shape, continuous = (env.num_worlds, len(env.possible_agents)), env.settings.continuous_actions

    def step(k):
        *arrays, info = env.step(actions(k, shape, continuous))
        newer = set(env.simulation.scenario.event_names) - EVENTS
        info = {name: values for name, values in info.items() if name not in newer}
        return digest(arrays, info, env.state(), env.world.positions)

    return _trace(step, cycles)


def play_parallel(env, cycles=300):
    def step(k):
        if not env.agents:
            return env.reset()
        chosen = actions(k, len(env.agents), env.settings.continuous_actions)
        return env.step(dict(zip(env.agents, chosen, strict=True))), env.state()

    return _trace(step, cycles)


def play_aec(env, turns=1500):
    def step(k):
        if not env.agents:
            env.reset()
        turn = env.agent_selection, env.last(), dict(env.rewards)
        _, _, terminated, truncated, _ = turn[1]
        env.step(None if terminated or truncated else actions(7 * k, 1)[0])
        return turn

    return _trace(step, turns)


def play_gym(env, cycles=300):
    def step(k):
        result = env.step(actions(k, 1)[0])
        return result, env.reset() if result[2] or result[3] else ()

    return _trace(step, cycles)


def play_gym_vector(env, cycles=300):
    return _trace(lambda k: env.step(actions(k, env.num_envs)), cycles)


def seated(game, name):
    """The policy has every seat, for more than a whole episode."""
    teams = GAMES[game].parallel_env().settings.teams
    env = GAMES[game].batch_env(3, bots=dict.fromkeys(teams, name), **RULES[game])
    env.reset(seed=2026)
    return play_batch(env, 1100)


def called(game, name, continuous):
    """The caller asks the policy, which then draws from its own seed."""
    env = GAMES[game].batch_env(2, continuous_actions=continuous, **RULES[game])
    policy = (POLICIES[game] | ANY_GAME)[name](env.settings, seed=5)
    observations, _ = env.reset(seed=2026)

    def step(_):
        nonlocal observations
        chosen = policy(observations)
        observations = env.step(chosen)[0]
        return chosen

    return _trace(step, 200)


def started(env, play):
    return [digest(env.reset(seed=2026) or ()), *play(env)]


MIXED = {"blue": "learned", "blue_0": "raider", "red_1": "gatherer", "red_2": "random"}
DRIFTING = {"stationary_food": False, "reward": "sparse", "continuous_actions": False}
CROWD = {"n_red": 150, "n_blue": 120, "width": 400, "height": 400, "max_cycles": 200}
GYM = "bots_env:bots/Gatherers-v0"

CASES = {
    "batch": lambda: started(gatherers_v0.batch_env(7, **QUICK_WINS), play_batch),
    "batch with bots and threads": lambda: started(
        gatherers_v0.batch_env(7, 2, False, bots=MIXED, **QUICK_WINS), play_batch
    ),
    "batch, drifting and discrete": lambda: started(
        gatherers_v0.batch_env(5, bots=MIXED, **QUICK_WINS | DRIFTING), play_batch
    ),
    "batch of crowds": lambda: started(
        gatherers_v0.batch_env(2, bots={"blue": "raider"}, **FORMER, **CROWD), play_batch
    ),
    "batch of friendly": lambda: started(friendly_v0.batch_env(4, max_cycles=70), play_batch),
    "parallel": lambda: started(gatherers_v0.parallel_env(bots=MIXED, **QUICK_WINS), play_parallel),
    "aec": lambda: started(gatherers_v0.env(bots=MIXED, **QUICK_WINS), play_aec),
    "gymnasium": lambda: started(gymnasium.make(GYM, **QUICK_WINS), play_gym),
    "gymnasium vector": lambda: started(gymnasium.make_vec(GYM, 6, **QUICK_WINS), play_gym_vector),
}
for _game, _own in POLICIES.items():
    for _name in _own | ANY_GAME:
        CASES[f"{_name} seated in {_game}"] = lambda g=_game, n=_name: seated(g, n)
        CASES[f"{_name} called in {_game}"] = lambda g=_game, n=_name: [
            *called(g, n, continuous=True),
            *called(g, n, continuous=False),
        ]
