"""SuperSuit's route from PettingZoo to Stable-Baselines3. sb3_ppo.py is quicker."""

import supersuit
import tyro
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecMonitor

from bots_env import gatherers_v0
from bots_env.seeds import first_world_seed


def main(decisions: int = 500_000, worlds: int = 8, max_cycles: int = 1000, seed: int = 0) -> PPO:
    env = gatherers_v0.parallel_env(bots={"blue": "gatherer"}, max_cycles=max_cycles)
    env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    env = supersuit.concat_vec_envs_v1(env, worlds, base_class="stable_baselines3")
    # SuperSuit's vector has no seed(), so PPO(seed=...) would fail. These two lines replace it.
    env.venv.reset(seed=first_world_seed(seed, "training"))
    set_random_seed(seed)
    env = VecMonitor(env, info_keywords=("margin",))
    model = PPO("MlpPolicy", env, n_steps=64, batch_size=64 * worlds, verbose=1)
    return model.learn(decisions)


if __name__ == "__main__":
    tyro.cli(main)
