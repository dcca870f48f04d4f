"""Behaviour cloning: a torch network learns `raider` from replays, and then plays `gatherer`."""

import tempfile

import numpy as np
import torch
from torch import nn

from bots_env import Replay, evaluate
from bots_env.adapters.torch import torch_policy

MINIBATCH = 512
PICK_UP_WEIGHT = 10.0  # an agent interacts in few cycles, and those are the ones that count


def demonstrations(episodes: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Observations (rows, D) and actions (rows, 3) of every seat that `raider` played."""
    observations, actions = [], []
    with tempfile.TemporaryDirectory() as folder:
        result = evaluate(
            "gatherers", {"red": "raider"}, episodes=episodes, seed=seed, replays=folder
        )
        for path in result.replays.values():
            replay = Replay.load(path)
            data, seats = replay.dataset(), [who == "raider" for who in replay.line_up.values()]
            observations.extend(data["observations"][:-1, seats])
            actions.extend(data["actions"][:, seats])
    return torch.tensor(np.concatenate(observations)), torch.tensor(np.concatenate(actions))


def clone(observations: torch.Tensor, actions: torch.Tensor, epochs: int) -> nn.Module:
    """Its last output is the logit of interacting, which is what a game reads: is it over 0?"""
    size = observations.shape[1]
    network = nn.Sequential(
        nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 3)
    )
    optimizer = torch.optim.Adam(network.parameters())
    steps = epochs * -(-len(actions) // MINIBATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps)
    interact_loss = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(PICK_UP_WEIGHT))
    for _ in range(epochs):
        for rows in torch.randperm(len(actions)).split(MINIBATCH):
            guess, wanted = network(observations[rows]), actions[rows]
            loss = nn.functional.mse_loss(guess[:, :2], wanted[:, :2])
            loss += interact_loss(guess[:, 2], (wanted[:, 2] > 0).float())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return network


def main(replays: int = 100, epochs: int = 10, episodes: int = 400, seed: int = 0) -> nn.Module:
    torch.manual_seed(seed)
    network = clone(*demonstrations(replays, seed + 1), epochs)  # the evaluation below has seed 0
    for name, policy in (("raider", "raider"), ("its clone", torch_policy(network))):
        margin = evaluate("gatherers", {"red": policy}, episodes=episodes).margin
        print(f"The margin of {name} over gatherer: {margin:+.2f}")
    return network


if __name__ == "__main__":
    main()
