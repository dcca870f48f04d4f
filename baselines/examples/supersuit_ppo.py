"""SuperSuit's route from PettingZoo to Stable-Baselines3.

sb3_ppo.py is quicker, and bootstraps at the time limit, which SuperSuit treats as terminal.
"""

import supersuit
import tyro
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

from bots_env import gatherers_v0

REWARD = {"reward": "potential", "margin_weight": 0.6}  # the default can be farmed


def main(decisions: int = 500_000, worlds: int = 8, max_cycles: int = 1000) -> PPO:
    env = gatherers_v0.parallel_env(bots={"blue": "gatherer"}, max_cycles=max_cycles, **REWARD)
    env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    env = supersuit.concat_vec_envs_v1(env, worlds, base_class="stable_baselines3")
    # PPO(seed=...) would fail: SuperSuit's vector environment cannot be seeded by SB3.
    model = PPO("MlpPolicy", VecMonitor(env), n_steps=64, batch_size=64 * worlds, verbose=1)
    return model.learn(decisions)


if __name__ == "__main__":
    tyro.cli(main)
