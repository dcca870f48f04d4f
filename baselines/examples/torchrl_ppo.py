"""TorchRL on the native environment: PPO with shared parameters for the group "red"."""

import torch
import tyro
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torchrl.collectors import Collector
from torchrl.modules import MLP, IndependentNormal, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from bots_env import gatherers_v0
from bots_env.adapters.torchrl import TorchRLEnv

ROLLOUT, MINIBATCHES = 32, 16


def main(updates: int = 200, cycles: int = 1000, worlds: int = 128) -> list[float]:
    bots = {"blue": "gatherer"}
    batch = gatherers_v0.batch_env(worlds, bots=bots, hold=4, stats=True, max_cycles=cycles)
    env, seen, size = TorchRLEnv(batch, seed=0), ("red", "observation"), batch.layout.size

    network = torch.nn.Sequential(MLP(size, 6, num_cells=[64, 64]), NormalParamExtractor())
    parameters = [("red", "loc"), ("red", "scale")]
    actor = ProbabilisticActor(
        TensorDictModule(network, [seen], parameters),
        in_keys=parameters,
        out_keys=[env.action_key],
        distribution_class=IndependentNormal,
        return_log_prob=True,
    )
    critic = TensorDictModule(MLP(size, 1, num_cells=[64, 64]), [seen], [("red", "value")])
    loss = ClipPPOLoss(actor, critic, entropy_coeff=0.005)
    flags = {name: ("red", name) for name in ("done", "terminated")}
    loss.set_keys(action=env.action_key, reward=env.reward_key, value=("red", "value"), **flags)
    loss.make_value_estimator(ValueEstimators.GAE, gamma=0.985, lmbda=0.85)
    optimiser = torch.optim.Adam(loss.parameters(), 2e-3)

    losses, frames = [], ROLLOUT * worlds
    for data in Collector(env, actor, frames_per_batch=frames, total_frames=updates * frames):
        after = data["next"]
        for name, key in flags.items():  # the estimator wants them in the rewards' shape
            after[key] = after[name][..., None].expand_as(after[env.reward_key])
        with torch.no_grad():
            loss.value_estimator(data, params=loss.critic_network_params)
        for rows in torch.randperm(frames).chunk(MINIBATCHES):
            terms = loss(data.reshape(-1)[rows])
            total = terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]
            optimiser.zero_grad()
            total.backward()
            optimiser.step()
            losses.append(total.item())
        if (ended := after["done"][..., 0]).any():
            print("margin", after["red", "info", "margin"][ended].mean().item())
    return losses


if __name__ == "__main__":
    tyro.cli(main)
