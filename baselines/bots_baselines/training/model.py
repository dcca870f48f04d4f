"""SB3's PPO as a recipe asks for it, and its actor as a policy file."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from stable_baselines3 import PPO

from bots_baselines.policy_file import PolicyFile
from bots_baselines.training.batches import TrainingBatch
from bots_baselines.training.central import CentralPolicy, TeamBuffer
from bots_baselines.training.recipe import Recipe
from bots_baselines.training.summary import Summary
from bots_env import Bots
from bots_env.adapters.sb3 import SB3VecEnv
from bots_env.authoring import Scenario
from bots_env.errors import UsageError

_MAX_ROLLOUT_BYTES = 16 * 2**30


def make_model(
    scenario: Scenario[Any],
    line_ups: Sequence[Bots],
    recipe: Recipe,
    vary: Any = None,
    start: PolicyFile | None = None,
) -> PPO:
    """A fresh one, whose `env` has a `TrainingBatch` for each line-up."""
    settings = scenario.settings
    if not settings.continuous_actions:
        raise UsageError("Train with continuous actions; the policy can then play either kind.")
    rows = recipe.rollout * recipe.worlds * settings.n_seats
    if 4 * rows * settings.layout.size > _MAX_ROLLOUT_BYTES:
        limit = _MAX_ROLLOUT_BYTES // 2**30
        raise UsageError(f"A rollout would take over {limit} GiB; use fewer worlds.")
    worlds = max(recipe.worlds // len(line_ups), 1)
    batches = [TrainingBatch(scenario, worlds, bots, recipe.hold, vary) for bots in line_ups]
    is_central = recipe.critic == "central"
    if is_central:
        n_baselines = len(set(recipe.league))
        for k, batch in enumerate(batches):
            batch.summarise(Summary(batch, scenario.measures, k, len(batches), n_baselines))
    # SB3 asks for the rate once a rollout is over, so the last update would have 0.
    per_update = recipe.rollout * sum(b.num_worlds * len(b.possible_agents) for b in batches)
    one_update = per_update / recipe.decisions
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = PPO(
            CentralPolicy if is_central else "MlpPolicy",
            SB3VecEnv(*batches, grouped=True),
            learning_rate=lambda remaining: recipe.rate * min(remaining + one_update, 1),
            n_steps=recipe.rollout,
            batch_size=recipe.minibatch,
            n_epochs=recipe.epochs,
            gamma=recipe.gamma,
            gae_lambda=0.85,
            ent_coef=recipe.entropy,
            seed=recipe.seed,
            device="cpu",
            rollout_buffer_class=TeamBuffer if is_central else None,
            policy_kwargs={
                "net_arch": list(recipe.hidden),
                "activation_fn": torch.nn.ReLU,
                "log_std_init": -0.5,
                "optimizer_kwargs": {"eps": 1e-5, "fused": True},
                **({"n_observed": settings.layout.size} if is_central else {}),
            },
        )
    if start is not None:
        _start_from(model, start)
    if recipe.max_spread is not None:
        _cap_spread(model, recipe.max_spread)
    return model


def export(model: PPO, scenario: Scenario[Any]) -> PolicyFile:
    """A copy of the actor, without its critic."""
    layers = _actor_layers(model)
    return PolicyFile.of(
        scenario,
        weights=[layer.weight.detach().numpy().T.copy() for layer in layers],
        biases=[layer.bias.detach().numpy().copy() for layer in layers],
        spread=model.policy.log_std.detach().exp().numpy(),
    )


def _start_from(model: PPO, network: PolicyFile) -> None:
    """The reverse of `export`. Inputs that the network lacks, such as obstacles, get no weight."""
    pairs = zip(_actor_layers(model), network.weights, network.biases, strict=True)
    with torch.no_grad():
        for layer, weights, biases in pairs:
            layer.weight.zero_()[:, : len(weights)] = torch.from_numpy(weights.T)
            layer.bias[:] = torch.from_numpy(biases)
        model.policy.log_std[:] = torch.from_numpy(network.spread).log()


def _cap_spread(model: PPO, most: float) -> None:
    """Now and after every gradient step."""

    def cap(*_: Any) -> None:
        model.policy.log_std.data.clamp_(max=math.log(most))

    cap()
    model.policy.optimizer.register_step_post_hook(cap)


def _actor_layers(model: PPO) -> list[torch.nn.Linear]:
    modules = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    return [module for module in modules if isinstance(module, torch.nn.Linear)]
