"""RLlib: PPO with one shared policy, sampling on any number of runners, here or on a cluster.

Install bots-env on every node. RLlib needs gymnasium 1.2.2 exactly.
"""

import ray
import tyro
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv

from bots_env import gatherers_v0


class Gatherers(ParallelPettingZooEnv):
    def __init__(self, settings=None):
        super().__init__(gatherers_v0.parallel_env(**(settings or {})))


def make_config(runners: int) -> PPOConfig:
    return (
        PPOConfig()
        .environment(Gatherers, env_config={"bots": {"blue": "gatherer"}})
        .env_runners(num_env_runners=runners)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .training(train_batch_size_per_learner=4000, minibatch_size=1000, num_epochs=3, lr=3e-4)
    )


def main(runners: int = 2, address: str | None = None, iterations: int = 100) -> None:
    """`address` is that of a running Ray cluster; without it, Ray starts on this machine."""
    ray.init(address=address)
    algorithm = make_config(runners).build_algo()
    for iteration in range(iterations):
        print(iteration, "return", algorithm.train()["env_runners"].get("episode_return_mean"))
    algorithm.stop()


if __name__ == "__main__":
    tyro.cli(main)
