"""Times one case of a training library, in that library's environment. Rates are in frames."""

import functools
import itertools
import sys
import tempfile

import numpy as np
import torch
from ours import WORLDS, stepper
from timing import Figures, cost_ratio, report, timed

import bots_env
from bots_env import gatherers_v0


def make_batch(**more):
    return gatherers_v0.batch_env(WORLDS, threads=1, **more)


def drawn(*shape: int) -> torch.Tensor:
    return torch.rand(61, *shape, generator=torch.Generator().manual_seed(0)) * 2 - 1


def batch(state: str = "") -> Figures:
    choice = {"": False, "state": True, "team": "team"}[state]
    return {"rate": timed(stepper(make_batch(copy=False, state=choice))) * WORLDS}


def sb3() -> Figures:
    from bots_env.adapters.sb3 import SB3VecEnv

    env = SB3VecEnv(make_batch())
    actions = itertools.cycle(drawn(env.num_envs, 3).numpy())
    env.seed(0)
    env.reset()
    return {"rate": timed(lambda: env.step(next(actions))) * WORLDS}


def share_vec_env(game: str, kind: str) -> Figures:
    """Its speed over the batch's, at 128 worlds. Only ours writes the state."""
    from bots_env.adapters.mappo import ShareVecEnv

    module = getattr(bots_env, f"{game}_v0")
    make = functools.partial(module.batch_env, 128, 1, continuous_actions=kind == "continuous")
    batch, env = make(), ShareVecEnv(make(), seed=0)
    batch.reset(seed=0), env.reset()
    space = batch.single_action_space
    actions = np.array([space.sample() for _ in range(61 * 128 * env.n_agents)])
    ours = itertools.cycle(actions.reshape(61, 128, env.n_agents, -1))
    plain = itertools.cycle(actions.reshape(61, 128, env.n_agents, *space.shape))
    return {"ratio": cost_ratio(lambda: batch.step(next(plain)), lambda: env.step(next(ours)))}


def torchrl() -> Figures:
    from bots_env.adapters.torchrl import TorchRLEnv

    return time_torchrl(TorchRLEnv(make_batch(), seed=0))


def torchrl_pettingzoo() -> Figures:
    return time_torchrl(through_pettingzoo())


def through_pettingzoo():
    from torchrl.envs import PettingZooWrapper

    return PettingZooWrapper(gatherers_v0.parallel_env(), return_state=True, seed=0)


def time_torchrl(env) -> Figures:
    actions, data = itertools.cycle(drawn(2, *env.batch_size, 5, 3)), env.reset()

    def step():
        nonlocal data
        data["red", "action"], data["blue", "action"] = next(actions)
        _, data = env.step_and_maybe_reset(data)

    return {"rate": timed(step) * env.batch_size.numel()}


def skrl() -> Figures:
    from bots_env.adapters.skrl import SkrlEnv

    return time_skrl(SkrlEnv(make_batch(), seed=0))


def skrl_pettingzoo() -> Figures:
    from skrl.envs.wrappers.torch import wrap_env

    return time_skrl(wrap_env(gatherers_v0.parallel_env(), "pettingzoo"))


def time_skrl(env) -> Figures:
    env.reset()
    agents = env.possible_agents
    actions = itertools.cycle(drawn(len(agents), env.num_envs, 3))

    def step():
        if not env.agents or getattr(env, "n_finished", 0):
            env.reset()
        env.step(dict(zip(agents, next(actions), strict=True)))
        env.state()

    return {"rate": timed(step) * env.num_envs}


def benchmarl() -> Figures:
    from bots_env.adapters.benchmarl import task

    return time_collection(task("gatherers", threads=1), WORLDS)


def benchmarl_pettingzoo(worlds: str = "10") -> Figures:
    """With BenchMARL's own class for PettingZoo, and its default number of environments."""
    from benchmarl.environments.pettingzoo.common import PettingZooClass

    PettingZooClass.get_env_fun = lambda *_, **__: through_pettingzoo  # it knows only PettingZoo's
    task = PettingZooClass("SIMPLE_TAG", {"max_cycles": 1000})  # a name that has a state
    return time_collection(task, int(worlds))


def time_collection(task, worlds: int) -> Figures:
    """The collector of a MAPPO experiment, whose untrained networks act at random."""
    from benchmarl.algorithms import MappoConfig
    from benchmarl.experiment import Experiment, ExperimentConfig
    from benchmarl.models import MlpConfig

    config, frames = ExperimentConfig.get_from_yaml(), 16 * worlds
    config.on_policy_n_envs_per_worker, config.on_policy_collected_frames_per_batch = worlds, frames
    config.loggers, config.create_json, config.evaluation = [], False, False
    config.max_n_frames = 10**6 * frames
    network = MlpConfig([128, 64], torch.nn.Linear, torch.nn.ReLU)
    with tempfile.TemporaryDirectory() as config.save_folder:
        experiment = Experiment(task, MappoConfig.get_from_yaml(), network, 0, config)
        batches = iter(experiment.collector)
        return {"rate": timed(lambda: next(batches)) * frames}


if __name__ == "__main__":
    torch.set_num_threads(1)
    report(globals()[sys.argv[1]](*sys.argv[2:]))
