"""A checkpoint of EPyMARL, on-policy or HARL in a bot's seat. It needs torch, and no trainer."""

import copy
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch.nn import functional

from bots_env.adapters.runs import Run
from bots_env.adapters.torch import NetworkPolicy
from bots_env.arrays import Array
from bots_env.errors import UsageError, checked_truth
from bots_env.files import expanded
from bots_env.policies.actions import checked_hold
from bots_env.scenarios.settings import Settings, team_of

__all__ = ["trained"]

Weights = dict[str, torch.Tensor]

Plan = Mapping[str, str | None]
"""From a pattern of layers' names to their activation, or to None if they choose no action."""


def trained(
    settings: Settings,
    folder: str | os.PathLike[str],
    hold: int | None = None,
    repeat: bool = False,
) -> NetworkPolicy:
    """A run's policy as a value for `bots`. It chooses as in its trainer's own evaluation.

    Args:
        settings: Those of the game that it is to play.
        folder: The run's, for its last checkpoint. In EPyMARL it may be that of one step.
        hold: The cycles for which each action lasts. By default a policy without memory acts in
            every cycle, and one with memory keeps its training's `hold`.
        repeat: If each agent has an id or a network of its own, whether a larger team may go round
            those again.

    Raises:
        UsageError: There is no such checkpoint, or it was trained on other observations, or it has
            a layer that its trainer's networks lack.
    """
    run = Run.above(expanded(folder))
    policy = RunPolicy(run, _actors(run, expanded(folder)), hold, checked_truth("repeat", repeat))
    try:
        settings.layout.columns_of(policy.observed)
    except UsageError as error:
        raise UsageError(f"{folder} was trained on {run.game} with other parts: {error}") from None
    return policy


