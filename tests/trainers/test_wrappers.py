"""Every wrapper of SuperSuit and PettingZoo plays two episodes, or the manual says why not."""

import inspect
import itertools
import re

import gymnasium
import numpy as np
import pytest
import supersuit
from pettingzoo import AECEnv
from pettingzoo.utils import wrappers

from bots_env import friendly_v0, gatherers_v0
from tests.manual import ROOT

CYCLES = 7
COAST = np.zeros(3, np.float32)
ARGUMENTS = {
    "action_lambda": (lambda action, _: action, lambda space: space),
    "observation_lambda": (lambda seen, _: 0.5 * seen,),
    "reward_lambda": (lambda reward: 2 * reward,),
    "delay": (2,),
    "dtype": (np.float64,),
    "frame_skip": (3,),
    "max_observation": (2,),
    "multi_episode": (2,),
    "nan_noop": (COAST,),
    "resize": (4, 4),
    "terminate_illegal": (-1,),
    "scale_action": (0.5,),
    "sticky": (0.3,),
}
SUPERSUITS = {
    name: wrapper
    for name, wrapper in vars(supersuit).items()
    if re.search(r"_v\d$", name) and "vec" not in name
}
PETTINGZOOS = {name: getattr(wrappers, name) for name in wrappers.__all__}

PAGE = (ROOT / "docs/wrappers.md").read_text("utf-8")
UNFIT = set(re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\| (`.*?) \|", PAGE))))


def wrap(name, env, folder):
    plain = name.lower().replace("_", "")
    arguments = next((a for key, a in ARGUMENTS.items() if key.replace("_", "") in plain), ())
    if "reshape" in plain:
        arguments = ((1, env.layout.size),)
    if "nannoop" in plain:
        arguments = (np.zeros(env.settings.action_shape, np.float32),)
    if "record" in plain:
        arguments = (str(folder),)
    return (SUPERSUITS | PETTINGZOOS)[name](env, *arguments)


def play_an_episode(env, seed, is_bounded):
    """Returns how many steps it took."""
    steps, result = 0, env.reset(seed=seed)
    if isinstance(env, AECEnv):
        for agent in env.agent_iter(5000):
            seen, _, terminated, truncated, _ = env.last()
            is_over = terminated or truncated
            assert env.observation_space(agent).contains(seen) == is_bounded
            env.step(None if is_over else env.action_space(agent).sample())
            steps += not is_over
    else:
        while env.agents and steps < 100:
            fits = {env.observation_space(a).contains(seen) for a, seen in result[0].items()}
            assert fits == {is_bounded}
            result = env.step({agent: env.action_space(agent).sample() for agent in env.agents})
            steps += 1
    assert not env.agents
    return steps


def cases():
    for name in SUPERSUITS:
        yield from ((name, api) for api in ("parallel_env", "env"))
    for name, wrapper in PETTINGZOOS.items():
        is_aec = inspect.isclass(wrapper) and issubclass(wrapper, AECEnv)
        yield name, "env" if is_aec else "parallel_env"


@pytest.mark.parametrize(("name", "api"), list(cases()))
def test_a_wrapper_runs_through_two_episode_ends_unless_the_manual_lists_it(
    game, name, api, tmp_path
):
    def play():
        settings = {"max_cycles": CYCLES, "continuous_actions": "AssertOut" not in name}
        mode = "rgb_array" if "Record" in name else "human" if "Capture" in name else None
        inner = getattr(game, api)(render_mode=mode, **settings)
        env = wrap(name, inner, tmp_path)
        is_bounded = name != "agent_indicator_v0" or game is not friendly_v0  # as the manual says
        for seed in (0, None):
            assert play_an_episode(env, seed, is_bounded) > 0
            assert inner.world.cycle == CYCLES
        env.close()

    if name in UNFIT:
        with pytest.raises(AssertionError) as refusal:
            play()
        assert "site-packages" in str(refusal.traceback[-1].path)  # the wrapper's own check
    else:
        play()


@pytest.mark.parametrize("base_class", ["gymnasium", "stable_baselines3"])
def test_the_pattern_of_pettingzoos_sb3_tutorials_gives_eight_different_worlds(game, base_class):
    env = game.parallel_env(max_cycles=2)
    env.reset(seed=0)
    vector = supersuit.pettingzoo_env_to_vec_env_v1(env)
    vector = supersuit.concat_vec_envs_v1(vector, 8, base_class=base_class)
    first, width = vector.reset(), env.settings.action_layout.width
    starts = [first[0] if base_class == "gymnasium" else first]
    starts += [vector.step(np.zeros((vector.num_envs, width)))[0] for _ in range(4)][1::2]
    assert len({world.tobytes() for start in starts for world in np.split(start, 8)}) == 24


def test_supersuits_other_vectorisers_run_through_two_episode_ends(game):
    env = supersuit.vectorize_aec_env_v0(game.env(max_cycles=2, continuous_actions=False), 2)
    env.reset(seed=0)
    cycles = []
    for _ in range(8 * len(env.possible_agents)):
        env.step(np.zeros(2, int))
        cycles.append(env.envs[1].world.cycle)
    assert [cycle for cycle, _ in itertools.groupby(cycles)][:7] == [0, 1, 2, 0, 1, 2, 0]


@pytest.mark.parametrize("name", ["gym_vec_env_v0", "stable_baselines3_vec_env_v0"])
@pytest.mark.parametrize("title", ["Friendly", "Gatherers"])
def test_supersuits_vectorisers_of_one_learner_run_through_two_episode_ends(name, title):
    env = getattr(supersuit, name)(gymnasium.make(f"bots/{title}-v0", max_cycles=2), 2)
    env.reset()
    results = [env.step(np.zeros((2, 3))) for _ in range(5)]
    assert sum(result[-2].all() for result in results) == 2


def test_a_random_frame_skip_repeats_from_the_seed():
    def cycles():
        env = supersuit.frame_skip_v0(gatherers_v0.parallel_env(), (1, 9))
        env.reset(seed=3)
        return [env.step(dict.fromkeys(env.agents, COAST)) and env.world.cycle for _ in range(9)]

    assert cycles() == cycles()
    assert len(set(np.diff(cycles()))) > 2
