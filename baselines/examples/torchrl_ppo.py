"""TorchRL: PPO with shared parameters for the group "red", against scripted bots."""

import torch
import tyro
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from bots_env import gatherers_v0


def main(updates: int = 200, cycles: int = 1000) -> list[float]:
    game = gatherers_v0.parallel_env(bots={"blue": "gatherer"}, max_cycles=cycles)
    env = PettingZooWrapper(game, seed=0)
    seen, size = ("red", "observation"), game.layout.size

    network = torch.nn.Sequential(MLP(size, 6, num_cells=[64, 64]), NormalParamExtractor())
    parameters = [("red", "loc"), ("red", "scale")]
    actor = ProbabilisticActor(
        TensorDictModule(network, [seen], parameters),
        in_keys=parameters,
        out_keys=[env.action_key],
        distribution_class=TanhNormal,
        return_log_prob=True,
    )
    critic = TensorDictModule(MLP(size, 1, num_cells=[64, 64]), [seen], [("red", "value")])
    loss = ClipPPOLoss(actor, critic)
    loss.set_keys(
        action=env.action_key,
        reward=env.reward_key,
        value=("red", "value"),
        done=("red", "done"),
        terminated=("red", "terminated"),
    )
    loss.make_value_estimator(ValueEstimators.GAE, gamma=0.99, lmbda=0.95)
    optimiser = torch.optim.Adam(loss.parameters(), 3e-4)

    losses = []
    for update in range(updates):
        with torch.no_grad():
            episode = env.rollout(cycles, actor)
            loss.value_estimator(episode, params=loss.critic_network_params)
        for _ in range(4):
            terms = loss(episode)
            total = terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]
            optimiser.zero_grad()
            total.backward()
            optimiser.step()
            losses.append(total.item())
        print(update, "return", episode["next", "red", "reward"].sum(0).mean().item())
    return losses


if __name__ == "__main__":
    tyro.cli(main)