class Network:
    """An agent's layers, run in the order of its weights. Its memory is that of its GRUs."""

    def __init__(self, weights: Weights, plan: Plan) -> None:
        self._layers: list[tuple[list[torch.Tensor], str]] = []
        for name, keys in itertools.groupby(weights, lambda key: key.rpartition(".")[0]):
            pattern = next((pattern for pattern in plan if re.fullmatch(pattern, name)), None)
            if pattern is None:
                raise UsageError(
                    f"This network has a layer {name}, so it is not one of its trainer's usual "
                    "ones. Give a module of your own to torch_policy."
                )
            if activation := plan[pattern]:
                tensors = [weights[key] for key in keys]  # a GRU has four for each of its layers
                self._layers += [
                    (tensors[k : k + 4], activation) for k in range(0, len(tensors), 4)
                ]
        self._sizes = [tensors[1].shape[1] for tensors, _ in self._layers if len(tensors) == 4]
        self.memory_size: int = sum(self._sizes)

    def __call__(self, x: torch.Tensor, memory: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden, remembered = iter(memory.split(self._sizes, 1)), [memory[:, :0]]
        for tensors, activation in self._layers:
            if len(tensors) == 4:
                remembered.append(x := torch.gru_cell(x, next(hidden), *tensors))
            elif tensors[0].ndim == 1:
                x = functional.layer_norm(x, x.shape[1:], *tensors)
            else:
                x = functional.linear(x, *tensors)
                x = x if activation == "identity" else getattr(functional, activation)(x)
        return x, torch.cat(remembered, 1)


def _actors(run: Run, folder: Path) -> list[Network]:
    """One network for each agent, or one for all."""
    if run.trainer == "epymarl":
        steps = [int(step.name) for step in folder.iterdir() if step.name.isdigit()]
        weights = _loaded(folder / str(max(steps, default="")) / "agent.th")
        plan = {r"(agents\.\d+\.)?(fc1|rnn)": "relu", r"(agents\.\d+\.)?fc2": "identity"}
        agents = itertools.groupby(weights, lambda key: re.findall(r"^agents\.\d+", key))
        return [Network({key: weights[key] for key in keys}, plan) for _, keys in agents]

    folder = folder / "models" if (folder / "models").is_dir() else folder
    files = [folder / f"actor_agent{k}.pt" for k in range(len(run.agents))]
    if run.trainer == "harl":
        plan = _plan_of_harl(run.config)
        files = files[:1] if run.config["algo"]["share_param"] else files
    else:
        plan = _plan_of_mappo("relu" if run.config["use_ReLU"] else "tanh")
        files = files if files[0].exists() else [folder / "actor.pt"]
    return [Network(_loaded(file), plan) for file in files]


def _plan_of_mappo(activation: str) -> dict[str, Any]:
    return {
        r"base\.feature_norm|base\.mlp\.fc[\d.]+|rnn\.rnn|rnn\.norm": activation,
        r"act\.action_out\.(linear|fc_mean)": "identity",
        r"act\.action_out(\.logstd)?": None,
    }


def _plan_of_harl(config: Mapping[str, Any]) -> dict[str, Any]:
    """A plain MLP of HARL's numbers its layers 0, 2, 4 and so on. The first match counts."""
    model = config["algo"] | config["model"]
    if "dueling_a_hidden_sizes" in model:  # HAD3QN
        return {
            r"base\.mlp\.\d+": model["base_activation_func"],
            r"dueling_v\..*": None,
            rf"dueling_a\.mlp\.{2 * len(model['dueling_a_hidden_sizes'])}": "identity",
            r"dueling_a\.mlp\.\d+": model["dueling_a_activation_func"],
        }
    end = 2 * len(model["hidden_sizes"])
    return _plan_of_mappo(model["activation_func"]) | {
        rf"pi\.mlp\.{end}|net\.mlp\.{end - 2}": model.get("final_activation_func"),
        r"(pi|net)\.mlp\.\d+": model["activation_func"],
        "mu_layer": "tanh",
        "log_std_layer": None,
    }


def _loaded(file: Path) -> Weights:
    if not file.is_file():
        raise UsageError(f"There is no {file}. Has the run saved a checkpoint yet?")
    try:
        weights = dict(torch.load(file, "cpu", weights_only=True))
    except Exception as error:  # pickle, zipfile and torch each have errors of their own
        raise UsageError(f"{file} is damaged, or is still being written.") from error
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise UsageError(f"{file} has weights that are not finite: its training has diverged.")
    return weights


class RunPolicy(NetworkPolicy):
    """What `trained` makes. A seat's memory is its network's, and then any last action, one-hot."""

    observed: Mapping[str, slice]

    def __init__(self, run: Run, networks: list[Network], hold: int | None, repeat: bool) -> None:
        self.name, self._run, self._networks, self._repeats = run.trainer, run, networks, repeat
        self.observed = {name: slice(*ends) for name, ends in run.layout.items()}
        self.observation_size = max(place.stop for place in self.observed.values())

        config = run.config if run.trainer == "epymarl" else {}
        self._has_ids = config.get("obs_agent_id", False)
        self._n_last = (run.n_discrete or 0) if config.get("obs_last_action") else 0
        selector = (
            "soft_policies" if config.get("mac") == "maddpg_mac" else config.get("action_selector")
        )
        self._samples = selector == "soft_policies" or (
            selector == "multinomial" and not config["test_greedy"]
        )
        self._epsilon = config["evaluation_epsilon"] if selector == "epsilon_greedy" else 0

        self._roles = list(range(len(run.agents))) if self._has_ids or len(networks) > 1 else []
        """For each seat, the agent that it plays as. It is empty if they are all alike."""

        self._size = networks[0].memory_size + self._n_last
        self._hold = checked_hold(hold) if hold is not None else run.hold if self._size else 1

    @property
    def n_discrete(self) -> int | None:
        """How many discrete actions it chooses from; None if they are continuous."""
        return self._run.n_discrete

    def seated(self, seats: Sequence[str]) -> Self:
        """A team's seats play as the agents of their names if there are such, or else in order."""
        if not self._roles:
            return self
        policy = copy.copy(self)
        teams = itertools.groupby(seats, team_of)
        vars(policy)["_roles"] = [k for team, own in teams for k in self._roles_of(team, [*own])]
        return policy

    def _roles_of(self, team: str, seats: list[str]) -> list[int]:
        agents = self._run.agents
        if set(seats) <= set(agents):
            return [agents.index(seat) for seat in seats]
        like = team if team in map(team_of, agents) else team_of(agents[0])
        roles = [k for k, agent in enumerate(agents) if team_of(agent) == like]
        if len(seats) > len(roles) and not self._repeats:
            kind = "an id" if len(self._networks) == 1 else "a network"
            raise UsageError(
                f"it has {kind} for each of {len(roles)} agents, and this team has {len(seats)} "
                "seats for it. To go round those again, give trained repeat=True."
            )
        return [roles[k % len(roles)] for k in range(len(seats))]

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        """As a call, for (worlds, seats, D), with its draws made from `seed`."""
        seats, roles = observations.shape[:-1], self._roles or [0]
        if self._roles and seats[-1:] != (len(roles),):
            raise UsageError(f"It takes observations of {len(roles)} seats, not {seats}.")
        rows = torch.from_numpy(np.concatenate([observations, memory], -1, dtype=np.float32))
        rows = rows.reshape(-1, len(roles), rows.shape[-1])
        steps = [self._outputs(rows[:, k], role) for k, role in enumerate(roles)]
        outputs, hidden = (
            torch.stack(parts, 1).flatten(0, 1) for parts in zip(*steps, strict=True)
        )
        actions = self._chosen(outputs, seed) if self.n_discrete else outputs
        if self._n_last:
            hidden = torch.cat([hidden, functional.one_hot(actions, self._n_last)], 1)
        return actions.numpy().reshape(seats + actions.shape[1:]), hidden.numpy().reshape(
            memory.shape
        )

    def _outputs(self, rows: torch.Tensor, role: int) -> tuple[torch.Tensor, torch.Tensor]:
        network = self._networks[role % len(self._networks)]
        seen, hidden, last = rows.split(
            [self.observation_size, network.memory_size, self._n_last], 1
        )
        ids = torch.zeros(len(rows), len(self._run.agents) if self._has_ids else 0)
        ids[:, role : role + 1] = 1
        return network(torch.cat([seen, last, ids], 1), hidden)

    def _chosen(self, outputs: torch.Tensor, seed: int | None) -> torch.Tensor:
        if self._samples:
            chances = outputs.softmax(1)
        elif self._epsilon:
            best = functional.one_hot(outputs.argmax(1), outputs.shape[1])
            chances = (1 - self._epsilon) * best + self._epsilon / outputs.shape[1]
        else:
            return outputs.argmax(1)
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        return torch.multinomial(chances, 1, generator=generator)[:, 0]
