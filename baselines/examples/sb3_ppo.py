"""Stable-Baselines3 on the native VecEnv: one PPO policy plays all five red seats."""

import tyro
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.vec_env import VecMonitor

import bots_env
from bots_env import gatherers_v0
from bots_env.adapters.sb3 import SB3Policy, SB3VecEnv


def main(decisions: int = 2_000_000, worlds: int = 64, episodes: int = 100) -> PPO:
    batch = gatherers_v0.batch_env(worlds, bots={"blue": "gatherer"}, hold=2)
    env = VecMonitor(SB3VecEnv(batch))
    model = PPO("MlpPolicy", env, n_steps=32, batch_size=32 * worlds, n_epochs=2, seed=0, verbose=1)

    # The five rows of a world share one match, and SB3 takes episodes from the last rows. So ask
    # for one from every row, or its default of 5 would score a single match five times.
    trial = VecMonitor(SB3VecEnv(gatherers_v0.batch_env(16, bots={"blue": "gatherer"}, hold=2)))
    every = max(decisions // env.num_envs // 4, 1)
    model.learn(decisions, EvalCallback(trial, n_eval_episodes=trial.num_envs, eval_freq=every))

    result = bots_env.evaluate("gatherers", {"red": SB3Policy(model)}, episodes=episodes)
    print("margin", result.margin)
    return model


if __name__ == "__main__":
    tyro.cli(main)
