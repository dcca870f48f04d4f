"""Stable-Baselines3 on the native VecEnv: one PPO policy plays all five red seats."""

import tyro
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

import bots_env
from bots_env import gatherers_v0
from bots_env.adapters.sb3 import SB3VecEnv


def main(decisions: int = 2_000_000, worlds: int = 64, episodes: int = 100) -> PPO:
    batch = gatherers_v0.batch_env(worlds, bots={"blue": "gatherer"})
    env = VecMonitor(SB3VecEnv(batch, hold=2))
    model = PPO("MlpPolicy", env, n_steps=32, batch_size=32 * worlds, n_epochs=2, seed=0, verbose=1)
    model.learn(decisions)

    def policy(observations):
        actions, _ = model.predict(observations.reshape(-1, batch.layout.size))
        return actions.reshape(*observations.shape[:-1], 3)

    print("margin", bots_env.evaluate("gatherers", {"red": policy}, episodes=episodes).margin)
    return model


if __name__ == "__main__":
    tyro.cli(main)
