"""skrl: MAPPO with one actor and one critic for the five red seats, against the script."""

from pathlib import Path

import torch
import tyro
from skrl.memories.torch import RandomMemory
from skrl.multi_agents.torch.mappo import MAPPO
from skrl.trainers.torch import SequentialTrainer
from skrl.utils import set_seed
from skrl.utils.model_instantiators.torch import deterministic_model, gaussian_model

import bots_env
from bots_env import gatherers_v0
from bots_env.adapters.skrl import SkrlEnv
from bots_env.adapters.torch import torch_policy

ROLLOUT = 32


def make_agent(env: SkrlEnv, folder: Path | None) -> MAPPO:
    def network(make, source, output):
        layers = {"name": "net", "input": source, "layers": [128, 64], "activations": "relu"}
        return make(**spaces, device=env.device, network=[layers], output=output)

    spaces = {
        "observation_space": env.batch.single_observation_space,
        "state_space": env.batch.state_space,
        "action_space": env.batch.single_action_space,
    }
    models = {
        "policy": network(gaussian_model, "OBSERVATIONS", "ACTIONS"),
        "value": network(deterministic_model, "STATES", "ONE"),
    }
    for role, model in models.items():
        model.init_state_dict(role=role)
    quiet = {"write_interval": 0, "checkpoint_interval": 0}
    # skrl 2.1.1 refuses its own defaults for these.
    parts = ("observation_preprocessor", "state_preprocessor", "value_preprocessor")
    none = {agent: {} for agent in env.possible_agents}
    defaults = {f"{part}_kwargs": dict(none) for part in (*parts, "learning_rate_scheduler")}
    return MAPPO(
        possible_agents=env.possible_agents,
        models=dict.fromkeys(env.possible_agents, models),
        memories={
            agent: RandomMemory(memory_size=ROLLOUT, num_envs=env.num_envs, device=env.device)
            for agent in env.possible_agents
        },
        observation_spaces=env.observation_spaces,
        state_spaces=env.state_spaces,
        action_spaces=env.action_spaces,
        device=env.device,
        cfg={
            **defaults,
            "rollouts": ROLLOUT,
            "learning_epochs": 1,
            "mini_batches": 4,
            "discount_factor": 0.985,
            "gae_lambda": 0.85,
            "experiment": quiet if folder is None else {"directory": str(folder)},
        },
    )


class Sampling(torch.nn.Module):
    """A skrl model as a plain module, from observations to actions."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.model.act({"observations": observations})[0]


def main(
    steps: int = 4000,
    worlds: int = 256,
    episodes: int = 100,
    cycles: int = 1000,
    folder: Path | None = None,
    seed: int = 0,
) -> MAPPO:
    """With `folder`, skrl writes its checkpoints and TensorBoard files there."""
    set_seed(seed)
    bots = {"blue": "gatherer"}
    env = SkrlEnv(gatherers_v0.batch_env(worlds, bots=bots, hold=4, max_cycles=cycles))
    agent = make_agent(env, folder)
    env.attach(agent)
    SequentialTrainer(env=env, agents=agent, cfg={"timesteps": steps, "headless": True}).train()

    policy = torch_policy(Sampling(agent.policies["red_0"]))
    print("margin", bots_env.evaluate("gatherers", {"red": policy}, episodes=episodes).margin)
    return agent


if __name__ == "__main__":
    tyro.cli(main)
