"""SB3's PPO as a recipe asks for it, its central critic, and its actor as a policy file."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import RolloutBufferSamples

from bots_baselines.policy_file import PolicyFile
from bots_baselines.training.batches import Summary, TrainingBatch
from bots_baselines.training.recipe import Recipe
from bots_env import Bots
from bots_env.adapters.sb3 import SB3VecEnv
from bots_env.authoring import Scenario, Settings
from bots_env.errors import UsageError

HEAD = (128, 64)
"""The widths of the central critic's head, which sees a whole team."""

_MAX_ROLLOUT_GIB = 16


def make_model(
    scenario: Scenario[Settings],
    line_ups: Sequence[Bots],
    recipe: Recipe,
    *,
    vary: Mapping[str, Any] | None = None,
    start: PolicyFile | None = None,
) -> PPO:
    """A fresh one, whose `env` has a `TrainingBatch` for each line-up."""
    settings = scenario.settings
    if not settings.continuous_actions:
        raise UsageError("Train with continuous actions; the policy can then play either kind.")
    if extras := settings.action_layout.extras:
        raise UsageError(
            f"A policy file cannot choose {', '.join(extras)}, which this game's actions have. "
            "Turn off any messages with --message-bits 0, or train through SB3VecEnv."
        )
    rows = recipe.rollout * recipe.worlds * settings.n_seats
    if 4 * rows * settings.layout.size > _MAX_ROLLOUT_GIB * 2**30:
        raise UsageError(f"A rollout would take over {_MAX_ROLLOUT_GIB} GiB; use fewer worlds.")
    worlds = max(recipe.worlds // len(line_ups), 1)
    batches = [
        TrainingBatch(scenario, worlds, bots=bots, hold=recipe.hold, vary=vary) for bots in line_ups
    ]
    policy, buffer = ActorCriticPolicy, RolloutBuffer
    network = {
        "net_arch": list(recipe.hidden),
        "activation_fn": torch.nn.ReLU,
        "log_std_init": -0.5,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    if recipe.critic == "central":
        policy, buffer, network["n_observed"] = CentralPolicy, TeamBuffer, settings.layout.size
        counts = {"n_line_ups": len(batches), "n_baselines": len(set(recipe.league))}
        for k, batch in enumerate(batches):
            batch.summarise(Summary(batch, scenario.measures, line_up=k, **counts))
    env = SB3VecEnv(*batches, grouped=True)
    # SB3 asks for the rate once a rollout is over, so the last update would have 0.
    one_update = recipe.rollout * env.num_envs / recipe.decisions
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = PPO(
            policy,
            env,
            learning_rate=lambda remaining: recipe.rate * min(remaining + one_update, 1),
            n_steps=recipe.rollout,
            batch_size=recipe.minibatch,
            n_epochs=recipe.epochs,
            gamma=recipe.gamma,
            gae_lambda=0.85,
            ent_coef=recipe.entropy,
            seed=recipe.seed,
            device="cpu",
            rollout_buffer_class=buffer,
            policy_kwargs=network,
        )
    if start is not None:
        _start_from(model, start)
    if recipe.max_spread is not None:
        _cap_spread(model, recipe.max_spread)
    return model


def export(model: PPO, scenario: Scenario[Settings]) -> PolicyFile:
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

    def cap(*_: object) -> None:
        model.policy.log_std.data.clamp_(max=math.log(most))

    cap()
    model.policy.optimizer.register_step_post_hook(cap)


def _actor_layers(model: PPO) -> list[torch.nn.Linear]:
    modules = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    return [module for module in modules if isinstance(module, torch.nn.Linear)]


class CentralPolicy(ActorCriticPolicy):  # type: ignore[misc]
    """Takes rows that `Summary.after` has made. Those of one team must follow each other.

    The actor sees only the first `n_observed` numbers of its own row.
    """

    def __init__(self, *args: object, n_observed: int, **kwargs: object) -> None:
        self.n_observed = n_observed
        super().__init__(*args, **kwargs)
        with torch.no_grad():  # every value starts at 0, with the team's part at full weight
            self.mlp_extractor.team_net[-1].weight.zero_()
            self.value_net.weight.zero_()[0, -1] = 1

    def _build_mlp_extractor(self) -> None:
        n_summary = self.features_dim - self.n_observed - 1
        self.mlp_extractor = _Networks(self.n_observed, n_summary, self.net_arch)


class _Networks(torch.nn.Module):  # type: ignore[misc]
    """An agent's value has a part that is linear in the actor's last layer, and its team's part.

    The team's head runs once for each team, so the critic costs little beside the actor.
    """

    def __init__(self, n_observed: int, n_summary: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.n_observed, widths = n_observed, [n_observed, *hidden]
        self.latent_dim_pi, self.latent_dim_vf = widths[-1], widths[-1] + 1
        self.policy_net = _relu_layers(widths)
        self.team_net = _relu_layers([widths[-1] + n_summary, *HEAD])
        self.team_net.append(torch.nn.Linear(HEAD[-1], 1))

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.forward_actor(rows)
        is_first = rows[:, -1].long()  # of its team
        firsts, team = is_first.nonzero()[:, 0], is_first.cumsum(0) - 1
        sums = features.new_zeros(len(firsts), features.shape[1]).index_add(0, team, features)
        summaries = rows[:, self.n_observed : -1].index_select(0, firsts)
        values = self.team_net(torch.cat([sums / torch.bincount(team)[:, None], summaries], 1))
        return features, torch.cat([features, values.index_select(0, team)], 1)

    def forward_actor(self, rows: torch.Tensor) -> torch.Tensor:
        return self.policy_net(rows[:, : self.n_observed])

    def forward_critic(self, rows: torch.Tensor) -> torch.Tensor:
        return self.forward(rows)[1]


def _relu_layers(widths: Sequence[int]) -> torch.nn.Sequential:
    pairs = ((torch.nn.Linear(*two), torch.nn.ReLU(True)) for two in itertools.pairwise(widths))
    return torch.nn.Sequential(*itertools.chain.from_iterable(pairs))


class TeamBuffer(RolloutBuffer):  # type: ignore[misc]
    """Shuffles whole teams into minibatches, where SB3's own shuffles rows."""

    generator_ready: bool

    def get(self, batch_size: int) -> Iterator[RolloutBufferSamples]:
        if not self.generator_ready:
            for name in ("observations", "actions", "values", "log_probs", "advantages", "returns"):
                array = getattr(self, name)
                setattr(self, name, array.reshape(-1, *array.shape[2:]))
            self.generator_ready = True
        n_rows = len(self.observations)
        starts = np.flatnonzero(self.observations[:, -1])
        sizes = np.diff(starts, append=n_rows)
        order = np.random.permutation(len(starts))  # noqa: NPY002 (SB3 seeds this generator)
        n_minibatches = min(math.ceil(n_rows / batch_size), len(order))
        for teams in np.array_split(order, n_minibatches):
            places = np.cumsum(sizes[teams]) - sizes[teams]  # of their first rows, in the minibatch
            shifts = np.repeat(starts[teams] - places, sizes[teams])
            yield self._get_samples(shifts + np.arange(len(shifts)))
