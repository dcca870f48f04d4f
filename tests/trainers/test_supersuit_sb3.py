"""Stable-Baselines3 on the PettingZoo and Gymnasium environments, through stock vectorisers."""

import inspect
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from pettingzoo import AECEnv
from pettingzoo.test import parallel_api_test
from pettingzoo.utils import BaseParallelWrapper
from pettingzoo.utils.conversions import aec_to_parallel
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

from baselines.examples import supersuit_ppo
from bots_env import Pool, UsageError, gatherers_v0
from bots_env.adapters.sb3 import SB3Policy
from tests.trainers.test_wrappers import PETTINGZOOS, SUPERSUITS, UNFIT, wrap

GYM = "bots_env:bots/Gatherers-v0"
SMALL = {"n_food": 2, "width": 150, "height": 150}


def vector_of(env, worlds=1, **more):
    rows = supersuit.pettingzoo_env_to_vec_env_v1(env)
    return supersuit.concat_vec_envs_v1(rows, worlds, base_class="stable_baselines3", **more)


def to_the_end(vector):
    while True:
        actions = np.zeros((vector.num_envs, 3), np.float32)
        _, _, dones, infos = vector.step(actions)
        if dones[0]:
            return infos[0]


@pytest.mark.parametrize("api", [gatherers_v0.parallel_env, gatherers_v0.env])
def test_vecmonitor_has_the_final_margin_and_only_a_time_limit_is_marked_as_one(api):
    bots = {"blue": Pool(["gatherer", "raider"])}
    alone, env = (
        make(bots=bots, vary={"max_cycles": [40, 1000]}, **SMALL)
        for make in (gatherers_v0.parallel_env, api)
    )
    rows = vector_of(aec_to_parallel(env) if isinstance(env, AECEnv) else env)
    monitor = VecMonitor(rows, info_keywords=("margin", "pool_blue"))
    rows.venv.reset(seed=0)
    monitor.reset()
    alone.reset(seed=0)
    ends = set()
    for _ in range(10):
        alone.reset()
        while alone.agents:
            *_, truncations, infos = alone.step(dict.fromkeys(alone.agents, (0, 0, 0)))
        info, expected = to_the_end(monitor), infos["red_0"]
        assert info["TimeLimit.truncated"] is truncations["red_0"]
        assert {name: info[name] for name in expected} == expected
        assert info["episode"]["margin"] == expected["margin"]
        ends.add((truncations["red_0"], expected["margin"] != 0))
    assert {(True, True), (False, True)} <= ends


PARALLEL = [
    name
    for name, wrapper in (SUPERSUITS | PETTINGZOOS).items()
    if not (inspect.isclass(wrapper) and issubclass(wrapper, AECEnv))
    and name not in {*UNFIT, "black_death_v3"}  # it drops the end, as the manual says
    and "RecordVideo" not in name
]


@pytest.mark.parametrize("name", PARALLEL)
def test_the_end_of_an_episode_and_an_assignment_come_through_each_wrapper(name, tmp_path):
    env = gatherers_v0.parallel_env(bots={"blue": "gatherer"}, hold=20, **SMALL | {"n_food": 9})
    wrapped = wrap(name, env, tmp_path)
    wrapped.max_cycles = 100
    rows = supersuit.pettingzoo_env_to_vec_env_v1(wrapped)
    rows.reset(seed=0)
    assert env.max_cycles == 100
    for _ in range(10):
        *_, truncations, infos = rows.step(np.zeros((5, 3), np.float32))
        if truncations.any():
            break
    assert infos[0]["TimeLimit.truncated"] is True
    assert infos[0]["margin"] < 0


def test_a_wrapper_under_supersuit_still_reads_the_start_of_each_episode():
    class Reads(BaseParallelWrapper):
        def reset(self, seed=None, options=None):
            observations, infos = super().reset(seed, options)
            starts.append((infos["red_0"]["margin"], infos["red_0"].get("margin")))
            return observations, infos

    starts = []
    env = gatherers_v0.parallel_env(bots={"blue": "gatherer"}, hold=200, max_cycles=200)
    rows = supersuit.pettingzoo_env_to_vec_env_v1(Reads(env))
    rows.reset(seed=0)
    assert rows.step(np.zeros((5, 3)))[-1][0]["margin"] < 0
    assert starts == [(0, 0)] * 2


