"""Stable-Baselines3 on the native VecEnv: one PPO policy plays all five red seats."""

import torch
import tyro
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.vec_env import VecMonitor

import bots_env
from bots_env import gatherers_v0
from bots_env.adapters.sb3 import SB3Policy, SB3VecEnv

NETWORK = {"net_arch": [128, 128], "activation_fn": torch.nn.ReLU, "log_std_init": -0.5}
TUNING = {
    "n_steps": 32,
    "n_epochs": 2,
    "learning_rate": 1e-3,
    "gamma": 0.985,
    "gae_lambda": 0.85,
    "ent_coef": 0.01,
    "policy_kwargs": NETWORK,
}


def main(decisions: int = 8_000_000, worlds: int = 128, episodes: int = 100) -> PPO:
    def rows(count: int) -> VecMonitor:
        batch = gatherers_v0.batch_env(count, bots={"blue": "gatherer"}, hold=4)
        return VecMonitor(SB3VecEnv(batch))

    env = rows(worlds)
    model = PPO("MlpPolicy", env, batch_size=16 * worlds, seed=0, verbose=1, **TUNING)

    every = max(decisions // env.num_envs // 4, 1)
    model.learn(decisions, EvalCallback(rows(16), n_eval_episodes=16, eval_freq=every))

    result = bots_env.evaluate("gatherers", {"red": SB3Policy(model)}, episodes=episodes)
    print("margin", result.margin)
    return model


if __name__ == "__main__":
    tyro.cli(main)
