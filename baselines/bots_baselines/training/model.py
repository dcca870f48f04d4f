"""SB3's PPO or RecurrentPPO as a recipe asks for it, and its actor as a policy file."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from bots_baselines.policy_file import Lstm, PolicyFile
from bots_baselines.training.batches import Summary, TrainingBatch
from bots_baselines.training.critic import CentralPolicy, TeamBuffer, zero_values
from bots_baselines.training.env import TrainingEnv
from bots_baselines.training.recipe import Recipe
from bots_env import Bots
from bots_env.authoring import Array, Scenario, Settings
from bots_env.errors import UsageError, require_extra

_MAX_ROLLOUT_GIB = 16


def make_model(
    scenario: Scenario[Settings],
    line_ups: Sequence[Bots],
    recipe: Recipe,
    *,
    vary: Mapping[str, Any] | None = None,
    start: PolicyFile | None = None,
) -> OnPolicyAlgorithm:
    """A fresh one, whose `env` has a `TrainingBatch` for each line-up."""
    settings = scenario.settings
    rows = recipe.rollout * recipe.worlds * settings.n_seats
    if 4 * rows * (settings.layout.size + 4 * recipe.memory) > _MAX_ROLLOUT_GIB * 2**30:
        raise UsageError(f"A rollout would take over {_MAX_ROLLOUT_GIB} GiB; use fewer worlds.")
    worlds = max(recipe.worlds // len(line_ups), 1)
    batches = [
        TrainingBatch(scenario, worlds, bots=bots, hold=recipe.hold, vary=vary) for bots in line_ups
    ]
    network = {
        "net_arch": list(recipe.hidden),
        "activation_fn": torch.nn.ReLU,
        "log_std_init": -0.5,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    algorithm: Any = PPO
    kind: dict[str, object] = {"policy": "MlpPolicy"}
    if recipe.critic == "central":
        kind = {"policy": CentralPolicy, "rollout_buffer_class": TeamBuffer}
        network["n_observed"] = settings.layout.size
        counts = {"n_line_ups": len(batches), "n_baselines": len(set(recipe.league))}
        for k, batch in enumerate(batches):
            batch.summarise(Summary(batch, scenario.measures, line_up=k, **counts))
    if recipe.memory:
        require_extra("sb3_contrib", "train", "Training with memory")
        from bots_baselines.training.memory import MemoryPolicy, MemoryPPO

        algorithm, kind = MemoryPPO, {"policy": MemoryPolicy}
        network |= {"lstm_hidden_size": recipe.memory, "n_observed": settings.layout.size}
    env = TrainingEnv(*batches)
    # SB3 asks for the rate once a rollout is over, so the last update would have 0.
    one_update = recipe.rollout * env.num_envs / recipe.decisions
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = algorithm(
            env=env,
            learning_rate=lambda remaining: recipe.rate * min(remaining + one_update, 1),
            n_steps=recipe.rollout,
            batch_size=recipe.minibatch,
            n_epochs=recipe.epochs,
            gamma=recipe.gamma,
            gae_lambda=0.85,
            ent_coef=recipe.entropy,
            seed=recipe.seed,
            device="cpu",
            policy_kwargs=network,
            **kind,
        )
    if recipe.critic == "central":
        zero_values(model.policy)
    if start is not None:
        _start_from(model.policy, start, settings.layout.size)
    if recipe.max_spread is not None:
        _cap_spread(model.policy, recipe.max_spread)
    return model


def export(model: OnPolicyAlgorithm, scenario: Scenario[Settings]) -> PolicyFile:
    """A copy of the actor, without its critic."""
    policy, lstm = model.policy, None
    if hasattr(policy, "lstm_actor"):
        cell = policy.lstm_actor
        weights = torch.cat([cell.weight_ih_l0.T, cell.weight_hh_l0.T])
        lstm = Lstm(_copied(weights), _copied(cell.bias_ih_l0 + cell.bias_hh_l0))
    layers = _actor_layers(policy)
    return PolicyFile.of(
        scenario,
        weights=[_copied(layer.weight.T) for layer in layers],
        biases=[_copied(layer.bias) for layer in layers],
        spread=_copied(policy.log_std.exp()) if scenario.settings.continuous_actions else None,
        lstm=lstm,
        hold=model.env.hold,
    )


def _copied(tensor: torch.Tensor) -> Array:
    array: Array = tensor.detach().numpy().copy()
    return array


def _start_from(policy: Any, start: PolicyFile, n_observed: int) -> None:
    """The reverse of `export`.

    Inputs that the start lacks, such as obstacles or a memory, get no weight. Extras that it lacks,
    such as a message, are chosen at random.
    """
    weights, biases = [*start.weights], [*start.biases]
    n_own = len(weights[0]) - start.memory

    def widened(matrix: Array) -> Array:
        """With a row for each of this game's observed numbers, before those of the memory."""
        return np.insert(matrix, [n_own] * (n_observed - n_own), 0, axis=0)

    def take(parameter: torch.Tensor, values: Array) -> None:
        parameter.data.zero_()[tuple(map(slice, values.shape))] = torch.from_numpy(values)

    weights[0] = widened(weights[0])
    if start.spread is None:
        repeats = policy.action_net.out_features // len(biases[-1])
        weights[-1], biases[-1] = np.tile(weights[-1], repeats), np.tile(biases[-1], repeats)
    else:
        policy.log_std.data[: len(start.spread)] = torch.from_numpy(start.spread).log()
    for layer, matrix, vector in zip(_actor_layers(policy), weights, biases, strict=True):
        take(layer.weight, matrix.T)
        take(layer.bias, vector)
    if start.lstm is not None:
        cell, gates = policy.lstm_actor, widened(start.lstm.weights)
        take(cell.weight_ih_l0, gates[:n_observed].T)
        take(cell.weight_hh_l0, gates[n_observed:].T)
        take(cell.bias_ih_l0, start.lstm.biases)
        cell.bias_hh_l0.data.zero_()


def _cap_spread(policy: Any, most: float) -> None:
    """Now and after every gradient step."""

    def cap(*_: object) -> None:
        policy.log_std.data.clamp_(max=math.log(most))

    cap()
    policy.optimizer.register_step_post_hook(cap)


def _actor_layers(policy: Any) -> list[torch.nn.Linear]:
    modules = [*policy.mlp_extractor.policy_net, policy.action_net]
    return [module for module in modules if isinstance(module, torch.nn.Linear)]