def test_ppo_bootstraps_at_the_time_limit():
    rows = vector_of(gatherers_v0.parallel_env(max_cycles=2, reward="sparse"))
    model = PPO("MlpPolicy", rows, n_steps=2, batch_size=20, n_epochs=1, gamma=0.5)
    torch.nn.init.zeros_(model.policy.value_net.weight)
    torch.nn.init.constant_(model.policy.value_net.bias, 8)
    model.learn(20)
    assert model.rollout_buffer.rewards.tolist() == [[0] * 10, [4] * 10]


def test_sb3s_own_vector_keeps_the_infos_of_an_end_and_of_a_start_apart():
    rows = DummyVecEnv([lambda: gymnasium.make(GYM, max_cycles=1)])
    rows.reset()
    at_first = dict(rows.reset_infos[0])
    assert to_the_end(rows)["TimeLimit.truncated"]
    assert rows.reset_infos[0] == at_first


@pytest.mark.parametrize("cpus", [0, 2])
def test_copies_of_an_environment_that_has_been_through_the_api_test_differ(cpus):
    env = gatherers_v0.parallel_env()
    parallel_api_test(env, num_cycles=5)
    rows = supersuit.pettingzoo_env_to_vec_env_v1(env)
    rows = supersuit.concat_vec_envs_v1(rows, 4, num_cpus=cpus)
    try:
        assert len({world.tobytes() for world in np.split(rows.reset()[0], 4)}) == 4
    finally:
        rows.close()


def test_workers_that_are_each_sent_one_played_environment_differ():
    env = gymnasium.make(GYM)
    env.reset(seed=0)
    env.step(np.zeros(3))
    rows = SubprocVecEnv([lambda: env] * 2)
    try:
        assert not np.array_equal(*rows.reset())
    finally:
        rows.close()


def test_set_attr_on_make_vec_env_takes_effect_or_is_refused():
    rows = make_vec_env(GYM, 2, seed=0)
    rows.set_attr("vary", {"sight": [30]})
    rows.reset()
    rows.set_attr("max_cycles", 1)
    assert rows.step(np.zeros((2, 3)))[2].all()
    assert [world.drawn["sight"] for world in rows.get_attr("world")] == [30, 30]
    with pytest.raises(UsageError, match="sight is fixed"):
        rows.set_attr("sight", 90)


def test_an_assignment_to_supersuits_vector_reaches_every_world():
    rows = vector_of(gatherers_v0.parallel_env(max_cycles=2), 2)
    monitor = VecMonitor(rows)
    monitor.reset()
    monitor.vary = {"sight": [30]}
    to_the_end(monitor)
    assert [each.par_env.world.drawn["sight"] for each in rows.venv.vec_envs] == [30, 30]


def test_the_example_repeats_from_its_seed():
    def weights(seed):
        model = supersuit_ppo.main(decisions=1, worlds=2, max_cycles=30, seed=seed)
        return model.policy.parameters_to_vector().tobytes()

    assert weights(0) == weights(0) != weights(1)


def test_a_model_that_was_trained_through_a_changed_observation_is_refused_by_name():
    def model_of(env):
        rows = supersuit.pettingzoo_env_to_vec_env_v1(env)
        return PPO("MlpPolicy", supersuit.concat_vec_envs_v1(rows, 2, 0, "stable_baselines3"))

    plain = supersuit.clip_reward_v0(gatherers_v0.parallel_env())
    assert SB3Policy(model_of(plain)).observed == plain.unwrapped.layout.slices
    scaled = supersuit.observation_lambda_v0(plain, lambda seen, _: seen / 10, lambda space: space)
    with pytest.raises(UsageError, match="trained under aec_observation_lambda"):
        SB3Policy(model_of(scaled))


@pytest.mark.parametrize(
    "making",
    [
        "rows = supersuit.pettingzoo_env_to_vec_env_v1(gatherers_v0.parallel_env())\n"
        "vector = supersuit.concat_vec_envs_v1(rows, 1, base_class='stable_baselines3')\n"
        "env = vector.venv.vec_envs[0].par_env",
        f"env = gymnasium.make({GYM!r})\n"
        "from stable_baselines3.common.vec_env import DummyVecEnv\n"
        "vector = DummyVecEnv([lambda: env])",
    ],
    ids=["supersuit", "dummy"],
)
def test_a_vector_passes_an_assignment_on_though_sb3_is_imported_last(making):
    program = f"""
import sys, gymnasium, supersuit
from bots_env import gatherers_v0
assert "stable_baselines3" not in sys.modules
{making}
vector.vary = {{"sight": [30]}}
vector.reset()
assert env.unwrapped.world.drawn["sight"] == 30
"""
    subprocess.run([sys.executable, "-c", program], check=True)
